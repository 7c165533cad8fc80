"""The linear scale on which scores are reported."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.utils.arrays import Floats

type NumberPair = str | Sequence[float] | None


class ReportingScale(NamedTuple):
    """The transformation of theta to the scaled score `origin + unit * theta`."""

    origin: float = 0.0
    unit: float = 1.0

    def convert_to_score(self, theta: Floats) -> Floats:
        """Return the scaled scores of `theta`."""
        return self.origin + self.unit * theta

    def convert_to_theta(self, score: float) -> float:
        """Return the theta of the scaled `score`."""
        return (score - self.origin) / self.unit


THETA_SCALE = ReportingScale()
T_SCORE_MOMENTS = (50.0, 10.0)


class ScaleRequest(NamedTuple):
    """The parsed --scale and --transform, of which at most one is set."""

    target_moments: tuple[float, float] | None = None  # the mean and sd of --scale
    transform: ReportingScale = THETA_SCALE

    def resolve_scale(self, get_reference: Callable[[], tuple[float, float]]) -> ReportingScale:
        """Return the scale. `get_reference` returns the reference population's mean and sd."""
        if self.target_moments is None:
            return self.transform
        target_mean, target_sd = self.target_moments
        reference_mean, reference_sd = get_reference()
        unit = target_sd / reference_sd
        return ReportingScale(target_mean - unit * reference_mean, unit)

    def resolve_bank_scale(self, bank: Bank) -> ReportingScale:
        """Return the scale for the reference population of `bank`."""
        return self.resolve_scale(lambda: get_reference_population(bank))


_THETA_REQUEST = ScaleRequest()


def get_reference_population(bank: Bank) -> tuple[float, float]:
    """Return the mean and sd of theta in the population of `bank` that --scale refers to."""
    return bank.reference_population or (bank.point.mean.item(), bank.point.sd.item())


def parse_scale_request(scale: NumberPair, transform: NumberPair = None) -> ScaleRequest:
    """Parse `scale`, which is "T" or a mean and sd, and `transform`, an origin and a unit."""
    if transform is not None:
        if scale is not None:
            raise InputError("--scale and --transform both set the reporting scale. Pass only one.")
        expected = "the score at theta = 0 and the positive number of points for each unit of theta"
        origin, unit = _parse_number_pair("--transform", transform, expected)
        return ScaleRequest(transform=ReportingScale(origin, unit))
    if scale is None:
        return _THETA_REQUEST
    if isinstance(scale, str) and scale.strip().lower() == "t":
        return ScaleRequest(T_SCORE_MOMENTS)
    expected = "T, or the reference population's mean and positive sd"
    return ScaleRequest(_parse_number_pair("--scale", scale, expected))


def _parse_number_pair(
    flag: str, value: str | Sequence[float], expected: str
) -> tuple[float, float]:
    try:
        location, scale = map(float, value.split(",") if isinstance(value, str) else value)
    except TypeError, ValueError:
        pass
    else:
        if math.isfinite(location) and 0 < scale < math.inf:
            return location, scale
    raise InputError(f"{flag} is {value!r}; expected {expected}, such as 500,100.")
