"""Tables that mirt 1.46 and TAM 4.3 wrote give those programs' scores, or are refused.

The fixtures are named PROGRAM_MODEL.RESPONSES.TABLE.csv, and are fits of simulated data.
"""

import csv
import math
from contextlib import suppress
from itertools import product

import numpy as np
import pytest

from fastirt.errors import InputError
from tests.readers.banks.helpers import PRODUCED_DIRECTORY, compute_scores

TABLE_NAMES = sorted(path.stem for path in PRODUCED_DIRECTORY.glob("*.*.*.csv"))
# The --model of each fit and, where it need not be normal(0, 1), its population mean and variance.
FITS = {
    "mirt_2pl": ("2pl", None),
    "mirt_3pl": ("3pl", None),
    "mirt_4pl": ("3pl", None),
    "mirt_gpcm": ("gpcm", None),
    "mirt_gpcmirt": ("gpcm", None),
    "mirt_graded": ("grm", None),
    "mirt_grsm": ("grm", None),
    "mirt_mixgpcm": ("2pl,gpcm", None),
    "mirt_mixgraded": ("3pl,grm", None),
    "mirt_mixlinks": (None, None),
    "mirt_mixrsm": ("grm", None),
    "mirt_nominal": ("gpcm", None),
    "mirt_pcm": ("pcm", (0, 0.7556)),
    "mirt_rasch": ("rasch", (0, 1.6311)),
    "mirt_rsm": ("rsm", (0, 0.7544)),
    "mirt_sequential": (None, None),
    "tam_2pl": ("2pl", None),
    "tam_3pl": ("3pl", (0, 1.1701)),
    "tam_fixedguess": ("3pl", (0, 1)),
    "tam_gpcm": ("gpcm", None),
    "tam_mixpcm": ("pcm", (0, 1.375014)),
    "tam_mixpcm2": ("pcm", (0, 1.375014)),
    "tam_mixrsm": ("rsm", (0, 1.370222)),
    "tam_pcm": ("pcm", (0, 0.7560)),
    "tam_rasch": ("rasch", (0, 1.6314)),
    "tam_raschitems": ("rasch", (0.3113, 1.6321)),
    "tam_rsm": ("rsm", (0, 0.7540)),
}
REFUSALS = {
    "mirt_4pl.bin.d": "upper asymptote",
    "mirt_4pl.bin.irt": "upper asymptote",
    "mirt_grsm.pol4.d": "graded rating scale",
    "mirt_mixlinks.mix5.irt": "several thresholds but no model",
    "mirt_nominal.pol.d": "no nominal model",
    "mirt_nominal.pol.irt": "column 'c1'",
    "mirt_sequential.pol4.d": "sequential items",
    "tam_2pl.bin.xsi": "omits slopes",
    "tam_3pl.bin.item_irt": "needs a value in a column named guessing",
    "tam_3pl.bin.xsi": "omits slopes",
    "tam_gpcm.pol.xsi": "omits slopes",
    "tam_raschitems.bin.xsi": "omits the last item",
}
CATEGORY_OPTIONS = {
    "bin": {},
    "bin6": {},
    "mix5": {
        "item_info": {
            "item": [f"Item_{number}" for number in range(1, 6)],
            "categories": ["0|1", "0|1", "0|1|2", "0|1|2|3", "0|1|2|3"],
        }
    },
}


def score_table(table_name, uses_model=True, uses_prior=True):
    fit_name, data_name, _ = table_name.split(".")
    model, population = FITS[fit_name]
    options = dict(CATEGORY_OPTIONS.get(data_name, {"categories": "0,1,2,3"}))
    if uses_model:
        options["model"] = model
    if uses_prior and population:
        options["prior"] = f"theta=normal({population[0]},{math.sqrt(population[1])})"
    data_path = PRODUCED_DIRECTORY / f"{data_name}.csv"
    return compute_scores(data_path, PRODUCED_DIRECTORY / f"{table_name}.csv", **options)


def read_expected_scores(table_name):
    if table_name == "tam_3pl.bin.item":
        return integrate_tam_3pl_table()
    path = PRODUCED_DIRECTORY / f"{table_name.split('.')[0]}.scores.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1)


def integrate_tam_3pl_table():
    """TAM's scores of this fit differ from its own table's by 0.002; tam_fixedguess has its own."""
    with (PRODUCED_DIRECTORY / "tam_3pl.bin.item.csv").open() as file:
        _, *rows = csv.reader(file)
    guessing, xsi, slope = np.array([row[-3:] for row in rows], dtype=float).T
    responses = np.loadtxt(PRODUCED_DIRECTORY / "bin.csv", delimiter=",", skiprows=1)
    theta = np.linspace(-9, 9, 361)
    correct = guessing + (1 - guessing) / (1 + np.exp(xsi - theta[:, None] * slope))
    log_likelihood = responses @ np.log(correct).T + (1 - responses) @ np.log1p(-correct).T
    weights = np.exp(log_likelihood - theta**2 / (2 * 1.1701))
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ theta
    return np.column_stack([mean, np.sqrt(weights @ theta**2 - mean**2)])


@pytest.mark.parametrize("table_name", [name for name in TABLE_NAMES if name not in REFUSALS])
def test_table_gives_its_producers_scores(table_name):
    expected = read_expected_scores(table_name)
    assert score_table(table_name) == pytest.approx(expected, abs=1e-4)
    for uses_model, uses_prior in ((False, False), (False, True), (True, False)):
        with suppress(InputError):  # An omitted option must never give other scores.
            scores = score_table(table_name, uses_model, uses_prior)
            assert scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("table_name", "message"), REFUSALS.items())
def test_table_that_cannot_give_its_producers_scores_is_refused(table_name, message):
    with pytest.raises(InputError, match=message):
        score_table(table_name)
    for uses_model, uses_prior in product((False, True), repeat=2):
        with pytest.raises(InputError):
            score_table(table_name, uses_model, uses_prior)


@pytest.mark.parametrize(
    ("table_name", "options", "remedy"),
    [
        ("mirt_graded.pol.d", {"uses_model": False}, "--model grm"),
        ("mirt_gpcm.pol.irt", {"uses_model": False}, "--model gpcm"),
        ("mirt_rasch.bin.irt", {"uses_prior": False}, "--prior"),
        ("tam_2pl.bin.item_irt", {"uses_model": False}, "--model 2pl"),
        ("tam_3pl.bin.item", {"uses_prior": False}, "--prior"),
        ("tam_rasch.bin.xsi", {"uses_model": False}, "--model rasch"),
        ("tam_pcm.pol.xsi", {"uses_model": False}, "--model pcm"),
        ("tam_rsm.pol.xsi", {"uses_model": False}, "--model rsm"),
    ],
)
def test_refusal_offers_the_option_that_gives_the_producers_scores(table_name, options, remedy):
    with pytest.raises(InputError, match=remedy):
        score_table(table_name, **options)
    assert score_table(table_name) == pytest.approx(read_expected_scores(table_name), abs=1e-4)
