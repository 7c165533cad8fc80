"""One normal trait, with a mean and sd for each group and a linear regression on covariates."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from fastirt.kernels.gibbs.latent_normal import NormalLatentState
from fastirt.kernels.gibbs.scale_moves import ShiftRule
from fastirt.kernels.gibbs.theta import ThetaConditionals
from fastirt.kernels.model.families import ItemSet
from fastirt.kernels.model.parameters import ParameterMap
from fastirt.kernels.model.transforms import Constraint, PopulationRole
from fastirt.model.latent.distribution import LatentVariable, Moments, Variables
from fastirt.model.latent.populations import Populations
from fastirt.model.latent.regression_layout import add_regression
from fastirt.model.layout_builder import ParameterLayoutBuilder, PopulationValues
from fastirt.model.priors import Prior
from fastirt.model.spec import ModelSpec
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.distributions import compute_normal_log_density

MEAN_PRIOR_SD = 3.0  # in sds of theta
COEFFICIENT_PRIOR_SD = 2.5  # in sds of theta, for a change of one unit in the covariate


class NormalDistribution:
    """The `LatentDistribution` theta ~ normal(group_mean + covariates @ coef, group_sd).

    The nuisance terms `form_shift` and `missing_shift` add to the mean, and `form_sd` or
    `conditional_sd` is the sd given them. Imputed covariates add `imputation_error` to the mean,
    and multiply the sd by `Populations.sd_ratios`.

    Parameters
    ----------
    spec : ModelSpec
        Supplies the priors and the reference mean and sd.
    load_populations : callable
        Returns the person design. It is called on first use.
    """

    dimension_count = 1
    supported_samplers = frozenset({"gibbs", "marginal", "hybrid"})

    def __init__(self, spec: ModelSpec, load_populations: Callable[[], Populations]) -> None:
        self._spec = spec
        self._load_populations = load_populations

    @cached_property
    def populations(self) -> Populations:
        """The groups and covariates that the distribution is conditional on."""
        return self._load_populations()

    def add_parameters(self, builder: ParameterLayoutBuilder) -> None:
        """Add each group's mean and sd to `builder`. Those that define the scale are constant."""
        spec = self._spec
        populations = self.populations
        mean = spec.reference_mean
        sd = spec.reference_sd
        group_count = populations.group_count
        sizes = np.bincount(populations.group_indices, populations.likelihood_sizes, group_count)
        mean_indices = builder.reserve_variable("group_mean", np.full(group_count, mean))
        sd_indices = builder.reserve_variable("group_sd", np.full(group_count, sd))

        is_focal = np.arange(group_count) != populations.reference_index
        has_free_mean = is_focal | (spec.anchors is not None)
        builder.declare_free(
            mean_indices[has_free_mean],
            initial_values=mean,
            initial_sds=self._compute_initial_sds(sizes[has_free_mean]),
            shift_rules=ShiftRule.WITH_THETA,
            scale_exponent=1,
            population_role=self._select_role(PopulationRole.MEAN),
            person_proportions=sizes[has_free_mean] / sizes.sum(),
        )
        mean_prior = spec.priors.get("mean", Prior("normal", mean, MEAN_PRIOR_SD * sd))
        builder.add_prior(mean_indices[has_free_mean], mean_prior)

        has_free_sd = has_free_mean | any(family.has_unit_slope for family in spec.families)
        if populations.nuisance_names:
            # While sampling, a group's sd is that of its first stratum; see `pool_residuals`.
            _, first_strata = np.unique(self._stratum_groups, return_index=True)
            is_later = ~np.isin(np.arange(populations.stratum_count), first_strata)
            sd_indices = sd_indices[self._stratum_groups]
            sd_indices[is_later] = builder.reserve_values(np.full(is_later.sum(), sd))
            builder.name_variable(self._sd_name, sd_indices)
            has_free_sd = has_free_sd[self._stratum_groups] | is_later
            sizes = np.bincount(populations.stratum_indices, populations.likelihood_sizes)
        builder.declare_free(
            sd_indices[has_free_sd],
            initial_values=sd,
            initial_sds=self._compute_initial_sds(sizes[has_free_sd]),
            constraints=Constraint.POSITIVE,
            scale_exponent=1,
            population_role=self._select_role(PopulationRole.SD),
            person_proportions=sizes[has_free_sd] / sizes.sum(),
        )
        sd_prior = spec.priors.get("sd", Prior("lognormal", np.log(sd), 1.0))
        builder.add_prior(sd_indices[has_free_sd], sd_prior)

    def add_population_means(self, builder: ParameterLayoutBuilder) -> PopulationValues:
        """Add the regression and, as the last values, the populations' means to `builder`."""
        spec = self._spec
        populations = self.populations
        regressor_indices, design_matrix = add_regression(
            builder,
            populations,
            spec,
            prior_sd=COEFFICIENT_PRIOR_SD * spec.reference_sd,
            unconstrained_unit=self._unconstrained_unit,
            role=self._select_role(PopulationRole.COEFFICIENT),
        )
        group_mean_indices = builder.variable_indices["group_mean"]
        group_sd_indices = builder.variable_indices["group_sd"]
        sd_indices = self._add_population_sds(builder)
        mean_indices = builder.reserve_values(np.zeros(len(populations.sizes)))
        builder.add_links(group_mean_indices[populations.group_indices], mean_indices)
        return PopulationValues(
            first_mean_index=int(mean_indices[0]),
            sd_indices=sd_indices,
            reference_mean_index=int(group_mean_indices[populations.reference_index]),
            reference_sd_index=int(group_sd_indices[populations.reference_index]),
            regressor_indices=regressor_indices,
            design_matrix=design_matrix,
            transform_mean=spec.reference_mean if spec.has_item_slopes else 0.0,
            transform_sd=spec.reference_sd if spec.has_item_slopes else 1.0,
        )

    def list_variables(self) -> list[LatentVariable]:
        """Return the groups' means and sds, and the variables of the forms and the regression."""
        populations = self.populations
        labels = populations.group_labels
        variables = [
            LatentVariable("group_mean", "group", labels, requires_double_precision=True),
            LatentVariable("group_sd", "group", labels, requires_double_precision=True),
        ]
        if names := populations.covariates.names:
            variables.append(
                LatentVariable("coef", "covariate", names, requires_double_precision=False)
            )
        matrices = populations.design_matrices
        error_count = matrices["imputation_error"].shape[1] if "imputation_error" in matrices else 0
        missingness = populations.covariates.missingness
        has_conditional_sd = self._sd_name == "conditional_sd"
        axes = {
            "form_shift": ("form", populations.form_labels),
            "form_sd": ("form", populations.form_labels),
            "missing_shift": ("missing_covariate", missingness.labels if missingness else ()),
            "conditional_sd": ("group", labels if has_conditional_sd else ()),
            "imputation_error": ("component", tuple(map(str, range(1, error_count + 1)))),
        }
        return variables + [
            LatentVariable(name, dimension, axis_labels, requires_double_precision=True)
            for name, (dimension, axis_labels) in axes.items()
            if axis_labels
        ]

    def create_theta_conditionals(
        self, items: ItemSet, classes: Any, mode_estimates: Floats
    ) -> ThetaConditionals:
        """Return the kernel that draws theta for `classes` on `items`, from `mode_estimates`."""
        return ThetaConditionals(items, classes, mode_estimates)

    def create_theta_state(
        self, parameters: ParameterMap, population_indices: Indices
    ) -> NormalLatentState:
        """Return the kernel that holds a theta for each of `population_indices`."""
        return NormalLatentState(parameters, population_indices, np.zeros(len(population_indices)))

    def evaluate_log_density(
        self, theta: Floats, mean: Floats | float = 0.0, sd: Floats | float = 1.0
    ) -> Floats:
        """Return the log density of normal(`mean`, `sd`) at `theta`."""
        return compute_normal_log_density(theta, mean, sd)

    def compute_population_parameters(self, variables: Variables) -> tuple[Floats, Floats]:
        """Return the mean and the sd of each population at the draws in `variables`."""
        populations = self.populations
        means = variables["group_mean"][..., populations.group_indices].astype(float, copy=False)
        for name, matrix in populations.design_matrices.items():
            # One product for each draw, as the last bits of a matrix product depend on its shape.
            means += (matrix @ variables[name][..., None])[..., 0]
        sds = variables[self._sd_name][..., populations.stratum_indices] * populations.sd_ratios
        return means, sds

    def compute_person_parameters(
        self, variables: Variables, rows: Indices
    ) -> tuple[Floats, Floats]:
        """Return the prior mean and the prior sd of `rows` at the draws in `variables`."""
        populations = self.populations
        population_indices = populations.population_indices[rows]
        group_indices = populations.group_indices[population_indices]
        means = variables["group_mean"].take(group_indices, axis=-1)
        for name, matrix in populations.design_matrices.items():
            means += variables[name] @ matrix[population_indices].T
        stratum_indices = populations.stratum_indices[population_indices]
        sds = variables[self._sd_name].take(stratum_indices, axis=-1)
        return means, sds * populations.sd_ratios[population_indices]

    def compute_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta over all persons at the draws in `variables`."""
        group_means = variables["group_mean"]
        if not (self._spec.group or self._spec.regress or self._spec.forms):
            return Moments(group_means[..., 0], variables["group_sd"][..., 0] ** 2)
        residual_variances = variables[self._sd_name] ** 2
        group_proportions, variance_weights, design_covariance = self._design_moments
        coefficients = self._concatenate_coefficients(variables)
        explained_variance = _compute_linear_variance(coefficients, design_covariance)
        return Moments(
            mean=group_means @ group_proportions,  # the design matrices are centered
            variance=residual_variances @ variance_weights + explained_variance,
        )

    def compute_group_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta in each group at the draws in `variables`."""
        if not (self._spec.regress or self._spec.forms):
            return Moments(variables["group_mean"].copy(), variables["group_sd"] ** 2)
        return self._compute_subset_moments(variables, self.populations.group_indices)

    def compute_form_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta in each stratum at the draws in `variables`."""
        return self._compute_subset_moments(variables, self.populations.stratum_indices)

    def pool_residual_sds(self, variables: Variables) -> Floats:
        """Return each group's sd given only the covariates, at the draws in `variables`."""
        variances = variables[self._sd_name] ** 2
        shifts = np.hstack([variables[name] for name in self.populations.nuisance_names])
        # Elementwise sums, so that a draw's result does not depend on the size of its batch.
        pooled_variances = [
            np.sum(variances * proportions, axis=-1)
            + np.sum((covariance @ shifts[..., None])[..., 0] * shifts, axis=-1)
            for proportions, covariance in self._nuisance_moments
        ]
        return np.asarray(np.sqrt(np.stack(pooled_variances, axis=-1)))

    def rescale_variables(
        self, variables: Variables, origin: Floats, unit: Floats
    ) -> dict[str, Floats]:
        """Return the latent `variables` on the scale of (theta - `origin`) / `unit`."""
        is_focal = np.arange(self.populations.group_count) != self.populations.reference_index
        means = (variables["group_mean"] - origin) / unit
        sds = variables["group_sd"] / np.abs(unit)
        rescaled = {name: variables[name] / unit for name in self.populations.design_matrices}
        rescaled[self._sd_name] = variables[self._sd_name] / np.abs(unit)
        return rescaled | {
            "group_mean": np.where(is_focal, means, self._spec.reference_mean),
            "group_sd": np.where(is_focal, sds, self._spec.reference_sd),
        }

    @property
    def _sd_name(self) -> str:
        """The variable that holds the sd of each stratum."""
        if self._spec.forms:
            return "form_sd"
        return "conditional_sd" if self.populations.nuisance_names else "group_sd"

    @cached_property
    def _stratum_groups(self) -> Indices:
        """The group of each stratum."""
        _, first_populations = np.unique(self.populations.stratum_indices, return_index=True)
        return self.populations.group_indices[first_populations]

    @cached_property
    def _design_moments(self) -> tuple[Floats, Floats, Floats]:
        """The groups' proportions, the strata's variance weights, and the design's covariance."""
        populations = self.populations
        group_count = populations.group_count
        weights = populations.sizes / populations.sizes.sum()
        proportions = np.bincount(populations.group_indices, weights, group_count).astype(float)
        centered_indicators = np.eye(group_count)[populations.group_indices] - proportions
        matrices = [centered_indicators, *populations.design_matrices.values()]
        design = np.vstack([matrix.T for matrix in matrices])
        design *= np.sqrt(weights)
        variance_weights = self._sum_by_stratum(weights * populations.sd_ratios**2, slice(None))
        return proportions, variance_weights, design @ design.T

    @cached_property
    def _nuisance_moments(self) -> list[tuple[Floats, Floats]]:
        """For each group, the weights of the strata's variances and of the nuisance terms.

        The variance of imputed covariates belongs to the regression, so it is divided out.
        """
        populations = self.populations
        matrices = [populations.design_matrices[name] for name in populations.nuisance_names]
        missingness = populations.covariates.missingness
        residual_factor = missingness.residual_factor if missingness else 1.0
        moments = []
        for members, weights in self._generate_subsets(populations.group_indices):
            design = np.hstack([matrix[members] for matrix in matrices])
            variance_weights = self._sum_by_stratum(
                weights * populations.sd_ratios[members] ** 2, members
            )
            inflation = variance_weights.sum() / residual_factor
            moments.append(
                (variance_weights / inflation, (design.T * weights) @ design / inflation)
            )
        return moments

    def _generate_subsets(self, subset_indices: Indices) -> Iterator[tuple[Indices, Floats]]:
        """Yield the populations with each of `subset_indices`, and their proportions in it."""
        for subset_index in range(subset_indices.max() + 1):
            members = np.flatnonzero(subset_indices == subset_index)
            sizes = self.populations.sizes[members]
            weights = sizes if sizes.any() else np.ones(len(members))
            yield members, weights / weights.sum()

    def _sum_by_stratum(self, values: Floats, members: Indices | slice) -> Floats:
        """Return each stratum's sum of `values`, which belong to the populations `members`."""
        populations = self.populations
        strata = populations.stratum_indices[members]
        return np.bincount(strata, values, populations.stratum_count).astype(float)

    def _concatenate_coefficients(self, variables: Variables) -> Floats:
        names = ["group_mean", *self.populations.design_matrices]
        return np.concatenate([variables[name] for name in names], axis=-1)

    def _compute_subset_moments(self, variables: Variables, subset_indices: Indices) -> Moments:
        """Return the moments in subsets of the populations, each of which is within one group."""
        populations = self.populations
        group_means, coefficients = np.split(
            self._concatenate_coefficients(variables), [populations.group_count], axis=-1
        )
        residual_variances = variables[self._sd_name] ** 2
        means = []
        variances = []
        for members, weights in self._generate_subsets(subset_indices):
            design = np.hstack([matrix[members] for matrix in populations.design_matrices.values()])
            design_means = weights @ design
            design -= design_means
            group_mean = group_means[..., populations.group_indices[members[0]]]
            means.append(group_mean + coefficients @ design_means)
            squared_ratios = populations.sd_ratios[members] ** 2
            variances.append(
                residual_variances @ self._sum_by_stratum(weights * squared_ratios, members)
                + _compute_linear_variance(coefficients, (design.T * weights) @ design)
            )
        return Moments(np.stack(means, axis=-1), np.stack(variances, axis=-1))

    @property
    def _unconstrained_unit(self) -> float:
        """One sd of theta in unconstrained coordinates; 1 if the transform standardizes them."""
        return 1.0 if self._spec.has_item_slopes else self._spec.reference_sd

    def _select_role(self, role: PopulationRole) -> PopulationRole:
        """Return `role` if the transform can standardize the scale, which needs item slopes."""
        return role if self._spec.has_item_slopes else PopulationRole.UNRELATED

    def _compute_initial_sds(self, sizes: Floats) -> Floats:
        """Return the approximate posterior sd of a mean or sd that rests on `sizes` persons."""
        return self._unconstrained_unit * 2 / np.sqrt(sizes + 2)

    def _add_population_sds(self, builder: ParameterLayoutBuilder) -> Indices:
        """Return the value index of each population's sd, and add those that are multiples."""
        populations = self.populations
        sd_indices = builder.variable_indices[self._sd_name][populations.stratum_indices]
        is_inflated = populations.sd_ratios > 1
        if is_inflated.any():
            pairs = np.array([sd_indices, populations.sd_ratios])[:, is_inflated]
            (sources, ratios), pair_indices = np.unique(pairs, axis=1, return_inverse=True)
            inflated_indices = builder.reserve_values(np.zeros(len(ratios)))
            builder.add_links(sources.astype(np.intp), inflated_indices, ratios)
            sd_indices[is_inflated] = inflated_indices[pair_indices]
        return sd_indices


def _compute_linear_variance(coefficients: Floats, covariance: Floats) -> Floats:
    """Return the variance of `coefficients` @ x for each draw, where x has this `covariance`."""
    return np.asarray(np.sum(coefficients @ covariance * coefficients, axis=-1))
