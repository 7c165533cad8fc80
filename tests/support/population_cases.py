"""Simulated surveys with missing covariates, sampling weights or nonequivalent test forms."""

from functools import partial
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    """A data set, the options that fit it, and its truth by variable and label or index."""

    columns: dict
    options: dict
    truth: dict
    theta: np.ndarray | None = None

    def pair_with_draws(self, run):
        """Return the true value and the pooled draws in `run` of each parameter, by name."""
        pairs = {}
        for (variable, label, index), value in self.truth.items():
            draws = np.concatenate(run.posterior[variable])[:, index]
            pairs[f"{variable}[{label}]" if label else variable] = (value, draws)
        return pairs


def simulate_items(rng, theta, item_count, is_observed=True):
    """Return 2PL responses to the items q1, q2, ..., and the items' truth."""
    slope = 1.2 * rng.lognormal(0, 0.3, item_count)
    intercept = -slope * rng.normal(size=item_count)
    responses = rng.logistic(size=(len(theta), item_count)) < slope * theta[:, None] + intercept
    responses = np.where(is_observed, responses, np.nan)
    columns = {f"q{index + 1}": column for index, column in enumerate(responses.T)}
    all_items = slice(None)
    return columns, {("slope", "", all_items): slope, ("intercept", "", all_items): intercept}


def simulate_missing_covariate(
    rng, missing_rate=0.3, dependence=0.0, person_count=2000, depends_on_scores=False
):
    """Given `ses`, `minority` has no effect. `dependence` links missingness to low theta."""
    minority = (rng.random(person_count) < 0.4).astype(int)
    ses = rng.normal(0.4 - minority, 0.87)
    theta = rng.normal(0.6 * (ses - ses.mean()))
    columns, truth = simulate_items(rng, theta, 15)
    cause = sum(columns.values()) if depends_on_scores else theta
    propensity = rng.normal(dependence * (cause - cause.mean()) / cause.std())
    ses[propensity < np.quantile(propensity, missing_rate)] = np.nan
    truth |= {("coef", "minority", 0): 0.0, ("coef", "ses", 1): 0.6}
    columns |= {"minority": minority, "ses": ses}
    return Case(columns, {"regress": "minority,ses"}, truth, theta)


def simulate_missing_factor(rng, person_count=2000):
    """Given the three levels of `books`, which 40% lack, `minority` has no effect."""
    minority = (rng.random(person_count) < 0.4).astype(int)
    books = np.digitize(rng.normal(0.4 - minority), [-0.5, 0.5])
    effects = np.array([0.0, 0.9, 1.3])[books]
    columns, truth = simulate_items(rng, rng.normal(effects - effects.mean()), 15)
    books = np.where(rng.random(person_count) < 0.4, np.nan, books)
    truth |= {("coef", "minority", 0): 0.0, ("coef", "books=1", 1): 0.9}
    columns |= {"minority": minority, "books": books}
    return Case(columns, {"regress": "minority,books:factor"}, truth)


def simulate_weights(rng, person_count=1000):
    """Group 1 is 0.5 above group 0. The weights are independent of theta."""
    group = rng.integers(2, size=person_count)
    columns, truth = simulate_items(rng, rng.normal(0.5 * group), 10)
    truth |= {("group_mean", "1", 1): 0.5, ("group_sd", "1", 1): 1.0}
    columns |= {"group": group, "weight": rng.lognormal(0, 1, person_count)}
    return Case(columns, {"group": "group", "weight": "weight"}, truth)


def simulate_undersampled_stratum(rng, person_count=1000):
    """A twentieth of the sample has ten times the weight, and is 0.5 higher."""
    is_rural = (np.arange(person_count) % 20 == 0).astype(int)
    weights = (1 + 9 * is_rural) * rng.lognormal(0, 0.4, person_count)
    theta = rng.normal(0.5 * (is_rural - np.average(is_rural, weights=weights)))
    columns, truth = simulate_items(rng, theta, 10)
    truth |= {("coef", "rural", 0): 0.5}
    columns |= {"rural": is_rural, "weight": weights}
    return Case(columns, {"regress": "rural", "weight": "weight"}, truth)


def simulate_informative_weights(rng, person_count=1000):
    """Persons are sampled in proportion to exp(0.6 theta). Group 1 is 0.5 above group 0."""
    group = rng.integers(2, size=person_count)
    theta = rng.normal(0.5 * group + 0.6)
    columns, truth = simulate_items(rng, theta, 10)
    truth |= {("group_mean", "1", 1): 0.5, ("group_sd", "1", 1): 1.0}
    columns |= {"group": group, "weight": np.exp(-0.6 * theta)}
    return Case(columns, {"group": "group", "weight": "weight"}, truth)


def simulate_two_forms(rng, gap=1.0, sd_ratio=1.0, form_size=1000):
    """Two forms of 20 items share 5. Theta has mean 0 and sd 1 over the takers of both."""
    form = np.repeat([0, 1], form_size)
    total_sd = np.sqrt((1 + sd_ratio**2) / 2 + gap**2 / 4)
    theta = rng.normal(gap * (form - 0.5), sd_ratio**form) / total_sd
    offsets = np.arange(35) - 15 * form[:, None]
    columns, truth = simulate_items(rng, theta, 35, (offsets >= 0) & (offsets < 20))
    truth |= {
        ("form_shift", "2", 1): gap / 2 / total_sd,
        ("form_sd", "2", 1): sd_ratio / total_sd,
    }
    return Case(columns, {}, truth)


CASES = {
    "missing_covariate": simulate_missing_covariate,
    "mostly_missing": partial(simulate_missing_covariate, missing_rate=0.8),
    "missing_by_theta": partial(simulate_missing_covariate, dependence=0.5),
    "missing_by_score": partial(simulate_missing_covariate, dependence=1.0, depends_on_scores=True),
    "missing_factor": simulate_missing_factor,
    "weights": simulate_weights,
    "undersampled_stratum": simulate_undersampled_stratum,
    "informative_weights": simulate_informative_weights,
    "two_forms": partial(simulate_two_forms, sd_ratio=1.3),
}
