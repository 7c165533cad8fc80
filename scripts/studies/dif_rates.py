"""Power and false-positive rate of the DIF flags.

The groups differ by 0.5 sd in theta, and all simulated DIF disadvantages the lower group.
"""

import click
import numpy as np

import fastirt
from fastirt.items.families import get_families
from fastirt.items.simulation import generate_random_bank, simulate_responses
from tests.support.surveys import shift_intercepts

FOCAL_GROUP_MEAN = -0.5


def analyze_survey(group_size, model, true_dif, rng):
    """Return each item's flag, estimate and coverage; the focal mean; and whether it converged."""
    bank = generate_random_bank(get_families([model] * len(true_dif)), 4, rng)
    groups = [(bank, 0), (shift_intercepts(bank, true_dif), FOCAL_GROUP_MEAN)]
    responses = np.vstack(
        [
            simulate_responses(group_bank, rng.normal(mean, 1, group_size), rng)
            for group_bank, mean in groups
        ]
    )
    data = {"g": np.repeat([0, 1], group_size)}
    data |= {f"q{index}": column for index, column in enumerate(responses.T)}
    with fastirt.fit(data, model=model, group="g", dif=True, seed=int(rng.integers(2**31))) as run:
        table = run.table("dif")
        focal_mean = run.posterior["group_mean"][..., 1].mean()
        is_covered = (table["lower"] < true_dif) & (true_dif < table["upper"])
        return [table["flag"] != "", table["dif"], is_covered], focal_mean, run.converged


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--surveys", "survey_count", default=100)
@click.option("--persons", "group_size", default=1000, help="In each group.")
@click.option("--items", "item_count", default=20)
@click.option("--model", default="2pl")
@click.option("--proportion", "dif_proportion", default=0.2, help="Of the items that have DIF.")
@click.option("--size", "dif_size", default=0.7, help="Of the DIF, in logits.")
@click.option("--seed", default=1)
def main(survey_count, group_size, item_count, model, dif_proportion, dif_size, seed):
    rng = np.random.default_rng(seed)
    has_dif = np.arange(item_count) < round(dif_proportion * item_count)
    true_dif = np.where(has_dif, -dif_size, 0.0)
    results = [analyze_survey(group_size, model, true_dif, rng) for _ in range(survey_count)]
    outcomes, focal_means, is_converged = map(np.array, zip(*results, strict=True))
    masks = {
        name: mask for name, mask in (("with DIF", has_dif), ("without DIF", ~has_dif)) if any(mask)
    }
    means = np.array([outcomes[:, :, mask].mean(axis=(0, 2)) for mask in masks.values()])
    columns = dict(zip(["flagged", "dif", "in_95"], means.T, strict=True))
    click.echo(fastirt.Table({"items": list(masks), **columns}).text())
    false_flag_count = outcomes[:, 0, ~has_dif].any(axis=1).sum()
    click.echo(f"{false_flag_count} of {survey_count} surveys flag an item without DIF.")
    standard_error = focal_means.std(ddof=1) / survey_count**0.5
    click.echo(
        f"Difference in theta {focal_means.mean():.3f} (se {standard_error:.3f}); "
        f"{is_converged.sum()} converged."
    )


if __name__ == "__main__":
    main()
