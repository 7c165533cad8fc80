"""`simulate`, from Python and from the command line."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import fastirt
from fastirt.items.families import ITEM_FAMILIES
from tests.support.monte_carlo import is_standard_normal, is_uniform
from tests.support.reference_model import compute_log_probabilities


@pytest.mark.parametrize("model", ITEM_FAMILIES)
def test_responses_follow_the_reported_items_and_thetas(model):
    person_count = 5000
    simulation = fastirt.simulate(persons=person_count, items=3, model=model, seed=1)
    items = simulation.items
    rng = np.random.default_rng(2)
    person_indices = np.arange(person_count)
    z_scores = []
    for item_index, item in enumerate(items["item"].tolist()):
        slope = items["a"][[item_index]]
        difficulties = [items[name][item_index] for name in ("b1", "b2", "b3") if name in items]
        guessing = items["guessing"][[item_index]] if model == "3pl" else None
        log_probabilities = compute_log_probabilities(
            model, slope, -slope * [difficulties], guessing, simulation.theta[None]
        )
        probabilities = np.exp(log_probabilities[:, 0])
        observed = (simulation[item].astype(int), person_indices)
        # The randomized probability integral transform is uniform and independent of theta.
        jitter = rng.random(person_count) * probabilities[observed]
        transformed = probabilities.cumsum(axis=0)[observed] - jitter
        assert is_uniform(transformed)
        z_scores.append(np.corrcoef(transformed, simulation.theta)[0, 1] * np.sqrt(person_count))
    assert is_standard_normal(z_scores)


def test_random_items_satisfy_their_family_constraints():
    items = fastirt.simulate(persons=1, items=12, model="rasch,1pl,rsm,grm", seed=1).items
    slope = items["a"]
    threshold_range = items["b3"] - items["b1"]
    assert set(slope[0::4]) == set(slope[2::4]) == {1}
    assert len(set(slope[1::4])) == 1
    assert len(set(slope[3::4])) == 3
    np.testing.assert_allclose(threshold_range[2::4], threshold_range[2])


def test_population_and_missing_rate_follow_the_options():
    simulation = fastirt.simulate(
        persons=5000, items=2, blank=0.3, prior="theta=normal(1,2)", seed=1
    )
    assert is_uniform(stats.norm(1, 2).cdf(simulation.theta))
    assert is_standard_normal((np.mean(simulation["item1"] == "") - 0.3) / np.sqrt(0.21 / 5000))


def test_grades_option_implies_polytomous_items():
    assert set(fastirt.simulate(grades=5, seed=1)["item1"].tolist()) == set("01234")


def test_bank_provides_item_names_and_category_labels(run_command):
    Path("bank.csv").write_text("item,model,a,b1,b2,categories\nmood,grm,2,-1,1,low|mid|high\n")
    header, *rows = run_command("simulate --bank bank.csv --persons 200 --seed 1").stdout.split()
    assert header == "person,mood"
    assert {row.split(",")[1] for row in rows} == {"low", "mid", "high"}


def test_printed_seed_reproduces_the_files(run_command):
    seed = run_command("simulate --persons 5 --out a.csv --true-theta theta.csv").stderr.split()[1]
    assert run_command("simulate --persons 5 --seed", seed).stdout == Path("a.csv").read_text()
    theta = np.loadtxt("theta.csv", delimiter=",", skiprows=1)[:, 1]
    np.testing.assert_array_equal(theta, fastirt.simulate(persons=5, seed=int(seed)).theta)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--persons 0", "--persons is 0"),
        ("--blank 1", "--blank is 1.0"),
        ("--model 4pl", "'4pl' is unknown"),
        ("--model 2pl --grades 5", "2pl items are dichotomous"),
        ("--model grm --grades 300", "at most 254"),
        ("--prior slope=halfnormal(1)", "for theta only"),
        ("--bank bank.csv --items 3", "omit them with --bank"),
        ("--bank bank.csv", "an item named 'person'"),
        ("--out a.csv --true-items ./a.csv --force", "different files"),
        ("--out a.csv --true-items bank.csv", "exists already"),
    ],
)
def test_invalid_arguments_write_no_file(run_command, arguments, message):
    Path("bank.csv").write_text("item,a,b\nperson,1,0\n")
    assert message in run_command(f"simulate {arguments}", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["bank.csv"]


def test_person_count_must_be_an_integer():
    with pytest.raises(fastirt.InputError, match="whole number"):
        fastirt.simulate(persons=10.5)
