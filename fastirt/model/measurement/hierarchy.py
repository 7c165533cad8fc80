"""The hyperparameters of priors whose center and spread are estimated from the items."""

from typing import NamedTuple

import numpy as np

from fastirt.kernels.model.transforms import Constraint
from fastirt.kernels.numerics.densities import Density
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.utils.arrays import Floats, Indices

# The number of responses at which an item adds half a pseudo-item to the prior of a spread.
HALF_WIDENING_RESPONSE_COUNT = 300


class SpreadPrior(NamedTuple):
    """A scaled inverse chi-square prior on the square of a spread.

    It has the weight of `degrees_of_freedom` items whose spread is `scale`. Its density vanishes
    quickly towards 0, so the items are never pooled completely.
    """

    degrees_of_freedom: float
    scale: float

    def add_pseudo_items(self, count: float, spread: float) -> SpreadPrior:
        """Return this prior with the weight of `count` more items, which have this `spread`."""
        degrees_of_freedom = self.degrees_of_freedom + count
        square_sum = self.degrees_of_freedom * self.scale**2 + count * spread**2
        return SpreadPrior(degrees_of_freedom, (square_sum / degrees_of_freedom) ** 0.5)


class ItemEvidence(NamedTuple):
    """How much the responses say about a typical item.

    Attributes
    ----------
    location_sd : float
        The approximate standard error of its location. It affects only the samplers.
    widening : float
        The widely spread pseudo-items that it adds to the prior of a spread, from 0 to 1. Items
        with many responses gain little from pooling, which would only move the extreme ones away
        from their maximum likelihood estimates.
    """

    location_sd: float
    widening: float


def summarize_evidence(location_sds: Floats, response_counts: Floats) -> ItemEvidence:
    """Return the evidence of items with these `location_sds` and `response_counts`."""
    squared_ratios = (response_counts / HALF_WIDENING_RESPONSE_COUNT) ** 2
    widening = np.mean(squared_ratios / (1 + squared_ratios))
    return ItemEvidence(float(np.mean(location_sds)), float(widening))


def add_spread(
    builder: ParameterLayoutBuilder,
    prior: SpreadPrior,
    *,
    member_count: int,
    member_sd: float,
    is_normal: bool = True,
) -> Indices:
    """Declare the spread of `member_count` parameters under `prior`, and return its value index.

    `member_sd` is a typical member's approximate standard error. If the members' density
    `is_normal`, its normalizing constants are added here.
    """
    free_index = builder.reserve_values([0.0])
    builder.declare_free(
        free_index,
        initial_values=1.0,
        initial_sds=(member_count + prior.degrees_of_freedom) ** -0.5,
        constraints=Constraint.POSITIVE,
        is_pooled_sd=is_weakly_identified(member_sd, prior),
    )
    exponent = prior.degrees_of_freedom + 1 + (member_count if is_normal else 0)
    exponent_index, square_sum_index = builder.reserve_values([exponent, prior.degrees_of_freedom])
    builder.add_density(Density.NORMAL_SD, free_index, exponent_index, square_sum_index)
    return add_multiple(builder, free_index, prior.scale)


def add_multiple(builder: ParameterLayoutBuilder, value_index: Indices, factor: float) -> Indices:
    """Return the index of a new value that equals `factor` times the value at `value_index`.

    Positive hyperparameters are multiples of a free parameter near 1, where its transform is best.
    """
    multiple_index = builder.reserve_values(np.zeros(1))
    builder.add_links(value_index, multiple_index, factor)
    return multiple_index


def is_weakly_identified(member_sd: float, prior: SpreadPrior) -> bool:
    """Return whether the standard error `member_sd` is large beside the spread under `prior`."""
    return member_sd > prior.scale / 2
