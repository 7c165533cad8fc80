"""The proportion of a posterior variance that is due to the uncertainty of the anchor items."""

import numpy as np

from fastirt.analysis.posterior import Posterior, select_bank_draw_indices
from fastirt.utils.arrays import Floats, Indices

MAX_PREDICTORS = 30  # for each of the anchors' slopes, intercepts and lower asymptotes
DRAWS_PER_PREDICTOR = 40


def estimate_linking_variance_proportion(posterior: Posterior, draws: Floats) -> Floats:
    """Return the proportion of each quantity's variance that exact anchors would remove.

    `draws` has shape (chain, draw, quantity). The proportion is the R-squared of a regression on
    the anchors' draws, or NaN if there are too few draws. Each half of the draws is predicted from
    the other half, so that many anchors do not explain variance by chance.
    """
    category_counts = posterior.compiled_model.category_counts
    draw_indices = select_bank_draw_indices(posterior.run_file, category_counts)
    predictors = _build_anchor_predictors(posterior, draw_indices)
    quantity_count = draws.shape[2]
    outcomes = draws[:, draw_indices].reshape(-1, quantity_count)
    if len(outcomes) < 2 * DRAWS_PER_PREDICTOR:
        return np.full(quantity_count, np.nan)
    predictor_folds = _split_into_centered_halves(predictors)
    outcome_folds = _split_into_centered_halves(outcomes)
    explained_squares = np.zeros(quantity_count)
    total_squares = np.zeros(quantity_count)
    for test_fold, training_fold in ((0, 1), (1, 0)):
        coefficients = np.linalg.lstsq(
            predictor_folds[training_fold], outcome_folds[training_fold], rcond=1e-6
        )[0]
        predictions = predictor_folds[test_fold] @ coefficients
        explained_squares += np.sum(predictions * outcome_folds[test_fold], axis=0)
        total_squares += np.sum(outcome_folds[test_fold] ** 2, axis=0)
    proportion: Floats = np.clip(explained_squares / np.maximum(total_squares, 1e-300), 0, 1)
    return proportion


def _split_into_centered_halves(values: Floats) -> list[Floats]:
    return [half - half.mean(axis=0) for half in np.array_split(values, 2)]


def _build_anchor_predictors(posterior: Posterior, draw_indices: Indices) -> Floats:
    """Return the anchors' standardized draws at `draw_indices`, as (chain * draw, predictor).

    If there are many anchors, adjacent ones are summed. Little is lost, because the population
    depends on the error that the anchors have in common.
    """
    run_file = posterior.run_file
    anchor_indices = posterior.compiled_model.anchor_indices
    parameter_index = posterior.compiled_model.untiled_parameter_index
    anchor_parameters = {
        "slope": anchor_indices,
        "intercept": parameter_index.get_threshold_indices(anchor_indices),
        "guessing": anchor_indices,
    }
    row_count = run_file.settings.chains * len(draw_indices)
    predictors = [np.empty((row_count, 0))]
    for name, parameter_indices in anchor_parameters.items():
        if name not in posterior.summary:
            continue
        diagnostics = posterior.summary[name]
        free_indices = parameter_indices[diagnostics.sd[parameter_indices] > 0]
        if not len(free_indices):
            continue
        values = run_file.posterior.read_draws(name, draw_indices).reshape(row_count, -1)
        deviations = values[:, free_indices] - diagnostics.mean[free_indices]
        standardized = deviations / diagnostics.sd[free_indices]
        predictor_count = min(
            len(free_indices), MAX_PREDICTORS, max(row_count // DRAWS_PER_PREDICTOR, 1)
        )
        sum_starts = np.arange(predictor_count) * len(free_indices) // predictor_count
        predictors.append(np.add.reduceat(standardized, sum_starts, axis=1))
    return np.hstack(predictors)
