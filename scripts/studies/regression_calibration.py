"""Simulation-based calibration of the latent regression (Talts et al. 2018).

Parameters are drawn from their priors, so each true value's rank among its draws is uniform.
"""

from dataclasses import replace

import click
import numpy as np
from scipy import stats

import fastirt
from fastirt.items.families import TWO_PL
from fastirt.items.simulation import generate_random_bank, simulate_responses
from fastirt.utils.arrays import select_spaced_indices

PRIORS = {
    "slope": "lognormal(0,0.3)",
    "intercept": "normal(0,1)",
    "coef": "normal(0,0.4)",
    "mean": "normal(0,0.5)",
    "sd": "lognormal(0,0.2)",
}
PARAMETER_NAMES = (
    "x",
    "kind=b",
    "kind=c",
    "x:missing",
    "group_mean",
    "group_sd",
    "theta",
    "theta, no responses",
)
DRAW_COUNT = 19


def compute_survey_ranks(person_count, item_count, sampler, rng):
    """Simulate and fit one survey, and return the rank of each of PARAMETER_NAMES."""
    person_indices = np.arange(person_count)
    group = person_indices % 2
    kind = rng.integers(3, size=person_count)
    x = rng.normal(group, 1.5)
    is_missing = person_indices % 7 == 3
    has_responses = person_indices > 0
    filled_x = np.where(is_missing, x[~is_missing & has_responses].mean(), x)
    design = np.column_stack([filled_x, kind == 1, kind == 2, is_missing])
    coefficients = rng.normal(0, 0.4, 4)
    group_mean = rng.normal(0, 0.5)
    group_sd = rng.lognormal(0, 0.2)
    theta_mean = (design - design[has_responses].mean(axis=0)) @ coefficients + group_mean * group
    theta = rng.normal(theta_mean, np.where(group, group_sd, 1))
    bank = generate_random_bank((TWO_PL,) * item_count, 2, rng)
    point = replace(bank.point, intercept=rng.standard_normal((1, item_count)))
    responses = simulate_responses(replace(bank, point=point), theta, rng)
    data = {"g": group, "x": np.where(is_missing, np.nan, x), "kind": np.array(list("abc"))[kind]}
    for item_index, column in enumerate(responses.T):
        data[f"q{item_index}"] = np.where(has_responses, column, np.nan)
    options = {"prior": PRIORS, "sampler": sampler, "seed": int(rng.integers(2**31))}
    with fastirt.fit(data, group="g", regress="x:indicator,kind", **options) as run:
        group_draws = [run.posterior[name][..., 1:] for name in ("group_mean", "group_sd")]
        draws = np.concatenate(np.concatenate([run.posterior["coef"], *group_draws], axis=2))
        plausible_values = run.table("plausible", values=DRAW_COUNT)
    theta_draws = [plausible_values[f"pv{index + 1}"][[1, 0]] for index in range(DRAW_COUNT)]
    draws = np.hstack([draws[select_spaced_indices(DRAW_COUNT, len(draws))], theta_draws])
    return np.sum(draws < [*coefficients, group_mean, group_sd, theta[1], theta[0]], axis=0)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--surveys", "survey_count", default=400)
@click.option("--persons", "person_count", default=200)
@click.option("--items", "item_count", default=8)
@click.option("--sampler", default="marginal")
@click.option("--seed", default=1)
def main(survey_count, person_count, item_count, sampler, seed):
    rng = np.random.default_rng(seed)
    ranks = []
    for _ in range(survey_count):
        try:
            ranks.append(compute_survey_ranks(person_count, item_count, sampler, rng))
        except fastirt.InputError as error:  # Selection on the data leaves the ranks uniform.
            click.echo(f"Rejected: {error}", err=True)
    counts = np.array([np.bincount(row, minlength=DRAW_COUNT + 1) for row in np.transpose(ranks)])
    columns = {
        "parameter": PARAMETER_NAMES,
        "in_90": counts[:, 1:-1].sum(axis=1) / len(ranks),
        "uniform_p": stats.chisquare(counts, axis=1).pvalue,
    }
    click.echo(f"{len(ranks)} surveys\n{fastirt.Table(columns).text()}")


if __name__ == "__main__":
    main()
