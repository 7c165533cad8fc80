"""For each block of free parameters, the items and prior terms in its conditional density."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.numerics.densities import Density
from fastirt.kernels.responses.sparse_reductions import convert_to_csc, sum_by_column
from fastirt.model.compiled import CompiledModel
from fastirt.model.parameter_layout import ParameterLayout
from fastirt.utils.arrays import Indices, compute_offsets, join_indices
from fastirt.utils.records import define_record

NON_LOG_CONCAVE_DENSITIES = (
    Density.LOGNORMAL,
    Density.NORMAL_SD,
    Density.LOGIT_NORMAL,
    Density.LOGISTIC_SD,
)


@define_record
class ParameterBlocks:
    """The input of `BlockConditionals`. Each array of offsets delimits consecutive ranges."""

    parameter_offsets: Indices  # the free parameters of each block
    item_offsets: Indices  # each block's range of `item_indices`
    item_indices: Indices
    prior_offsets: Indices  # each block's range of `prior_indices`
    prior_indices: Indices
    uses_slice: NDArray[np.uint8]  # whether a block takes slice updates and not adaptive rejection
    moves_population: NDArray[np.uint8]  # whether a population's mean or sd depends on a block
    respondent_offsets: Indices  # each item category's range of `respondent_indices`
    respondent_indices: NDArray[np.int32]  # indices into theta
    correct_bitset: NDArray[np.uint32] | None  # if present, it replaces `respondent_indices`
    max_response_count: int  # of any block


class _BlockMembers(NamedTuple):
    """Distinct pairs of a block and an item or a prior term, ordered by block."""

    block_indices: Indices
    member_indices: Indices
    offsets: Indices


def build_parameter_blocks(compiled_model: CompiledModel, theta_rows: Indices) -> ParameterBlocks:
    """Return the blocks of `compiled_model`. `theta_rows` holds the row of each theta."""
    layout = compiled_model.layout
    index = compiled_model.parameter_index
    block_count = int(layout.gibbs.block_indices[-1]) + 1
    # One entry for each pair of a free parameter and a value that depends on it.
    free_indices, value_indices = layout.find_dependencies()
    block_indices = layout.gibbs.block_indices[free_indices]

    is_item_value = value_indices < index.parameter_count
    items = _group_by_block(
        block_indices[is_item_value],
        index.parameter_item_indices[value_indices[is_item_value]],
        block_count,
    )
    argument_indices = layout.priors.argument_indices
    pair_indices, flat_arguments = join_indices(argument_indices.ravel(), value_indices)
    priors = _group_by_block(
        block_indices[pair_indices], flat_arguments // argument_indices.shape[1], block_count
    )
    is_sd = np.isin(value_indices, layout.populations.sd_indices)
    is_mean = value_indices >= layout.populations.first_mean_index
    moves_population = np.zeros(block_count, dtype=np.uint8)
    moves_population[block_indices[is_mean | is_sd]] = True

    # Adaptive rejection requires a log-concave conditional. A slope that several items share takes
    # slice updates too.
    uses_slice = np.zeros(block_count, dtype=np.uint8)
    uses_slice[items.block_indices[index.has_guessing[items.member_indices]]] = True
    density_kinds = layout.priors.density_kinds[priors.member_indices]
    uses_slice[priors.block_indices[np.isin(density_kinds, NON_LOG_CONCAVE_DENSITIES)]] = True
    uses_slice[block_indices[is_sd]] = True
    is_slope = (index.slope_slice.start <= value_indices) & (value_indices < index.slope_slice.stop)
    slope_counts = np.bincount(block_indices[is_slope], minlength=block_count)
    uses_slice[slope_counts > compiled_model.dif_group_count] = True

    respondents = _index_respondents(compiled_model, theta_rows)
    item_response_counts = np.diff(respondents.offsets[index.category_offsets])
    block_response_counts = np.bincount(
        items.block_indices, item_response_counts[items.member_indices], minlength=1
    )
    return ParameterBlocks(
        parameter_offsets=compute_offsets(np.bincount(layout.gibbs.block_indices)),
        item_offsets=items.offsets,
        item_indices=items.member_indices,
        prior_offsets=priors.offsets,
        prior_indices=priors.member_indices,
        uses_slice=uses_slice,
        moves_population=moves_population,
        respondent_offsets=respondents.offsets,
        respondent_indices=respondents.theta_indices,
        correct_bitset=respondents.correct_bitset,
        max_response_count=int(block_response_counts.max()),
    )


def list_interweaving_moves(layout: ParameterLayout) -> Indices:
    """Return a row for each non-centered move: a free parameter, and a range of prior terms."""
    moves = []
    for first_term, end_term in layout.gibbs.interweaved_ranges:
        free_indices, value_indices = layout.find_dependencies()
        is_hyperparameter = np.isin(value_indices, layout.priors.argument_indices[first_term, 1:3])
        moves += [(index, first_term, end_term) for index in free_indices[is_hyperparameter]]
    return np.array(moves, dtype=np.intp).reshape(-1, 3)


def _group_by_block(
    block_indices: Indices, member_indices: Indices, block_count: int
) -> _BlockMembers:
    radix = member_indices.max(initial=0) + 1
    keys = np.sort(block_indices * radix + member_indices)
    distinct_blocks, distinct_members = np.divmod(keys[np.diff(keys, prepend=-1) > 0], radix)
    offsets = compute_offsets(np.bincount(distinct_blocks, minlength=block_count))
    return _BlockMembers(distinct_blocks, distinct_members, offsets)


class _Respondents(NamedTuple):
    offsets: Indices
    theta_indices: NDArray[np.int32]
    correct_bitset: NDArray[np.uint32] | None


def _index_respondents(compiled_model: CompiledModel, theta_rows: Indices) -> _Respondents:
    """Return the thetas that chose each item category, as lists or as a bitset."""
    responses = compiled_model.responses
    index = compiled_model.parameter_index
    columns = compiled_model.item_category_index
    if compiled_model.correct_bitset is None:
        offsets, theta_indices, _ = convert_to_csc(
            responses.row_offsets, columns, theta_rows, index.total_category_count
        )
        return _Respondents(offsets, theta_indices, None)
    theta_counts = np.bincount(theta_rows, minlength=responses.person_count).astype(float)
    counts = sum_by_column(responses.row_offsets, columns, theta_counts, index.total_category_count)
    bitset_rows = responses.row_offsets[theta_rows] // index.item_count
    return _Respondents(
        compute_offsets(counts.astype(np.intp)),
        np.empty(0, dtype=np.int32),
        compiled_model.correct_bitset[bitset_rows],
    )
