"""`simulate`: responses generated from an item response model."""

from typing import Any

import numpy as np
from numpy.dtypes import StringDType

from fastirt.api.banks import load_item_parameters
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.items.bank_table import build_bank_table
from fastirt.items.families import ItemFamily, parse_model_option
from fastirt.items.simulation import generate_random_bank, simulate_responses
from fastirt.model.priors import parse_priors
from fastirt.options.parsing import parse_list_option
from fastirt.options.signatures import expose_options
from fastirt.options.simulate import DEFAULT_CATEGORY_COUNT, DEFAULT_ITEM_COUNT, SimulateOptions
from fastirt.options.types import PriorTexts, Source
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats
from fastirt.utils.output_paths import read_permission_limit


class Simulation(Table):
    """A table of simulated responses, with the true parameters that generated them.

    Parameters
    ----------
    bank : Bank
        The items.
    theta : ndarray of shape (person,)
        The persons' latent traits.
    category_matrix : ndarray of shape (person, item)
        Each response's category index, or `MISSING_CATEGORY`.

    Attributes
    ----------
    theta : ndarray of shape (person,)
        The persons' latent traits.
    items : Table
        The item parameters, in a table that serves as a bank.
    """

    def __init__(self, bank: Bank, theta: Floats, category_matrix: Array) -> None:
        if "person" in bank.items:
            raise InputError(
                "The bank has an item named 'person', like the ID column. Rename the item."
            )
        columns: dict[str, Array] = {"person": np.arange(1, len(theta) + 1)}
        for item_index, item_name in enumerate(bank.items):
            cell_texts = _build_cell_texts(bank, item_index)
            columns[item_name] = cell_texts[category_matrix[:, item_index]]
        super().__init__(columns)
        self.theta = theta
        self.items = build_bank_table(bank)


@expose_options(SimulateOptions)
def simulate(bank: Source = None, **keywords: Any) -> Simulation:
    """Simulate responses to the items of a bank, or to random items.

    Persons are drawn from the bank's population, or from `prior`.

    Parameters
    ----------
    {options}

    Returns
    -------
    Simulation
        A table of responses as strings, whose `theta` and `items` hold the true parameters.
    """
    options = SimulateOptions.from_arguments(bank=bank, **keywords)
    prior = _parse_population_prior(options.prior)
    if not 0 <= options.blank < 1:
        raise InputError(
            f"--blank is {options.blank}; expected a proportion of at least 0 and below 1, such as "
            "0.2."
        )
    generator = np.random.default_rng(options.seed)
    if bank is None:
        category_count = options.grades or DEFAULT_CATEGORY_COUNT
        random_bank = generate_random_bank(_assign_families(options), category_count, generator)
        true_bank = load_item_parameters(random_bank, prior=prior)
    elif options.items is not None or options.grades is not None:
        raise InputError("--items and --grades describe random items; omit them with --bank.")
    else:
        true_bank = load_item_parameters(
            bank, model=options.model, prior=prior, scaling_constant=options.scaling_constant
        )
    theta = generator.normal(true_bank.point.mean[0], true_bank.point.sd[0], options.persons)
    category_matrix = simulate_responses(true_bank, theta, generator, options.blank)
    simulation = Simulation(true_bank, theta, category_matrix)
    simulation.permission_limit = read_permission_limit([bank])
    simulation.items.permission_limit = simulation.permission_limit
    return simulation


def _parse_population_prior(prior: PriorTexts) -> dict[str, str]:
    priors = {name: str(distribution) for name, distribution in parse_priors(prior).items()}
    if other_names := sorted(priors.keys() - {"theta"}):
        raise InputError(
            f"simulate takes a --prior for theta only, not for {other_names[0]}. To choose the "
            "items, pass --bank."
        )
    return priors


def _assign_families(options: SimulateOptions) -> tuple[ItemFamily, ...]:
    """Return the family of each random item, cycling through those of `options.model`."""
    category_count = options.grades or 2
    default_model = "2pl" if category_count == 2 else "grm"
    families = parse_model_option(parse_list_option(options.model or default_model))
    if category_count >= MISSING_CATEGORY:
        raise InputError(
            f"--grades is {category_count}; an item has at most {MISSING_CATEGORY - 1} response "
            "categories."
        )
    if category_count > 2 and all(family.is_binary for family in families):
        raise InputError(
            f"--grades is {category_count}, but {families[0].name} items are dichotomous. Pass "
            "--model grm, pcm, rsm or gpcm."
        )
    item_count = options.items or DEFAULT_ITEM_COUNT
    return tuple(families[index % len(families)] for index in range(item_count))


def _build_cell_texts(bank: Bank, item_index: int) -> Array:
    """Return the text of each category index of an item; `MISSING_CATEGORY` maps to ""."""
    if bank.category_labels:
        labels = list(bank.category_labels[item_index])
    else:
        labels = list(map(str, range(bank.category_counts[item_index])))
    cell_texts = np.full(MISSING_CATEGORY + 1, "", StringDType())
    cell_texts[: len(labels)] = labels
    return cell_texts
