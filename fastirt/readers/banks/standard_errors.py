"""The standard errors in an item table, which carry its calibration error into a link."""

from typing import TYPE_CHECKING

import numpy as np

from fastirt.readers.banks.columns import BankColumns, ItemParameters
from fastirt.utils.arrays import Floats

if TYPE_CHECKING:
    from fastirt.items.bank_uncertainty import TableErrors


def has_standard_errors(columns: BankColumns) -> bool:
    """Return whether any column has the standard errors of a parameter."""
    parameter_roles = (role for role, _ in columns.roles if role != "population_sd")
    return any(role.endswith("_sd") and role != "reference_sd" for role in parameter_roles)


def read_table_errors(parameters: ItemParameters, constants: Floats) -> TableErrors:
    """Return the errors of `parameters`, whose slopes are multiplied by `constants`."""
    from fastirt.items.bank_uncertainty import TableErrors

    columns = parameters.columns
    is_intercept_sd = bool(np.all(parameters.is_intercept_form))
    threshold_sd = parameters.threshold_sd
    if threshold_sd is None:
        roles = ("intercept", "mirt_intercept") if is_intercept_sd else ("threshold", "location")
        threshold_sd = np.full(parameters.intercept.shape, np.nan)
        for role in roles:
            for rank, column in enumerate(threshold_sd.T):
                # The error of a location applies to each of the item's thresholds.
                for number in (rank + 1, None):
                    errors = columns.parse_column(f"{role}_sd", number)
                    np.copyto(column, errors, where=np.isnan(column))
    return TableErrors(
        slope_sd=constants * columns.parse_column("slope_sd"),
        threshold_sd=threshold_sd,
        guessing_sd=columns.parse_column("guessing_sd"),
        is_intercept_sd=is_intercept_sd,
        correlations=columns.get_texts("correlations"),
        loadings=columns.get_texts("error_loadings"),
    )
