"""Numerical integration of persons' posteriors of theta under many draws of the parameters.

A pilot density is evaluated on the whole grid, and determines a window of nodes for each person.
Each draw's density is evaluated only inside the windows. A person whose density extends beyond
their window under some draw is integrated again on the whole grid.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from fastirt.kernels.scoring.quadrature import PosteriorMixtures
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.records import define_record

DEFAULT_STEPS_PER_SD = 3.0  # quantiles are then accurate to about 0.0001 sd


class PosteriorDensity(Protocol):
    """The unnormalized log posteriors of a batch of persons on a grid, including node weights."""

    def evaluate_pilot(self, window_starts: Indices, window_widths: Indices, out: Floats) -> None:
        """Evaluate the representative log density that determines the windows.

        Parameters
        ----------
        window_starts, window_widths : ndarray of shape (person,)
            The first node and the number of nodes to evaluate for each person.
        out : ndarray of shape (person, node)
            Receives the log density, at least inside the windows.
        """

    def evaluate_draw(
        self, draw_index: int, window_starts: Indices, window_widths: Indices, out: Floats
    ) -> None:
        """Evaluate the log density under one draw of the parameters.

        Parameters
        ----------
        draw_index : int
            The index of the draw.
        window_starts, window_widths : ndarray of shape (person,)
            The first node and the number of nodes to evaluate for each person.
        out : ndarray of shape (person, node)
            Receives the log density, at least inside the windows.
        """


# Creates the density of the persons in some rows.
type DensityFactory = Callable[[Indices], PosteriorDensity]
# Is called after each draw with the rows, the draw index, the mixtures and the log densities.
type DensityCallback = Callable[[Indices, int, PosteriorMixtures, Floats], None]


class IntegrationResult(NamedTuple):
    """The posteriors of a batch of persons."""

    summary: Floats  # (person, statistic)
    log_integrals: Floats  # (draw, person): the log-likelihood with theta integrated out


class _IntegrationPass(NamedTuple):
    mixtures: PosteriorMixtures
    log_integrals: Floats


@define_record
class WindowedIntegrator:
    """An integrator that restricts each person to a window of the grid.

    Parameters
    ----------
    node_count : int
        The number of nodes in the grid.
    draw_count : int
        The number of draws of the parameters.
    depth : float
        A window excludes the nodes whose log pilot density is this far below its maximum.
    margin : int
        The number of nodes added to each side of a window, for the variation between draws.
    steps_per_sd : float, default 3
        The minimum number of interpolated points per posterior standard deviation.
    has_exact_pilot : bool, default False
        Whether the pilot is the only draw. It is then neither evaluated nor integrated again.
    """

    node_count: int
    draw_count: int
    depth: float
    margin: int
    steps_per_sd: float = DEFAULT_STEPS_PER_SD
    has_exact_pilot: bool = False

    def compute_log_integrals(self, create_density: DensityFactory, rows: Indices) -> Floats:
        """Return the log integral of the density `create_density(rows)`, as (draw, row)."""
        mixtures, log_integrals = self._integrate_rows(create_density, rows, self.margin, None)
        for clipped_indices, retry_pass in self._retry_clipped_rows(
            create_density, rows, mixtures, None
        ):
            log_integrals[:, clipped_indices] = retry_pass.log_integrals
        return log_integrals

    def summarize_posteriors(
        self,
        create_density: DensityFactory,
        rows: Indices,
        summarize_mixtures: Callable[[PosteriorMixtures], Floats],
        density_callback: DensityCallback | None = None,
    ) -> IntegrationResult:
        """Summarize each person's mixture over draws of the normalized densities.

        Parameters
        ----------
        create_density : callable
            Returns the `PosteriorDensity` of `rows`, or of a subset.
        rows : ndarray of shape (person,)
            The persons to integrate.
        summarize_mixtures : callable
            Maps the mixtures to an array of shape (person, statistic).
        density_callback : callable, optional
            Receives each draw's densities, and receives them again for rows that are retried.
        """
        mixtures, log_integrals = self._integrate_rows(
            create_density, rows, self.margin, density_callback
        )
        summary = summarize_mixtures(mixtures)
        for clipped_indices, retry_pass in self._retry_clipped_rows(
            create_density, rows, mixtures, density_callback
        ):
            log_integrals[:, clipped_indices] = retry_pass.log_integrals
            summary[clipped_indices] = summarize_mixtures(retry_pass.mixtures)
        return IntegrationResult(summary, log_integrals)

    def _retry_clipped_rows(
        self,
        create_density: DensityFactory,
        rows: Indices,
        mixtures: PosteriorMixtures,
        density_callback: DensityCallback | None,
    ) -> Iterator[tuple[Indices, _IntegrationPass]]:
        """If any windows were clipped, yield their indices and their pass on the whole grid."""
        if not self.has_exact_pilot and mixtures.is_clipped.any():
            clipped_indices = np.flatnonzero(mixtures.is_clipped)
            retry_pass = self._integrate_rows(
                create_density, rows[clipped_indices], self.node_count, density_callback
            )
            yield clipped_indices, retry_pass

    def _integrate_rows(
        self,
        create_density: DensityFactory,
        rows: Indices,
        margin: int,
        density_callback: DensityCallback | None,
    ) -> _IntegrationPass:
        density = create_density(rows)
        person_count = len(rows)
        log_density = np.empty((person_count, self.node_count))
        full_starts = np.zeros(person_count, np.intp)
        full_widths = np.full(person_count, self.node_count, np.intp)
        density.evaluate_pilot(full_starts, full_widths, log_density)
        mixtures = PosteriorMixtures(log_density, self.depth, margin, self.steps_per_sd)
        log_integrals = np.empty((self.draw_count, person_count))
        for draw_index in range(self.draw_count):
            if not self.has_exact_pilot:
                density.evaluate_draw(
                    draw_index, mixtures.window_starts, mixtures.window_widths, log_density
                )
            mixtures.add_densities(log_density, log_integrals[draw_index])
            if density_callback is not None:
                density_callback(rows, draw_index, mixtures, log_density)
        return _IntegrationPass(mixtures, log_integrals)
