"""`pool`: group statistics from plausible values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastirt.analysis.persons.plausible_values import WEIGHT_COLUMN, draw_plausible_values
from fastirt.analysis.posterior import Posterior
from fastirt.analysis.survey.design import create_survey_design
from fastirt.analysis.survey.independent_samples import list_sample_columns
from fastirt.analysis.survey.modeled_groups import (
    validate_estimated_population,
    validate_modeled_groups,
    validate_modeled_weights,
)
from fastirt.analysis.survey.pooling import build_pooled_table
from fastirt.analysis.survey.sample import (
    PlausibleValueSample,
    build_sample_from_run,
    find_group_members,
    read_sample_from_table,
)
from fastirt.api.sources import open_posterior
from fastirt.data.labels import parse_float
from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.options.declaration import format_flag
from fastirt.options.parsing import parse_list_option
from fastirt.options.pool import PoolOptions
from fastirt.options.shared import DEFAULT_PLAUSIBLE_VALUE_COUNT
from fastirt.options.signatures import expose_options
from fastirt.options.types import MessageCallback, Source
from fastirt.scoring.reporting_scale import ReportingScale, ScaleRequest, parse_scale_request
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats
from fastirt.utils.notes import Information, deliver_notes
from fastirt.utils.output_paths import read_permission_limit
from fastirt.utils.permissions import PermissionLimit
from fastirt.utils.threads import ParallelMap, create_thread_pool


@expose_options(PoolOptions)
def pool(source: Source, **keywords: Any) -> Table:
    """Pool plausible values into group means, sds and quantiles, by Rubin's rules.

    Parameters
    ----------
    {options}

    Returns
    -------
    Table
        Each group's statistics and their differences from the reference group's, with standard
        errors that account for the sampling design.
    """
    options = PoolOptions.from_arguments(source=source, **keywords)
    notes: list[str] = []
    quantile_levels = _parse_quantile_levels(parse_list_option(options.quantiles))
    scale_request = parse_scale_request(options.scale, options.transform)
    with create_thread_pool(options.threads) as parallel_map, open_posterior(source) as posterior:
        if posterior is None:
            sample = _read_table_sample(options, notes.append)
        else:
            sample = _draw_run_sample(posterior, options, parallel_map)
        if len(sample.theta) < 2:
            raise InputError("Pooling needs at least two plausible values for each person.")
        if options.weight is not None:
            sample = sample.with_weight_column(options.weight)
        weights = np.ones(sample.theta.shape[1]) if sample.weights is None else sample.weights
        if posterior is not None and options.weight is not None and not options.unmodelled:
            validate_modeled_weights(posterior, weights, options.weight)
        group_columns = parse_list_option(options.by)
        design = create_survey_design(
            sample,
            jackknife_columns=parse_list_option(options.jackknife),
            replicate_patterns=parse_list_option(options.replicates),
            method=str(options.method or "").lower(),
            sample_columns=parse_list_option(options.samples),
            group_columns=group_columns,
            message_callback=notes.append,
        )
        group_members = find_group_members(sample, group_columns, options.reference, weights > 0)
        if posterior is None:
            scale = _resolve_table_scale(scale_request, sample.theta, weights, notes.append)
        else:
            scale = scale_request.resolve_scale(posterior.get_reference_population)
    deliver_notes(notes, options.note)
    scores = scale.convert_to_score(sample.theta)
    table = build_pooled_table(scores, weights, group_members, design, quantile_levels)
    table.notes = tuple(notes)
    input_modes = read_permission_limit([options.source, options.data]).modes_and_groups
    if posterior is not None:  # A run in memory has no path, but keeps the limit of its inputs.
        input_modes += posterior.run_file.permission_limit.modes_and_groups
    table.permission_limit = PermissionLimit(input_modes)
    return table


def _resolve_table_scale(
    request: ScaleRequest, theta: Floats, weights: Floats, message_callback: MessageCallback
) -> ReportingScale:
    """Return the scale of `request`. A table's reference population is all of its persons."""

    def compute_moments() -> tuple[float, float]:
        means = np.average(theta, axis=1, weights=weights, keepdims=True)
        sd = np.sqrt(np.average((theta - means) ** 2, axis=1, weights=weights)).mean()
        if np.ptp(theta[:, weights > 0]) == 0:
            raise InputError("--scale cannot be applied, because all plausible values are equal.")
        return float(means.mean()), float(sd)

    scale = request.resolve_scale(compute_moments)
    if request.target_moments is not None:
        message_callback(
            Information(
                "The reference population of --scale is all persons of this table. To put another "
                f"table on the same scale, pass --transform {scale.origin:.9g},{scale.unit:.9g}."
            )
        )
    return scale


def _read_table_sample(
    options: PoolOptions, message_callback: MessageCallback
) -> PlausibleValueSample:
    _validate_unset(
        options, ("data", "id", "values"), "a run, and not for a table of plausible values"
    )
    sample = read_sample_from_table(
        options.source,
        value_patterns=parse_list_option(options.pv),
        missing_codes=parse_list_option(options.missing),
        column_patterns=[*_list_column_patterns(options), WEIGHT_COLUMN],
        options=_create_data_options(options),
        message_callback=message_callback,
    )
    if options.weight is None and WEIGHT_COLUMN in sample.get_table("--weight").header:
        message_callback(Information(f"Sampling weights: {WEIGHT_COLUMN}."))
        return sample.with_weight_column(WEIGHT_COLUMN)
    return sample


def _draw_run_sample(
    posterior: Posterior, options: PoolOptions, parallel_map: ParallelMap
) -> PlausibleValueSample:
    _validate_unset(options, ("pv", "missing"), "a table of plausible values, and not for a run")
    if not options.unmodelled:
        validate_estimated_population(posterior)
        validate_modeled_groups(posterior, parse_list_option(options.by))
    value_count = DEFAULT_PLAUSIBLE_VALUE_COUNT if options.values is None else options.values
    row_indices, theta = draw_plausible_values(posterior, value_count, parallel_map)
    return build_sample_from_run(
        posterior.responses,
        row_indices,
        theta,
        data=options.data,
        id_column=options.id,
        column_patterns=_list_column_patterns(options),
        options=_create_data_options(options),
    )


def _create_data_options(options: PoolOptions) -> DataOptions:
    return DataOptions(header=options.header, sheet=options.sheet, encoding=options.encoding)


def _list_column_patterns(options: PoolOptions) -> list[str]:
    """Return the names and globs of all the person columns that `options` refer to."""
    return [
        *parse_list_option(options.by),
        *list_sample_columns(parse_list_option(options.samples)),
        *parse_list_option(options.jackknife),
        *parse_list_option(options.replicates),
        *(name for name in (options.weight, options.id) if name is not None),
    ]


def _validate_unset(options: PoolOptions, names: Sequence[str], valid_source: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise InputError(f"{format_flag(name)} is for {valid_source}.")


def _parse_quantile_levels(entries: Sequence[str]) -> list[float]:
    levels = [level for level in map(parse_float, entries) if level is not None and 0 < level < 1]
    if len(levels) < len(entries):
        raise InputError(
            f"--quantiles is {','.join(entries)}; expected proportions between 0 and 1, such as "
            "0.1,0.9."
        )
    return levels
