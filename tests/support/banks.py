"""Item banks and responses for the scoring tests, and an independent brute-force scorer."""

from dataclasses import replace

import numpy as np
from scipy import integrate, special

from fastirt.data.responses import MISSING_CATEGORY, Responses
from fastirt.items.bank import Bank, BankParameters
from fastirt.items.families import get_families

# Stated again here, so that the brute-force scorer does not depend on the registry under test.
ADJACENT_CATEGORY_FAMILIES = ("pcm", "rsm", "gpcm")


def build_bank(family_names, slopes, difficulties, guessing=None, mean=0.0, sd=1.0):
    slopes = np.array(slopes, dtype=float)
    intercepts = np.concatenate(
        [-slope * np.array(values) for slope, values in zip(slopes, difficulties, strict=True)]
    )
    guessing = np.zeros(len(slopes)) if guessing is None else np.array(guessing, dtype=float)
    point = BankParameters(
        slopes[None], intercepts[None], guessing[None], np.array([mean]), np.array([sd])
    )
    item_names = tuple(f"q{index + 1}" for index in range(len(slopes)))
    category_counts = np.array([len(values) + 1 for values in difficulties])
    return Bank(item_names, get_families(family_names), category_counts, None, point)


def generate_random_bank(rng, family_names, mean=0.0, sd=1.0):
    slopes = rng.lognormal(0.2, 0.5, len(family_names))
    difficulties = []
    for name in family_names:
        threshold_count = 1 if name in ("2pl", "3pl") else rng.integers(2, 6)
        values = rng.normal(0, 1.3, threshold_count)
        difficulties.append(values if name in ADJACENT_CATEGORY_FAMILIES else np.sort(values))
    guessing = np.where(np.array(family_names) == "3pl", rng.uniform(0.05, 0.3, len(slopes)), 0)
    return build_bank(family_names, slopes, difficulties, guessing, mean, sd)


def add_posterior_draws(bank, rng, draw_count, perturbation_sd):
    """Return `bank` with draws that perturb its slopes, item locations and population."""
    point = bank.point
    shape = draw_count, bank.item_count
    threshold_items = bank.parameter_index.threshold_item_indices
    draws = BankParameters(
        point.slope * rng.lognormal(0, perturbation_sd, shape),
        point.intercept + rng.normal(0, perturbation_sd, shape)[:, threshold_items],
        point.guessing * rng.lognormal(0, perturbation_sd / 2, shape),
        point.mean + rng.normal(0, perturbation_sd, draw_count),
        point.sd * rng.lognormal(0, perturbation_sd / 2, draw_count),
    )
    return replace(bank, draws=draws, population_assumed=False)


def build_responses(bank, category_indices, item_indices=None):
    """Convert the columns `item_indices` of a (person, item) array, with -1 for missing."""
    item_indices = range(bank.item_count) if item_indices is None else item_indices
    matrix = np.array(category_indices)[:, item_indices]
    return Responses.from_dense(
        np.where(matrix < 0, MISSING_CATEGORY, matrix).astype(np.uint8),
        np.arange(1, len(matrix) + 1),
        tuple(bank.items[index] for index in item_indices),
        tuple(tuple(map(str, range(bank.category_counts[index]))) for index in item_indices),
    )


def compute_category_probabilities(bank, parameters, draw_index, item_index, theta):
    """Return one item's probabilities as (category, theta)."""
    is_item_threshold = bank.parameter_index.threshold_item_indices == item_index
    intercepts = parameters.intercept[draw_index, is_item_threshold]
    logits = parameters.slope[draw_index, item_index] * theta + intercepts[:, None]
    if bank.family_names[item_index] in ADJACENT_CATEGORY_FAMILIES:
        return special.softmax(np.vstack([0 * theta, np.cumsum(logits, axis=0)]), axis=0)
    above = special.expit(logits)
    below = special.expit(-logits)
    middle = np.where(logits[1:] > 0, below[1:] - below[:-1], above[:-1] - above[1:])
    guessing = parameters.guessing[draw_index, item_index]
    return np.vstack([(1 - guessing) * below[0], middle, guessing + (1 - guessing) * above[-1]])


def simulate_responses(bank, rng, theta, missing_rate=0.0):
    columns = []
    for item_index in range(bank.item_count):
        probabilities = compute_category_probabilities(bank, bank.point, 0, item_index, theta)
        cdf = np.cumsum(probabilities, axis=0)[:-1]
        columns.append((rng.random(len(theta)) > cdf).sum(axis=0))
    is_missing = rng.random((len(theta), len(columns))) < missing_rate
    return np.where(is_missing, -1, np.transpose(columns))


def compute_joint_density(bank, parameters, draw_index, category_indices, theta):
    """Return the prior density of `theta` times the likelihood of one person's responses."""
    mean = parameters.mean[draw_index]
    sd = parameters.sd[draw_index]
    log_density = -(((theta - mean) / sd) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
    for item_index in np.flatnonzero(np.array(category_indices) >= 0):
        table = compute_category_probabilities(bank, parameters, draw_index, item_index, theta)
        log_density += np.log(table[category_indices[item_index]] + 1e-300)
    return np.exp(log_density)


def summarize_density(density, theta, cut=0.0):
    """Return the mean, the sd, the 2.5% and 97.5% quantiles and the probability above `cut`."""
    density = density / np.trapezoid(density, theta)
    mean = np.trapezoid(theta * density, theta)
    sd = np.sqrt(np.trapezoid((theta - mean) ** 2 * density, theta))
    cdf = integrate.cumulative_trapezoid(density, theta, initial=0)
    return [mean, sd, *np.interp([0.025, 0.975], cdf, theta), 1 - np.interp(cut, theta, cdf)]


def score_by_brute_force(bank, category_indices, theta, cut=0.0):
    parameters = bank.point if bank.draws is None else bank.draws
    densities = [
        compute_joint_density(bank, parameters, draw_index, category_indices, theta)
        for draw_index in range(len(parameters))
    ]
    mixture = sum(density / np.trapezoid(density, theta) for density in densities)
    return summarize_density(mixture, theta, cut)
