"""Compare a fit with another sampler's posterior, in units of their joint Monte Carlo error.

python -m scripts.studies.compare_with_reference DATA.csv POSTERIOR.csv --model 2pl

POSTERIOR.csv has the columns parameter, mean, sd, mcse and ess_bulk. Its indices start at 1:
a or a[j] for slopes, d[j] for intercepts, and c[j,k] for intercepts with the sign reversed.
"""

import argparse
import csv
import re
import sys

import numpy as np
from scipy import stats

import fastirt
from fastirt.sampling.diagnostics import compute_diagnostics

PRIORS = ["slope=lognormal(0,1)", "intercept=normal(0,3)"]
FALSE_ALARM_RATE = 1e-3


def select_matching_draws(run, names):
    """Yield the (chain, draw) array of `run` for each of the reference's parameter `names`."""
    slope = run.posterior["slope"]
    intercept = run.posterior["intercept"]
    threshold_offsets = run.posterior_view.bank.parameter_index.threshold_offsets
    for name in names:
        item_index, rank, *_ = [int(number) - 1 for number in re.findall(r"\d+", name)] + [0, 0]
        if name[0] == "a":
            yield slope[:, :, item_index]
        else:
            sign = {"d": 1, "c": -1}[name[0]]
            yield sign * intercept[:, :, threshold_offsets[item_index] + rank]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("posterior")
    parser.add_argument("--model", required=True)
    parser.add_argument("--prior", action="append", help=f"[default: {' and '.join(PRIORS)}]")
    parser.add_argument("--sampler", default="auto")
    parser.add_argument("--ess", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    with open(options.pop("posterior"), newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    reference = {
        column: np.array([float(row[column]) for row in rows])
        for column in ("mean", "sd", "mcse", "ess_bulk")
    }
    options["prior"] = options["prior"] or PRIORS
    run = fastirt.fit(options.pop("data"), **options, keep_theta=0)
    draws = select_matching_draws(run, [row["parameter"] for row in rows])
    diagnostics = compute_diagnostics(np.dstack(list(draws)))
    z_scores = (diagnostics.mean - reference["mean"]) / np.hypot(
        diagnostics.mcse, reference["mcse"]
    )
    sd_ratios = diagnostics.sd / reference["sd"]
    critical_value = stats.norm.isf(FALSE_ALARM_RATE / 2 / len(z_scores))
    print(
        f"{len(z_scores)} parameters, {run.attrs['sampler']} sampler, smallest ESS "
        f"{diagnostics.ess_bulk.min():,.0f} against {reference['ess_bulk'].min():,.0f}\n"
        f"means: largest |z| {np.abs(z_scores).max():.2f} (limit {critical_value:.2f}), root mean "
        f"square {np.sqrt(np.mean(z_scores**2)):.2f}\n"
        f"sds: ratio {sd_ratios.mean():.3f} on average, from {sd_ratios.min():.3f} to "
        f"{sd_ratios.max():.3f}"
    )
    return int(np.abs(z_scores).max() > critical_value)


if __name__ == "__main__":
    sys.exit(main())
