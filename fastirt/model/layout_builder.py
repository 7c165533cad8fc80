"""Incremental construction of a `ParameterLayout`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastirt.kernels.gibbs.scale_moves import ShiftRule
from fastirt.kernels.model.transforms import Constraint, PopulationRole
from fastirt.kernels.numerics.densities import Density
from fastirt.model.parameter_layout import (
    FreeParameters,
    GibbsLayout,
    LinearLinks,
    ParameterLayout,
    PopulationLayout,
    PriorTerms,
    TransformLayout,
)
from fastirt.model.priors import Prior
from fastirt.utils.arrays import Array, Booleans, Floats, Indices, compute_offsets, join_indices

NO_VALUE_INDEX = -1
PRIOR_DENSITIES = {
    "halfnormal": Density.NORMAL,
    "normal": Density.NORMAL,
    "lognormal": Density.LOGNORMAL,
    "beta": Density.LOG_BETA,
}


class PopulationValues(NamedTuple):
    """The value indices of the populations' parameters, as a latent distribution declares them."""

    first_mean_index: int  # the means are the last values
    sd_indices: Indices  # for each population
    reference_mean_index: int
    reference_sd_index: int
    regressor_indices: Indices  # consecutive free values
    design_matrix: Floats  # (regressor, population)
    transform_mean: float  # `TransformLayout.reference_mean`
    transform_sd: float  # `TransformLayout.reference_sd`


class _FreeDeclarations(NamedTuple):
    """The arguments of `declare_free`, broadcast to one entry per parameter."""

    value_indices: Array
    initial_values: Array
    initial_sds: Array
    constraints: Array
    block_ids: Array
    shift_rules: Array
    scale_exponents: Array
    is_pooled_sd: Array
    intercept_counts: Array
    population_roles: Array
    person_proportions: Array


class _LinkDeclarations(NamedTuple):
    """Triples of a free value, a value that depends on it, and the coefficient."""

    sources: Array
    targets: Array
    weights: Array


class ParameterLayoutBuilder:
    """Collects values, free parameters, links and priors. Array arguments are broadcast together.

    The order of the declarations fixes the order of the values and of the free parameters. Both
    the seeded draws and the chain state in run files depend on it.
    """

    def __init__(self) -> None:
        self.constants: Floats = np.empty(0)
        self.variable_indices: dict[str, Indices] = {}
        self._free: list[_FreeDeclarations] = []
        no_indices = np.empty(0, np.intp)
        self._links = [_LinkDeclarations(no_indices, no_indices, no_indices)]
        self._prior_terms: list[Indices] = []
        self._decoupled_values: Indices = no_indices
        self._interweaved_ranges: list[tuple[int, int]] = []

    def reserve_values(self, constants: ArrayLike) -> Indices:
        """Append values that are initialized to `constants`, and return their indices."""
        first_index = len(self.constants)
        self.constants = np.append(self.constants, constants)
        return np.arange(first_index, len(self.constants))

    def reserve_variable(self, name: str, constants: ArrayLike) -> Indices:
        """Reserve values that are initialized to `constants`, and record them as `name`."""
        value_indices = self.reserve_values(constants)
        self.name_variable(name, value_indices)
        return value_indices

    def name_variable(self, name: str, value_indices: Indices) -> None:
        """Record the values at `value_indices` as the variable `name`."""
        self.variable_indices[name] = value_indices

    def set_constants(self, value_indices: Indices, constants: ArrayLike) -> None:
        """Set the constant part of the values at `value_indices` to `constants`."""
        self.constants[value_indices] = constants

    def declare_free(
        self,
        value_indices: Indices,
        *,
        initial_values: ArrayLike,
        initial_sds: ArrayLike,
        constraints: ArrayLike = Constraint.REAL,
        block_ids: ArrayLike | None = None,
        shift_rules: ArrayLike = ShiftRule.UNCHANGED,
        scale_exponent: int = 0,
        is_pooled_sd: bool = False,
        intercept_counts: ArrayLike = 0,
        population_role: PopulationRole = PopulationRole.UNRELATED,
        person_proportions: ArrayLike = 0.0,
    ) -> None:
        """Declare `value_indices` as free parameters.

        Parameters with equal `block_ids` form one Gibbs block and keep their order of declaration.
        A block ID is a value index; by default each parameter is its own block. `FreeParameters`,
        `TransformLayout` and `GibbsLayout` describe the other arguments.
        """
        self.constants[value_indices] = 0
        columns = np.broadcast_arrays(
            value_indices,
            initial_values,
            initial_sds,
            constraints,
            value_indices if block_ids is None else block_ids,
            shift_rules,
            scale_exponent,
            is_pooled_sd,
            intercept_counts,
            population_role,
            person_proportions,
        )
        self._free.append(_FreeDeclarations(*columns))

    def add_links(self, sources: ArrayLike, targets: ArrayLike, weights: ArrayLike = 1.0) -> None:
        """Add `weights` times the values at `sources` to the values at `targets`.

        A source may be a constant, a free parameter, or the target of earlier links.
        """
        links = _LinkDeclarations(*map(np.ravel, np.broadcast_arrays(sources, targets, weights)))
        np.add.at(self.constants, links.targets, links.weights * self.constants[links.sources])
        previous_links = _LinkDeclarations(*_concatenate_fields(self._links))
        link_indices, previous_indices = join_indices(previous_links.targets, links.sources)
        composed_links = _LinkDeclarations(
            previous_links.sources[previous_indices],
            links.targets[link_indices],
            links.weights[link_indices] * previous_links.weights[previous_indices],
        )
        is_free = self._compute_free_mask()[links.sources]
        direct_links = _LinkDeclarations(*(column[is_free] for column in links))
        self._links += [composed_links, direct_links]

    def add_density(
        self,
        density: Density,
        value_indices: ArrayLike,
        first_parameter_indices: ArrayLike,
        second_parameter_indices: ArrayLike,
        *,
        slope_indices: ArrayLike = NO_VALUE_INDEX,
        theta_indices: ArrayLike = NO_VALUE_INDEX,
    ) -> None:
        """Add a prior term for each of `value_indices`. The density's parameters are values too.

        With `slope_indices` and `theta_indices`, the variate is the logit value + slope * theta.
        """
        columns = np.broadcast_arrays(
            int(density),
            value_indices,
            first_parameter_indices,
            second_parameter_indices,
            slope_indices,
            theta_indices,
        )
        self._prior_terms.append(np.column_stack(columns))

    def interweave_last_density(self) -> None:
        """Request non-centered Gibbs moves for the hyperparameters of the last `add_density`.

        Its terms must have the same two parameters, and variates that are free parameters of
        different items.
        """
        end_term = sum(map(len, self._prior_terms))
        self._interweaved_ranges.append((end_term - len(self._prior_terms[-1]), end_term))

    def mark_decoupled(self, first_value_index: int) -> None:
        """Set `is_decoupled` for the free parameters from `first_value_index` up to now."""
        self._decoupled_values = np.arange(first_value_index, len(self.constants))

    def add_prior(self, value_indices: Indices, prior: Prior) -> None:
        """Give each of `value_indices` the `prior`. A beta prior applies to exp(value)."""
        density = PRIOR_DENSITIES[prior.distribution]
        first_parameter = prior.first_parameter
        if density == Density.LOGNORMAL:  # the kernel takes the median
            first_parameter = np.exp(first_parameter)
        first_index, second_index = self.reserve_values([first_parameter, prior.second_parameter])
        self.add_density(density, value_indices, first_index, second_index)

    def build_layout(self, populations: PopulationValues) -> ParameterLayout:
        """Return the layout of all declarations, with `populations` as its latent parameters."""
        unordered_declarations = _FreeDeclarations(*_concatenate_fields(self._free))
        order = np.argsort(unordered_declarations.block_ids, kind="stable")
        free = _FreeDeclarations(*(column[order] for column in unordered_declarations))
        free_index_by_value = np.zeros(len(self.constants), dtype=np.intp)
        free_index_by_value[free.value_indices] = np.arange(len(order))
        prior_terms = np.concatenate(self._prior_terms)
        layout = ParameterLayout(
            constants=self.constants,
            variable_indices=self.variable_indices,
            free=FreeParameters(
                value_indices=free.value_indices,
                initial_values=free.initial_values.astype(float),
                initial_sds=free.initial_sds.astype(float),
                is_pooled_sd=free.is_pooled_sd,
                is_decoupled=np.isin(free.value_indices, self._decoupled_values),
            ),
            links=self._compress_links(free_index_by_value, len(order)),
            priors=PriorTerms(
                density_kinds=prior_terms[:, 0].astype(np.uint8),
                argument_indices=np.ascontiguousarray(prior_terms[:, 1:]),
            ),
            populations=self._build_population_layout(populations, free_index_by_value),
            transform=TransformLayout(
                constraints=free.constraints.astype(np.uint8),
                intercept_counts=free.intercept_counts.astype(np.uint8),
                population_roles=free.population_roles.astype(np.uint8),
                person_proportions=free.person_proportions,
                reference_mean=populations.transform_mean,
                reference_sd=populations.transform_sd,
            ),
            gibbs=GibbsLayout(
                block_indices=np.unique(free.block_ids, return_inverse=True)[1],
                shift_rules=free.shift_rules.astype(np.intp),
                scale_exponents=free.scale_exponents.astype(np.int8),
                interweaved_ranges=tuple(self._interweaved_ranges),
            ),
        )
        layout.validate_adjacency()
        return layout

    def _compute_free_mask(self) -> Booleans:
        is_free = np.zeros(len(self.constants), dtype=bool)
        for declarations in self._free:
            is_free[declarations.value_indices] = True
        return is_free

    def _compress_links(self, free_index_by_value: Indices, free_count: int) -> LinearLinks:
        """Sort the links by source, and merge those of one source with consecutive targets."""
        links = _LinkDeclarations(*_concatenate_fields(self._links))
        order = np.lexsort([links.targets, free_index_by_value[links.sources]])
        sources = free_index_by_value[links.sources[order]]
        targets = links.targets[order]
        is_new_source = np.diff(sources, prepend=-1) != 0
        follows_gap = np.diff(targets, prepend=0) != 1
        range_starts = np.flatnonzero(is_new_source | follows_gap)
        return LinearLinks(
            link_offsets=compute_offsets(np.bincount(sources[range_starts], minlength=free_count)),
            target_indices=targets[range_starts],
            weight_offsets=np.append(range_starts, len(sources)),
            weights=links.weights[order].astype(float),
        )

    def _build_population_layout(
        self, populations: PopulationValues, free_index_by_value: Indices
    ) -> PopulationLayout:
        if populations.first_mean_index + len(populations.sd_indices) != len(self.constants):
            raise AssertionError("The population means are not the last values.")
        regressors = free_index_by_value[populations.regressor_indices]
        if np.any(np.diff(regressors) != 1):
            raise AssertionError("The regression weights are not consecutive free parameters.")
        return PopulationLayout(
            first_mean_index=populations.first_mean_index,
            sd_indices=populations.sd_indices,
            reference_mean_index=populations.reference_mean_index,
            reference_sd_index=populations.reference_sd_index,
            design_matrix=populations.design_matrix.astype(np.float32, order="C"),
            first_regressor_index=int(regressors[0]) if len(regressors) else 0,
        )


def _concatenate_fields(records: Sequence[tuple[Array, ...]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*records, strict=True)]
