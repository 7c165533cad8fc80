"""Conversion of difficulties, steps and mirt's coefficients to slopes and intercepts.

Arrays of thresholds have shape (item, threshold), with NaN after an item's last threshold.
"""

import numpy as np

from fastirt.items.families import Link
from fastirt.readers.banks.columns import BankColumns, ItemParameters, ModelRequest
from fastirt.utils.arrays import Booleans, Floats, Indices

ROUNDING_TOLERANCE = 0.02  # between redundant parameters in a published table
STEP_ROUNDING_ERROR = 0.0075  # of each step in a sum, which allows for two decimal places


def convert_plain_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert slopes with difficulties, with a location and steps, or with intercepts."""
    _validate_supported_models(columns)
    slope = read_slopes(columns)
    difficulty = _read_difficulties(columns)
    # As in mirt, a partial credit item's d1, d2, ... are cumulative sums of its intercepts.
    numbered_d = columns.parse_series("mirt_intercept")
    is_adjacent = request.has_link(Link.ADJACENT)[:, None]
    alternatives = [
        -slope[:, None] * difficulty,
        np.where(is_adjacent, np.diff(numbered_d, prepend=0), numbered_d),
        columns.parse_column("mirt_intercept")[:, None],
        columns.parse_column("intercept")[:, None],
        columns.parse_series("intercept"),
    ]
    columns.reject_items(
        ~np.isnan(columns.parse_column("intercept", 0)),
        "its intercepts are numbered from 0; number them from 1.",
    )
    return ItemParameters(
        columns,
        slope,
        _merge_alternatives(columns, alternatives),
        links=_list_step_links(columns, request, "tau"),
        has_slopes=columns.has_role("slope"),
        is_intercept_form=~has_values(difficulty),
    )


def convert_bones_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert the slopes delta and the graded thresholds gamma1, gamma2, ..."""
    parameters = convert_plain_table(columns, request)
    return parameters._replace(links=[Link.CUMULATIVE] * columns.row_count)


def convert_step_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert slopes, locations and steps, where each threshold is the location minus the step."""
    slope = read_slopes(columns)
    difficulty = _add_steps_to_location(columns, "step", sign=-1)
    return ItemParameters(
        columns, slope, -slope[:, None] * difficulty, has_slopes=columns.has_role("slope")
    )


def convert_naep_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert a table of NAEP, TIMSS or PIRLS, whose polytomous items are partial credit items."""
    links = _list_step_links(columns, request, "step")
    return convert_step_table(columns, request)._replace(links=links)


def convert_mirt_table(columns: BankColumns, request: ModelRequest) -> ItemParameters:
    """Convert `coef(simplify = TRUE)$items`, in which each item type fills its own columns."""
    _validate_supported_models(columns)
    slope_alternatives = [columns.parse_column(role)[:, None] for role in ("slope", "irt_slope")]
    slope = _merge_alternatives(columns, slope_alternatives)[:, 0]
    columns.reject_items(np.isnan(slope), "it has no slope.")
    numbered_d = columns.parse_series("intercept")
    d0 = columns.parse_column("intercept", 0)
    is_partial_credit = _find_mirt_partial_credit_items(columns, numbered_d, d0)
    is_graded = (count_values(numbered_d) > 1) & ~is_partial_credit
    if not is_partial_credit.any():
        columns.reject_items(
            is_graded & ~request.has_link(Link.CUMULATIVE),
            "mirt writes d1, d2, ... without d0 for graded items, and also for sequential items, "
            "which fastirt cannot score. If the item type is graded, pass --model grm.",
        )
    difficulty = _read_difficulties(columns)
    shift = _read_mirt_rating_location(columns, request, slope, difficulty)
    is_rating = ~np.isnan(shift)
    step_intercepts = np.diff(numbered_d, prepend=np.nan_to_num(d0)[:, None])
    alternatives = [
        np.nan_to_num(shift)[:, None] - slope[:, None] * difficulty,
        np.where(is_partial_credit[:, None], step_intercepts, numbered_d),
        columns.parse_column("intercept")[:, None],
    ]
    links = [
        Link.ADJACENT if item_is_adjacent else Link.CUMULATIVE if item_is_graded else None
        for item_is_adjacent, item_is_graded in zip(
            is_partial_credit | is_rating, is_graded, strict=True
        )
    ]
    intercept = _merge_alternatives(columns, alternatives)
    return ItemParameters(columns, slope, intercept, links, is_intercept_form=True)


def read_slopes(columns: BankColumns) -> Floats:
    """Return the column of slopes, or ones if the table has none."""
    if not columns.has_role("slope"):
        return np.ones(columns.row_count)
    slope = columns.parse_column("slope")
    columns.reject_items(np.isnan(slope), "it has no slope.")
    return slope


def count_values(thresholds: Floats) -> Indices:
    """Return the number of values in each row of `thresholds`."""
    value_counts: Indices = np.count_nonzero(~np.isnan(thresholds), axis=1)
    return value_counts


def has_values(thresholds: Floats) -> Booleans:
    """Return whether each row of `thresholds` has any value."""
    return count_values(thresholds) > 0


def _list_step_links(columns: BankColumns, request: ModelRequest, role: str) -> list[Link | None]:
    """Return the partial credit link for each item that has steps and no stated model."""
    has_steps = has_values(columns.parse_series(role))
    return [
        Link.ADJACENT if item_has_steps and family is None else None
        for item_has_steps, family in zip(has_steps, request.stated_families, strict=True)
    ]


def _read_difficulties(columns: BankColumns) -> Floats:
    location = columns.parse_column("location")
    thresholds = columns.parse_series("threshold")
    threshold_counts = count_values(thresholds)
    mean_threshold = np.nansum(thresholds, axis=1) / np.maximum(threshold_counts, 1)
    is_inconsistent = np.abs(mean_threshold - location) > ROUNDING_TOLERANCE
    if columns.has_role("location"):
        columns.reject_items(
            is_inconsistent & (threshold_counts > 0),
            "its numbered thresholds do not average to its location in column "
            f"{columns.format_header('location')}. If they are steps that add to the location, "
            "rename them to tau1, tau2, ... If they are on the theta scale, delete that column.",
        )
    stepped = _add_steps_to_location(columns, "tau", sign=1)
    has_only_thresholds = (threshold_counts > 0) & ~has_values(columns.parse_series("tau"))
    stepped[has_only_thresholds] = np.nan
    return _merge_alternatives(columns, [thresholds, stepped])


def _add_steps_to_location(columns: BankColumns, role: str, sign: int) -> Floats:
    """Return the location plus `sign` times each step, or the location of an item without steps."""
    location = columns.parse_column("location")
    steps = columns.parse_series(role)
    step_counts = count_values(steps)
    if step_counts.any():
        header = columns.format_header(role)
        columns.reject_items(
            (step_counts > 0) & np.isnan(location),
            f"it has step parameters ({header}, ...) but no item location. Add it as column b.",
        )
        columns.reject_items(
            np.abs(np.nansum(steps, axis=1)) > STEP_ROUNDING_ERROR * np.maximum(step_counts, 2),
            f"its step parameters ({header}, ...) do not sum to 0, so one may be missing. Add it, "
            "or give the thresholds on the theta scale as b1, b2, ...",
        )
    steps[step_counts == 0, 0] = 0
    return location[:, None] + sign * steps


def _find_mirt_partial_credit_items(
    columns: BankColumns, numbered_d: Floats, d0: Floats
) -> Booleans:
    scores = columns.parse_series("category_score", first_number=0)
    columns.reject_items(
        np.any(np.abs(scores - np.arange(scores.shape[1])) > 0, axis=1),
        "its ak columns are not 0, 1, 2, ..., and fastirt has no nominal model.",
    )
    columns.reject_items(
        has_values(scores) & (count_values(scores[:, 1:]) != count_values(numbered_d)),
        "its columns ak1, ak2, ... and d1, d2, ... differ in number.",
    )
    return has_values(scores) | ~np.isnan(d0)


def _read_mirt_rating_location(
    columns: BankColumns, request: ModelRequest, slope: Floats, difficulty: Floats
) -> Floats:
    """Return mirt's c, which adds to the logits of its rating scale items, or NaN for others."""
    shift = columns.parse_column("rating_location")
    has_shift = ~np.isnan(shift)
    columns.reject_items(
        has_shift & (count_values(difficulty) < 2),
        "mirt's column c is the location of a rating scale item, but this item is binary. If c is "
        "the guessing parameter, rename it to g.",
    )
    # Item types gpcmIRT and grsm have the same columns as rsm. In gpcmIRT, c is 0.
    if not np.any(shift[has_shift]):
        return np.full(columns.row_count, np.nan)
    columns.reject_items(
        has_shift & (slope != 1),
        "it has a location c and a free slope, as in mirt's graded rating scale model (grsm), "
        "which fastirt does not read. Give its intercepts as d1, d2, ...",
    )
    is_decreasing = ~np.any(np.diff(difficulty) >= 0, axis=1)
    columns.reject_items(
        has_shift & is_decreasing & ~request.has_link(Link.ADJACENT),
        "its columns fit both mirt's item types rsm and grsm. If it is rsm, pass --model rsm.",
    )
    return shift


def _validate_supported_models(columns: BankColumns) -> None:
    columns.reject_items(
        np.any(np.nan_to_num(columns.parse_series("other_slope")) != 0, axis=1),
        "it has more than one slope, and an item table must be unidimensional.",
    )
    columns.reject_items(
        np.abs(columns.parse_column("upper_asymptote") - 1) > 0,
        "its upper asymptote is not 1, and fastirt has no four-parameter model.",
    )
    if not columns.has_role("guessing"):
        columns.reject_items(
            columns.parse_column("upper_asymptote") == 1,
            "it has an upper asymptote but no lower one. Add the column g, with 0 for no guessing.",
        )


def _merge_alternatives(columns: BankColumns, alternatives: list[Floats]) -> Floats:
    """Return each item's row from the first of `alternatives` that has values for it.

    Any other alternative with values for the item must agree within `ROUNDING_TOLERANCE`.
    """
    width = max(alternative.shape[1] for alternative in alternatives)
    merged_values = np.full((columns.row_count, width), np.nan)
    for alternative in alternatives:
        is_given = has_values(alternative)
        if not is_given.any():
            continue
        padded_values = np.full_like(merged_values, np.nan)
        padded_values[:, : alternative.shape[1]] = alternative
        is_merged = has_values(merged_values)
        if np.any(is_given & is_merged):
            is_close = np.isclose(
                padded_values, merged_values, ROUNDING_TOLERANCE, ROUNDING_TOLERANCE, equal_nan=True
            )
            columns.reject_items(
                is_given & is_merged & ~is_close.all(axis=1),
                "two sets of its parameters disagree. Keep either b1, b2, ... where the logit is "
                "a * (theta - b), or d1, d2, ... where it is a * theta + d. If d is an upper "
                "asymptote, fastirt has no such model.",
            )
        merged_values[~is_merged] = padded_values[~is_merged]
    return merged_values
