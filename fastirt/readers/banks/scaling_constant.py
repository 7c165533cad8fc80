"""The scaling constant D of an item table: from its column, from the option, or from its layout."""

import math
import re
from collections.abc import Iterable

import numpy as np

from fastirt.errors import InputError
from fastirt.readers.banks.columns import MAX_PARAMETER_MAGNITUDE, ItemParameters, ModelRequest
from fastirt.readers.banks.formats import BankFormat
from fastirt.readers.banks.parameterizations import count_values
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import quote_value

AGREEMENT_TOLERANCE = 0.005  # 1.7 and 1.702 denote the same metric
_METRIC_MENTION = (
    r"(?i)(?<![\d.,])1[.,]7(0[0-2]?)?(?![\d.])|normal[ -]?(metric|ogive)|^normal$|probit"
    r"|\bD ?[=:] ?(?!1([.,]0*)?(?![\d.,]))\d|\b(NAEP|TIMSS|PIRLS)\b"
)


def validate_scaling_option(scaling_constant: float | None) -> None:
    """Raise InputError unless `scaling_constant` is None or a positive number."""
    if scaling_constant is not None and not (
        math.isfinite(scaling_constant) and 0 < scaling_constant < MAX_PARAMETER_MAGNITUDE
    ):
        raise InputError(
            f"--scaling-constant is {scaling_constant}; expected a positive number such as 1.7."
        )


def resolve_scaling_constants(
    parameters: ItemParameters,
    bank_format: BankFormat,
    request: ModelRequest,
    annotations: Iterable[str],
) -> Floats:
    """Return D for each item. `annotations` are the texts of the table that are not parameters."""
    columns = parameters.columns
    if columns.has_role("scaling_constant"):
        constants = columns.parse_column("scaling_constant")
        if np.nanmax(constants, initial=1) == np.nanmin(constants, initial=1):
            constants = np.ones(columns.row_count)
        columns.reject_items(
            ~(constants > 0), "D is blank or not positive; expected a number such as 1 or 1.7."
        )
        if request.scaling_constant is not None:
            columns.reject_items(
                np.abs(constants - request.scaling_constant) > AGREEMENT_TOLERANCE,
                f"its column {columns.format_header('scaling_constant')} conflicts with "
                f"--scaling-constant {request.scaling_constant:g}. Omit --scaling-constant.",
            )
    else:
        constant = request.scaling_constant or _get_default(
            parameters, bank_format, request, annotations
        )
        constants = np.full(columns.row_count, float(constant))
    columns.reject_items(
        (constants != 1) & parameters.is_intercept_form,
        "it is ambiguous whether the scaling constant D multiplies its intercepts. "
        "Give a and d on the logit scale, without D.",
    )
    return constants


def _get_default(
    parameters: ItemParameters,
    bank_format: BankFormat,
    request: ModelRequest,
    annotations: Iterable[str],
) -> float:
    """Return the constant of `bank_format`, unless it has none or `annotations` cast doubt on 1."""
    source_name = parameters.columns.table.source_name
    if bank_format.scaling_constant is None:
        is_polytomous = count_values(parameters.intercept) > 1
        needs_model = request.choice.polytomous is None and not all(request.stated_families)
        model = " --model gpcm" if needs_model and is_polytomous.any() else ""
        raise InputError(
            f"{source_name} has the layout of NAEP, TIMSS and PARSCALE, but does not give the "
            f"scaling constant D. Pass --scaling-constant 1.7{model} for NAEP, TIMSS and PIRLS, or "
            "--scaling-constant 1 if the slopes are on the logistic metric."
        )
    if bank_format.scaling_constant == 1 and not np.all(parameters.is_intercept_form):
        for annotation in annotations:
            if re.search(_METRIC_MENTION, annotation):
                raise InputError(
                    f"{source_name} says {quote_value(annotation)}, so its slopes may be on the "
                    "normal metric. Pass --scaling-constant 1.7 if they are, or "
                    "--scaling-constant 1 if they are on the logistic metric."
                )
    return bank_format.scaling_constant
