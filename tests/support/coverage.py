"""Bias and coverage of the default model at fixed truths.

Simulation-based calibration draws the truth from the prior, so it cannot show that a default prior
is wrong for real tests. Here each cell has fixed item parameters, and each replication draws new
persons. The responses are simulated without fastirt's own code.
"""

import warnings
import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import fastirt

MIN_COVERAGE = 0.9
MAX_RELIABILITY_ERROR = 0.05
MONTE_CARLO_SDS = 2  # by which an estimate may miss its limit
COHORT_MEAN = 0.5
COHORT_SD = 1.2
COEFFICIENTS = {"minority": 0.0, "ses": 0.6}


@dataclass(frozen=True)
class Cell:
    """One design of the study.

    `design` is "complete"; "booklets", in which each person has two of six blocks of items;
    "sparse", with ten responses a person; or "chain", in which each group has its own booklet and
    shares half of it with the next group. `anchors` is "exact", "run" or "table", for the first
    half of the items: their true values, or an earlier calibration on `calibration_size` persons.
    """

    person_count: int
    item_count: int
    median_slope: float = 1.2
    model: str = "2pl"
    design: str = "complete"
    log_slope_sd: float = 0.3
    guessing: float = 0.0
    group_count: int = 1
    group_mean_step: float = 0.4
    declares_groups: bool = True  # If not, theta has mean 0 and sd 1 over all groups together.
    anchors: str = ""
    calibration_size: int = 200
    has_covariates: bool = False
    covariate_missing_rate: float = 0.0
    has_weights: bool = False


class Items(NamedTuple):
    slope: np.ndarray
    difficulty: np.ndarray  # (item, threshold)


class Estimate(NamedTuple):
    mean: float
    standard_error: float


def generate_items(cell, rng):
    slope = cell.median_slope * rng.lognormal(0, cell.log_slope_sd, cell.item_count)
    difficulty = rng.normal(size=(cell.item_count, 1))
    if cell.model == "grm":
        difficulty = 0.7 * difficulty + np.array([-1.0, 0.0, 1.0])
    if cell.design == "chain":  # Later booklets are more difficult, as their groups are more able.
        targets = np.linspace(-1, cell.group_count, cell.item_count) * cell.group_mean_step
        difficulty = 0.8 * difficulty + targets[:, None]
    return Items(slope, difficulty)


def simulate_item_columns(cell, items, theta, groups, rng):
    person_count = len(theta)
    item_count = len(items.slope)
    latent_response = theta[:, None] + rng.logistic(size=(person_count, item_count)) / items.slope
    scores = (latent_response[:, :, None] > items.difficulty).sum(axis=2).astype(float)
    scores[rng.random(scores.shape) < cell.guessing] = 1
    if cell.design == "booklets":
        blocks = np.arange(item_count) * 6 // item_count
        scores[(blocks - rng.integers(6, size=(person_count, 1))) % 6 > 1] = np.nan
    elif cell.design == "sparse":
        scores[rng.random(scores.shape).argsort(axis=1) >= 10] = np.nan
    elif cell.design == "chain":
        blocks = np.arange(item_count) * (cell.group_count + 1) // item_count
        scores[(blocks < groups[:, None]) | (blocks > groups[:, None] + 1)] = np.nan
    return {f"q{index + 1}": column for index, column in enumerate(scores.T)}


def fit_defaults(cell, data, rng, **options):
    categories = range(4 if cell.model == "grm" else 2)
    options |= {"seed": int(rng.integers(2**31)), "threads": 1, "keep_theta": 0}
    return fastirt.fit(data, items="q*", model=cell.model, categories=list(categories), **options)


def create_anchors(cell, items, rng):
    count = cell.item_count // 2
    anchors = Items(items.slope[:count], items.difficulty[:count])
    if cell.anchors == "exact":
        names = [f"q{index + 1}" for index in range(count)]
        return {"item": names, "a": anchors.slope, "b": anchors.difficulty[:, 0]}
    theta = rng.normal(size=cell.calibration_size)
    run = fit_defaults(cell, simulate_item_columns(cell, anchors, theta, None, rng), rng)
    return run if cell.anchors == "run" else run.table("items")


def run_replication(cell, items, rng):
    """Fit one simulated sample, and return each outcome by name."""
    groups = np.arange(cell.person_count) % cell.group_count
    group_means = cell.group_mean_step * np.arange(cell.group_count)
    group_sds = np.ones(cell.group_count)
    options = {}
    columns = {}
    if cell.group_count > 1 and cell.declares_groups:
        options["group"] = "group"
        columns["group"] = groups
    if cell.anchors:
        options["anchor"] = create_anchors(cell, items, rng)
        group_means += COHORT_MEAN
        group_sds *= COHORT_SD
    theta = rng.normal(group_means[groups], group_sds[groups])
    if cell.has_covariates:
        options["regress"] = list(COEFFICIENTS)
        minority = (rng.random(cell.person_count) < 0.4).astype(int)
        ses = rng.normal(0.4 - minority, 0.87)
        theta += COEFFICIENTS["ses"] * (ses - ses.mean())
        is_missing = rng.random(cell.person_count) < cell.covariate_missing_rate
        columns |= {"minority": minority, "ses": np.where(is_missing, np.nan, ses)}
    if cell.has_weights:
        options["weight"] = "weight"
        columns["weight"] = rng.lognormal(0, 1, cell.person_count)
    columns |= simulate_item_columns(cell, items, theta, groups, rng)
    slope = items.slope
    if not cell.declares_groups:
        overall_sd = np.sqrt(1 + group_means.var())
        theta = (theta - group_means.mean()) / overall_sd
        slope = slope * overall_sd
        group_means = group_sds = np.empty(0)
    with fit_defaults(cell, columns, rng, **options) as run:
        persons = run.table("persons")
        estimated_slopes = slice(cell.item_count // 2 if cell.anchors else 0, None)
        estimated_groups = slice(0 if cell.anchors else 1, None)
        truths = {
            "slope": (slope, estimated_slopes),
            "group_mean": (group_means, estimated_groups),
            "group_sd": (group_sds, estimated_groups),
        }
        if cell.has_covariates:
            truths["coef"] = (np.array(list(COEFFICIENTS.values())), slice(len(COEFFICIENTS)))
        outcomes = {
            "theta coverage": np.mean((persons["lower"] < theta) & (theta < persons["upper"])),
            "theta bias": np.mean(persons["theta"] - theta),
            "reliability bias": run.attrs["reliability"]
            - np.corrcoef(persons["theta"], theta)[0, 1] ** 2,
            "converged": run.converged,
        }
        for name, (values, selection) in truths.items():
            if len(truth := values[selection]):
                summary = run.file.summary[name]
                is_covered = (summary.lower[selection] < truth) & (truth < summary.upper[selection])
                outcomes[f"{name} coverage"] = is_covered.mean()
                outcomes[f"{name} bias"] = np.mean(summary.mean[selection] - truth)
    return outcomes


def run_cell(cell, replication_count, seed=1):
    """Return the mean and standard error of each outcome, and the number of refused samples."""
    cell_seed = zlib.crc32(repr(cell).encode())
    items = generate_items(cell, np.random.default_rng(cell_seed))
    results = defaultdict(list)
    refusal_count = 0
    for index in range(replication_count):
        rng = np.random.default_rng([cell_seed, seed, index])
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outcomes = run_replication(cell, items, rng)
        except fastirt.InputError:  # A small sample can make an item look reverse-keyed.
            refusal_count += 1
            continue
        for name, value in outcomes.items():
            results[name].append(float(value))
    if not results:
        raise AssertionError(f"Every sample of {cell} was refused.")
    estimates = {
        name: Estimate(np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values)))
        for name, values in results.items()
    }
    return estimates, refusal_count


def find_failures(estimates):
    """Return the outcomes that miss their limit by more than Monte Carlo error."""
    failures = []
    for name, estimate in estimates.items():
        allowance = MONTE_CARLO_SDS * estimate.standard_error
        if name.endswith("coverage") and estimate.mean + allowance < MIN_COVERAGE:
            failures.append(name)
        if name == "reliability bias" and abs(estimate.mean) - allowance > MAX_RELIABILITY_ERROR:
            failures.append(name)
    return failures
