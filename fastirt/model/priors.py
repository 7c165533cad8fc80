"""Parser for prior specifications such as `slope=lognormal(0,1)`."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.options.types import PriorTexts

DISTRIBUTIONS_BY_PARAMETER = {
    "slope": ("halfnormal", "normal", "lognormal"),
    "intercept": ("normal",),
    "guessing": ("beta",),
    "theta": ("normal",),
    "mean": ("normal",),
    "sd": ("halfnormal", "normal", "lognormal"),
    "coef": ("normal",),
    "dif": ("normal",),
}
DISTRIBUTION_SIGNATURES = {
    "halfnormal": "halfnormal(SD)",
    "normal": "normal(MEAN,SD)",
    "lognormal": "lognormal(MEAN,SD)",
    "beta": "beta(A,B)",
}
MAX_HYPERPARAMETER = 1e6


class Prior(NamedTuple):
    """A prior distribution with two constant parameters.

    Run files store a prior as a list, so the order of the fields is part of the file format.

    Attributes
    ----------
    distribution : str
        A key of `DISTRIBUTION_SIGNATURES`. A half-normal is a normal with mean 0 on a parameter
        that is constrained to be positive.
    first_parameter : float
        The mean (of the logarithm, for a lognormal), or the first shape parameter of a beta.
    second_parameter : float
        The standard deviation (of the logarithm, for a lognormal), or the second shape parameter.
    """

    distribution: str
    first_parameter: float
    second_parameter: float

    def __str__(self) -> str:
        if self.distribution == "halfnormal":
            return f"halfnormal({self.second_parameter:.15g})"
        return f"{self.distribution}({self.first_parameter:.15g},{self.second_parameter:.15g})"


STANDARD_NORMAL = Prior("normal", 0.0, 1.0)


def parse_priors(specifications: PriorTexts) -> dict[str, Prior]:
    """Parse `specifications` into priors by parameter name. A mapping is read as name=value."""
    if isinstance(specifications, Mapping):
        specifications = [f"{name}={value}" for name, value in specifications.items()]
    elif isinstance(specifications, str):
        specifications = [specifications]
    priors: dict[str, Prior] = {}
    for specification in specifications or ():
        name, prior = _parse_prior(str(specification))
        if priors.setdefault(name, prior) != prior:
            raise InputError(f"--prior gives {name} two priors: {priors[name]} and {prior}.")
    return priors


def _parse_prior(text: str) -> tuple[str, Prior]:
    match = re.fullmatch(r"(\w+)[=~]([a-z_-]+)\((.*)\)", "".join(text.lower().split()))
    if not match:
        raise InputError(f"--prior {text!r}: expected the form 'slope=lognormal(0,1)'.")
    name = match[1]
    distribution = re.sub("[_-]", "", match[2])
    if name not in DISTRIBUTIONS_BY_PARAMETER:
        raise InputError(
            f"--prior {text!r}: the parameters are {', '.join(DISTRIBUTIONS_BY_PARAMETER)}."
        )
    supported_distributions = DISTRIBUTIONS_BY_PARAMETER[name]
    if distribution not in supported_distributions:
        signatures = " or ".join(DISTRIBUTION_SIGNATURES[key] for key in supported_distributions)
        raise InputError(f"--prior {text!r}: {name} takes {signatures}.")
    arguments = match[3].split(",")
    if distribution == "halfnormal":
        arguments.insert(0, "0")
    try:
        first_parameter, second_parameter = map(float, arguments)
    except ValueError:
        raise InputError(
            f"--prior {text!r}: expected {DISTRIBUTION_SIGNATURES[distribution]}, with numbers."
        ) from None
    prior = Prior(distribution, first_parameter, second_parameter)
    _validate_hyperparameters(prior, text)
    return name, prior


def _validate_hyperparameters(prior: Prior, text: str) -> None:
    is_beta = prior.distribution == "beta"
    is_second_in_range = 1 / MAX_HYPERPARAMETER <= prior.second_parameter <= MAX_HYPERPARAMETER
    if not is_second_in_range or (is_beta and not prior.first_parameter > 0):
        subject = "both numbers" if is_beta else "the sd"
        raise InputError(f"--prior {text!r}: {subject} must lie between 0.000001 and 1000000.")
    is_lognormal = prior.distribution == "lognormal"
    limit = math.log(MAX_HYPERPARAMETER) if is_lognormal else MAX_HYPERPARAMETER
    if not abs(prior.first_parameter) <= limit:
        raise InputError(f"--prior {text!r}: the first number must lie within {limit:g} of 0.")
