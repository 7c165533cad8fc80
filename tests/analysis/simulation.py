"""Simulated 2PL responses, into which the tests of model fit and comparison insert misfit."""

import warnings

import numpy as np

import fastirt
from fastirt.analysis.model_fit.all_checks import FitAssessment, assess_model_fit
from fastirt.utils.arrays import Array, Floats


def apply_booklet_design(responses: Floats) -> Floats:
    """Return `responses` with one of three blocks of items missing for each person."""
    person_index, item_index = np.indices(responses.shape)
    return np.where(person_index % 3 == item_index % 3, np.nan, responses)


def build_item_columns(responses: Array, **other_columns: Array) -> dict[str, Array]:
    """Return the matrix `responses` as columns item1, item2, ..., followed by `other_columns`."""
    item_columns = {f"item{number}": column for number, column in enumerate(responses.T, 1)}
    return item_columns | other_columns


def fit_and_assess(responses: Floats, seed: int, model: str = "2pl") -> FitAssessment:
    """Fit `model` to `responses` with short chains, and run all checks of model fit."""
    with warnings.catch_warnings(action="ignore", category=fastirt.ConvergenceWarning):
        run = fastirt.fit(responses, model=model, seed=seed, iter=100, chains=2, threads=1)
    with run:
        return assess_model_fit(run.posterior_view)


class Simulation:
    """The true parameters and the complete `responses` of a 2PL test with slopes near 1.3."""

    def __init__(self, person_count: int, item_count: int, seed: int) -> None:
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.slope = self.rng.lognormal(0.25, 0.25, item_count)
        self.difficulty = self.rng.permutation(np.linspace(-2, 2, item_count))
        self.theta = self.rng.standard_normal((person_count, 1))
        self.responses = self.simulate_items(self.theta, self.slope, self.difficulty)

    def simulate_items(
        self, theta: Floats, slope: Floats | float, difficulty: Floats | float, guessing: float = 0
    ) -> Floats:
        """Draw responses at `theta` to 3PL items with `slope`, `difficulty` and `guessing`."""
        probability = guessing + (1 - guessing) / (1 + np.exp(slope * (difficulty - theta)))
        return (self.rng.random(probability.shape) < probability).astype(float)

    def assess_fit(self, uses_booklets: bool = False) -> FitAssessment:
        """Fit a 2PL and assess it. With `uses_booklets`, a third of the responses is omitted."""
        responses = apply_booklet_design(self.responses) if uses_booklets else self.responses
        return fit_and_assess(responses, self.seed)
