"""Exact draws of the persons' thetas, given the item and population parameters."""

import numpy as np
from numpy.random import Generator

from fastirt.errors import SamplingError
from fastirt.kernels.gibbs.theta import NO_FAILURE
from fastirt.model.compiled import CompiledModel
from fastirt.model.parameter_draw import ParameterDraw
from fastirt.sampling.equivalence_classes import build_equivalence_classes, find_representative_rows
from fastirt.utils.arrays import Floats, Indices


class ThetaSampler:
    """Draws theta from its conditional distribution. Threads may share an instance.

    Parameters
    ----------
    compiled_model : CompiledModel
        The responses and the model.
    rows : ndarray, optional
        The row of each theta to draw. Rows may repeat. The default is every row once, including
        those without responses.
    representatives : ndarray, optional
        The result of `find_representative_rows`, if the caller already has it.
    """

    def __init__(
        self,
        compiled_model: CompiledModel,
        *,
        rows: Indices | None = None,
        representatives: Indices | None = None,
    ) -> None:
        self.compiled_model = compiled_model
        self.rows = np.arange(compiled_model.responses.person_count) if rows is None else rows
        if representatives is None:
            representatives = find_representative_rows(compiled_model)
        self.classes = build_equivalence_classes(compiled_model, representatives, self.rows)

    def draw_theta(
        self,
        parameter_draw: ParameterDraw,
        generator: Generator,
        draw_count: int = 1,
        initial_theta: Floats | None = None,
    ) -> Floats:
        """Return `draw_count` draws given `parameter_draw`, with shape (draw, len(rows)).

        `initial_theta` is passed to `create_mode_estimates`.
        """
        mode_estimates = self.create_mode_estimates(parameter_draw, initial_theta)
        return self.draw_from_estimates(parameter_draw, generator, mode_estimates, draw_count)

    def create_mode_estimates(
        self, parameter_draw: ParameterDraw, initial_theta: Floats | None = None
    ) -> Floats:
        """Return each class's initial mode estimate, from its prior under `parameter_draw`.

        `initial_theta` has an entry for each row of the responses. Where it is not NaN, it
        replaces the prior mean.
        """
        modes = parameter_draw.population_means[self.classes.population_indices]
        sds = parameter_draw.population_sds[self.classes.population_indices]
        if initial_theta is not None:
            class_theta = initial_theta[self.classes.representative_rows]
            modes = np.where(np.isnan(class_theta), modes, class_theta)
        return self.classes.create_mode_estimates(modes, np.minimum(sds, 1.0))

    def draw_from_estimates(
        self,
        parameter_draw: ParameterDraw,
        generator: Generator,
        mode_estimates: Floats,
        draw_count: int = 1,
    ) -> Floats:
        """Draw as `draw_theta` does, starting from `mode_estimates`, which are updated in place."""
        compiled_model = self.compiled_model
        kernel = compiled_model.latent.create_theta_conditionals(
            compiled_model.item_shape, self.classes, mode_estimates
        )
        theta = np.empty((draw_count, len(self.rows)))
        failed_row = kernel.draw_theta(*parameter_draw, theta, generator)
        if failed_row != NO_FAILURE:
            person_id = str(compiled_model.responses.person_ids[failed_row])
            raise SamplingError(
                f"The theta of person {person_id!r} cannot be drawn: its density is not finite."
            )
        return theta


class WarmStartedThetaSampler:
    """Draws the thetas of `theta_sampler` at many parameter draws. Threads may share an instance.

    The constructor draws `first_theta` at `parameter_draw` with `generator`. That locates each
    conditional's mode, and all later draws start from those modes.
    """

    def __init__(
        self, theta_sampler: ThetaSampler, parameter_draw: ParameterDraw, generator: Generator
    ) -> None:
        self._sampler = theta_sampler
        self._mode_estimates = theta_sampler.create_mode_estimates(parameter_draw)
        self.first_theta = self._draw_with_retry(parameter_draw, generator, self._mode_estimates)

    def draw_theta(self, parameter_draw: ParameterDraw, generator: Generator) -> Floats:
        """Return one theta for each row given `parameter_draw`, using only `generator`."""
        return self._draw_with_retry(parameter_draw, generator, self._mode_estimates.copy())

    def _draw_with_retry(
        self, parameter_draw: ParameterDraw, generator: Generator, mode_estimates: Floats
    ) -> Floats:
        try:
            theta = self._sampler.draw_from_estimates(parameter_draw, generator, mode_estimates)
        except SamplingError:  # the estimates may be too far from this draw's modes
            theta = self._sampler.draw_theta(parameter_draw, generator)
        return theta.ravel()
