"""Responses and a model specification, compiled into the arrays that the samplers read."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fastirt.data.responses import Responses
from fastirt.items.bank import Bank
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.kernels.responses.sparse_reductions import compute_item_category_index, sum_by_column
from fastirt.model.classical_statistics import estimate_signal_to_noise
from fastirt.model.identification.sign import compute_oriented_component
from fastirt.model.latent.populations import build_populations
from fastirt.model.latent.selection import create_latent_distribution
from fastirt.model.principal_component import PrincipalComponent
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats

if TYPE_CHECKING:
    from fastirt.kernels.model.parameters import ParameterMap
    from fastirt.model.parameter_layout import ParameterLayout

BITSET_WORD_BITS = 32


class CompiledModel:
    """A model bound to its responses. The expensive attributes are computed on first use.

    Under DIF the kernels see one copy of every item for each group. Arrays that are described as
    tiled have an entry for each copy, group by group.

    Parameters
    ----------
    responses : Responses
        The data.
    spec : ModelSpec
        The model, with one family for each item of `responses`.
    with_drift : bool
        Whether each anchor has parameters for its drift.
    has_unequal_slopes : bool
        Whether the slopes are fixed at unequal values, whatever the families are.

    Attributes
    ----------
    frequencies : ndarray
        The weight of each row in the population; 0 for a row without responses.
    dif_group_count : int
        The number of groups under DIF, and otherwise 1.
    parameter_index, untiled_parameter_index : ItemParameterIndex
        The packed order of the item parameters, with and without the copies for DIF.
    item_shape : ItemSet
        The tiled items, as the kernels take them.
    anchor_indices : ndarray
        The item index of each anchor, in the order of `spec.anchors`.
    """

    def __init__(
        self,
        responses: Responses,
        spec: ModelSpec,
        *,
        with_drift: bool = False,
        has_unequal_slopes: bool = False,
    ) -> None:
        self.responses = responses
        self.spec = spec
        self.with_drift = with_drift
        self._has_unequal_slopes = has_unequal_slopes
        self.families = spec.families
        self.item_count = len(spec.families)
        self.frequencies = _compute_frequencies(responses)
        populations = build_populations(responses, spec, self.frequencies)
        self.populations = populations
        self.latent = create_latent_distribution(spec, lambda: populations)
        self.dif_group_count = populations.group_count if spec.dif else 1
        self.untiled_parameter_index = ItemParameterIndex(spec.families, responses.category_counts)
        self.parameter_index = self.untiled_parameter_index
        if spec.dif:
            self.parameter_index = self.parameter_index.tile_items(self.dif_group_count)
        self.category_counts = self.parameter_index.category_counts
        self.item_shape = self.parameter_index.kernel_items
        item_indices = {name: index for index, name in enumerate(responses.item_names)}
        anchor_names = () if spec.anchors is None else spec.anchors.items
        self.anchor_indices = np.array([item_indices[name] for name in anchor_names], dtype=np.intp)

    @classmethod
    def from_bank(cls, responses: Responses, bank: Bank) -> CompiledModel:
        """Compile the model of `responses` to the fixed items of `bank`, in the bank's order."""
        has_unequal_slopes = bool(np.ptp(bank.draws_or_point.slope, axis=1).any())
        return cls(responses, ModelSpec(bank.families), has_unequal_slopes=has_unequal_slopes)

    @property
    def likelihood_weights(self) -> Floats:
        """The weight of each row in the likelihood: `frequencies` over their design effect."""
        return self.populations.likelihood_weights

    @cached_property
    def item_category_index(self) -> NDArray[np.int32]:
        """For each response, its index among the categories of all tiled items."""
        responses = self.responses
        row_shifts = None
        if self.dif_group_count > 1:
            row_groups = self.populations.group_indices[self.populations.population_indices]
            row_shifts = row_groups * self.untiled_parameter_index.total_category_count
        return compute_item_category_index(
            responses.row_offsets,
            responses.item_index,
            responses.category_index,
            responses.category_offsets,
            row_shifts,
        )

    @cached_property
    def correct_bitset(self) -> NDArray[np.uint32] | None:
        """The responses as bits, with one row of words for each row that is not empty.

        It is None unless all items are dichotomous without guessing, and every row is either
        complete or empty.
        """
        tiled_item_count = self.parameter_index.item_count
        if (
            self.category_counts.max() > 2
            or self.parameter_index.has_guessing.any()
            or np.any(self.responses.response_counts % tiled_item_count)
        ):
            return None
        response_matrix = self.responses.category_index.reshape(-1, tiled_item_count)
        packed_bytes = np.packbits(response_matrix, axis=1, bitorder="little")
        word_count = -(-tiled_item_count // BITSET_WORD_BITS)
        words = np.zeros((len(packed_bytes), word_count), dtype="<u4")
        words.view(np.uint8)[:, : packed_bytes.shape[1]] = packed_bytes
        return words.astype(np.uint32, copy=False)

    @cached_property
    def category_frequencies(self) -> Floats:
        """The weighted number of responses in each category of each tiled item."""
        return sum_by_column(
            self.responses.row_offsets,
            self.item_category_index,
            self.likelihood_weights,
            self.parameter_index.total_category_count,
        )

    @property
    def pooled_category_frequencies(self) -> Floats:
        """`category_frequencies`, summed over the DIF groups."""
        totals: Floats = self.category_frequencies.reshape(self.dif_group_count, -1).sum(axis=0)
        return totals

    @property
    def response_counts_by_group(self) -> Floats:
        """The weighted number of responses, with shape (DIF group, item)."""
        category_offsets = self.parameter_index.category_offsets
        totals: Floats = np.add.reduceat(self.category_frequencies, category_offsets[:-1])
        return totals.reshape(self.dif_group_count, -1)

    @cached_property
    def principal_component(self) -> PrincipalComponent:
        """The first principal component of the responses, which orients a signed scale."""
        return compute_oriented_component(
            self.responses,
            self.likelihood_weights,
            item_category_index=self.item_category_index if self.dif_group_count == 1 else None,
            category_frequencies=self.pooled_category_frequencies,
            positive_person_id=self.spec.positive,
        )

    @cached_property
    def test_information(self) -> float:
        """The approximate information in a person's responses, in units of the prior precision."""
        item_signs = np.ones(self.item_count)
        if self.spec.signed:
            item_signs = np.sign(self.principal_component.loadings)
        return estimate_signal_to_noise(
            self.responses.row_offsets,
            self.item_category_index,
            self.category_counts,
            self.category_frequencies,
            item_weights=np.tile(item_signs, self.dif_group_count),
        )

    @cached_property
    def has_sufficient_sum_score(self) -> bool:
        """Whether the sum score on a set of items is sufficient for theta, as in Rasch models."""
        index = self.untiled_parameter_index
        if self._has_unequal_slopes or not np.all(index.is_adjacent | (index.category_counts == 2)):
            return False
        anchors = self.spec.anchors
        if index.has_shared_slope.all():
            return anchors is None
        has_unit_anchor_slopes = anchors is None or np.all(anchors.point.slope[0] == 1)
        return bool(index.has_unit_slope.all() and has_unit_anchor_slopes)

    @cached_property
    def parameters(self) -> ParameterMap:
        """The kernel that maps the free parameters to the values of `layout`."""
        return self.layout.create_parameter_map()

    @cached_property
    def layout(self) -> ParameterLayout:
        """The values, free parameters and priors of the model."""
        from fastirt.model.layout_compiler import compile_layout

        return compile_layout(self)


def _compute_frequencies(responses: Responses) -> Floats:
    """Return each row's weight in the population. Sampling weights are scaled to a mean of 1."""
    repeat_counts = 1.0 if responses.frequency_weights is None else responses.frequency_weights
    person_counts = np.where(responses.response_counts > 0, repeat_counts, 0).astype(float)
    if responses.sampling_weights is None:
        return person_counts
    weights = person_counts * responses.sampling_weights
    scaled_weights: Floats = weights * (person_counts.sum() / weights.sum())
    # Rounding makes weights that differ by a common factor give identical draws.
    return scaled_weights.astype(np.float32).astype(float)
