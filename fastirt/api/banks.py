"""`load_bank`: items with known parameters, from a table or a run."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastirt.api.sources import load_stored_bank
from fastirt.errors import InputError
from fastirt.items.bank import Bank
from fastirt.model.priors import parse_priors
from fastirt.options.banks import LoadBankOptions
from fastirt.options.parsing import parse_list_option
from fastirt.options.signatures import expose_options
from fastirt.options.types import PriorTexts, Source
from fastirt.readers.recoding.bank_categories import resolve_bank_categories
from fastirt.readers.recoding.categories import validate_declared_categories

# Limits on the median and the upper quartile of |difficulty| for a normal(0, 1) population.
MAX_MEDIAN_DIFFICULTY = 3.5
MAX_UPPER_QUARTILE_DIFFICULTY = 6.0


@expose_options(LoadBankOptions)
def load_bank(bank: Source, **keywords: Any) -> Bank:
    """Read an item bank once, for use in many calls to `score`.

    Parameters
    ----------
    {options}

    Returns
    -------
    Bank
        The item parameters, and the population distribution that defines their scale. Its repr
        states the item models, the scaling constant and the population.
    """
    options = LoadBankOptions.from_arguments(bank=bank, **keywords)
    loaded_bank = _apply_population_prior(_read_bank_source(options), options.prior)
    _validate_scoring_population(loaded_bank)
    # Other tables give their producers' scores, which treat the item parameters as exact.
    if loaded_bank.provenance is not None and loaded_bank.provenance.has_correlations:
        loaded_bank = _attach_errors(loaded_bank)
    if declared_labels := parse_list_option(options.categories):
        validate_declared_categories(declared_labels, {})
        validate_category_count(loaded_bank, declared_labels)
        category_labels = resolve_category_labels(loaded_bank, declared_labels)
        return replace(loaded_bank, category_labels=category_labels)
    return loaded_bank


def load_item_parameters(source: Source, **keywords: Any) -> Bank:
    """Read `source` for anchoring or simulation, neither of which needs a known population.

    The standard errors of any table become draws.
    """
    options = LoadBankOptions.from_arguments(bank=source, **keywords)
    return _attach_errors(_apply_population_prior(_read_bank_source(options), options.prior))


def validate_category_count(bank: Bank, declared_labels: tuple[str, ...]) -> None:
    """Raise `InputError` if `declared_labels` outnumber the categories of every item of `bank`.

    The extra label could be at either end, so the labels cannot be assigned.
    """
    if bank.category_labels is None and len(declared_labels) > bank.category_counts.max():
        raise InputError(
            f"--categories has {len(declared_labels)} response categories, but no item of the bank "
            f"has more than {bank.category_counts.max()}. Pass missing-value codes to --missing."
        )


def resolve_category_labels(
    bank: Bank, declared_labels: tuple[str, ...] = ()
) -> tuple[tuple[str, ...], ...]:
    """Return the labels that the reader gives each item of `bank`, given `declared_labels`."""
    return tuple(
        resolve_bank_categories(bank.items, bank.categories_by_item, declared_labels, set())
    )


def _read_bank_source(options: LoadBankOptions) -> Bank:
    bank = options.bank if isinstance(options.bank, Bank) else load_stored_bank(options.bank)
    if bank is None:
        from fastirt.readers.banks.reader import read_bank

        return read_bank(options.bank, options.model, options.scaling_constant)
    if parse_list_option(options.model):
        raise InputError("--model is for an item table; this bank already records its item models.")
    if options.scaling_constant is not None:
        raise InputError(
            "--scaling-constant is for an item table; this bank is already on the logistic metric."
        )
    return bank


def _attach_errors(bank: Bank) -> Bank:
    if bank.draws is not None or bank.provenance is None or bank.provenance.read_errors is None:
        return bank
    from fastirt.items.bank_uncertainty import attach_table_errors

    return attach_table_errors(bank, bank.provenance.read_errors())


def _apply_population_prior(bank: Bank, prior: PriorTexts) -> Bank:
    priors = parse_priors(prior)
    if other_names := sorted(priors.keys() - {"theta"}):
        raise InputError(f"Scoring takes a --prior for theta only, not for {other_names[0]}.")
    scale_problem = _find_scale_problem(bank) if bank.population_assumed else None
    if not (theta_prior := priors.get("theta")):
        if scale_problem:
            raise InputError(scale_problem)
        return bank
    # A prior changes the reporting scale only if the bank defines none.
    if bank.reference_population is None and not (scale_problem or _get_requirement(bank)):
        reference_population = (float(bank.point.mean[0]), float(bank.point.sd[0]))
        bank = replace(bank, reference_population=reference_population)
    return bank.replace_population(theta_prior.first_parameter, theta_prior.second_parameter)


def _get_requirement(bank: Bank) -> str:
    """Return the reason that `bank` cannot be scored without a prior, or the empty string."""
    if bank.population_assumed and bank.provenance is not None:
        return bank.provenance.population_requirement
    return ""


def _validate_scoring_population(bank: Bank) -> None:
    if requirement := _get_requirement(bank):
        raise InputError(
            f"The bank gives no population, and normal(0, 1) cannot be assumed: {requirement}. "
            "Pass --prior 'theta=normal(MEAN,SD)' with the mean and the sd (not the variance) of "
            "theta in the calibration, or in the population that you are scoring."
        )
    if bank.provenance is not None and bank.provenance.requires_zero_mean and bank.point.mean[0]:
        raise InputError(
            'TAM\'s $xsi omits the last item under constraint = "items", which a population mean '
            "other than 0 suggests. Use TAM's $item table."
        )


def _find_scale_problem(bank: Bank) -> str | None:
    """Return a message if the difficulties of `bank` are implausible for normal(0, 1)."""
    difficulties = bank.difficulty[~np.isnan(bank.difficulty)]
    if not len(difficulties):
        return None
    median, upper_quartile = np.quantile(np.abs(difficulties), [0.5, 0.75], method="lower")
    if median <= MAX_MEDIAN_DIFFICULTY and upper_quartile <= MAX_UPPER_QUARTILE_DIFFICULTY:
        return None
    return (
        "The bank specifies no population distribution, and its thresholds range from "
        f"{difficulties.min():.3g} to {difficulties.max():.3g}, far outside normal(0, 1). "
        "Pass --prior 'theta=normal(MEAN,SD)' with the population's mean and sd on their scale, "
        "which may be 0 and 1."
    )
