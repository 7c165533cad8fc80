"""Reading of an item table, written by this package or another program, as a bank."""

import csv
from functools import partial

import numpy as np

from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.bank_table import CATEGORY_SEPARATOR
from fastirt.items.families import FamilyChoice, ItemFamily, parse_family_choice
from fastirt.items.omission_columns import OMISSION_COLUMN_NAMES, parse_omission_columns
from fastirt.items.provenance import BankProvenance
from fastirt.options.parsing import parse_list_option
from fastirt.options.types import ListArgument, Source
from fastirt.readers.banks.column_roles import assign_roles
from fastirt.readers.banks.columns import BankColumns, ItemParameters, ModelRequest
from fastirt.readers.banks.family_resolution import read_stated_families, resolve_families
from fastirt.readers.banks.item_names import validate_item_names, validate_summary_rows
from fastirt.readers.banks.parameterizations import count_values
from fastirt.readers.banks.program_files import parse_program_file
from fastirt.readers.banks.scaling_constant import (
    resolve_scaling_constants,
    validate_scaling_option,
)
from fastirt.readers.banks.standard_errors import has_standard_errors, read_table_errors
from fastirt.readers.tabular.text_table import TextTable, read_text_table
from fastirt.utils.arrays import Indices
from fastirt.utils.formatting import format_name_list

# A text column with more distinct values describes items, not the metric.
MAX_ANNOTATION_VALUES = 3


def read_bank(
    source: Source, model: ListArgument = None, scaling_constant: float | None = None
) -> Bank:
    """Read `source`, which is a file, a data frame, a mapping of columns or a `Table`.

    `model` applies to items whose family the table does not state. It is one name, or one name for
    binary items and one for polytomous items. `scaling_constant` multiplies the slopes.
    """
    validate_scaling_option(scaling_constant)
    model_names = parse_list_option(model)
    choice = parse_family_choice(model_names) if model_names else FamilyChoice(None, None)
    table = read_text_table(source, parse_text=parse_program_file)
    if not table.rows:
        raise InputError(f"{table.source_name} has no items.")
    if not table.has_header:
        raise InputError(f"{table.source_name} has no header, such as item,a,b1,b2.")
    bank_format, columns, unused_columns = assign_roles(table)
    validate_summary_rows(columns)
    request = ModelRequest(read_stated_families(columns), choice, scaling_constant)
    parameters = bank_format.convert(columns, request)
    columns = parameters.columns
    validate_item_names(columns)
    _validate_intercepts(parameters)
    annotations = _list_annotations(table, unused_columns)
    constants = resolve_scaling_constants(parameters, bank_format, request, annotations)
    families = resolve_families(parameters, choice)
    _validate_threshold_order(parameters, families)

    category_counts = count_values(parameters.intercept) + 1
    intercept = constants[:, None] * parameters.intercept
    population = _read_moments(columns, "population")
    mean, sd = population or (0.0, 1.0)
    return Bank(
        items=tuple(columns.item_names),
        families=families,
        category_counts=category_counts,
        category_labels=_read_category_labels(
            columns, category_counts, bank_format.lowest_category
        ),
        point=BankParameters(
            slope=(constants * parameters.slope)[None],
            intercept=intercept[~np.isnan(intercept)][None],
            guessing=np.nan_to_num(columns.parse_column("guessing"))[None],
            mean=np.array([mean]),
            sd=np.array([sd]),
        ),
        population_assumed=population is None,
        coding_rules=parse_omission_columns(
            table.source_name,
            [
                columns.get_texts(role) if columns.has_role(role) else ()
                for role in OMISSION_COLUMN_NAMES
            ],
        ),
        reference_population=_read_moments(columns, "reference"),
        provenance=BankProvenance(
            format_name=bank_format.name,
            scaling_constants=tuple(sorted(set(constants.tolist()))),
            population_source=bank_format.population_source,
            population_requirement=_find_population_requirement(parameters),
            requires_zero_mean=bank_format.requires_zero_mean,
            unused_columns=tuple(table.header[column] for column in unused_columns),
            read_errors=(
                partial(read_table_errors, parameters, constants)
                if has_standard_errors(columns)
                else None
            ),
            has_correlations=columns.has_role("error_loadings"),
        ),
    )


def _list_annotations(table: TextTable, unused_columns: list[int]) -> list[str]:
    """Return the texts outside the parameter columns that could state the metric."""
    annotations = [line.strip(',;\t "') for line in table.title.splitlines()]
    for column in unused_columns:
        annotations.append(table.header[column])
        values = dict.fromkeys(row[column] for row in table.rows)
        if len(values) <= MAX_ANNOTATION_VALUES:
            annotations.extend(values)
    return annotations


def _find_population_requirement(parameters: ItemParameters) -> str:
    if np.all(parameters.slope == 1):
        return "all slopes are 1, so the calibration estimated the population variance"
    return parameters.population_requirement


def _validate_intercepts(parameters: ItemParameters) -> None:
    columns = parameters.columns
    is_blank = np.isnan(parameters.intercept)
    if is_blank.all():
        raise InputError(
            f"{columns.table.source_name} has no difficulties or intercepts among its columns "
            f"({format_name_list(columns.table.header, 12)}). Name difficulty columns b or b1, b2, "
            "... where the logit is a * (theta - b), and intercept columns d or d1, d2, ... where "
            "it is a * theta + d."
        )
    columns.reject_items(is_blank.all(axis=1), "it has no difficulty or intercept.")
    columns.reject_items(
        np.any(is_blank[:, :-1] & ~is_blank[:, 1:], axis=1),
        "a threshold is missing before its last one.",
    )
    category_counts = count_values(parameters.intercept) + 1
    columns.reject_items(
        category_counts > MISSING_CATEGORY,
        f"it has more than {MISSING_CATEGORY} response categories.",
    )
    columns.reject_items(
        np.abs(columns.parse_column("category_count") - category_counts) > 0,
        "ncat must equal its number of thresholds plus 1.",
    )


def _validate_threshold_order(parameters: ItemParameters, families: tuple[ItemFamily, ...]) -> None:
    is_graded = np.array([not family.is_adjacent for family in families])
    parameters.columns.reject_items(
        is_graded & np.any(np.diff(parameters.intercept) >= 0, axis=1),
        "the thresholds of a graded item must increase (its intercepts must decrease). "
        "If these are partial credit steps, use the model gpcm.",
    )


def _read_moments(columns: BankColumns, prefix: str) -> tuple[float, float] | None:
    """Return the constant columns `prefix`_mean and `prefix`_sd, or None if both are absent."""
    roles = (f"{prefix}_mean", f"{prefix}_sd")
    if not any(map(columns.has_role, roles)):
        return None
    means, sds = (
        set(values[~np.isnan(values)].tolist()) for values in map(columns.parse_column, roles)
    )
    if len(means) != 1 or len(sds) != 1 or min(sds) <= 0:
        raise InputError(
            f"{columns.table.source_name}: {' and '.join(roles)} must each have one value for the "
            "whole table, and the sd must be positive."
        )
    return means.pop(), sds.pop()


def _read_category_labels(
    columns: BankColumns, category_counts: Indices, lowest_category: int | None
) -> tuple[tuple[str, ...], ...] | None:
    if not columns.has_role("category_labels"):
        # Binary items without labels take 0 and 1 anyway, and as anchors any other pair too.
        if lowest_category is None or (lowest_category == 0 and category_counts.max() == 2):
            return None
        labels = tuple(str(lowest_category + index) for index in range(category_counts.max()))
        return tuple(labels[:count] for count in category_counts)
    texts = columns.get_texts("category_labels")
    labels_by_text = {text: _split_category_labels(text) for text in set(texts)}
    category_labels = tuple(labels_by_text[text] for text in texts)
    columns.reject_items(
        [
            not len(labels) == len(set(labels)) == category_count
            for labels, category_count in zip(category_labels, category_counts, strict=True)
        ],
        "the column categories must list each response category once, lowest first, as in 1|2|3.",
    )
    return category_labels


def _split_category_labels(text: str) -> tuple[str, ...]:
    separator = CATEGORY_SEPARATOR if CATEGORY_SEPARATOR in text else ","
    try:
        return tuple(map(str.strip, next(csv.reader([text], delimiter=separator))))
    except csv.Error:
        return ()
