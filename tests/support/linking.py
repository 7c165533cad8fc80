"""A simulation of linking through anchor items.

Each replication generates new items and calibrates the anchors on a small sample from N(0, 1). It
links a later cohort to them in each of the ways that `_list_anchor_options` names.
"""

import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

import fastirt
from fastirt.items.families import get_families
from fastirt.items.simulation import generate_random_bank
from tests.support.surveys import shift_intercepts

COHORT_MEAN = 0.5
COHORT_SD = 1.2
CORRELATION_COLUMNS = ("correlations", "error_loadings")


@dataclass(frozen=True)
class LinkingDesign:
    calibration_size: int = 100  # persons who calibrate the anchors
    cohort_size: int = 1000
    anchor_count: int = 10
    new_item_count: int = 10
    model: str = "2pl"
    drifted_count: int = 0  # anchors that have become more difficult
    drift: float = 0.5  # on theta
    sampler: str = "auto"
    iteration_count: int | None = None
    anchor_kinds: tuple[str, ...] = ()  # by default, all


def run_replication(design: LinkingDesign, seed: int) -> dict[str, dict[str, float]]:
    """Return the outcomes of one replication, for each kind of bank."""
    rng = np.random.default_rng(seed)
    item_count = design.anchor_count + design.new_item_count
    bank = generate_random_bank(get_families([design.model] * item_count), 4, rng)
    drift = np.where(np.arange(item_count) < design.drifted_count, design.drift, 0)
    cohort_bank = shift_intercepts(bank, -bank.point.slope[0] * drift)
    calibration_seed, cohort_seed, fit_seed = rng.integers(2**31, size=3).tolist()
    calibration_data = fastirt.simulate(
        bank.select_items(bank.items[: design.anchor_count]),
        persons=design.calibration_size,
        seed=calibration_seed,
    )
    cohort_data = fastirt.simulate(
        cohort_bank.replace_population(COHORT_MEAN, COHORT_SD),
        persons=design.cohort_size,
        seed=cohort_seed,
    )

    def fit_data(data: fastirt.Table, **options: object) -> fastirt.Run:
        return fastirt.fit(
            data.columns,
            model=design.model,
            categories=list(range(bank.category_counts[0])),
            sampler=design.sampler,
            iter=design.iteration_count,
            keep_theta=0,
            threads=1,
            seed=fit_seed,
            note=lambda message: None,
            **options,
        )

    with (
        warnings.catch_warnings(action="ignore", category=fastirt.ConvergenceWarning),
        fit_data(calibration_data) as calibration,
    ):
        return {
            name: _compute_outcomes(fit_data(cohort_data, **options), design)
            for name, options in _list_anchor_options(calibration).items()
            if name in design.anchor_kinds or not design.anchor_kinds
        }


def _list_anchor_options(calibration: fastirt.Run) -> dict[str, dict[str, object]]:
    table = calibration.table("items").columns
    sd_table = {name: column for name, column in table.items() if name not in CORRELATION_COLUMNS}
    exact_bank = replace(fastirt.load_bank(calibration), draws=None)
    return {
        "run file": {"anchor": calibration},
        "fixed anchors": {"anchor": calibration, "fix_anchors": True},
        "table": {"anchor": table},
        "sd columns": {"anchor": sd_table},
        # The errors of a small calibration look like drift in most anchors, which is refused.
        "table without errors": {"anchor": exact_bank, "keep_drifted": True},
    }


def _compute_outcomes(run: fastirt.Run, design: LinkingDesign) -> dict[str, float]:
    with run:
        table = run.table("population")
        is_flagged = run.table("drift")["flag"] != ""
    truth = [COHORT_MEAN, COHORT_SD]
    is_covered = (table["lower"] < truth) & (table["upper"] > truth)
    mean_error = table["estimate"][0] - COHORT_MEAN
    outcomes = {
        "mean covered": is_covered[0],
        "sd covered": is_covered[1],
        "mean's error": mean_error,
        "mean's squared z": (mean_error / table["sd"][0]) ** 2,
        "mean's sd": table["sd"][0],
        "linking error": table["linking_error"][0] if "linking_error" in table else 0.0,
        "a stable anchor flagged": is_flagged[design.drifted_count :].any(),
    }
    if design.drifted_count:
        outcomes["drifted anchors flagged"] = is_flagged[: design.drifted_count].mean()
    return outcomes


def run_linking_study(
    design: LinkingDesign, replication_count: int, seed: int
) -> dict[str, dict[str, list[float]]]:
    """Collect the outcomes. A replication whose data `fit` rejects is reported and omitted."""
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for index in range(replication_count):
        try:
            for bank_kind, outcomes in run_replication(design, seed * 1_000_000 + index).items():
                for name, value in outcomes.items():
                    results[bank_kind][name].append(float(value))
        except fastirt.InputError as error:
            print(f"Replication {index} was rejected: {error}", file=sys.stderr)
    return results
