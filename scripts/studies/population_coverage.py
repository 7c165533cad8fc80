"""Bias and coverage of the population model under missing covariates, weights and test forms."""

import argparse
from collections import defaultdict

import numpy as np

import fastirt
from tests.support.population_cases import CASES


def main() -> None:
    """Fit each case repeatedly, and print the bias and coverage of its parameters."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(CASES), help="by default, all")
    parser.add_argument("--replications", type=int, default=100)
    arguments = parser.parse_args()
    print(f"{'case':24}{'parameter':20}{'bias':>8}{'rmse':>8}{'sd':>8}{'coverage':>10}")
    for name in arguments.cases or CASES:
        results = defaultdict(list)
        for seed in range(arguments.replications):
            case = CASES[name](np.random.default_rng(seed))
            run = fastirt.fit(case.columns, seed=seed, chains=2, ess=200, threads=1, **case.options)
            for parameter, (truth, draws) in case.pair_with_draws(run).items():
                lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
                is_covered = (lower < truth) & (truth < upper)
                results[parameter].append([draws.mean(0) - truth, draws.std(0), is_covered])
        for parameter, rows in results.items():
            errors, sds, is_covered = np.swapaxes(rows, 0, 1)
            print(
                f"{name:24}{parameter:20}{errors.mean():8.3f}{np.sqrt(np.mean(errors**2)):8.3f}"
                f"{sds.mean():8.3f}{is_covered.mean():10.0%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
