"""Rejection of data that cannot identify the model, whose posterior would reflect the prior."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from fastirt.errors import InputError
from fastirt.items.families import ItemFamily, count_free_parameters
from fastirt.model.compiled import CompiledModel
from fastirt.utils.arrays import Indices

MIN_PERSON_COUNT = 3


def validate_identifiability(compiled_model: CompiledModel) -> None:
    """Raise InputError if the responses of `compiled_model` cannot identify its parameters."""
    responses = compiled_model.responses
    frequencies = compiled_model.frequencies
    person_count = frequencies.sum()  # not an exact integer under sampling weights
    if person_count < MIN_PERSON_COUNT - 0.5:
        raise InputError(
            f"Only {person_count:.0f} of the persons responded to any item; a calibration needs "
            f"at least {MIN_PERSON_COUNT}. To score persons on known items, use `fastirt score`."
        )
    anchor_count = len(compiled_model.anchor_indices)
    if anchor_count == responses.item_count:
        return
    if not np.any(responses.response_counts[frequencies > 0] > 1):
        raise InputError(
            "No person responded to more than one item, so differences in theta cannot be "
            "separated from measurement error. A calibration needs persons with several responses."
        )
    is_observed = compiled_model.pooled_category_frequencies > 0
    observed_counts = np.add.reduceat(is_observed, responses.category_offsets[:-1], dtype=np.intp)
    is_varying = observed_counts > 1
    if np.count_nonzero(is_varying) < 2:
        raise InputError(
            f"The responses vary on {'only one' if is_varying.any() else 'none'} of the items, so "
            "they cannot order the persons on the latent trait."
        )
    if anchor_count == 0:
        varying_families = list(compress(compiled_model.families, is_varying.tolist()))
        _validate_parameter_count(varying_families, observed_counts[is_varying])


def _validate_parameter_count(families: Sequence[ItemFamily], category_counts: Indices) -> None:
    """Require more response patterns than parameters, for items with `category_counts`."""
    item_count = len(families)
    free_counts = count_free_parameters(families, category_counts.tolist())
    # With unit slopes, the population's sd is estimated and acts as their shared slope.
    sd_count = int(any(family.has_unit_slope for family in families))
    slope_count = free_counts.slopes + sd_count
    parameter_count = free_counts.total + sd_count
    has_too_few_patterns = np.log(category_counts).sum() < np.log(parameter_count + 0.5)
    # Two items identify only the product of their slopes, with any number of categories.
    if has_too_few_patterns or (item_count == 2 and slope_count == 2):
        family_names = " and ".join(sorted({family.name for family in families}))
        raise InputError(
            f"{item_count} items with varying responses are too few for {family_names}: "
            f"their response patterns cannot identify {parameter_count} parameters. Add items, "
            f"or pass --model {'2pl,grm' if item_count > 2 else 'rasch,pcm'}."
        )
