"""Populations: the sets of persons with one group, one test form and one covariate vector."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fastirt.data.responses import Responses
from fastirt.model.latent.design_matrix import Covariates, build_design_matrix
from fastirt.model.latent.groups import read_groups, square_weights
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.records import define_record

if TYPE_CHECKING:
    from fastirt.model.latent.forms import FormDesign

SD_RATIO_STEP = 2**-8  # rounding lets many patterns of missing covariates share one sd


@define_record
class Populations:
    """The person design. The members of a population have the same prior distribution of theta.

    A stratum is a set of populations with one sd: a group, or the takers of one form in a group.
    """

    group_labels: tuple[str, ...]
    reference_index: int  # the group that defines the scale
    form_labels: tuple[str, ...]  # for each stratum; empty if the strata are the groups
    covariates: Covariates
    group_indices: Indices  # for each population
    stratum_indices: Indices  # for each population
    population_indices: Indices  # for each row of the responses
    frequencies: Floats  # for each row; sampling weights have a mean of 1
    sizes: Floats  # for each population, the total of `frequencies`
    squared_sizes: Floats | None  # the total of the persons' squared weights, under a design effect

    @property
    def group_count(self) -> int:
        """The number of groups."""
        return len(self.group_labels)

    @property
    def stratum_count(self) -> int:
        """The number of strata."""
        return len(self.form_labels or self.group_labels)

    @property
    def nuisance_names(self) -> list[str]:
        """The terms of the regression that are reported as part of the residual variance."""
        terms = {"form_shift": self.form_labels, "missing_shift": self.covariates.missingness}
        return [name for name, term in terms.items() if term]

    @cached_property
    def likelihood_weights(self) -> Floats:
        """The weight of each row in the likelihood, which allows for the design effect."""
        if self.squared_sizes is None or not self.sizes.any():
            return self.frequencies
        from fastirt.model.latent.design_effect import estimate_design_effects

        design = self._build_design()
        if self.form_design is not None:
            design = np.column_stack([design, self.form_design.matrix @ self.form_design.basis])
        design_effects = estimate_design_effects(self.sizes, self.squared_sizes, design)
        weights: Floats = self.frequencies / design_effects[self.population_indices]
        # Rounding makes equal sampling weights exactly the frequency weights.
        return weights.astype(np.float32).astype(float)

    @cached_property
    def likelihood_sizes(self) -> Floats:
        """For each population, the total of `likelihood_weights`."""
        totals = np.bincount(self.population_indices, self.likelihood_weights, len(self.sizes))
        return totals.astype(float)

    @cached_property
    def sd_ratios(self) -> Floats:
        """Each population's sd relative to its stratum's; above 1 if covariates are imputed."""
        ratios = np.sqrt(1 + self.covariates.added_variances)
        return np.asarray(np.round(ratios / SD_RATIO_STEP) * SD_RATIO_STEP)

    @cached_property
    def form_design(self) -> FormDesign | None:
        """The regression on the forms, if they have separate populations."""
        if not self.form_labels:
            return None
        from fastirt.model.latent.forms import build_form_design

        return build_form_design(
            self.stratum_indices, self.group_indices, self._build_design(), self.sizes
        )

    @cached_property
    def design_matrices(self) -> dict[str, Floats]:
        """For each variable of the regression, the centered matrix that it multiplies.

        A matrix has a row for each population. Those without columns are omitted.
        """
        matrices = {"coef": self.covariates.matrix}
        if self.form_design is not None:
            matrices["form_shift"] = self.form_design.matrix
        if self.covariates.missingness is not None:
            matrices["missing_shift"] = self.covariates.missingness.matrix
        if self.covariates.imputed_rows:
            from fastirt.model.latent.imputation_error import build_imputation_error_design

            matrix = build_imputation_error_design(
                self._build_design(), self.likelihood_sizes, self.covariates
            )
            matrices["imputation_error"] = matrix - self.sizes @ matrix / self.sizes.sum()
        return {name: matrix for name, matrix in matrices.items() if matrix.size}

    def _build_design(self) -> Floats:
        """Return the indicators of the groups that have persons, and the scaled covariates."""
        indicators = self.group_indices[:, None] == np.unique(self.group_indices[self.sizes > 0])
        return np.column_stack([indicators, self.covariates.matrix / self.covariates.units])


def build_populations(responses: Responses, spec: ModelSpec, frequencies: Floats) -> Populations:
    """Return the populations that `spec` defines in `responses`, whose rows have `frequencies`."""
    groups = read_groups(responses, spec.group, spec.reference)
    form_labels: tuple[str, ...] = ()
    stratum_indices = groups.group_indices
    if spec.forms:
        from fastirt.model.latent.forms import build_strata

        form_labels, stratum_indices = build_strata(responses, spec.forms, groups)
    covariates, representative_rows, population_indices = build_design_matrix(
        responses, spec, groups.group_indices, stratum_indices, frequencies
    )
    sizes = np.bincount(population_indices, frequencies, minlength=len(representative_rows))
    squared_sizes = None
    if spec.corrects_design_effect and responses.sampling_weights is not None:
        squares = square_weights(responses, frequencies)
        squared_sizes = np.bincount(population_indices, squares).astype(float)
    return Populations(
        group_labels=groups.labels,
        reference_index=groups.reference_index,
        form_labels=form_labels,
        covariates=covariates,
        group_indices=groups.group_indices[representative_rows],
        stratum_indices=stratum_indices[representative_rows],
        population_indices=population_indices,
        frequencies=frequencies,
        sizes=sizes.astype(float),
        squared_sizes=squared_sizes,
    )
