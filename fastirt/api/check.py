"""`check`: validation of responses before a fit."""

from typing import Any

from fastirt.options.check import CheckOptions
from fastirt.options.data import DataOptions
from fastirt.options.signatures import expose_options
from fastirt.options.types import Source
from fastirt.readers.responses.reader import read_responses
from fastirt.validation.report import ValidationReport
from fastirt.validation.response_checks import build_validation_report


@expose_options(CheckOptions)
def check(data: Source, **keywords: Any) -> ValidationReport:
    """Read responses as `fit` would, and report a classical item analysis and data problems.

    Parameters
    ----------
    {options}

    Returns
    -------
    ValidationReport
        Item statistics, the codes that were found, notes, and in `refusals` the reasons why
        `fit` would reject the data.
    """
    options = CheckOptions.from_arguments(data=data, **keywords)
    responses = read_responses(data, DataOptions(**options.get_values(DataOptions)))
    return build_validation_report(responses, signed=options.signed)
