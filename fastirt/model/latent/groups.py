"""Groups of persons, each with its own mean and standard deviation of theta."""

from typing import NamedTuple

import numpy as np

from fastirt.data.labels import MAX_GROUP_COUNT, encode_groups, find_group_index
from fastirt.data.responses import Responses
from fastirt.errors import InputError
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value

MIN_GROUP_SIZE = 3  # of the reference group, and of the groups on average


class Groups(NamedTuple):
    """The groups of a person column."""

    labels: tuple[str, ...]
    reference_index: int
    group_indices: Indices  # for each row of the responses


def read_groups(responses: Responses, column: str | None, reference: str | None) -> Groups:
    """Return the groups in the person `column` of `responses`; a single group if it is None.

    `reference` is the label of the reference group, which is by default the first.
    """
    if column is None:
        return Groups(("all",), 0, np.zeros(responses.person_count, dtype=np.intp))
    label_count = len(responses.person_columns[column].labels)
    person_count = count_represented_persons(responses).sum()
    if label_count > min(MAX_GROUP_COUNT, max(person_count / MIN_GROUP_SIZE, 2)):
        raise InputError(
            f"--group {quote_value(column)} has {label_count:,} different values, too many for "
            "each to have a mean and sd. Merge them, or pass --regress "
            f"{format_shell_argument([column])} if it is a continuous covariate."
        )
    labels, group_indices = encode_groups(responses.person_columns[column])
    if reference is None:
        return Groups(labels, 0, group_indices)
    reference_index = find_group_index(labels, reference)
    if reference_index is None:
        raise InputError(
            f"--reference {quote_value(reference)} is not a group of {quote_value(column)}, which "
            f"has {format_name_list(labels, 20)}."
        )
    return Groups(labels, reference_index, group_indices)


def count_represented_persons(responses: Responses) -> Floats:
    """Return each row's frequency weight in `responses`, or 0 if its sampling weight is 0."""
    counts = np.ones(responses.person_count)
    if responses.frequency_weights is not None:
        counts[:] = responses.frequency_weights
    if responses.sampling_weights is not None:
        counts = np.where(responses.sampling_weights > 0, counts, 0.0)
    return counts


def square_weights(responses: Responses, frequencies: Floats) -> Floats:
    """Return each row's sum of its persons' squared weights, whose sum is in `frequencies`."""
    return frequencies**2 / np.maximum(count_represented_persons(responses), 1)
