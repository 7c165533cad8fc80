"""Items with known parameters, and the population that defines their scale."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from fastirt.items.families import ItemFamily
from fastirt.items.parameter_index import ItemParameterIndex, pack_item_parameters
from fastirt.items.provenance import BankProvenance
from fastirt.kernels.model.families import ItemSet
from fastirt.utils.arrays import Floats, Indices
from fastirt.utils.formatting import format_count, format_name_list
from fastirt.utils.records import define_record

if TYPE_CHECKING:
    from fastirt.data.coding_rules import CodingRules
    from fastirt.items.bank_uncertainty import TableErrors


@define_record
class BankParameters:
    """Draws of the item parameters and the population. `len` is the number of draws.

    The logit at an item's threshold k is `slope * theta + intercept[k]`.

    Parameters
    ----------
    slope : ndarray of shape (draw, item)
        The discrimination of each item.
    intercept : ndarray of shape (draw, threshold)
        The intercepts, item by item.
    guessing : ndarray of shape (draw, item)
        The lower asymptote of each item, which is 0 in families without one.
    mean : ndarray of shape (draw,)
        The population mean of theta.
    sd : ndarray of shape (draw,)
        The population standard deviation of theta.
    """

    slope: Floats
    intercept: Floats
    guessing: Floats
    mean: Floats
    sd: Floats

    @classmethod
    def from_packed(
        cls, parameter_index: ItemParameterIndex, packed: Floats, mean: Floats, sd: Floats
    ) -> BankParameters:
        """Build the parameters from packed vectors.

        Parameters
        ----------
        parameter_index : ItemParameterIndex
            The index of the items.
        packed : ndarray of shape (draw, parameter)
            The packed item parameters.
        mean, sd : ndarray of shape (draw,)
            The population mean and standard deviation.
        """
        blocks = parameter_index.unpack_parameters(packed)
        return cls(blocks.slope, blocks.intercept, np.exp(blocks.log_guessing), mean, sd)

    @cached_property
    def packed(self) -> Floats:
        """The item parameters in the order that the kernels take, with one row for each draw."""
        with np.errstate(divide="ignore"):
            log_guessing = np.log(self.guessing)
        return np.ascontiguousarray(pack_item_parameters(self.slope, self.intercept, log_guessing))

    def __len__(self) -> int:
        return len(self.mean)

    def select_draws(self, draw_indices: Indices) -> BankParameters:
        """Return a subset of the draws.

        Parameters
        ----------
        draw_indices : ndarray of int
            The draws to select, in order.
        """
        return BankParameters(
            slope=self.slope[draw_indices],
            intercept=self.intercept[draw_indices],
            guessing=self.guessing[draw_indices],
            mean=self.mean[draw_indices],
            sd=self.sd[draw_indices],
        )

    def replace_population(self, mean: float, sd: float) -> BankParameters:
        """Return the same item parameters with one normal population in every draw.

        Parameters
        ----------
        mean, sd : float
            The mean and standard deviation of theta.
        """
        return replace(self, mean=np.full(len(self), float(mean)), sd=np.full(len(self), float(sd)))


@define_record
class Bank:
    """Items with known parameters, as `fastirt.load_bank` returns them.

    Parameters
    ----------
    items : tuple of str
        The item names.
    families : tuple of ItemFamily
        The family of each item.
    category_counts : ndarray of shape (item,)
        The number of response categories of each item.
    category_labels : tuple of tuple of str, or None
        The labels of each item's categories, lowest first, or None if the source has none.
    point : BankParameters
        The point estimate, as a single draw.
    draws : BankParameters, optional
        Draws from the joint posterior, if the bank comes from a run.
    population_assumed : bool, default False
        Whether the population is normal(0, 1) only because the source specifies none.
    coding_rules : CodingRules, optional
        The key and the codes with which the responses of the calibration were scored.
    reference_population : tuple of float, optional
        The mean and sd of theta to which a reporting scale refers. The default is the population.
    has_table_errors : bool, default False
        Whether `draws` are simulated from the standard errors of an item table.
    provenance : BankProvenance, optional
        How an item table was read.
    """

    items: tuple[str, ...]
    families: tuple[ItemFamily, ...]
    category_counts: Indices
    category_labels: tuple[tuple[str, ...], ...] | None
    point: BankParameters
    draws: BankParameters | None = None
    population_assumed: bool = False
    coding_rules: "CodingRules | None" = None
    reference_population: tuple[float, float] | None = None
    has_table_errors: bool = False
    provenance: BankProvenance | None = None

    def __repr__(self) -> str:
        return f"<{self.format_assumptions().removesuffix('.')}>"

    def format_assumptions(self, include_population: bool = True) -> str:
        """Return one line that states the item models, the scaling constant and the population.

        Parameters
        ----------
        include_population : bool, default True
            Whether to state the population, which anchor items do not use.
        """
        provenance = self.provenance or BankProvenance()
        family_counts = Counter(self.family_names)
        models = ", ".join(f"{count:,} {name}" for name, count in family_counts.items())
        layout = provenance.format_name and f", read as {provenance.format_name}"
        constants = " and ".join(f"{value:g}" for value in provenance.scaling_constants)
        parts = [
            f"Bank: {format_count(self.item_count, 'item')} ({models}){layout}",
            f"scaling constant {constants}",
        ]
        if include_population:
            source = "assumed" if self.population_assumed else provenance.population_source
            parts.append(
                f"population normal({self.point.mean[0]:z.4g}, {self.point.sd[0]:.4g}), {source}"
            )
        if provenance.unused_columns:
            parts.append(f"unused text columns: {format_name_list(provenance.unused_columns)}")
        return "; ".join(parts) + "."

    @property
    def item_count(self) -> int:
        """The number of items."""
        return len(self.items)

    @property
    def family_names(self) -> tuple[str, ...]:
        """The name of each item's family."""
        return tuple(family.name for family in self.families)

    @property
    def categories_by_item(self) -> dict[str, tuple[str, ...] | int]:
        """Each item's category labels, or its number of categories if the bank has no labels."""
        categories = self.category_labels or self.category_counts.tolist()
        return dict(zip(self.items, categories, strict=True))

    @property
    def draws_or_point(self) -> BankParameters:
        """The posterior draws if there are any, and otherwise the point estimate."""
        return self.draws or self.point

    @cached_property
    def parameter_index(self) -> ItemParameterIndex:
        """The positions of the items' parameters, thresholds and categories."""
        return ItemParameterIndex(self.families, self.category_counts)

    @property
    def kernel_items(self) -> ItemSet:
        """The thresholds and link of each item, in the form that the kernels take."""
        return self.parameter_index.kernel_items

    @cached_property
    def item_indices(self) -> dict[str, int]:
        """The index of each item, by name."""
        return {item: item_index for item_index, item in enumerate(self.items)}

    @cached_property
    def difficulty(self) -> Floats:
        """The location on theta of each threshold at the point estimate; NaN if its slope is 0."""
        slope = self.point.slope[0, self.parameter_index.threshold_item_indices]
        difficulty: Floats = -self.point.intercept[0] / np.where(slope == 0, np.nan, slope)
        return difficulty

    def compute_category_probabilities(self, theta: Floats, packed: Floats | None = None) -> Floats:
        """Evaluate the item response functions.

        Parameters
        ----------
        theta : ndarray of shape (theta,)
            The values of the latent trait.
        packed : ndarray of shape (parameter,), optional
            A packed vector of item parameters. The default is the point estimate.

        Returns
        -------
        ndarray of shape (category, theta)
            The probability of each category of each item, item by item.
        """
        if packed is None:
            packed = self.point.packed[0]
        return self.kernel_items.compute_probabilities(packed, theta)

    def replace_population(self, mean: float, sd: float) -> Bank:
        """Return a bank of the same items with another normal population.

        Parameters
        ----------
        mean, sd : float
            The mean and standard deviation of theta.
        """
        return replace(
            self,
            point=self.point.replace_population(mean, sd),
            draws=None if self.draws is None else self.draws.replace_population(mean, sd),
            population_assumed=False,
            provenance=(self.provenance or BankProvenance())._replace(population_source="as given"),
        )

    def select_items(self, items: Sequence[str]) -> Bank:
        """Return a bank of some of the items.

        Parameters
        ----------
        items : sequence of str
            The names of the items to select, in order.
        """
        item_indices = np.array([self.item_indices[item] for item in items], dtype=np.intp)
        threshold_indices = self.parameter_index.get_threshold_indices(item_indices)

        def select_parameters(parameters: BankParameters) -> BankParameters:
            return replace(
                parameters,
                slope=parameters.slope.take(item_indices, axis=1),
                intercept=parameters.intercept.take(threshold_indices, axis=1),
                guessing=parameters.guessing.take(item_indices, axis=1),
            )

        labels = self.category_labels
        provenance = self.provenance
        if provenance is not None and provenance.read_errors is not None:
            read_errors = partial(_select_errors, provenance.read_errors, item_indices)
            provenance = provenance._replace(read_errors=read_errors)
        return replace(
            self,
            provenance=provenance,
            items=tuple(items),
            families=tuple(self.families[index] for index in item_indices),
            category_counts=self.category_counts[item_indices],
            category_labels=labels and tuple(labels[index] for index in item_indices),
            point=select_parameters(self.point),
            draws=None if self.draws is None else select_parameters(self.draws),
        )


def _select_errors(read_errors: Callable[[], TableErrors], item_indices: Indices) -> TableErrors:
    errors = read_errors()
    return errors._replace(
        slope_sd=errors.slope_sd[item_indices],
        threshold_sd=errors.threshold_sd[item_indices],
        guessing_sd=errors.guessing_sd[item_indices],
        correlations=errors.correlations and [errors.correlations[i] for i in item_indices],
        loadings=errors.loadings and [errors.loadings[i] for i in item_indices],
    )
