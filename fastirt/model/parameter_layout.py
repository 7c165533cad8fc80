"""A model as flat arrays, which every sampler reads.

Every number in the model has an index in one vector of values. A value is a constant, a free
parameter, or a linear function of free parameters. Shared slopes, shared steps, anchors and
regressions are all such functions. A prior term is a density of one value given two others.

The vector starts with the packed item parameters and ends with the populations' means.
"""

import numpy as np
from numpy.typing import NDArray

from fastirt.kernels.model.parameters import ParameterMap
from fastirt.kernels.model.transforms import Constraint, ParameterTransform
from fastirt.utils.arrays import Booleans, Floats, Indices, concatenate_ranges
from fastirt.utils.records import define_record


@define_record
class FreeParameters:
    """The free parameters, ordered by Gibbs block. Each array has one entry per parameter."""

    value_indices: Indices
    initial_values: Floats
    initial_sds: Floats  # approximate posterior sd of the unconstrained coordinate
    is_pooled_sd: Booleans  # a weakly identified spread, which optimizers hold fixed
    is_decoupled: Booleans  # a hyperparameter that hardly affects any stored variable


@define_record
class LinearLinks:
    """The linear map from free parameters to other values.

    A link adds one free parameter, times a range of weights, to a range of consecutive values.
    """

    link_offsets: Indices  # free parameter i has the links link_offsets[i]:link_offsets[i + 1]
    target_indices: Indices  # the first value of each link
    weight_offsets: Indices  # link k has the weights weight_offsets[k]:weight_offsets[k + 1]
    weights: Floats


@define_record
class PriorTerms:
    """The terms whose sum is the log prior density."""

    density_kinds: NDArray[np.uint8]  # a `Density` for each term
    # (term, 5): the value indices of the variate, of two parameters, and of a slope and a theta
    # whose product is added to the variate. The last two are negative if there is no such product.
    argument_indices: Indices


@define_record
class PopulationLayout:
    """The values that parameterize the latent distribution of each population."""

    first_mean_index: int  # population p has its mean at first_mean_index + p
    sd_indices: Indices  # the value index of each population's sd
    reference_mean_index: int  # the value index of the reference group's mean
    reference_sd_index: int  # the value index of the reference group's sd
    design_matrix: NDArray[np.float32]  # (coefficient, population)
    first_regressor_index: int  # free parameter first_regressor_index + k multiplies row k


@define_record
class TransformLayout:
    """The transform to unconstrained coordinates. Each array has one entry per free parameter."""

    constraints: NDArray[np.uint8]  # a `Constraint`
    intercept_counts: NDArray[np.uint8]  # for an item's own slope, how many intercepts follow it
    population_roles: NDArray[np.uint8]  # a `PopulationRole`
    person_proportions: Floats  # for a group's mean or sd, the group's proportion of all persons
    reference_mean: float  # the mean of the groups whose mean is not free
    reference_sd: float  # the sd of the groups whose sd is not free


@define_record
class GibbsLayout:
    """The Gibbs blocks and the joint moves. Each array has one entry per free parameter."""

    block_indices: Indices  # parameters of one block are updated along common axes
    shift_rules: Indices  # a `ShiftRule`, or the value index of the slope that scales the shift
    scale_exponents: NDArray[np.int8]  # the power of the factor that multiplies theta
    interweaved_ranges: tuple[tuple[int, int], ...]  # the prior terms with non-centered moves
    allows_shift: bool = False  # whether the likelihood is invariant under the shift move
    allows_scale: bool = False  # whether the likelihood is invariant under the scale move


@define_record
class ParameterLayout:
    """The vector of values and its free parameters, with the fields grouped by consumer."""

    constants: Floats  # the values before any free parameter is added
    variable_indices: dict[str, Indices]  # the value indices of each named variable
    free: FreeParameters
    links: LinearLinks
    priors: PriorTerms
    populations: PopulationLayout
    transform: TransformLayout
    gibbs: GibbsLayout

    @property
    def free_count(self) -> int:
        """The number of free parameters."""
        return len(self.free.value_indices)

    def find_dependencies(self) -> tuple[Indices, Indices]:
        """Return the pairs of a free parameter and a value that depends on it, as two arrays.

        The first population mean represents all population means, which can be very many.
        """
        links = self.links
        first_mean_index = self.populations.first_mean_index
        target_counts = np.where(
            links.target_indices < first_mean_index, np.diff(links.weight_offsets), 1
        )
        free_indices = np.arange(self.free_count)
        link_sources = np.repeat(free_indices, np.diff(links.link_offsets))
        regressor_count = len(self.populations.design_matrix)
        sources = [
            free_indices,
            np.repeat(link_sources, target_counts),
            self.populations.first_regressor_index + np.arange(regressor_count),
        ]
        targets = [
            self.free.value_indices,
            concatenate_ranges(links.target_indices, target_counts),
            np.full(regressor_count, first_mean_index),
        ]
        return np.concatenate(sources), np.concatenate(targets)

    def validate_adjacency(self) -> None:
        """Raise `AssertionError` unless the free parameters have the order that transforms assume.

        The transforms address an item's parameters by position: the log guessing parameter if
        there is one, then the item's own slope, then its intercepts. An ordered intercept is
        constrained relative to the preceding intercept of the same item.
        """
        constraints = self.transform.constraints
        # One entry of padding makes the neighbor of the first or last parameter fail every test.
        intercept_counts = np.append(self.transform.intercept_counts.astype(np.intp), 0)
        block_indices = np.append(self.gibbs.block_indices, -1)
        # An intercept's shift rule is the value index of its item's slope.
        slope_value_indices = np.append(self.gibbs.shift_rules, -1)

        slopes = np.flatnonzero(intercept_counts)
        intercepts = concatenate_ranges(slopes + 1, intercept_counts[slopes])
        expected_slopes = np.repeat(self.free.value_indices[slopes], intercept_counts[slopes])
        if np.any(slope_value_indices.take(intercepts, mode="clip") != expected_slopes):
            raise AssertionError("A free slope is not followed by the intercepts of its item.")

        guessing = np.flatnonzero(constraints == Constraint.LOG_GUESSING)
        is_same_item = block_indices[guessing + 1] == block_indices[guessing]
        if not np.all(is_same_item & (intercept_counts[guessing + 1] == 1)):
            raise AssertionError(
                "A log guessing parameter is not followed by the slope and intercept of its item."
            )

        ordered = np.flatnonzero(constraints == Constraint.BELOW_PREVIOUS)
        if np.any(slope_value_indices[ordered - 1] != slope_value_indices[ordered]):
            raise AssertionError("An ordered intercept does not follow an intercept of its item.")

    def create_parameter_map(self) -> ParameterMap:
        """Return the kernel that maps free parameters to values and evaluates the prior."""
        transform = ParameterTransform(
            constraints=self.transform.constraints,
            intercept_counts=self.transform.intercept_counts,
            population_roles=self.transform.population_roles,
            person_proportions=self.transform.person_proportions,
            reference_mean=self.transform.reference_mean,
            reference_sd=self.transform.reference_sd,
        )
        return ParameterMap(
            transform=transform,
            constants=self.constants,
            free_value_indices=self.free.value_indices,
            link_offsets=self.links.link_offsets,
            link_targets=self.links.target_indices,
            weight_offsets=self.links.weight_offsets,
            weights=self.links.weights,
            prior_densities=self.priors.density_kinds,
            prior_value_indices=self.priors.argument_indices,
            design_matrix=self.populations.design_matrix,
            first_coefficient_index=self.populations.first_regressor_index,
            first_mean_index=self.populations.first_mean_index,
            sd_value_indices=self.populations.sd_indices,
        )
