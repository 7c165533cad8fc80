"""One posterior draw of the parameters that theta's conditional distribution depends on."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fastirt.items.parameter_index import pack_item_parameters
from fastirt.utils.arrays import Array, Floats

if TYPE_CHECKING:
    from fastirt.model.compiled import CompiledModel

MIN_LOWER_ASYMPTOTE = 1e-300  # keeps the logarithm finite for items without guessing


class ParameterDraw(NamedTuple):
    """The item and population parameters at one draw."""

    item_parameters: Floats  # packed, and tiled over the DIF groups
    population_means: Floats
    population_sds: Floats


def build_parameter_draw(
    compiled_model: CompiledModel, variables: Mapping[str, Array]
) -> ParameterDraw:
    """Convert `variables`, one draw of a run file's variables, to the form that kernels take."""
    group_count = compiled_model.dif_group_count
    intercept = np.tile(variables["intercept"], group_count)
    if compiled_model.spec.dif:
        threshold_counts = compiled_model.parameter_index.threshold_counts
        intercept = intercept + np.repeat(variables["dif"], threshold_counts)
    log_guessing = np.log(np.maximum(variables["guessing"], MIN_LOWER_ASYMPTOTE, dtype=float))
    item_parameters = pack_item_parameters(
        np.tile(variables["slope"], group_count), intercept, np.tile(log_guessing, group_count)
    )
    means, sds = compiled_model.latent.compute_population_parameters(variables)
    return ParameterDraw(item_parameters, means, sds)
