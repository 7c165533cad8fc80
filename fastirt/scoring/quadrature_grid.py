"""The grid of theta on which log probabilities are tabulated. It is independent of responses."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastirt.items.bank import BankParameters
from fastirt.items.parameter_index import ItemParameterIndex
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.distributions import compute_normal_log_density

# Interpolation over eight nodes this far apart in the logit has an error of about 1e-6.
LOGIT_STEP = 0.4
MAX_SINH_STEP = 0.1  # in the argument of sinh
# The grid extends this many prior sds beyond any mode: no posterior's tails exceed the prior's.
TAIL_SD_COUNT = 7.0
PADDING_NODE_COUNT = 4  # nodes that interpolation reads beyond each end
NODE_COUNT_MULTIPLE = 8  # the kernels process whole SIMD vectors
SEARCH_GROWTH_FACTOR = 1.6


@dataclass(frozen=True)
class SinhGrid:
    """A grid whose node i is at theta = center + scale * sinh(origin + i * step).

    The nodes are almost evenly spaced among the items' thresholds, and their spacing grows
    exponentially outside them. A prior a thousand times wider than the items therefore needs only
    a few more nodes. A position is a fractional node index.
    """

    center: float
    scale: float
    origin: float
    step: float
    node_count: int

    @cached_property
    def theta(self) -> Floats:
        """The theta of each node."""
        return self.compute_theta(np.arange(self.node_count, dtype=float))

    @cached_property
    def node_widths(self) -> Floats:
        """The quadrature weight of each node: the derivative of theta by the position."""
        return self.step * np.hypot(self.scale, self.theta - self.center)

    def compute_theta(self, positions: Floats) -> Floats:
        """Return the theta at each of `positions`."""
        return self.center + self.scale * np.sinh(self.origin + self.step * positions)

    def compute_position(self, theta: float) -> float:
        """Return the position of `theta`."""
        return (math.asinh((theta - self.center) / self.scale) - self.origin) / self.step

    def compute_log_prior(self, parameters: BankParameters) -> Floats:
        """Return the log prior mass under each draw of `parameters`, with shape (draw, node)."""
        return compute_normal_log_density(
            self.theta, parameters.mean[:, None], parameters.sd[:, None], self.node_widths
        )


def build_sinh_grid(
    parameter_index: ItemParameterIndex, parameters: BankParameters, refinement: float = 1.0
) -> SinhGrid:
    """Return a grid that covers the posterior of any responses under each draw of `parameters`.

    `parameter_index` describes the items, and `refinement` divides the step between nodes.
    """
    item_indices = parameter_index.threshold_item_indices
    slope = parameters.slope[:, item_indices]
    step_counts = parameter_index.effective_step_counts[item_indices]
    lower_bound = _find_support_bound(parameters, slope, step_counts, side=-1)
    upper_bound = _find_support_bound(parameters, slope, step_counts, side=1)

    # The prior's curvature counts as one more threshold, with slope 1 / sd, at the prior mean.
    slope = np.column_stack([slope * step_counts, 1 / parameters.sd])
    intercept = np.column_stack(
        [parameters.intercept * step_counts, -parameters.mean / parameters.sd]
    )
    slope_sum_of_squares = float(np.sum(slope**2))
    center = -float(np.sum(slope * intercept)) / slope_sum_of_squares
    center_logit = slope * center + intercept
    scale = math.sqrt(float(np.sum(center_logit**2 + math.pi**2)) / slope_sum_of_squares)
    # The derivative of a logit by the argument of sinh, at the logit's own threshold.
    max_logit_rate = math.sqrt(np.max((slope * scale) ** 2 + center_logit**2))
    step = min(LOGIT_STEP / max_logit_rate, MAX_SINH_STEP) / refinement

    origin = math.asinh((lower_bound - center) / scale) - PADDING_NODE_COUNT * step
    upper_position = (math.asinh((upper_bound - center) / scale) - origin) / step
    min_node_count = upper_position + 1 + PADDING_NODE_COUNT
    node_count = NODE_COUNT_MULTIPLE * math.ceil(min_node_count / NODE_COUNT_MULTIPLE)
    return SinhGrid(center, scale, origin, step, node_count)


def _find_support_bound(
    parameters: BankParameters, slope: Floats, step_counts: Indices, side: int
) -> float:
    """Return a theta beyond which even the most extreme responses have negligible posterior mass.

    `slope` and `step_counts` have a value for each threshold. `side` is -1 for the lower bound and
    1 for the upper bound.
    """
    half_max_gradient = np.abs(slope) * step_counts / 2
    logit_factor = side * np.sign(slope) / 2
    sd_count = 1.0
    while True:
        theta = parameters.mean + side * sd_count * parameters.sd
        logit = slope * theta[:, None] + parameters.intercept
        # Every mode is nearer than theta once the gradient of the log prior, sd_count / sd,
        # exceeds this upper bound on the gradient of the log-likelihood.
        gradient_bound = np.sum(half_max_gradient * (1 - np.tanh(logit_factor * logit)), axis=1)
        if not np.any(gradient_bound * parameters.sd > sd_count):
            return side * float(np.max(side * theta + TAIL_SD_COUNT * parameters.sd))
        sd_count *= SEARCH_GROWTH_FACTOR
