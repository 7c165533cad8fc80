"""The quadrature grid on which theta is integrated out."""

from typing import NamedTuple

import numpy as np

from fastirt.errors import GridError
from fastirt.kernels.marginal.likelihood import LANE_COUNT, MAX_NODE_COUNT
from fastirt.model.compiled import CompiledModel

INITIAL_HALF_WIDTH = 5.0  # in sds; 4 is too narrow for real data
MAX_INITIAL_STEP = 0.7  # in sds
STEP_PER_POSTERIOR_SD = 1.45


class UniformGrid(NamedTuple):
    """Equally spaced nodes, in sds of the reference group from its mean."""

    low: float
    high: float
    node_count: int

    @classmethod
    def from_step(cls, low: float, high: float, max_step: float) -> UniformGrid:
        """Return a grid from `low` to `high`, in whole SIMD vectors, with at most `max_step`."""
        vector_count = int(np.ceil(((high - low) / max_step + 1) / LANE_COUNT - 1e-9))
        node_count = vector_count * LANE_COUNT
        if node_count > MAX_NODE_COUNT:
            raise GridError(
                f"The marginal likelihood of these data needs more than {MAX_NODE_COUNT // 2} "
                "quadrature nodes, because the posterior sd of theta is very small for some "
                "persons. Pass --sampler gibbs."
            )
        return cls(low, high, node_count)

    @property
    def step(self) -> float:
        """The distance between consecutive nodes."""
        return (self.high - self.low) / (self.node_count - 1)

    def extend_range(self, min_margin: float) -> UniformGrid:
        """Return a grid with the same nodes, and more that cover `min_margin` on each side."""
        margin = np.ceil(min_margin / self.step / (LANE_COUNT / 2)) * LANE_COUNT / 2 * self.step
        return UniformGrid.from_step(self.low - margin, self.high + margin, self.step)


def estimate_node_count(compiled_model: CompiledModel) -> float:
    """Return an optimistic node count, from a typical posterior sd in `compiled_model`."""
    step = STEP_PER_POSTERIOR_SD / np.sqrt(1 + compiled_model.test_information)
    return float(1 + 2 * INITIAL_HALF_WIDTH / min(MAX_INITIAL_STEP, step))


def create_initial_grid(compiled_model: CompiledModel) -> UniformGrid:
    """Return the grid from which the refinement for `compiled_model` starts."""
    interval_count = min(estimate_node_count(compiled_model) - 1, MAX_NODE_COUNT / 4)
    step = 2 * INITIAL_HALF_WIDTH / interval_count
    return UniformGrid.from_step(-INITIAL_HALF_WIDTH, INITIAL_HALF_WIDTH, step)
