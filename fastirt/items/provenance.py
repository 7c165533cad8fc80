"""The record of how a bank was read, which `Bank.format_assumptions` reports."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from fastirt.items.bank_uncertainty import TableErrors


class BankProvenance(NamedTuple):
    """What the reader of an item table found or assumed. No field enters the likelihood.

    Parameters
    ----------
    format_name : str
        The layout of the table. It is empty for a run or a bank file.
    scaling_constants : tuple of float
        The distinct values of D by which the slopes were multiplied.
    population_source : str
        The origin of the population, as it is printed.
    population_requirement : str
        If the table has no population, the reason that normal(0, 1) must not be assumed, if any.
    requires_zero_mean : bool
        Whether the table is complete only if its calibration fixed the population mean at 0.
    unused_columns : tuple of str
        The headers of the text columns that the layout does not define.
    read_errors : callable, optional
        Parses the table's standard errors, if it has any. Most scoring does not need them.
    has_correlations : bool
        Whether the table has the correlations of its errors, as the export of a run does.
    """

    format_name: str = ""
    scaling_constants: tuple[float, ...] = (1.0,)
    population_source: str = "from the bank"
    population_requirement: str = ""
    requires_zero_mean: bool = False
    unused_columns: tuple[str, ...] = ()
    read_errors: Callable[[], TableErrors] | None = None
    has_correlations: bool = False
