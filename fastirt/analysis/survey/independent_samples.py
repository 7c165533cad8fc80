"""Identification of independent samples that reuse the labels of zones or replicates.

Countries number their zones alike, so their design columns look like those of boys and girls who
share schools. Only a column's meaning tells the two cases apart.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from fastirt.analysis.survey.sample import PlausibleValueSample
from fastirt.errors import InputError
from fastirt.utils.arrays import Indices
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value
from fastirt.utils.notes import Information

SINGLE_SAMPLE_KEYWORD = "none"  # in --samples
_COUNTRY_NAME = re.compile(r"(id_?)?(cnt|cntry|country)(_?(id|code|name))?", re.IGNORECASE)
_CYCLE_NAME = re.compile(r"year|cycle", re.IGNORECASE)


def list_sample_columns(entries: Sequence[str]) -> list[str]:
    """Return the column names among the `entries` of --samples."""
    return [entry for entry in entries if entry.lower() != SINGLE_SAMPLE_KEYWORD]


def cross_indices(first: Indices, second: Indices) -> Indices:
    """Return a consecutive index for each combination of `first` and `second` that occurs."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def identify_samples(
    sample: PlausibleValueSample,
    sample_columns: Sequence[str],
    group_columns: Sequence[str],
    cluster_index: Indices,
    message_callback: Callable[[str], object],
) -> Indices:
    """Return the index of each person's independent sample.

    Parameters
    ----------
    sample : PlausibleValueSample
        The sample, which holds the named columns.
    sample_columns : sequence of str
        The value of --samples. If it is empty, the country columns of `group_columns` are used.
    group_columns : sequence of str
        The value of --by.
    cluster_index : ndarray of shape (person,)
        Each person's half of a zone, or zeros if the design does not name clusters.
    message_callback : callable
        Receives the assumption that is made without --samples.
    """
    country_columns = [name for name in group_columns if _COUNTRY_NAME.fullmatch(name)]
    column_names = list_sample_columns(sample_columns) if sample_columns else country_columns
    sample_index = np.zeros(len(cluster_index), np.intp)
    for name in column_names:
        sample_index = cross_indices(sample_index, _get_codes(sample, name, "--samples"))
    if sample_columns:
        return sample_index
    other_columns = [name for name in group_columns if name not in country_columns]
    for name in other_columns:
        codes = _get_codes(sample, name, "--by")
        if _may_be_independent(name, codes, sample_index, cluster_index):
            raise _build_ambiguity_error(name, country_columns)
    if country_columns:
        names = format_name_list(country_columns)
        message_callback(Information(f"Each value of {names} is an independent sample."))
    if other_columns:
        message_callback(
            Information(
                f"The groups of {format_name_list(other_columns)} are parts of one sample, and "
                "share its zones or replicates. Name independent samples with --samples."
            )
        )
    return sample_index


def _get_codes(sample: PlausibleValueSample, column_name: str, option_name: str) -> Indices:
    return sample.get_categorical_column(column_name, option_name).codes.astype(np.intp)


def _may_be_independent(
    column_name: str, codes: Indices, sample_index: Indices, cluster_index: Indices
) -> bool:
    """Return whether groups that share cluster labels are cycles, or files that were appended."""
    clusters = cross_indices(sample_index, cluster_index)
    if cross_indices(clusters, codes).max() == clusters.max():
        return False
    groups = cross_indices(sample_index, codes)
    are_groups_contiguous = np.count_nonzero(np.diff(groups)) == groups.max()
    return bool(are_groups_contiguous or _CYCLE_NAME.fullmatch(column_name))


def _build_ambiguity_error(column_name: str, country_columns: list[str]) -> InputError:
    independent_argument = format_shell_argument([*country_columns, column_name])
    shared_argument = format_shell_argument(country_columns or [SINGLE_SAMPLE_KEYWORD])
    return InputError(
        f"The groups of {quote_value(column_name)} use the same zones or replicates, but may be "
        "separate samples. If they were drawn independently, as countries and years are, pass "
        f"--samples {independent_argument}. If they are parts of one sample, as boys and girls "
        f"are, pass --samples {shared_argument}."
    )
