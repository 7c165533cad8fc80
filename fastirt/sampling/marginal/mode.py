"""The mode of a model's marginal posterior, found without a chain."""

from typing import NamedTuple

import numpy as np

from fastirt.model.compiled import CompiledModel
from fastirt.sampling.marginal.optimization import maximize_lbfgs
from fastirt.sampling.marginal.posterior import MarginalPosterior
from fastirt.utils.arrays import Booleans, Floats
from fastirt.utils.threads import ParallelMap

GRID_PROBE_COUNT = 4
MAX_PROBE_SD = 0.1
MODE_TOLERANCE = 1e-3


class MarginalMode(NamedTuple):
    """An unconstrained position, and the posterior on a grid that is accurate around it."""

    posterior: MarginalPosterior
    position: Floats


def find_marginal_mode(
    compiled_model: CompiledModel, is_optimized: Booleans, parallel_map: ParallelMap
) -> MarginalMode:
    """Maximize over the free parameters in `is_optimized`. The others keep their initial values."""
    free = compiled_model.layout.free
    scale = np.where(is_optimized, free.initial_sds, 0.0)
    position = compiled_model.parameters.transform.unconstrain_points(free.initial_values[None])[0]
    posterior = MarginalPosterior.from_model(compiled_model, parallel_map)
    position = maximize_lbfgs(posterior.evaluate_with_gradients, position, scale)
    noise = np.random.default_rng(0).standard_normal((GRID_PROBE_COUNT, len(position)))
    probes = position + np.minimum(free.initial_sds / 2, MAX_PROBE_SD) * noise
    posterior = posterior.refine_grid(probes)[0]
    position = maximize_lbfgs(posterior.evaluate_with_gradients, position, scale, MODE_TOLERANCE)
    return MarginalMode(posterior, position)
