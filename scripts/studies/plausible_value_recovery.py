"""Recovery of population statistics from plausible values and EAP estimates, on short tests."""

import click
import numpy as np

import fastirt
from fastirt.items.families import TWO_PL
from fastirt.items.simulation import generate_random_bank, simulate_responses
from tests.support.surveys import extract_plausible_values

STATISTIC_NAMES = ("correlation", "variance", "q10", "q90")


def compute_statistics(theta, covariate):
    return [np.corrcoef(theta, covariate)[0, 1], theta.var(), *np.quantile(theta, [0.1, 0.9])]


def analyze_survey(person_count, item_count, rng):
    """Return the statistics of the true thetas, the plausible values and the EAP estimates."""
    covariate = rng.standard_normal(person_count)
    covariate -= covariate.mean()
    theta = 0.75 * covariate + rng.standard_normal(person_count)  # a correlation of 0.6
    responses = simulate_responses(generate_random_bank((TWO_PL,) * item_count, 2, rng), theta, rng)
    data = {"x": covariate} | {f"q{index}": column for index, column in enumerate(responses.T)}
    with fastirt.fit(data, regress="x", seed=int(rng.integers(2**31))) as run:
        plausible_values = extract_plausible_values(run.table("plausible"))
        eap = run.table("persons")["theta"]
    pooled = np.mean([compute_statistics(row, covariate) for row in plausible_values], axis=0)
    return compute_statistics(theta, covariate), pooled, compute_statistics(eap, covariate)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--surveys", "survey_count", default=40)
@click.option("--persons", "person_count", default=4000)
@click.option("--items", "item_count", default=8)
@click.option("--seed", default=1)
def main(survey_count, person_count, item_count, seed):
    rng = np.random.default_rng(seed)
    results = np.array([analyze_survey(person_count, item_count, rng) for _ in range(survey_count)])
    truth = results[:, 0]
    columns = {"statistic": STATISTIC_NAMES, "true": truth.mean(axis=0)}
    for index, name in enumerate(["plausible", "eap"], 1):
        columns[name] = results[:, index].mean(axis=0)
        columns[f"{name}_se"] = (
            np.std(results[:, index] - truth, axis=0, ddof=1) / survey_count**0.5
        )
    click.echo(fastirt.Table(columns).text())


if __name__ == "__main__":
    main()
