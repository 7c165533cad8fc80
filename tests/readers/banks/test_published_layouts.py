"""Item tables with a scaling constant, steps, extra rows or extra columns, and their remedies."""

import io
import re

import numpy as np
import pytest

import fastirt
from fastirt.errors import InputError
from tests.readers.banks.helpers import BANK_DIRECTORY, STANDARD_PRIOR, compute_scores

SLOPES = np.array([1.2, 0.8, 1.55, 2.1, 0.95, 1.4])
SIX_ITEMS = {"item": [f"q{n}" for n in range(1, 7)], "b": [-1.25, -0.5, 0.1, 0.35, 0.8, 1.6]}
SIX_RESPONSES = {f"q{n}": [1, 0, n % 2, int(n < 4)] for n in range(1, 7)}
STEP_BANK = {
    "item": ["M1", "M2"],
    "model": ["3pl", "gpcm"],
    "a": [1.36, 1.7],
    "b1": [-1, -0.1],
    "b2": [None, 1.1],
    "guessing": [0.1, None],
}
STEP_RESPONSES = {"M1": [0, 1, 1], "M2": [0, 1, 2]}


def edit_table(name, old_text, new_text):
    return io.StringIO((BANK_DIRECTORY / name).read_text().replace(old_text, new_text))


def assert_six_item_scores(bank, expected_columns, **options):
    expected = compute_scores(SIX_RESPONSES, SIX_ITEMS | expected_columns, prior=STANDARD_PRIOR)
    assert compute_scores(SIX_RESPONSES, bank, **options) == pytest.approx(expected)


def assert_step_scores(bank, **options):
    expected = compute_scores(STEP_RESPONSES, STEP_BANK, categories="0,1,2")
    scores = compute_scores(STEP_RESPONSES, bank, categories="0,1,2", **options)
    assert scores == pytest.approx(expected)


def test_unknown_guessing_column_is_refused_until_it_is_renamed():
    with pytest.raises(InputError, match=r"column 'chance'.*rename it.*guessing.*with 'note'"):
        fastirt.load_bank(BANK_DIRECTORY / "chance_column.csv")
    renamed_table = edit_table("chance_column.csv", "chance", "guessing")
    assert_six_item_scores(renamed_table, {"a": SLOPES, "guessing": [0.25] * 6})
    assert_six_item_scores(edit_table("chance_column.csv", "chance", "note chance"), {"a": SLOPES})


@pytest.mark.parametrize("options", [{}, {"scaling_constant": 1.7}])
def test_scaling_constant_of_the_table_is_applied_once(options):
    assert_six_item_scores(BANK_DIRECTORY / "d_constant_column.csv", {"a": 1.7 * SLOPES}, **options)
    expected_columns = {"a": 1.7 * SLOPES, "guessing": [0.25] * 6}
    assert_six_item_scores(BANK_DIRECTORY / "timss_binary.csv", expected_columns, **options)


def test_scaling_constant_in_the_title_requires_the_option():
    path = BANK_DIRECTORY / "d_in_title.csv"
    with pytest.raises(InputError, match=r"--scaling-constant 1\.7 .* --scaling-constant 1 "):
        fastirt.load_bank(path)
    assert_six_item_scores(path, {"a": 1.7 * SLOPES}, scaling_constant=1.7)
    assert_six_item_scores(path, {"a": SLOPES}, scaling_constant=1)
    other_title = edit_table("d_in_title.csv", "normal metric, D = 1.7", "D = 1, 2017")
    assert_six_item_scores(other_title, {"a": SLOPES})


@pytest.mark.parametrize(
    ("name", "scaling_constant", "message"),
    [
        ("d_constant_column.csv", 1, "conflicts with --scaling-constant 1. Omit"),
        ("produced/mirt_2pl.bin.d.csv", 1.7, "ambiguous whether"),
        ("d_in_title.csv", 0, "positive number"),
    ],
)
def test_invalid_scaling_constant_is_refused(name, scaling_constant, message):
    with pytest.raises(InputError, match=message):
        fastirt.load_bank(BANK_DIRECTORY / name, scaling_constant=scaling_constant)


def test_offered_options_read_naep_steps(run_command, tmp_path):
    (tmp_path / "data.csv").write_text("id,M1,M2\nx,0,0\ny,1,1\nz,1,2\n")
    command = "score data.csv --categories 0,1,2 --bank"
    path = BANK_DIRECTORY / "naep_steps.csv"
    message = " ".join(run_command(command, path, status=2).output.split())
    result = run_command(command, path, *re.search(r"Pass (.+?) for NAEP", message)[1].split())
    theta = [float(line.split(",")[2]) for line in result.stdout.splitlines()[1:]]
    expected = compute_scores(STEP_RESPONSES, STEP_BANK, categories="0,1,2")[:, 0]
    assert theta == pytest.approx(expected, abs=1e-6)
    assert "(1 3pl, 1 gpcm)" in result.stderr
    assert "scaling constant 1.7; population normal(0, 1), assumed" in result.stderr


def test_naep_id_implies_the_normal_metric_and_partial_credit():
    assert_step_scores(edit_table("naep_steps.csv", "item", "NAEPid"))


def test_steps_of_unknown_sign_are_refused_until_they_are_renamed():
    for name in ("timss_steps.csv", "step_columns/bank.csv"):
        with pytest.raises(InputError, match=r"(?i)column 'step1'.* to tau1.* to d1"):
            fastirt.load_bank(BANK_DIRECTORY / name, model="pcm", prior=STANDARD_PRIOR)
    assert_step_scores(edit_table("timss_steps.csv", "Step", "d"), model="3pl,gpcm")


@pytest.mark.parametrize("name", ["measure_column", "step_columns", "tau_without_slope"])
def test_location_and_andrich_thresholds_give_the_equivalent_scores(name):
    options = {"model": "pcm", "categories": "0,1,2", "prior": STANDARD_PRIOR}
    data_path = BANK_DIRECTORY / name / "responses.csv"
    equivalent_path = BANK_DIRECTORY / "measure_column/equivalent_bank.csv"
    scores = compute_scores(data_path, edit_table(f"{name}/bank.csv", "step", "tau"), **options)
    assert scores == pytest.approx(compute_scores(data_path, equivalent_path, **options))


@pytest.mark.parametrize("model", [None, "grm", "gpcm"])
def test_mirt_table_mixes_graded_and_partial_credit_items(model):
    directory = BANK_DIRECTORY / "mixed_mirt"
    scores, expected = (
        compute_scores(directory / "responses.csv", directory / name, categories=range(4), model=m)
        for name, m in (("bank.csv", model), ("equivalent_bank.csv", None))
    )
    assert scores == pytest.approx(expected)


def test_item_with_a_dropped_category_needs_its_own_categories():
    paths = [BANK_DIRECTORY / "dropped_category" / name for name in ("responses.csv", "bank.csv")]
    options = {"model": "grm", "categories": "1,2,3,4"}
    with pytest.raises(InputError, match=r"'Item_1' has 3 response categories.*--item-info"):
        compute_scores(*paths, **options)
    item_info = {"item": [f"Item_{n}" for n in range(1, 6)], "categories": ["2|3|4", *[""] * 4]}
    scores = compute_scores(*paths, item_info=item_info, **options)
    assert scores[:, 0] == pytest.approx([-0.2650988, 0.2649831], abs=1e-5)  # from mirt's fscores
    cells = ["categories", "2|3|4", *["1|2|3|4"] * 4]
    lines = map(",".join, zip(paths[1].read_text().splitlines(), cells, strict=True))
    labeled_table = io.StringIO("\n".join(lines))
    assert compute_scores(paths[0], labeled_table, **options) == pytest.approx(scores)


def test_rounded_row_of_means_is_refused():
    with pytest.raises(InputError, match=r"line 8, item 'Mean'.*Delete it"):
        fastirt.load_bank(BANK_DIRECTORY / "mean_row.csv")


def test_constant_first_column_is_not_taken_for_the_names():
    directory = BANK_DIRECTORY / "constant_first_column"
    columns = {"item": ["x1", "x2", "x3"], "a": [0.9, 1.1, 0.7], "b": [-0.2, 0.4, 0.9]}
    expected = compute_scores(directory / "responses.csv", columns | {"c": [0.15, 0.2, 0.1]})
    scores = compute_scores(directory / "responses.csv", directory / "bank.csv")
    assert scores == pytest.approx(expected)


def test_winsteps_discrimination_is_not_a_slope():
    with pytest.raises(InputError, match=r"all slopes are 1.*--prior"):
        fastirt.load_bank(BANK_DIRECTORY / "winsteps.csv")
    assert_six_item_scores(BANK_DIRECTORY / "winsteps.csv", {"a": [1] * 6}, prior=STANDARD_PRIOR)


def test_prior_changes_the_reporting_scale_only_if_the_bank_has_none():
    prior = "theta=normal(1,2)"
    bank = fastirt.load_bank(SIX_ITEMS | {"a": SLOPES}, prior=prior)
    assert bank.reference_population == (0, 1)
    assert "population normal(1, 2), as given" in repr(bank)
    assert fastirt.load_bank(SIX_ITEMS, model="rasch", prior=prior).reference_population is None
