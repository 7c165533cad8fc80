"""Item fit: mean item scores against their expectations in bins of theta, by a smooth test."""

import numpy as np
from numpy.dtypes import StringDType

from fastirt.analysis.model_fit.dimensionality import run_with_dimensionality_warning
from fastirt.analysis.model_fit.residuals import (
    DECIMAL_PLACES,
    BinSums,
    ItemSums,
    Residuals,
    ResidualSampler,
    divide_or_nan,
)
from fastirt.analysis.parameters.boundary_slopes import LOW_DISCRIMINATION
from fastirt.analysis.posterior import Posterior
from fastirt.items.bank import Bank
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Booleans, Floats
from fastirt.utils.distributions import compute_chi_squared_survival
from fastirt.utils.threads import ParallelMap

SIGNIFICANCE_LEVEL = 0.01
MIN_RMSD = 0.02
LOW_DISCRIMINATION_PROBABILITY = 0.9  # the posterior probability from which an item is flagged
BIN_VARIANCE_OFFSET = 0.5  # keeps one outlying response from dominating the test
MIN_TREND_VARIANCE = 0.25  # see `_compute_chi_squared`

# For each polynomial degree of the residuals' trend, the flags of a negative and a positive trend.
TREND_FLAGS = (
    ("item scores are lower than expected", "item scores are higher than expected"),
    ("less discriminating than the model", "more discriminating than the model"),
    ("lowered upper asymptote", "raised lower asymptote"),
    ("curve differs in shape from the model", "curve differs in shape from the model"),
)
TREND_COUNT = len(TREND_FLAGS)
LINEAR_DEGREE = 1
QUADRATIC_DEGREE = 2
LOW_DISCRIMINATION_FLAG = "low discrimination: check its key or wording"


def build_item_fit_table(posterior: Posterior, parallel_map: ParallelMap = map) -> Table:
    """Return the fit of each item, with a `DimensionWarning` if they are not unidimensional."""
    sampler = ResidualSampler(posterior)
    check = ItemFitCheck(sampler)
    return check.build_table(*run_with_dimensionality_warning(check, sampler, parallel_map))


class ItemFitCheck:
    """The `FitCheck` of polynomial trends in each item's residuals from `sampler`."""

    needs_respondent_sums = False

    def __init__(self, sampler: ResidualSampler) -> None:
        self.draw_count = sampler.draw_count
        self._sampler = sampler
        self._posterior = sampler.posterior
        self._bank = sampler.posterior.point_bank
        self._item_names = np.array(sampler.posterior.responses.item_names, StringDType())

    def compute_statistics(self, residuals: Residuals) -> tuple[Floats, ...]:
        """Return the sums in `residuals`, and each item's outer product of its bins' residuals."""
        sums = BinSums.from_array(residuals.bin_sums)
        bin_residuals = sums.observed - sums.expected
        residual_products = bin_residuals[:, :, None] * bin_residuals[:, None]
        return residuals.bin_sums, residuals.item_sums, residual_products

    def build_table(self, bin_sums: Floats, item_sums: Floats, residual_products: Floats) -> Table:
        """Return the item fit table from the posterior means of `compute_statistics`."""
        sums = BinSums.from_array(bin_sums)
        item_weights = sums.weight.sum(axis=1)
        bin_squares = divide_or_nan((sums.observed - sums.expected) ** 2, sums.weight)
        rmsd = np.sqrt(divide_or_nan(np.nansum(bin_squares, axis=1), item_weights))
        rmsd /= self._posterior.responses.category_counts - 1
        trends, p_values = self._test_trends(sums, residual_products)
        columns = {
            "item": self._item_names,
            "n": np.rint(self._sampler.item_person_counts).astype(np.intp),
            "rmsd": rmsd,
            "p": p_values,
        }
        is_rasch_type = ~self._bank.parameter_index.has_free_slope
        if is_rasch_type.any():
            totals = ItemSums(*item_sums.T)
            infit = divide_or_nan(totals.squared_residual, totals.variance)
            outfit = divide_or_nan(totals.squared_standardized_residual, item_weights)
            columns["infit"] = np.where(is_rasch_type, infit, np.nan)
            columns["outfit"] = np.where(is_rasch_type, outfit, np.nan)
        is_misfit = (p_values < SIGNIFICANCE_LEVEL) & (rmsd >= MIN_RMSD)
        columns["flag"] = self._select_flags(trends, is_misfit)
        return Table(columns, DECIMAL_PLACES)

    def build_empirical_curves(self, bin_sums: Floats) -> Table:
        """Return the mean observed and expected item scores, from 0, in the nonempty `bin_sums`.

        The column `n` is weighted, and is fractional because theta is uncertain.
        """
        sums = BinSums.from_array(bin_sums)
        is_nonempty = sums.weight > 0
        weights = sums.weight[is_nonempty]
        columns = {
            "item": self._item_names[np.nonzero(is_nonempty)[0]],
            "theta": sums.theta[is_nonempty] / weights,
            "n": weights,
            "observed": sums.observed[is_nonempty] / weights,
            "expected": sums.expected[is_nonempty] / weights,
        }
        return Table(columns, DECIMAL_PLACES)

    def _test_trends(self, sums: BinSums, residual_products: Floats) -> tuple[Floats, Floats]:
        """Return the standardized trends as (item, degree), and each item's p-value."""
        is_tested = self._select_tested_degrees()
        contrasts = _build_orthogonal_polynomials(sums) * is_tested[:, None]
        trends = np.einsum("jb,jbd->jd", sums.observed - sums.expected, contrasts)
        second_moments = contrasts.transpose(0, 2, 1) @ residual_products @ contrasts
        covariance = second_moments - trends[:, :, None] * trends[:, None]
        chi_squared = self._compute_chi_squared(trends, covariance)
        has_responses = sums.weight.sum(axis=1) > 0
        p_values = np.full(len(chi_squared), np.nan)
        for degrees_of_freedom in range(1, TREND_COUNT + 1):
            is_selected = (is_tested.sum(axis=1) == degrees_of_freedom) & has_responses
            p_values[is_selected] = compute_chi_squared_survival(
                chi_squared[is_selected], degrees_of_freedom
            )
        return trends, p_values

    def _select_tested_degrees(self) -> Booleans:
        """Exclude the degrees that an item's estimated parameters absorb, to preserve power."""
        fitted_counts = np.zeros(self._bank.item_count, dtype=np.intp)
        if self._posterior.estimates_items:
            fitted_counts[:] = np.where(self._bank.parameter_index.has_free_slope, 2, 1)
            fitted_counts[self._posterior.compiled_model.anchor_indices] = 0
        return np.arange(TREND_COUNT) >= fitted_counts[:, None]

    def _compute_chi_squared(self, trends: Floats, covariance: Floats) -> Floats:
        """Return the statistic from the posterior mean `trends` and their `covariance` over draws.

        One draw's trends have variance 1 over replicated data, so their posterior mean has 1 minus
        the variance between draws. Ignoring that would leave a short test with almost no power.
        """
        if not self._posterior.estimates_items and len(self._sampler.parameter_draws) > 1:
            # These responses do not inform a bank's error, so its variance is added.
            subtracted_proportion = -1.0
        else:
            # This is conservative, because a variance from few draws is imprecise.
            subtracted_proportion = max(0, 1 - 1.5 * np.sqrt(2 / self.draw_count))
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        projections = np.einsum("jd,jda->ja", trends, eigenvectors)
        variances = np.maximum(1 - subtracted_proportion * eigenvalues, MIN_TREND_VARIANCE)
        chi_squared: Floats = np.sum(projections**2 / variances, axis=1)
        return chi_squared

    def _select_flags(self, trends: Floats, is_misfit: Booleans) -> Array:
        """Describe each misfitting item's largest trend, and flag items of low discrimination."""
        slopes = self._compute_effective_slopes()
        trends = trends.copy()
        trends[:, LINEAR_DEGREE] *= np.sign(slopes.mean(axis=0))
        largest_degree = np.abs(trends).argmax(axis=1)
        is_positive = trends[np.arange(len(trends)), largest_degree] > 0
        negative_flags, positive_flags = np.array(TREND_FLAGS, StringDType())[largest_degree].T
        flags: Array = np.where(is_positive, positive_flags, negative_flags)
        is_binary = self._posterior.responses.category_counts == 2
        suggests_guessing = (largest_degree == QUADRATIC_DEGREE) & is_positive & is_binary
        flags[suggests_guessing] += ", as with guessing"
        flags[~is_misfit] = ""
        low_slope_probability = np.mean(np.abs(slopes) < LOW_DISCRIMINATION, axis=0)
        has_low_slope = low_slope_probability >= LOW_DISCRIMINATION_PROBABILITY
        flags[has_low_slope & self._bank.parameter_index.has_free_slope] = LOW_DISCRIMINATION_FLAG
        return flags

    def _compute_effective_slopes(self) -> Floats:
        """Return the slopes of equivalent binary items per sd of theta, as (draw, item)."""
        bank = self._bank
        tiled_index = self._posterior.compiled_model.parameter_index
        slopes = np.array(
            [
                # Slopes are equal in all DIF groups, so those of the first are taken.
                tiled_index.unpack_parameters(draw.item_parameters).slope[: bank.item_count]
                for draw in self._sampler.parameter_draws
            ]
        )
        # Each step of an adjacent-category item is about as informative as one binary item.
        step_factors = np.sqrt(bank.parameter_index.effective_step_counts)
        effective_slopes: Floats = (
            slopes * step_factors * _compute_guessing_attenuation(bank) * bank.point.sd[0]
        )
        return effective_slopes


def _compute_guessing_attenuation(bank: Bank) -> Floats:
    """Return the factor by which guessing reduces each slope, averaged over the population."""
    attenuation = np.ones(bank.item_count)
    guessing_items = np.flatnonzero(bank.point.guessing[0])
    if len(guessing_items):
        nodes, weights = np.polynomial.hermite_e.hermegauss(21)
        theta = bank.point.mean[0] + bank.point.sd[0] * nodes
        incorrect_categories = bank.parameter_index.category_offsets[guessing_items]
        incorrect_probability = bank.compute_category_probabilities(theta)[incorrect_categories]
        lower_asymptote = bank.point.guessing[0, guessing_items, None]
        attenuation[guessing_items] = divide_or_nan(
            (incorrect_probability * (1 - incorrect_probability / (1 - lower_asymptote))) @ weights,
            (incorrect_probability * (1 - incorrect_probability)) @ weights,
        )
    return attenuation


def _build_orthogonal_polynomials(sums: BinSums) -> Floats:
    """Return orthogonal polynomials in theta as (item, bin, degree), for Neyman's smooth test.

    Under the model, the projections of one draw's residuals on them are independent and standard
    normal.
    """
    bin_centers = np.nan_to_num(divide_or_nan(sums.theta.sum(axis=0), sums.weight.sum(axis=0)))
    theta = np.where(sums.weight > 0, divide_or_nan(sums.theta, sums.weight), bin_centers)
    theta -= bin_centers.mean()
    sd = np.sqrt(sums.residual_variance + BIN_VARIANCE_OFFSET)[:, :, None]
    basis, triangular_factor = np.linalg.qr(sd * theta[:, :, None] ** np.arange(TREND_COUNT))
    leading_signs = np.sign(np.diagonal(triangular_factor, axis1=1, axis2=2))
    polynomials: Floats = basis * leading_signs[:, None] / sd
    return polynomials
