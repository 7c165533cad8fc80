"""Estimation of item parameter drift from a Laplace approximation.

Each anchor gets two drift parameters, a shift and a relative slope change, and the marginal
posterior is approximated as normal about its mode (as in the DIF test of Glas 1998). Anchors that
have drifted are released one at a time, the most significant first, so that each anchor is
measured on the scale that the stable anchors define.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastirt.analysis.frequency_weights import compute_effective_sample_ratio
from fastirt.data.responses import Responses
from fastirt.model.compiled import CompiledModel
from fastirt.model.measurement.anchors import DRIFT_SHIFT_SD, DRIFT_SLOPE_SD
from fastirt.model.spec import ModelSpec
from fastirt.sampling.marginal.mode import MODE_TOLERANCE, find_marginal_mode
from fastirt.sampling.marginal.optimization import HESSIAN_RELATIVE_STEP, maximize_lbfgs
from fastirt.utils.arrays import Booleans, Floats, Indices, compute_offsets
from fastirt.utils.finite_differences import estimate_scaled_hessian
from fastirt.utils.threads import ParallelMap

FAMILYWISE_ERROR_RATE = 0.02  # the probability that any stable anchor of a run is significant
# Smaller drift has a negligible effect on a link.
MIN_SHIFT = 0.3  # in logits
MIN_SLOPE_RATIO = 1.3
MAX_PURIFICATION_ROUNDS = 5
MAX_JOINT_PARAMETERS = 1500  # the Hessian is dense, so a larger model is tested in parts


class DriftEffects(NamedTuple):
    """The drift of each anchor if it were released too, or NaN if the data do not identify it."""

    shift: Floats  # in logits, at the bank's slope
    shift_sd: Floats
    slope_ratio: Floats  # relative to the bank's slope
    slope_ratio_sd: Floats
    negative_log_p_value: Floats  # of the joint test of both

    @property
    def tested_count(self) -> int:
        """The number of anchors that have a p-value."""
        return int(np.count_nonzero(self.negative_log_p_value >= 0))

    @property
    def has_drifted(self) -> Booleans:
        """Whether each anchor's drift is large, and significant after a Bonferroni correction."""
        is_large = (
            (np.abs(self.shift) > MIN_SHIFT)
            | (self.slope_ratio > MIN_SLOPE_RATIO)
            | (self.slope_ratio < 1 / MIN_SLOPE_RATIO)
        )
        critical_value = np.log(max(self.tested_count, 1) / FAMILYWISE_ERROR_RATE)
        return np.asarray(is_large & (self.negative_log_p_value > critical_value))


class DriftApproximation(NamedTuple):
    """A quadratic log posterior of the drift parameters, with all others integrated out.

    Anchor j has its shift at index 2 j and its relative slope change at index 2 j + 1.
    """

    precision: Floats  # (2 * anchor, 2 * anchor)
    gradient: Floats  # at zero drift
    has_slope_change: Booleans  # for each anchor, whether that parameter is free

    def compute_effects(self, is_released: Booleans) -> DriftEffects:
        """Return each anchor's drift, given that the anchors in `is_released` may drift too."""
        precision, gradient = self._marginalize_released_anchors(is_released)
        shift_gradient, slope_gradient = gradient.T
        cross_precision = precision[:, 0, 1]

        # The shift is identified only if the data add at least the precision of its prior.
        is_identified = precision[:, 0, 0] > 2 / DRIFT_SHIFT_SD**2
        shift_precision = np.where(is_identified, precision[:, 0, 0], np.nan)
        shift = shift_gradient / shift_precision

        # The slope change is the part that remains after the best shift at the bank's slope.
        slope_precision = precision[:, 1, 1] - cross_precision**2 / shift_precision
        slope_precision = np.maximum(slope_precision, 1 / DRIFT_SLOPE_SD**2)
        slope_precision = np.where(self.has_slope_change, slope_precision, np.nan)
        slope_gradient = slope_gradient - cross_precision / shift_precision * shift_gradient
        slope_change = slope_gradient / slope_precision

        # The chi-squared tail is exact for two degrees of freedom, and approximate for one.
        statistic = shift**2 * shift_precision + np.nan_to_num(slope_change**2 * slope_precision)
        one_degree_term = np.log(np.pi * (statistic + 2 / np.pi) / 2) / 2
        negative_log_p_value = statistic / 2 + np.where(self.has_slope_change, 0, one_degree_term)
        return DriftEffects(
            shift=shift,
            shift_sd=shift_precision**-0.5,
            slope_ratio=1 + slope_change,
            slope_ratio_sd=slope_precision**-0.5,
            negative_log_p_value=negative_log_p_value,
        )

    def _marginalize_released_anchors(self, is_released: Booleans) -> tuple[Floats, Floats]:
        """Return each anchor's precision (anchor, 2, 2) and gradient (anchor, 2).

        The other released anchors are integrated out, and the remaining ones have zero drift.
        """
        anchor_count = len(is_released)
        released_indices = np.flatnonzero(is_released.repeat(2))
        covariance = np.linalg.inv(self.precision[np.ix_(released_indices, released_indices)])
        mode = covariance @ self.gradient[released_indices]

        # For a fixed anchor, take the Schur complement of the released anchors' block.
        cross_precision = self.precision[:, released_indices].reshape(anchor_count, 2, -1)
        precision_loss = (cross_precision @ covariance) @ cross_precision.transpose(0, 2, 1)
        precision = _extract_diagonal_blocks(self.precision) - precision_loss
        gradient = self.gradient.reshape(anchor_count, 2) - cross_precision @ mode

        # For a released anchor, take its marginal within that block.
        precision[is_released] = np.linalg.inv(_extract_diagonal_blocks(covariance))
        gradient[is_released] = (precision[is_released] @ mode.reshape(-1, 2, 1))[..., 0]
        return precision, gradient


def _extract_diagonal_blocks(matrix: Floats) -> Floats:
    """Return the 2 x 2 blocks on the diagonal of `matrix`, with shape (block, 2, 2)."""
    block_count = len(matrix) // 2
    block_indices = np.arange(block_count)
    return matrix.reshape(block_count, 2, block_count, 2)[block_indices, :, block_indices]


class DriftModel:
    """The marginal posterior of `compiled_model`, which has drift parameters for its anchors.

    Each optimization starts at the previous mode.
    """

    def __init__(self, compiled_model: CompiledModel, parallel_map: ParallelMap) -> None:
        layout = compiled_model.layout
        self._initial_sds = layout.free.initial_sds
        self._effective_sample_ratio = 1.0
        if not compiled_model.spec.corrects_design_effect:  # otherwise the likelihood includes it
            self._effective_sample_ratio = compute_effective_sample_ratio(compiled_model)

        free_index_by_value = np.full(len(layout.constants), -1)
        free_index_by_value[layout.free.value_indices] = np.arange(layout.free_count)
        drift_value_indices = np.column_stack(
            [layout.variable_indices["shift"], layout.variable_indices["relative_slope_change"]]
        ).ravel()
        # Which of each anchor's two drift parameters are free, and their indices if so.
        self._is_drift_free = free_index_by_value[drift_value_indices] >= 0
        self._drift_indices = free_index_by_value[drift_value_indices[self._is_drift_free]]
        self._is_nuisance = ~layout.free.is_pooled_sd
        self._is_nuisance[self._drift_indices] = False

        posterior, self._position = find_marginal_mode(
            compiled_model, self._is_nuisance, parallel_map
        )
        self._evaluate = posterior.evaluate_with_gradients

    def approximate_at_mode(self, is_released: Booleans) -> DriftApproximation:
        """Return the approximation at the mode where only the anchors in `is_released` drift."""
        drift = self._drift_indices
        nuisance = self._is_nuisance
        scale = self._initial_sds
        is_optimized = nuisance.copy()
        is_optimized[drift] = is_released.repeat(2)[self._is_drift_free]
        self._position = maximize_lbfgs(
            self._evaluate, self._position, np.where(is_optimized, scale, 0.0), MODE_TOLERANCE
        )
        full_gradient, scaled_precision = estimate_scaled_hessian(
            self._evaluate, self._position, scale, HESSIAN_RELATIVE_STEP
        )
        full_precision = scaled_precision / np.outer(scale, scale)

        # Integrate out the nuisance parameters, and extrapolate the gradient to zero drift.
        cross_precision = full_precision[np.ix_(nuisance, drift)]
        regression = np.linalg.solve(full_precision[np.ix_(nuisance, nuisance)], cross_precision)
        drift_precision = full_precision[np.ix_(drift, drift)] - cross_precision.T @ regression
        drift_gradient = (
            full_gradient[drift]
            - full_gradient[nuisance] @ regression
            + drift_precision @ self._position[drift]
        )

        # A drift parameter that is not free gets unit precision and no gradient.
        is_free = self._is_drift_free
        precision = np.eye(len(is_free))
        precision[np.ix_(is_free, is_free)] = drift_precision
        gradient = np.zeros(len(is_free))
        gradient[is_free] = drift_gradient
        return DriftApproximation(
            precision=self._effective_sample_ratio * precision,
            gradient=self._effective_sample_ratio * gradient,
            has_slope_change=is_free[1::2],
        )


def estimate_drift_effects(
    responses: Responses, spec: ModelSpec, parallel_map: ParallelMap
) -> DriftEffects:
    """Estimate the drift of the anchors in `spec`.

    A large model is reduced to its anchors, and many anchors are tested in interleaved subsets.
    """
    spec = replace(spec, fix_anchors=False)  # the test allows for the anchors' own errors
    anchors = spec.anchors
    assert anchors is not None
    compiled_model = CompiledModel(responses, spec, with_drift=True)
    if compiled_model.layout.free_count <= MAX_JOINT_PARAMETERS:
        return _purify_anchors(compiled_model, parallel_map)
    parameter_count = 2 * anchors.item_count
    if anchors.draws is not None:
        parameter_count += anchors.parameter_index.parameter_count
    subset_count = -(-parameter_count // MAX_JOINT_PARAMETERS)
    effects = np.empty((len(DriftEffects._fields), anchors.item_count))
    for first_anchor in range(subset_count):
        subset = anchors.select_items(anchors.items[first_anchor::subset_count])
        subset_spec = replace(
            spec,
            families=subset.families,
            anchors=subset,
            reference=None,
            regress=(),
            dif=False,
            forms=(),
        )
        item_indices = compiled_model.anchor_indices[first_anchor::subset_count]
        subset_responses = _select_item_responses(responses, item_indices)
        subset_model = CompiledModel(subset_responses, subset_spec, with_drift=True)
        effects[:, first_anchor::subset_count] = _purify_anchors(subset_model, parallel_map)
    return DriftEffects(*effects)


def _select_item_responses(responses: Responses, item_indices: Indices) -> Responses:
    """Return the responses to the ascending `item_indices`, from the persons who have any."""
    new_indices = np.full(responses.item_count, -1, dtype=np.int32)
    new_indices[item_indices] = np.arange(len(item_indices))
    is_selected = new_indices[responses.item_index] >= 0
    selected = replace(
        responses,
        item_names=tuple(responses.item_names[item] for item in item_indices),
        category_labels=tuple(responses.category_labels[item] for item in item_indices),
        row_offsets=compute_offsets(is_selected)[responses.row_offsets],
        item_index=new_indices[responses.item_index[is_selected]],
        category_index=responses.category_index[is_selected],
        read_metadata=None,
        item_info={},
    )
    return selected.select_rows(np.flatnonzero(selected.response_counts))


def _purify_anchors(compiled_model: CompiledModel, parallel_map: ParallelMap) -> DriftEffects:
    """Release fewer than half of the tested anchors, because only a majority defines the scale."""
    drift_model = DriftModel(compiled_model, parallel_map)
    is_released = np.zeros(len(compiled_model.anchor_indices), dtype=bool)
    for _ in range(MAX_PURIFICATION_ROUNDS):
        previous_count = np.count_nonzero(is_released)
        approximation = drift_model.approximate_at_mode(is_released)
        effects = approximation.compute_effects(is_released)
        tested_count = effects.tested_count
        while 2 * (np.count_nonzero(is_released) + 1) < tested_count:
            is_candidate = effects.has_drifted & ~is_released
            if not is_candidate.any():
                break
            is_released[np.argmax(np.where(is_candidate, effects.negative_log_p_value, 0))] = True
            effects = approximation.compute_effects(is_released)
        if np.count_nonzero(is_released) == previous_count:
            break
    # An anchor that could be compared only with released ones is no more credible than they are.
    unpurified = approximation.compute_effects(np.zeros_like(is_released))
    is_unconfirmed = unpurified.has_drifted & np.isnan(effects.shift)
    return DriftEffects(*np.where(is_unconfirmed, unpurified, effects))
