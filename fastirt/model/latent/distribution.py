"""The interface between the distribution of the latent trait and the rest of the package."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fastirt.utils.arrays import Array, Floats, Indices

if TYPE_CHECKING:
    from fastirt.kernels.gibbs.latent_normal import NormalLatentState
    from fastirt.kernels.gibbs.theta import ThetaConditionals
    from fastirt.kernels.model.families import ItemSet
    from fastirt.kernels.model.parameters import ParameterMap
    from fastirt.model.latent.populations import Populations
    from fastirt.model.layout_builder import ParameterLayoutBuilder, PopulationValues

# A run's variables by name. The parameter axis is the last, after any number of draw axes.
type Variables = Mapping[str, Array]
# The kernel that holds a chain's thetas. It becomes a union when there is a second one.
type LatentState = NormalLatentState


class LatentVariable(NamedTuple):
    """A variable that a latent distribution contributes to the run file.

    Attributes
    ----------
    name : str
        The variable's name in the run file and in the parameter layout.
    dimension : str
        The name of its parameter axis.
    labels : tuple of str
        The coordinates of that axis.
    requires_double_precision : bool
        Whether it is stored in double precision even if the item parameters are not.
    """

    name: str
    dimension: str
    labels: tuple[str, ...]
    requires_double_precision: bool


class Moments(NamedTuple):
    """The first two moments of theta.

    Attributes
    ----------
    mean, variance : ndarray
        Both have the draw axes of the variables that they were computed from.
    """

    mean: Floats
    variance: Floats


class LatentDistribution(Protocol):
    """The distribution of theta in each population, and the parameters that it depends on.

    `create_latent_distribution` selects the implementation for a `ModelSpec`.

    Attributes
    ----------
    dimension_count : int
        The number of latent traits.
    supported_samplers : frozenset of str
        The names of the samplers that have kernels for this distribution.
    """

    dimension_count: int
    supported_samplers: frozenset[str]

    @property
    def populations(self) -> Populations:
        """The groups and covariates that the distribution is conditional on."""

    def add_parameters(self, builder: ParameterLayoutBuilder) -> None:
        """Declare the group-level parameters and their priors.

        Parameters
        ----------
        builder : ParameterLayoutBuilder
            A builder that already holds the item parameters.
        """

    def add_population_means(self, builder: ParameterLayoutBuilder) -> PopulationValues:
        """Declare the regression and, as the last values, each population's mean.

        Parameters
        ----------
        builder : ParameterLayoutBuilder
            A builder that holds all other declarations.

        Returns
        -------
        PopulationValues
            The indices at which the kernels read the populations' parameters.
        """

    def list_variables(self) -> list[LatentVariable]:
        """Return the variables that a run file stores for this distribution, in stored order."""

    def create_theta_conditionals(
        self, items: ItemSet, classes: Any, mode_estimates: Floats
    ) -> ThetaConditionals:
        """Return the kernel that draws theta given the item and population parameters.

        Parameters
        ----------
        items : ItemSet
            The items.
        classes : EquivalenceClasses
            The persons, in classes with equal conditional distributions.
        mode_estimates : ndarray of shape (class, 2)
            The estimated mode and sd of each conditional, which the kernel updates in place.
        """

    def create_theta_state(
        self, parameters: ParameterMap, population_indices: Indices
    ) -> LatentState:
        """Return the kernel that holds one chain's thetas and evaluates their density.

        Parameters
        ----------
        parameters : ParameterMap
            The compiled model's parameters.
        population_indices : ndarray
            The population of each theta.
        """

    def evaluate_log_density(
        self, theta: Floats, mean: Floats | float = 0.0, sd: Floats | float = 1.0
    ) -> Floats:
        """Return the log density of one population, up to an additive constant.

        Parameters
        ----------
        theta : ndarray
            The points of evaluation.
        mean, sd : ndarray or float
            The population's mean and sd, which are broadcast against `theta`.
        """

    def compute_population_parameters(self, variables: Variables) -> tuple[Floats, Floats]:
        """Return the mean and the sd of each population, on the last axis.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`. A draw's result does not depend on the other draws.
        """

    def compute_person_parameters(
        self, variables: Variables, rows: Indices
    ) -> tuple[Floats, Floats]:
        """Return the prior mean and the prior sd of some persons, on the last axis.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`.
        rows : ndarray
            The persons' rows of the responses.
        """

    def compute_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta over all persons.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`.
        """

    def compute_group_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta in each group, on the last axis, over its covariates.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`.
        """

    def compute_form_moments(self, variables: Variables) -> Moments:
        """Return the moments of theta among the takers of each form, on the last axis.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`, for a model with forms.
        """

    def pool_residual_sds(self, variables: Variables) -> Floats:
        """Return each group's sd given only the covariates, on the last axis.

        Parameters
        ----------
        variables : mapping of str to ndarray
            Draws of `list_variables`, for a model with `Populations.nuisance_names`.
        """

    def rescale_variables(
        self, variables: Variables, origin: Floats, unit: Floats
    ) -> dict[str, Floats]:
        """Return this distribution's variables on the scale of (theta - origin) / unit.

        The reference group keeps the mean and sd that define the scale.

        Parameters
        ----------
        variables : mapping of str to ndarray
            The variables that this distribution declared, each with shape (draw, parameter).
        origin, unit : ndarray of shape (draw, 1)
            A negative unit reflects the scale.
        """
