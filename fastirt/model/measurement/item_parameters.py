"""Declares which item parameters are free and which are shared between items."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.items.parameter_index import ItemParameterIndex, pack_item_parameters
from fastirt.kernels.model.transforms import Constraint
from fastirt.model.layout_builder import ParameterLayoutBuilder
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.records import define_record

LOG_GUESSING_INITIAL_SD = 0.3
MIN_LOG_GUESSING = -700  # replaces log(0) for items without guessing


@define_record
class ItemLayout:
    """The value indices of the reference group's item parameters."""

    index: ItemParameterIndex
    slope_indices: Indices
    intercept_indices: Indices
    log_guessing_indices: Indices
    intercept_sds: Floats  # the approximate posterior sd of each intercept

    @cached_property
    def location_sds(self) -> Floats:
        """For each item, the smallest of its `intercept_sds`."""
        return np.minimum.reduceat(self.intercept_sds, self.index.threshold_offsets[:-1])

    def set_constants(self, builder: ParameterLayoutBuilder, parameters: BankParameters) -> None:
        """Set the item values in `builder` to the first draw of `parameters`."""
        value_indices = pack_item_parameters(
            self.slope_indices, self.intercept_indices, self.log_guessing_indices
        )
        constants = np.nan_to_num(parameters.packed[0], neginf=MIN_LOG_GUESSING)
        builder.set_constants(value_indices, constants)


def reserve_item_values(
    builder: ParameterLayoutBuilder,
    index: ItemParameterIndex,
    tiled_index: ItemParameterIndex,
    *,
    reference_index: int,
    intercept_sds: Floats,
) -> ItemLayout:
    """Reserve the first values of `builder`, which the kernels read as the packed item parameters.

    `tiled_index` repeats the items of `index` once for each DIF group. The result, which holds
    `intercept_sds`, and the named variables refer to the copy at `reference_index`.
    """
    if len(builder.constants):
        raise AssertionError("The item parameters are not the first values.")
    group_count = tiled_index.item_count // index.item_count
    value_indices = builder.reserve_values(np.zeros(tiled_index.parameter_count))
    slope, intercept, log_guessing = (
        indices.reshape(group_count, -1)[reference_index]
        for indices in tiled_index.unpack_parameters(value_indices)
    )
    builder.name_variable("slope", slope)
    builder.name_variable("intercept", intercept)
    builder.name_variable("log_guessing", log_guessing)
    return ItemLayout(index, slope, intercept, log_guessing, intercept_sds)


class DeclaredParameters(NamedTuple):
    """Free item parameters, in order of declaration."""

    value_indices: Indices
    block_ids: Indices
    draws: Floats  # (draw, parameter)


class ItemParameterDeclarer:
    """Declares the free parameters of items.

    Parameters
    ----------
    builder : ParameterLayoutBuilder
        Receives the declarations.
    item_layout : ItemLayout
        The value indices of all items.
    parameters : BankParameters
        Draws of the parameters of all items. Their means are the initial values.
    is_signed : bool
        Whether an item's own slope may be negative.
    """

    def __init__(
        self,
        builder: ParameterLayoutBuilder,
        item_layout: ItemLayout,
        parameters: BankParameters,
        is_signed: bool,
    ) -> None:
        self._builder = builder
        self._layout = item_layout
        self._index = item_layout.index
        self._parameters = parameters
        self._is_signed = is_signed
        self._declarations: list[DeclaredParameters] = []

    def declare_items(self, items: Indices) -> Indices:
        """Declare the parameters of `items`, and return the value index of each free slope."""
        index = self._index
        # The transforms require this order within an item; see `validate_adjacency`.
        self._declare_guessing(items[index.has_guessing[items]])
        item_slopes = self._declare_item_slopes(items[index.has_free_slope[items]])
        shared_slope = self._declare_shared_slope(items[index.has_shared_slope[items]])
        self._declare_intercepts(items[~index.has_shared_steps[items]])
        rating_items = items[index.has_shared_steps[items]]
        category_counts = index.category_counts[rating_items]
        for category_count in np.flatnonzero(np.bincount(category_counts)):
            self._declare_rating_scale(rating_items[category_counts == category_count])
        return np.append(item_slopes, shared_slope)

    def collect_declarations(self) -> DeclaredParameters:
        """Return all parameters that have been declared so far."""
        columns = zip(*self._declarations, strict=True)
        return DeclaredParameters(*(np.concatenate(column, axis=-1) for column in columns))

    def _declare_free(
        self, value_indices: Indices, *, block_ids: Indices, draws: Floats, **attributes: Any
    ) -> None:
        self._builder.declare_free(
            value_indices, initial_values=draws.mean(axis=0), block_ids=block_ids, **attributes
        )
        self._declarations.append(DeclaredParameters(value_indices, block_ids, draws))

    def _declare_guessing(self, items: Indices) -> None:
        self._declare_free(
            self._layout.log_guessing_indices[items],
            block_ids=self._layout.slope_indices[items],
            draws=np.log(self._parameters.guessing[:, items]),
            initial_sds=LOG_GUESSING_INITIAL_SD,
            constraints=Constraint.LOG_GUESSING,
        )

    def _declare_item_slopes(self, items: Indices) -> Indices:
        slope_indices = self._layout.slope_indices[items]
        self._declare_free(
            slope_indices,
            block_ids=slope_indices,
            draws=self._parameters.slope[:, items],
            initial_sds=2 * self._layout.location_sds[items],
            constraints=Constraint.REAL if self._is_signed else Constraint.POSITIVE,
            scale_exponent=-1,
            intercept_counts=self._index.threshold_counts[items],
        )
        return slope_indices

    def _declare_shared_slope(self, items: Indices) -> Indices:
        """Return the value index of the slope that `items` share; none if there are no items."""
        if not len(items):
            return np.empty(0, dtype=np.intp)
        shared_index = self._builder.reserve_values([0.0])
        slope_sds = 2 * self._layout.location_sds[items]
        self._declare_free(
            shared_index,
            block_ids=shared_index,
            draws=self._parameters.slope[:, items[:1]],
            initial_sds=float(np.sum(slope_sds**-2.0) ** -0.5),
            constraints=Constraint.POSITIVE,
            scale_exponent=-1,
        )
        slope_indices = self._layout.slope_indices[items]
        self._builder.set_constants(slope_indices, 0)
        self._builder.add_links(shared_index, slope_indices)
        return shared_index

    def _declare_intercepts(self, items: Indices) -> None:
        index = self._index
        thresholds = index.get_threshold_indices(items)
        threshold_items = index.threshold_item_indices[thresholds]
        is_ordered = (index.threshold_ranks[thresholds] > 0) & ~index.is_adjacent[threshold_items]
        slope_indices = self._layout.slope_indices[threshold_items]
        self._declare_free(
            self._layout.intercept_indices[thresholds],
            block_ids=slope_indices,
            draws=self._parameters.intercept[:, thresholds],
            initial_sds=self._layout.intercept_sds[thresholds],
            constraints=np.where(is_ordered, Constraint.BELOW_PREVIOUS, Constraint.REAL),
            shift_rules=slope_indices,
        )

    def _declare_rating_scale(self, items: Indices) -> None:
        """Declare each intercept as its item's location plus a shared step. Steps sum to 0."""
        builder = self._builder
        thresholds = self._index.get_threshold_indices(items).reshape(len(items), -1)
        intercept_indices = self._layout.intercept_indices[thresholds]
        intercept_draws = self._parameters.intercept[:, thresholds]
        slope_indices = self._layout.slope_indices[items]
        builder.set_constants(intercept_indices, 0)

        location_indices = builder.reserve_values(np.zeros(len(items)))
        self._declare_free(
            location_indices,
            block_ids=slope_indices,
            draws=intercept_draws.mean(axis=2),
            initial_sds=self._layout.location_sds[items],
            shift_rules=slope_indices,
        )
        builder.add_links(location_indices[:, None], intercept_indices)

        step_count = thresholds.shape[1]
        contrasts = np.linalg.qr(np.eye(step_count) - 1 / step_count)[0][:, : step_count - 1]
        contrast_indices = builder.reserve_values(np.zeros(step_count - 1))
        mean_intercept_sd = np.mean(self._layout.intercept_sds[thresholds])
        self._declare_free(
            contrast_indices,
            block_ids=contrast_indices[:1].repeat(step_count - 1),
            draws=intercept_draws.mean(axis=1) @ contrasts,
            initial_sds=float(mean_intercept_sd / np.sqrt(len(items))),
        )
        builder.add_links(contrast_indices, intercept_indices[:, :, None], contrasts)
