"""Construction of a survey design from --jackknife, --replicates and --method."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fastirt.analysis.survey.independent_samples import cross_indices, identify_samples
from fastirt.analysis.survey.sample import PlausibleValueSample
from fastirt.analysis.survey.variance_estimators import (
    IndependentSampling,
    PairedJackknife,
    ReplicateWeights,
    SurveyDesign,
)
from fastirt.data.labels import parse_float, sort_labels
from fastirt.data.name_matching import select_name_indices
from fastirt.errors import InputError
from fastirt.readers.tabular.column_parsers import parse_weight_column
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import format_name_list, quote_value
from fastirt.utils.notes import Information

TIMSS_2015 = "timss2015"
TIMSS_2011 = "timss2011"
JACKKNIFE_METHODS = (TIMSS_2015, TIMSS_2011)


def create_survey_design(
    sample: PlausibleValueSample,
    *,
    jackknife_columns: Sequence[str],
    replicate_patterns: Sequence[str],
    method: str,
    sample_columns: Sequence[str],
    group_columns: Sequence[str],
    message_callback: Callable[[str], object],
) -> SurveyDesign:
    """Return the design of `sample` that the options describe.

    Parameters
    ----------
    sample : PlausibleValueSample
        The sample, which holds the named columns.
    jackknife_columns : sequence of str
        The names of the zone column and the half column, or nothing.
    replicate_patterns : sequence of str
        The names or patterns of the replicate weights' columns, or nothing.
    method : str
        The value of --method in lower case, or "" if it was not given.
    sample_columns, group_columns : sequence of str
        The values of --samples and --by.
    message_callback : callable
        Receives a message on each assumption about the design.
    """
    if jackknife_columns and replicate_patterns:
        raise InputError(
            "--jackknife and --replicates both estimate the sampling error. Pass only one of them."
        )
    if jackknife_columns:
        jackknife = _create_jackknife(sample, jackknife_columns, method or TIMSS_2015)
        cluster_index = 2 * jackknife.zone_index + jackknife.half_index
        sample_index = identify_samples(
            sample, sample_columns, group_columns, cluster_index, message_callback
        )
        return jackknife._replace(zone_index=cross_indices(sample_index, jackknife.zone_index))
    if replicate_patterns:
        weights = _read_replicate_weights(sample, replicate_patterns)
        variance_factor = _parse_variance_factor(method, weights.shape[1])
        sample_index = identify_samples(
            sample, sample_columns, group_columns, np.zeros(len(weights), np.intp), message_callback
        )
        return ReplicateWeights(weights, variance_factor, sample_index)
    if method or sample_columns:
        flag = "--method" if method else "--samples"
        raise InputError(f"{flag} needs --jackknife or --replicates.")
    message_callback(
        Information(
            "These standard errors assume that persons were sampled independently. For a sample "
            "of schools or other clusters, pass --jackknife or --replicates."
        )
    )
    return IndependentSampling()


def _create_jackknife(
    sample: PlausibleValueSample, column_names: Sequence[str], method: str
) -> PairedJackknife:
    if len(column_names) != 2:
        raise InputError("--jackknife takes two column names: ZONE,HALF.")
    if method not in JACKKNIFE_METHODS:
        raise InputError(
            f"With --jackknife, --method must be {' or '.join(JACKKNIFE_METHODS)}, not {method!r}."
        )
    columns = [sample.get_categorical_column(name, "--jackknife") for name in column_names]
    for name, column in zip(column_names, columns, strict=True):
        if "" in column.labels:
            raise InputError(f"--jackknife: column {quote_value(name)} has missing values.")
    zones, halves = columns
    half_labels = sort_labels(halves.labels)
    if len(half_labels) != 2:
        raise InputError(
            f"--jackknife ZONE,HALF: {quote_value(column_names[1])} must have two values, such as "
            f"0 and 1, but it has {format_name_list(half_labels)}."
        )
    is_second_half = halves.codes == halves.labels.index(half_labels[1])
    return PairedJackknife(
        zone_index=zones.codes.astype(np.intp),
        half_index=is_second_half.astype(np.intp),
        uses_2011_method=method == TIMSS_2011,
    )


def _read_replicate_weights(sample: PlausibleValueSample, patterns: Sequence[str]) -> Floats:
    table = sample.get_table("--replicates")
    if sample.weights is None:
        raise InputError("--replicates needs the full sample's --weight.")
    columns = select_name_indices(table.source_name, table.header, patterns, "--replicates")
    weights = np.column_stack([parse_weight_column(table, column) for column in columns])
    # A pattern often matches the full sample's weight too, which must not count as a replicate.
    weights = weights[:, np.any(weights != sample.weights[:, None], axis=0)]
    if weights.shape[1] < 2:
        raise InputError("--replicates needs at least two columns besides the full weight.")
    return weights


def _parse_variance_factor(method: str, replicate_count: int) -> float:
    """Return the multiplier of the sum of squares, which the weights alone do not determine."""
    named_factors = {
        "jk1": 1 - 1 / replicate_count,
        "jk2": 1.0,
        "brr": 1 / replicate_count,
        "fay": 4 / replicate_count,
    }
    factor = named_factors[method] if method in named_factors else parse_float(method)
    if factor is None or not 0 < factor < math.inf:
        rejected_value = f"; not {method!r}" if method else ""
        raise InputError(
            "--replicates needs the --method that produced the weights: fay (PISA), jk2 (NAEP), "
            f"jk1, brr, or the number that multiplies the sum of squares{rejected_value}."
        )
    return factor
