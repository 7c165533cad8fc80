"""The results that charts and the HTML report share. Each is computed once, on first use."""

from functools import cached_property

import numpy as np

from fastirt.analysis.model_fit.all_checks import FitAssessment, assess_model_fit
from fastirt.analysis.parameters.population import build_population_table
from fastirt.analysis.posterior import Posterior
from fastirt.items.bank import Bank
from fastirt.report.charts.spec import Axis
from fastirt.scoring.reliability import SampleLimits, compute_reliability, score_person_sample
from fastirt.table.table import Table
from fastirt.utils.arrays import Array, Floats, Indices
from fastirt.utils.threads import ParallelMap

# A sample of this size gives the same histogram as all persons.
HISTOGRAM_SAMPLE_LIMITS = SampleLimits(
    min_person_count=300, max_person_count=20_000, max_response_count=4_000_000
)
MIN_RELIABILITY_PERSON_COUNT = 10
MIN_DENSITY_DRAW_COUNT = 100


class ReportContext:
    """Lazily computed results of `posterior`, using the threads of `parallel_map`.

    `has_pseudonyms` is true if the persons' IDs have been replaced.
    """

    def __init__(
        self, posterior: Posterior, parallel_map: ParallelMap, *, has_pseudonyms: bool = False
    ) -> None:
        self.has_pseudonyms = has_pseudonyms
        self.posterior = posterior
        self.parallel_map = parallel_map
        self.summary = posterior.summary  # Raises InputError if the run has no draws yet.

    @property
    def bank(self) -> Bank:
        """The run's items."""
        return self.posterior.bank

    @cached_property
    def model_fit(self) -> FitAssessment:
        """The results of all checks of model fit."""
        return assess_model_fit(self.posterior, self.parallel_map)

    @cached_property
    def misfit_order(self) -> Indices:
        """Item indices: the flagged items by decreasing `rmsd`, then the others by `p`."""
        table = self.model_fit.item_fit
        is_flagged = table["flag"] != ""
        return np.lexsort((np.where(is_flagged, -table["rmsd"], table["p"]), ~is_flagged))

    @cached_property
    def persons(self) -> Table:
        """Each person's posterior mean, sd and 95% interval."""
        return self.posterior.summarize_persons(self.parallel_map)

    @cached_property
    def score_sample(self) -> Table:
        """Scores that represent the population, each with its `proportion` of it."""
        weights = self.posterior.compiled_model.frequencies
        if self.posterior.estimates_items:
            responses = self.posterior.responses
            return score_person_sample(
                responses, weights, self.bank, HISTOGRAM_SAMPLE_LIMITS, self.parallel_map
            )
        rows = np.flatnonzero(weights)
        proportions = weights[rows] / weights.sum()
        return Table({**self.persons.take(rows).columns, "proportion": proportions})

    @cached_property
    def theta_axis(self) -> Axis:
        """The range of the persons' credible intervals, without the outermost 0.5% at each end.

        The population sd is unsuitable: in Bones it is that of a vague prior, 32 years.
        """
        low = np.quantile(self.score_sample["lower"], 0.005)
        high = np.quantile(self.score_sample["upper"], 0.995)
        # A run on fixed items may have very few persons, so the axis also covers the items.
        if not self.posterior.estimates_items and np.isfinite(self.bank.difficulty).any():
            low_difficulty, high_difficulty = np.nanquantile(self.bank.difficulty, [0.1, 0.9])
            low = min(low, low_difficulty)
            high = max(high, high_difficulty)
        margin = 0.04 * (high - low)
        return Axis(self.posterior.traits.theta_label, float(low - margin), float(high + margin))

    @cached_property
    def reliability(self) -> float:
        """The empirical reliability, or NaN if there are too few persons."""
        stored_reliability = self.posterior.run_file.attrs.get("reliability", np.nan)
        if np.isfinite(stored_reliability):
            return float(stored_reliability)
        weights = self.posterior.compiled_model.frequencies
        if np.count_nonzero(weights) < MIN_RELIABILITY_PERSON_COUNT:
            return np.nan
        return compute_reliability(self.posterior.responses, weights, self.bank, self.parallel_map)

    @property
    def has_ranks(self) -> bool:
        """Whether individual persons are of interest, as in roll calls and leaderboards."""
        posterior = self.posterior
        is_wide = posterior.responses.item_count > posterior.run_file.person_count
        return posterior.estimates_items and (posterior.model_spec.signed or is_wide)

    @cached_property
    def ranks(self) -> Table:
        """The table `ranks`."""
        from fastirt.analysis.persons.ranks import build_rank_table

        return build_rank_table(self.posterior, self.parallel_map)

    @cached_property
    def population(self) -> Table:
        """The table `population`."""
        return build_population_table(self.posterior)

    @cached_property
    def dif(self) -> Table:
        """The items that could be compared: the flagged first, by decreasing absolute DIF."""
        from fastirt.analysis.invariance.dif import COMPARED_FLAGS, build_dif_table

        table = build_dif_table(self.posterior)
        table = table.take(np.isin(table["flag"], COMPARED_FLAGS))
        return table.take(np.lexsort((-np.abs(table["dif"]), table["flag"] == "")))

    @cached_property
    def drift(self) -> Table | str:
        """The table `drift` with the flagged anchors first, or the reason why there is none."""
        if self.posterior.model_spec.anchors is None:
            return ""
        from fastirt.analysis.invariance.drift import compute_drift_if_inexpensive

        table = compute_drift_if_inexpensive(self.posterior, self.parallel_map)
        if isinstance(table, str):
            return table
        return table.take(np.argsort(table["flag"] == "", kind="stable"))

    def order_person_rows(self, labels: Array) -> Indices:
        """Return the order in which to list rows with the persons' `labels`.

        Pseudonyms are sorted, because the order of the data can identify persons.
        """
        return np.argsort(labels, kind="stable") if self.has_pseudonyms else np.arange(len(labels))

    def create_theta_grid(self, point_count: int) -> Floats:
        """Return `point_count` evenly spaced values along `theta_axis`."""
        return np.linspace(self.theta_axis.low, self.theta_axis.high, point_count)

    def read_theta_draws(self) -> Array | None:
        """Return theta as (draw, person), or None if too few draws were kept for a density."""
        run_file = self.posterior.run_file
        for draws in (run_file.posterior, run_file.posterior_persons):
            if "theta" in draws:
                pooled_draws = np.concatenate(draws["theta"], dtype=float)
                return pooled_draws if len(pooled_draws) >= MIN_DENSITY_DRAW_COUNT else None
        return None
