"""The check that runs hold the same responses, which a comparison of their predictions requires."""

from collections.abc import Sequence

import numpy as np

from fastirt.analysis.frequency_weights import get_row_counts
from fastirt.analysis.posterior import Posterior
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.kernels.responses.sparse_reductions import hash_rows, sum_by_column
from fastirt.utils.arrays import Array, Indices


def validate_same_data(posteriors: Sequence[Posterior], names: Sequence[str]) -> None:
    """Raise InputError, naming the runs by `names`, unless all `posteriors` have the same data.

    Items may be in another order, or be reverse-scored.
    """
    for posterior, name in zip(posteriors[1:], names[1:], strict=True):
        if difference := _describe_difference(posteriors[0], posterior):
            raise InputError(
                f"{names[0]} and {name} are runs on different data, so their predictions cannot "
                f"be compared: {difference}."
            )


def find_counted_rows(responses: Responses) -> Indices:
    """Return the rows of `responses` with a positive count. Only `score` stores other rows."""
    return np.flatnonzero(get_row_counts(responses))


def _describe_difference(first_posterior: Posterior, second_posterior: Posterior) -> str | None:
    first_responses = first_posterior.responses
    second_responses = second_posterior.responses
    first_rows = find_counted_rows(first_responses)
    second_rows = find_counted_rows(second_responses)
    if len(first_rows) != len(second_rows):
        return f"they have {len(first_rows):,} and {len(second_rows):,} rows"
    unshared_items = _find_observed_items(first_responses) ^ _find_observed_items(second_responses)
    if unshared_items:
        return f"only one has responses to item {min(unshared_items)!r}"
    category_keys: dict[tuple[str, str], int] = {}
    first_hashes = _hash_response_patterns(first_responses, category_keys)[first_rows]
    second_hashes = _hash_response_patterns(second_responses, category_keys)[second_rows]
    first_weights = first_posterior.compiled_model.frequencies[first_rows]
    second_weights = second_posterior.compiled_model.frequencies[second_rows]
    first_counts = get_row_counts(first_responses)[first_rows]
    second_counts = get_row_counts(second_responses)[second_rows]
    row_differences = {
        "responses": first_hashes != second_hashes,
        "counts": first_counts != second_counts,
        "weights": ~np.isclose(first_weights, second_weights, rtol=1e-5, atol=0),
    }
    for quantity, is_different in row_differences.items():
        if is_different.any():
            row = int(first_rows[is_different.argmax()])
            person_id = str(first_responses.person_ids[row])
            return f"the {quantity} in row {row + 1:,} (person {person_id!r}) differ"
    return None


def _find_observed_items(responses: Responses) -> set[str]:
    row_counts = get_row_counts(responses).astype(float)
    response_counts = sum_by_column(
        responses.row_offsets, responses.item_index, row_counts, responses.item_count
    )
    return {responses.item_names[item_index] for item_index in np.flatnonzero(response_counts)}


def _hash_response_patterns(
    responses: Responses, category_keys: dict[tuple[str, str], int]
) -> Array:
    """Hash each row's (item name, category label) pairs, adding new ones to `category_keys`."""
    keys = [
        category_keys.setdefault((item_name, label), len(category_keys))
        for item_name, labels in zip(responses.item_names, responses.category_labels, strict=True)
        for label in labels
    ]
    return hash_rows(
        responses.row_offsets,
        responses.item_index,
        np.array(keys, np.int32),
        category_index=responses.category_index,
        category_offsets=responses.category_offsets,
    )
