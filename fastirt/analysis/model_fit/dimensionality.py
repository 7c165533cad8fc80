"""Unidimensionality: the cross-validated first principal component of the residuals.

Each half of the respondents estimates the strongest contrast between the items' residuals, and the
other half measures it. Its expected strength under the model is therefore 0, for any data shape.
"""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastirt.analysis.model_fit.residuals import (
    BinSums,
    FitCheck,
    ItemSums,
    Residuals,
    ResidualSampler,
    ResponseValues,
    divide_or_nan,
)
from fastirt.analysis.parameters.boundary_slopes import find_boundary_slopes
from fastirt.errors import DimensionWarning
from fastirt.utils.arrays import Floats
from fastirt.utils.formatting import format_remainder
from fastirt.utils.threads import ParallelMap

# Two long, equal sets of items whose traits correlate r have a strength near (1 - r) / (1 + r).
MIN_STRENGTH = 0.1
MIN_Z_SCORE = 2.33
MIN_PERSON_COUNT = 50
MIN_RESPONSE_COUNT = 4

POWER_ITERATIONS = 16
MAX_DRAW_COUNT = 8
RESPONSE_BUDGET = 2_000_000  # responses in all draws together

# The check is inconclusive if slope misfit exceeds both of these.
MAX_SLOPE_MISFIT = 3  # the mean square of the items' z-scores
MAX_SLOPE_OVERLAP = 1 / 3  # their squared cosine with the contrast's loadings

MIN_POLE_LOADING = 0.4  # relative to the largest loading
MAX_NAMED_ITEMS = 4  # at each pole

# The warning is attributed to the first caller outside this directory.
PACKAGE_DIRECTORY = f"{Path(__file__).parents[2]}{os.sep}"


class DimensionalityResult(NamedTuple):
    """The conclusion of the check, and the message that states it."""

    is_unidimensional: bool | None  # None if the check is inconclusive
    message: str


def run_with_dimensionality_warning(
    check: FitCheck, sampler: ResidualSampler, parallel_map: ParallelMap
) -> list[Floats]:
    """Return the mean statistics of `check`, with a `DimensionWarning` for a second dimension."""
    dimensionality_check = DimensionalityCheck(sampler)
    statistics, contrast_statistics = sampler.average_statistics(
        [check, dimensionality_check], parallel_map
    )
    result = dimensionality_check.interpret_statistics(*contrast_statistics)
    if result.is_unidimensional is False:
        warnings.warn(result.message, DimensionWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
    return statistics


class DimensionalityCheck:
    """The `FitCheck` of a second dimension in the residuals from `sampler`."""

    needs_respondent_sums = False

    def __init__(self, sampler: ResidualSampler) -> None:
        self._sampler = sampler
        self._posterior = sampler.posterior
        generator = sampler.create_generator(0, 1)
        self._folds = generator.permutation(len(sampler.respondent_rows)) % 2
        item_count = sampler.posterior.responses.item_count
        self._initial_loadings = generator.standard_normal((item_count, 2))
        budgeted_count = RESPONSE_BUDGET // max(sampler.response_count, 1)
        self.draw_count = int(np.clip(budgeted_count, 1, MAX_DRAW_COUNT))

    def compute_statistics(self, residuals: Residuals) -> tuple[Floats, ...]:
        """Return three arrays for `residuals`.

        The first holds the contrast's z-score, its strength and the strength of theta. The second
        holds the contrast's standardized loadings, and the third the items' slope misfit.
        """
        bin_sums = BinSums.from_array(residuals.bin_sums)
        item_sums = ItemSums(*residuals.item_sums.T)
        precision = 1 / (item_sums.variance[:, None] + 0.5)
        loadings = self._estimate_loadings(residuals.residuals, precision)
        standardized_loadings = loadings / np.sqrt(precision)

        # One dependent pair is not a dimension, so loadings are capped at the third largest.
        max_loadings = np.sort(np.abs(standardized_loadings), axis=0)[-3:][0] * np.sqrt(precision)
        z_score, contrast_strength = self._cross_validate_loadings(
            residuals, np.clip(loadings, -max_loadings, max_loadings)
        )

        item_weights = bin_sums.weight.sum(axis=1)
        explained_squares = item_sums.squared_expected_score - divide_or_nan(
            bin_sums.expected.sum(axis=1) ** 2, item_weights
        )
        item_strengths = item_weights * explained_squares * precision[:, 0]
        theta_strength = np.nansum(item_strengths) / self._sampler.weights.sum()

        # Signs are aligned between the folds, and then between draws by the initial loadings.
        fold_signs = np.copysign(1, standardized_loadings[:, 0] @ standardized_loadings)
        pooled_loadings = standardized_loadings @ fold_signs
        pooled_loadings *= np.sign(pooled_loadings @ self._initial_loadings[:, 0])
        strengths = np.array([z_score, contrast_strength, theta_strength])
        return strengths, pooled_loadings, _compute_slope_misfit(bin_sums)

    def interpret_statistics(
        self, strengths: Floats, loadings: Floats, slope_misfit: Floats
    ) -> DimensionalityResult:
        """Return the conclusion from the posterior means of `compute_statistics`."""
        z_score, contrast_strength, theta_strength = strengths
        strength = max(float(contrast_strength / max(theta_strength, 1e-6)), 0.0)
        response_counts = self._posterior.responses.response_counts[self._sampler.respondent_rows]
        person_count = self._sampler.person_counts[response_counts >= MIN_RESPONSE_COUNT].sum()
        if person_count < MIN_PERSON_COUNT:
            return DimensionalityResult(
                None,
                f"Unidimensionality cannot be assessed: the check needs {MIN_PERSON_COUNT} "
                f"persons with at least {MIN_RESPONSE_COUNT} responses each.",
            )
        if strength < MIN_STRENGTH:
            return DimensionalityResult(True, "The residuals show no substantial second dimension.")
        if z_score < MIN_Z_SCORE:
            return DimensionalityResult(
                None, "There are too few responses to assess unidimensionality."
            )

        # An item with a slope at its bound does not measure theta, however its slope is freed.
        slope_misfit = np.where(find_boundary_slopes(self._posterior), 0.0, slope_misfit)
        squared_norms = loadings @ loadings * (slope_misfit @ slope_misfit)
        overlap = (loadings @ slope_misfit) ** 2 / (squared_norms + 1e-300)
        if np.mean(slope_misfit**2) > MAX_SLOPE_MISFIT and overlap > MAX_SLOPE_OVERLAP:
            remedy = self._suggest_slope_remedy(int(np.abs(slope_misfit).argmax()))
            return DimensionalityResult(
                None,
                "Unidimensionality cannot be assessed: slopes that are constrained to wrong "
                f"values resemble a second dimension. {remedy} and check again.",
            )
        comparison = f"{strength:.0%} as strong as theta" if strength < 1 else "stronger than theta"
        return DimensionalityResult(
            False,
            f"The test is not unidimensional: a second dimension, {comparison}, "
            f"{self._describe_contrast(loadings)}.",
        )

    def _estimate_loadings(self, residuals: ResponseValues, precision: Floats) -> Floats:
        """Return each fold's first principal component as (item, fold), by power iteration."""
        multiply_by_covariance = self._create_covariance_operator(residuals)
        loadings: Floats = self._initial_loadings * np.sqrt(precision)
        for _ in range(POWER_ITERATIONS):
            loadings = precision * multiply_by_covariance(loadings)
            loadings /= np.sqrt(np.sum(loadings**2 / precision, axis=0)) + 1e-300
        return loadings

    def _create_covariance_operator(self, residuals: ResponseValues) -> Callable[[Floats], Floats]:
        """Return a function that multiplies each fold's loadings by its residual covariance."""
        sampler = self._sampler
        folds = self._folds

        def multiply_sparse(loadings: Floats) -> Floats:
            scores = sampler.weights * sampler.sum_by_respondent(residuals, loadings, folds)
            return sampler.sum_by_item(residuals, scores, folds, 2)

        if not sampler.is_complete:
            return multiply_sparse

        matrix = residuals.reshape(len(self._initial_loadings), -1)
        respondents = sampler.respondent_indices[: matrix.shape[1]]
        fold_weights = np.where([folds == 0, folds == 1], sampler.weights, 0.0)
        fold_weights = fold_weights[:, respondents].astype(np.float32)

        def multiply_dense(loadings: Floats) -> Floats:
            products = [
                matrix @ (weights * (loadings[:, fold].astype(np.float32) @ matrix))
                for fold, weights in enumerate(fold_weights)
            ]
            return np.column_stack(products)

        return multiply_dense

    def _cross_validate_loadings(
        self, residuals: Residuals, loadings: Floats
    ) -> tuple[float, float]:
        """Return the z-score and the strength of each fold's `loadings` in the other fold."""
        sampler = self._sampler
        weights = sampler.weights
        other_folds = 1 - self._folds
        scores = sampler.sum_by_respondent(residuals.residuals, loadings, other_folds)
        squares = sampler.sum_by_respondent(residuals.residuals**2, loadings**2, other_folds)
        expected_squares = sampler.sum_by_respondent(residuals.variances, loadings**2, other_folds)
        cross_products = weights * (scores**2 - squares)  # between different items only
        z_score = cross_products.sum() / np.sqrt(cross_products @ cross_products + 1e-300)
        strength = cross_products.sum() / max(weights @ squares, weights @ expected_squares, 1e-300)
        return z_score, strength

    def _suggest_slope_remedy(self, item_index: int) -> str:
        """Return the advice that would free the slope of the item `item_index`."""
        if not self._posterior.estimates_items:
            return "Calibrate these responses with `fastirt fit`"
        if not self._posterior.model_spec.families[item_index].has_free_slope:
            return "Fit a model with free slopes"
        if item_index in self._posterior.compiled_model.anchor_indices:
            return "Fit with --release, or without --anchor,"
        return "Fit with --signed, or with a wider prior for the slopes,"

    def _describe_contrast(self, loadings: Floats) -> str:
        relative_loadings = loadings / loadings[np.abs(loadings).argmax()]
        positive_pole = self._format_pole(relative_loadings)
        negative_pole = self._format_pole(-relative_loadings)
        if negative_pole:
            return f"contrasts {positive_pole} with {negative_pole}"
        return f"is shared by {positive_pole}"

    def _format_pole(self, loadings: Floats) -> str:
        """Name the items with the largest positive `loadings`."""
        pole_size = int(np.count_nonzero(loadings > MIN_POLE_LOADING))
        named_items = np.argsort(-loadings, kind="stable")[: min(pole_size, MAX_NAMED_ITEMS)]
        item_names = self._posterior.responses.item_names
        names = ", ".join(item_names[item_index] for item_index in named_items)
        return names + format_remainder(pole_size - MAX_NAMED_ITEMS)


def _compute_slope_misfit(sums: BinSums) -> Floats:
    """Return the z-score of the linear trend in theta of each item's residuals."""
    theta = np.nan_to_num(divide_or_nan(sums.theta, sums.weight))
    variance = sums.residual_variance + 0.05
    theta -= np.average(theta, axis=1, weights=variance, keepdims=True)
    z_scores: Floats = np.sum((sums.observed - sums.expected) * theta, axis=1)
    z_scores /= np.sqrt(np.sum(variance * theta**2, axis=1) + 1e-300)
    return z_scores
