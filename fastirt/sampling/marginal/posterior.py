"""The marginal log posterior on a quadrature grid, and the refinement of that grid."""

import threading

import numpy as np

from fastirt.kernels.marginal.likelihood import MarginalLikelihood
from fastirt.kernels.model.parameters import ParameterMap
from fastirt.model.compiled import CompiledModel
from fastirt.sampling.equivalence_classes import find_representative_rows
from fastirt.sampling.marginal.grid import UniformGrid, create_initial_grid
from fastirt.sampling.marginal.pattern_compression import CompressedPatterns, compress_patterns
from fastirt.utils.arrays import Floats
from fastirt.utils.threads import ParallelMap

# The limit on the posterior sd of the quadrature error in the total log-likelihood. The bias of a
# posterior mean is at most about this many of its sds.
GRID_TOLERANCE = 0.01
MIN_POPULATION_HALF_WIDTH = 4.0  # the sds of every population that the grid must cover
RANGE_INCREMENT = 0.5  # added to each side of a grid that is too narrow
REFERENCE_GRID_MARGIN = 1.5  # added to each side of the grid that errors are measured against
REFERENCE_GRID_STEP_RATIO = 0.62
MIN_TASK_ROWS = 2e5  # the row products that amortize the dispatch to a thread


class MarginalPosterior:
    """The log posterior of the unconstrained coordinates, with theta integrated out.

    Parameters
    ----------
    compiled_model : CompiledModel
        The model.
    patterns : CompressedPatterns
        Its response patterns.
    grid : UniformGrid
        The quadrature nodes.
    parallel_map : callable
        Evaluates large sets of positions concurrently.
    parameters : ParameterMap, optional
        Replaces the transform and the prior of `compiled_model`.
    """

    def __init__(
        self,
        compiled_model: CompiledModel,
        patterns: CompressedPatterns,
        grid: UniformGrid,
        parallel_map: ParallelMap = map,
        parameters: ParameterMap | None = None,
    ) -> None:
        self.compiled_model = compiled_model
        self.patterns = patterns
        self.grid = grid
        self._parallel_map = parallel_map
        self._parameters = parameters or compiled_model.parameters
        self._thread_state = threading.local()

    @classmethod
    def from_model(
        cls, compiled_model: CompiledModel, parallel_map: ParallelMap = map
    ) -> MarginalPosterior:
        """Return the posterior of `compiled_model` on its initial grid, using `parallel_map`."""
        patterns = compress_patterns(compiled_model, find_representative_rows(compiled_model))
        return cls(compiled_model, patterns, create_initial_grid(compiled_model), parallel_map)

    def create_kernel(self) -> MarginalLikelihood:
        """Return a new kernel. It holds work arrays, so each thread needs its own."""
        populations = self.compiled_model.layout.populations
        return MarginalLikelihood(
            items=self.compiled_model.item_shape,
            parameters=self._parameters,
            patterns=self.patterns,
            grid=np.linspace(*self.grid),
            reference_mean_index=populations.reference_mean_index,
            reference_sd_index=populations.reference_sd_index,
        )

    def replace_grid(self, grid: UniformGrid) -> MarginalPosterior:
        """Return the same posterior on `grid`."""
        return MarginalPosterior(
            self.compiled_model, self.patterns, grid, self._parallel_map, self._parameters
        )

    def evaluate_with_gradients(self, positions: Floats) -> tuple[Floats, Floats]:
        """Return the log density and its gradient at each row of `positions`."""
        gradients = np.empty_like(positions)
        return self.evaluate_log_densities(positions, gradients), gradients

    def evaluate_log_densities(self, positions: Floats, gradients: Floats | None = None) -> Floats:
        """Return the log density at each row of `positions`, and fill `gradients` if given."""
        chunk_size = int(MIN_TASK_ROWS // len(self.patterns.table_rows)) + 1

        def evaluate_chunk(first_row: int) -> Floats:
            if not hasattr(self._thread_state, "kernel"):
                self._thread_state.kernel = self.create_kernel()
            kernel: MarginalLikelihood = self._thread_state.kernel
            chunk = slice(first_row, first_row + chunk_size)
            return kernel.evaluate_log_densities(
                positions[chunk], None if gradients is None else gradients[chunk]
            )

        first_rows = range(0, len(positions), chunk_size)
        parallel_map: ParallelMap = self._parallel_map if len(first_rows) > 1 else map
        return np.concatenate(list(parallel_map(evaluate_chunk, first_rows)))

    def refine_grid(self, probes: Floats) -> tuple[MarginalPosterior, float]:
        """Return the posterior on a grid that meets `GRID_TOLERANCE`, and the grid's error.

        The error is the sd of the difference from a finer and wider grid, over the positions in
        the rows of `probes`.
        """
        grid = self._cover_populations(probes)
        while True:
            posterior = self if grid == self.grid else self.replace_grid(grid)
            log_densities = posterior.evaluate_log_densities(probes)
            wider_grid = grid.extend_range(REFERENCE_GRID_MARGIN)
            reference_grid = UniformGrid.from_step(
                wider_grid.low, wider_grid.high, grid.step * REFERENCE_GRID_STEP_RATIO
            )
            reference_densities = self.replace_grid(reference_grid).evaluate_log_densities(probes)
            error = _compute_error_sd(log_densities, reference_densities)
            if error <= GRID_TOLERANCE:
                return posterior, error
            wider_densities = self.replace_grid(wider_grid).evaluate_log_densities(probes)
            if _compute_error_sd(log_densities, wider_densities) > error / 2:
                # Truncation dominates the error.
                grid = UniformGrid.from_step(
                    grid.low - RANGE_INCREMENT, grid.high + RANGE_INCREMENT, grid.step * 1.1
                )
            else:
                grid = UniformGrid.from_step(grid.low, grid.high, grid.step * 0.87)

    def _cover_populations(self, probes: Floats) -> UniformGrid:
        """Return the grid, extended if a population exceeds it at the mean of `probes`."""
        populations = self.compiled_model.layout.populations
        free_parameters = self._parameters.transform.constrain_point(probes.mean(axis=0))
        values = self._parameters.compute_values(free_parameters)
        origin = values[populations.reference_mean_index]
        unit = values[populations.reference_sd_index]
        means = (values[populations.first_mean_index :] - origin) / unit
        half_widths = MIN_POPULATION_HALF_WIDTH * (values[populations.sd_indices] / unit)
        low = np.min(means - half_widths)
        high = np.max(means + half_widths)
        if self.grid.low <= low and high <= self.grid.high:
            return self.grid
        return UniformGrid.from_step(
            min(low - RANGE_INCREMENT, self.grid.low),
            max(high + RANGE_INCREMENT, self.grid.high),
            self.grid.step,
        )


def _compute_error_sd(log_densities: Floats, reference_densities: Floats) -> float:
    is_finite = np.isfinite(reference_densities)
    if not np.isfinite(log_densities[is_finite]).all():
        return np.inf
    if not is_finite.any():
        return 0.0
    return float(np.std(log_densities[is_finite] - reference_densities[is_finite]))
