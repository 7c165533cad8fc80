"""`--fix-anchors`: the anchors keep the bank's posterior, and its error reaches all other values.

This approximates the cut posterior (Plummer 2015). The chains sample with the anchors at their
point estimate. Each draw then takes the anchors of one of the bank's draws, and the free parameters
move as their posterior mode would, to first order.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.errors import InputError
from fastirt.items.bank import Bank, BankParameters
from fastirt.model.compiled import CompiledModel
from fastirt.model.layout_compiler import compile_layout
from fastirt.model.parameter_layout import ParameterLayout
from fastirt.options.sampling import SamplingSettings
from fastirt.sampling.marginal.mode import find_marginal_mode
from fastirt.sampling.marginal.optimization import HESSIAN_RELATIVE_STEP
from fastirt.sampling.marginal.posterior import MarginalPosterior
from fastirt.sampling.model_sampler import ModelSampler
from fastirt.sampling.sampler import DrawBatch, WarmupProgress
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.finite_differences import estimate_scaled_hessian
from fastirt.utils.threads import ParallelMap

MAX_FREE_PARAMETER_COUNT = 10_000  # the Hessian is dense
MIN_RELATIVE_SINGULAR_VALUE = 1e-6


class _AnchorSensitivity(NamedTuple):
    """The effects of the principal components of the anchors' errors."""

    scores: Floats  # (bank draw, component)
    position_effects: Floats  # (component, free parameter), in unconstrained coordinates
    constant_effects: Floats  # (component, recorded value)


class FixedAnchorSampler(ModelSampler):
    """A `ModelSampler` whose draws include the error of anchors that it does not update."""

    def __init__(
        self,
        compiled_model: CompiledModel,
        settings: SamplingSettings,
        value_indices: Indices,
        records_theta: bool,
        initial_values: Sequence[Floats] = (),
    ) -> None:
        layout = compiled_model.layout
        if layout.free_count > MAX_FREE_PARAMETER_COUNT:
            raise InputError(
                f"--fix-anchors supports at most {MAX_FREE_PARAMETER_COUNT:,} estimated "
                f"parameters, and this model has {layout.free_count:,}. Omit it, so that the "
                "responses update the anchors."
            )
        super().__init__(
            compiled_model, settings, layout.free.value_indices, records_theta, initial_values
        )
        self._model = compiled_model
        self._recorded_indices = value_indices
        self._sensitivity: _AnchorSensitivity | None = None

    def run_warmup(
        self, parallel_map: ParallelMap, progress_callback: WarmupProgress
    ) -> dict[str, float]:
        """Compute the effects of the anchors' errors, and adapt the chains."""
        self._sensitivity = _compute_sensitivity(self._model, self._recorded_indices, parallel_map)
        return super().run_warmup(parallel_map, progress_callback)

    def set_state(self, adaptation: Floats, state: NDArray[np.uint64]) -> None:
        """Restore the chains. The effects are deterministic, so they are computed again."""
        self._sensitivity = _compute_sensitivity(self._model, self._recorded_indices, map)
        super().set_state(adaptation, state)

    def draw_batch(self, chain_index: int, first_draw: int, draw_count: int) -> DrawBatch:
        """Return the next draws of the chain `chain_index`, each with one draw of the anchors."""
        assert self._sensitivity is not None
        scores, position_effects, constant_effects = self._sensitivity
        batch = super().draw_batch(chain_index, first_draw, draw_count)
        parameters = self._model.parameters
        positions = parameters.transform.unconstrain_points(np.ascontiguousarray(batch.values))
        values = np.empty((draw_count, len(self._recorded_indices)))
        # One product for each draw, because the last bits of a matrix product depend on its shape.
        for row, position in enumerate(positions):
            score = scores[((first_draw + row) * len(self.chains) + chain_index) % len(scores)]
            free_values = parameters.transform.constrain_point(position + score @ position_effects)
            values[row] = parameters.compute_values(free_values)[self._recorded_indices]
            values[row] += score @ constant_effects
        return DrawBatch(values, batch.theta)


def _compute_sensitivity(
    model: CompiledModel, value_indices: Indices, parallel_map: ParallelMap
) -> _AnchorSensitivity:
    """Differentiate the posterior mode of `model` along each component of its anchors' errors."""
    anchors = model.spec.anchors
    assert anchors is not None
    scores, components = _decompose_errors(anchors)
    layout = model.layout
    scale = layout.free.initial_sds
    is_optimized = ~layout.free.is_pooled_sd
    posterior, position = find_marginal_mode(model, is_optimized, parallel_map)
    gradient, precision = estimate_scaled_hessian(
        posterior.evaluate_with_gradients, position, scale, HESSIAN_RELATIVE_STEP
    )
    gradient_effects = np.empty((len(components), layout.free_count))
    constant_effects = np.empty((len(components), len(value_indices)))
    for index, component in enumerate(components):
        shifted_layout = _compile_shifted_layout(model, anchors, HESSIAN_RELATIVE_STEP * component)
        shifted_posterior = MarginalPosterior(
            model,
            posterior.patterns,
            posterior.grid,
            parameters=shifted_layout.create_parameter_map(),
        )
        _, (shifted_gradient,) = shifted_posterior.evaluate_with_gradients(position[None])
        gradient_effects[index] = shifted_gradient - gradient
        constant_effects[index] = (shifted_layout.constants - layout.constants)[value_indices]
    position_effects = np.zeros_like(gradient_effects)
    position_effects[:, is_optimized] = np.linalg.solve(
        precision[np.ix_(is_optimized, is_optimized)], (gradient_effects * scale).T[is_optimized]
    ).T
    return _AnchorSensitivity(
        scores=scores,
        position_effects=position_effects * scale / HESSIAN_RELATIVE_STEP,
        constant_effects=constant_effects / HESSIAN_RELATIVE_STEP,
    )


def _decompose_errors(anchors: Bank) -> tuple[Floats, Floats]:
    """Factor the packed draws' deviations from the point estimate into scores and components.

    A component preserves shared slopes and steps, as every draw does. The draws are shuffled,
    because consecutive ones are autocorrelated.
    """
    assert anchors.draws is not None
    with np.errstate(invalid="ignore"):  # the log guessing parameter is -inf if there is none
        errors = np.nan_to_num(anchors.draws.packed - anchors.point.packed, posinf=0.0)
    is_varying = np.ptp(errors, axis=0) > 0
    shuffled_errors = np.random.default_rng(0).permutation(errors[:, is_varying])
    left, singular_values, right = np.linalg.svd(shuffled_errors, full_matrices=False)
    rank = np.sum(singular_values > MIN_RELATIVE_SINGULAR_VALUE * singular_values.max(initial=0))
    root_count = np.sqrt(len(errors))
    components = np.zeros((rank, errors.shape[1]))
    components[:, is_varying] = singular_values[:rank, None] * right[:rank] / root_count
    return left[:, :rank] * root_count, components


def _compile_shifted_layout(model: CompiledModel, anchors: Bank, shift: Floats) -> ParameterLayout:
    point = anchors.point
    shifted_point = BankParameters.from_packed(
        anchors.parameter_index, point.packed + shift, point.mean, point.sd
    )
    shifted_model = copy(model)  # shares the statistics of the responses
    shifted_model.spec = replace(model.spec, anchors=replace(anchors, point=shifted_point))
    return compile_layout(shifted_model)
