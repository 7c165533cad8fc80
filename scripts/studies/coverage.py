"""Bias and coverage of 95% intervals under the default model, at fixed truths.

Each cell prints a row of a Markdown table: coverage in percent, with the bias in parentheses. The
exit status is 1 if coverage is under 90%, or the reliability is more than 0.05 from the squared
correlation of EAP estimates and true thetas, by more than two Monte Carlo standard errors.
"""

import sys
from fnmatch import fnmatchcase

import click

from tests.support.coverage import Cell, find_failures, run_cell

# Each cell has 100 replications, or 30 where a fit takes more than a second.
CELLS = {
    "30 x 8": (Cell(30, 8), 100),
    "30 x 40, flat": (Cell(30, 40, 0.6), 100),
    "60 x 80": (Cell(60, 80), 100),
    "60 x 80, steep": (Cell(60, 80, 2.5), 30),
    "100 x 300": (Cell(100, 300), 30),
    "300 x 8, flat": (Cell(300, 8, 0.6), 100),
    "300 x 20, steep": (Cell(300, 20, 2.5), 100),
    "1,000 x 20": (Cell(1000, 20), 100),
    "1,000 x 20, unequal slopes": (Cell(1000, 20, log_slope_sd=0.6), 100),
    "10,000 x 8": (Cell(10_000, 8), 100),
    "10,000 x 30, steep": (Cell(10_000, 30, 2.5), 30),
    "graded 30 x 8": (Cell(30, 8, model="grm"), 100),
    "graded 100 x 30, flat": (Cell(100, 30, 0.6, "grm"), 30),
    "graded 500 x 10, steep": (Cell(500, 10, 2.5, "grm"), 100),
    "3PL 1,000 x 20, guessing 0": (Cell(1000, 20, 1.5, "3pl"), 30),
    "3PL 1,000 x 20, guessing 0.2": (Cell(1000, 20, 1.5, "3pl", guessing=0.2), 30),
    "3PL 1,000 x 20, guessing 0.5": (Cell(1000, 20, 1.5, "3pl", guessing=0.5), 30),
    "booklets 600 x 60": (Cell(600, 60, design="booklets"), 30),
    "sparse 300 x 300": (Cell(300, 300, design="sparse"), 30),
    "sparse 150 x 300, equal slopes": (Cell(150, 300, 1.0, design="sparse", log_slope_sd=0), 30),
    "3 groups 150 x 12": (Cell(150, 12, group_count=3), 100),
    "chain of 6 groups, steep": (Cell(1200, 70, 2.5, design="chain", group_count=6), 30),
    "chain of 6 groups, flat": (Cell(1200, 70, 0.67, design="chain", group_count=6), 30),
    "two forms, groups not given": (
        Cell(2000, 30, design="chain", group_count=2, group_mean_step=1.0, declares_groups=False),
        30,
    ),
    "exact anchors 300 x 20": (Cell(300, 20, anchors="exact"), 100),
    "anchors from a run": (Cell(500, 20, anchors="run"), 100),
    "anchors from its table": (Cell(500, 20, anchors="table"), 100),
    "covariates 300 x 15": (Cell(300, 15, has_covariates=True), 100),
    "missing covariates": (Cell(2000, 15, has_covariates=True, covariate_missing_rate=0.3), 100),
    "weights and groups": (Cell(1000, 10, group_count=2, has_weights=True), 100),
    "weights and covariates": (Cell(1000, 10, has_covariates=True, has_weights=True), 100),
}
VARIABLES = ("theta", "slope", "group_mean", "group_sd", "coef")
HEADER = ("cell", "fits", *VARIABLES, "reliability bias", "converged", "fails")


def format_row(name, fit_count, estimates):
    cells = [name, str(fit_count)]
    for variable in VARIABLES:
        coverage = estimates.get(f"{variable} coverage")
        bias = estimates.get(f"{variable} bias")
        cells.append(f"{100 * coverage.mean:.0f} ({bias.mean:+z.2f})" if coverage else "")
    cells.append(f"{estimates['reliability bias'].mean:+z.3f}")
    cells.append(f"{estimates['converged'].mean:.0%}")
    cells.append(", ".join(find_failures(estimates)))
    return f"| {' | '.join(cells)} |"


@click.command(help=__doc__)
@click.argument("patterns", nargs=-1)
@click.option("--replications", "replication_count", type=int, help="In place of each cell's own.")
@click.option("--seed", default=1, show_default=True)
def main(patterns, replication_count, seed):
    click.echo(f"| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    has_failure = False
    for name, (cell, default_count) in CELLS.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"]):
            count = replication_count or default_count
            estimates, refusal_count = run_cell(cell, count, seed)
            click.echo(format_row(name, count - refusal_count, estimates))
            has_failure |= bool(find_failures(estimates))
    sys.exit(int(has_failure))


if __name__ == "__main__":
    main()
