"""Person fit: whether a person's responses are less likely than expected at their theta."""

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.model_fit.residuals import (
    DECIMAL_PLACES,
    Residuals,
    ResidualSampler,
    divide_or_nan,
)
from fastirt.analysis.posterior import Posterior
from fastirt.kernels.responses.sparse_reductions import find_class_representatives
from fastirt.table.table import Table
from fastirt.utils.arrays import Floats
from fastirt.utils.distributions import compute_normal_survival
from fastirt.utils.threads import ParallelMap

SIGNIFICANCE_LEVEL = 0.01
MIN_RESPONSE_COUNT = 2  # theta fits any single response
MISFIT_FLAG = "person misfit"

# For the robust regression in `_estimate_shrinkage_bias`.
BIAS_PRIOR_SD = 2.0
BIAS_TERM_COUNT = 3
HUBER_THRESHOLD = 1.5
HUBER_ITERATIONS = 5


def build_person_fit_table(posterior: Posterior, parallel_map: ParallelMap = map) -> Table:
    """Return the fit of each row of the responses in `posterior`."""
    sampler = ResidualSampler(posterior)
    check = PersonFitCheck(sampler)
    (statistics,) = sampler.average_statistics([check], parallel_map)
    return check.build_table(*statistics)


class PersonFitCheck:
    """The `FitCheck` of each respondent's standardized log-likelihood under `sampler`."""

    needs_respondent_sums = True

    def __init__(self, sampler: ResidualSampler) -> None:
        self.draw_count = sampler.draw_count
        self._sampler = sampler

    def compute_statistics(self, residuals: Residuals) -> tuple[Floats, ...]:
        """Return each respondent's lz, infit and sum of squared standardized `residuals`.

        lz is the log-likelihood minus its regression on the score function, which accounts for
        the error in theta (Snijders 2001), as a normal deviate.
        """
        # L is the centered negative log-likelihood and S the score function. The moments are
        # those of their products under the model, so `moment_lls` is E[L L S].
        sums = residuals.respondent_sums.T
        centered_loss, score = sums[:2]
        moment_ll, moment_ls, moment_ss, moment_lll, moment_lls, moment_lss, moment_sss = sums[2:9]
        residual_variance, squared_residual, squared_standardized_residual = sums[9:]
        coefficient = moment_ls / (moment_ss + 1e-12)
        variance = np.maximum(moment_ll - coefficient * moment_ls, 0) + 1e-3 * moment_ll + 1e-12
        third_moment = moment_lll - coefficient * (
            3 * moment_lls - coefficient * (3 * moment_lss - coefficient * moment_sss)
        )
        sd = np.sqrt(variance)
        z_score = (centered_loss - coefficient * score) / sd
        lz = -_correct_for_skewness(z_score, third_moment / (variance * sd))
        return lz, squared_residual / (residual_variance + 1e-12), squared_standardized_residual

    def build_table(self, lz: Floats, infit: Floats, standardized_squares: Floats) -> Table:
        """Return the person fit table from the posterior means of `compute_statistics`."""
        compiled_model = self._sampler.posterior.compiled_model
        responses = compiled_model.responses
        response_counts = responses.response_counts

        # Averaging over all respondents with one pattern gives equal responses equal statistics.
        row_patterns = find_class_representatives(
            responses.row_offsets,
            compiled_model.item_category_index,
            row_labels=compiled_model.populations.population_indices,
        )
        respondent_patterns = row_patterns[self._sampler.respondent_rows]
        pattern_sizes = np.bincount(respondent_patterns)[row_patterns]
        pattern_sizes[response_counts < MIN_RESPONSE_COUNT] = 0

        def average_by_pattern(values: Floats) -> Floats:
            totals = np.bincount(respondent_patterns, values)[row_patterns]
            return divide_or_nan(totals, pattern_sizes)

        row_lz = average_by_pattern(lz - self._estimate_shrinkage_bias(lz))
        p_values = compute_normal_survival(-row_lz)
        columns = {
            "person": responses.person_ids,
            "n": response_counts,
            "lz": row_lz,
            "p": p_values,
        }
        if not any(family.has_free_slope for family in compiled_model.families):
            columns["infit"] = average_by_pattern(infit)
            outfit_sums = average_by_pattern(standardized_squares)
            columns["outfit"] = divide_or_nan(outfit_sums, response_counts)
        flags = np.zeros(responses.person_count, StringDType())
        flags[p_values < SIGNIFICANCE_LEVEL] = MISFIT_FLAG
        return Table({**columns, "flag": flags}, DECIMAL_PLACES)

    def _estimate_shrinkage_bias(self, lz: Floats) -> Floats:
        """Estimate the bias in `lz` that the items' priors cause, as a quadratic in theta.

        A prior shrinks an item by about 1 / its number of persons. Over thousands of items this
        accumulates and shifts every respondent's lz, so the curve is scaled by that sum.
        """
        sampler = self._sampler
        bias: Floats = np.zeros_like(lz)
        if not sampler.posterior.estimates_items:
            return bias
        item_shrinkage = 1 / np.maximum(sampler.item_person_counts, 1)
        bias_scale = sampler.sum_by_respondent(
            np.ones(sampler.response_count, np.float32),
            item_shrinkage[:, None],
            np.zeros_like(sampler.respondent_rows),
        )
        response_counts = sampler.posterior.responses.response_counts[sampler.respondent_rows]
        bias_scale *= BIAS_PRIOR_SD / np.sqrt(np.maximum(response_counts, 1))
        theta = sampler.pilot_theta
        standardized_theta = np.clip((theta - theta.mean()) / (theta.std() + 1e-12), -2.5, 2.5)
        design = bias_scale[:, None] * np.vander(standardized_theta, BIAS_TERM_COUNT)
        for _ in range(HUBER_ITERATIONS):  # ridge regression with Huber weights
            weighted_design = design.T / np.maximum(np.abs(lz - bias) / HUBER_THRESHOLD, 1)
            precision = weighted_design @ design + np.eye(BIAS_TERM_COUNT)
            bias = design @ np.linalg.solve(precision, weighted_design @ lz)
        return bias


def _correct_for_skewness(z_score: Floats, skewness: Floats) -> Floats:
    """Return the normal deviate with the tail that a gamma of `skewness` has beyond `z_score`.

    The approximation is that of Wilson & Hilferty (1931). A short test's log-likelihood is far
    from normal.
    """
    skewness = np.clip(skewness, 1e-3, 4)
    deviate: Floats = 6 / skewness * (np.cbrt(np.maximum(1 + skewness * z_score / 2, 0)) - 1)
    return deviate + skewness / 6
