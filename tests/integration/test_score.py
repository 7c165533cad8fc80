"""`score`, from Python and from the command line."""

import csv
import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from fastirt import load_bank, score, sum_scores
from fastirt.cli.score import score as score_command
from fastirt.errors import InputError
from tests.support.banks import generate_random_bank, simulate_responses
from tests.support.monte_carlo import REFERENCE_DIRECTORY

BONES_PATHS = (REFERENCE_DIRECTORY / "bones_grades.csv", REFERENCE_DIRECTORY / "bones_items.csv")
BANK_CSV = "item,a,b1,b2,b3,b4\nA,2,-1,0,1,2\nB,1.5,-0.5,0.5,1.5,2.5\nC,3,0,0.7,1.4,2.1\n"
RESPONSES_CSV = (
    "id,C,age,A,B\n007,1,30,1,1\n7,2,41,2,2\n=x,3,52,3,3\nNA,5,63,5,5\ne,,74,3,\nf,,85,,\n"
)
# The posterior mean and sd of each person in RESPONSES_CSV who has a response.
EXPECTED_MOMENTS = [
    [-1.3322, 0.6460],
    [0.0513, 0.4080],
    [0.7494, 0.4043],
    [2.4395, 0.5319],
    [0.2836, 0.6604],
]
BANK_ARGUMENTS = ["--bank", "bank.csv", "--model", "grm", "--categories", "1,2,3,4,5"]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bank.csv").write_text(BANK_CSV)
    Path("responses.csv").write_text(RESPONSES_CSV)


@pytest.fixture
def bank():
    return load_bank("bank.csv", model="grm", categories=range(1, 6))


def invoke_score(*arguments):
    """Run `fastirt score` on bank.csv with `arguments`, and propagate its exceptions."""
    return CliRunner().invoke(score_command, [*arguments, *BANK_ARGUMENTS], catch_exceptions=False)


def parse_output_rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def test_command_prints_the_reference_scores():
    result = invoke_score("responses.csv")
    rows = parse_output_rows(result)
    assert list(rows[0]) == ["person", "n", "theta", "sd", "lower", "upper"]
    assert [row["person"] for row in rows] == ["007", "7", "'=x", "NA", "e", "f"]
    moments = [[float(row["theta"]), float(row["sd"])] for row in rows[:5]]
    assert moments == pytest.approx(np.array(EXPECTED_MOMENTS), abs=5.1e-5)
    assert result.stdout.endswith("\nf,0,,,,\n")
    assert result.stderr.endswith("not in the bank and are excluded: age.\n")


def test_bones_scores_match_the_exact_ages():
    table = score(*BONES_PATHS, prior=f"theta=normal(0,{1000**0.5})")
    expected = np.loadtxt(
        REFERENCE_DIRECTORY / "exact_bones.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 5)
    )
    actual = np.column_stack([table[name] for name in ("theta", "sd", "lower", "upper")])
    assert actual == pytest.approx(expected, abs=2e-5)


def test_items_far_from_the_standard_normal_require_a_prior():
    with pytest.raises(InputError, match=r"-0\.6 to 17\.5.*--prior"):
        score(*BONES_PATHS)
    assert score(*BONES_PATHS, prior="theta=normal(0,1)")["theta"].max() < 15
    with pytest.raises(InputError, match="theta only"):
        score(*BONES_PATHS, prior="slope=normal(0,1)")


def test_bank_population_is_the_default_prior():
    items = {"item": ["q"], "a": [1], "b": [50], "population_mean": [48], "population_sd": [3]}
    theta = score({"q": 1}, items)["theta"]
    assert theta == score({"q": 1}, items, prior="theta=normal(48,3)")["theta"]
    shifted_items = {"item": ["q"], "a": [1], "b": [0]}
    shifted_theta = score({"q": 1}, shifted_items, prior="theta=normal(-2,3)")["theta"]
    assert theta - 50 == pytest.approx(shifted_theta)


def test_categories_are_never_inferred_from_the_responses():
    responses = {"A": 3, "B": 3, "C": 3}
    with pytest.raises(InputError, match="--categories"):
        score(responses, "bank.csv", model="grm")
    one_based = score(responses, "bank.csv", model="grm", categories="1,2,3,4,5")
    zero_based = score(responses, "bank.csv", model="grm", categories="0,1,2,3,4")
    assert one_based["theta"] == pytest.approx(0.7494, abs=1e-4)
    assert zero_based["theta"] > 1.3


def test_unknown_responses_and_item_names_are_rejected(bank):
    with pytest.raises(InputError, match="found '9'"):
        score({"A": 9, "B": 1}, bank)
    with pytest.raises(InputError, match="matched by name"):
        score({"q1": 1, "q2": 1, "q3": 1}, bank)


def test_unnamed_bank_matches_only_one_complete_series_of_columns():
    unnamed_bank = {"a": [1, 2, 3], "b": [0, 1, -1]}
    expected = score([1, 0, 1], unnamed_bank)["theta"]
    assert score({"Q03": 1, "Q01": 1, "Q02": 0}, unnamed_bank)["theta"] == expected
    for ambiguous_responses in ({"q1": 1, "q7": 0}, {"pre1": 1, "post2": 0}):
        with pytest.raises(InputError, match="matched by name"):
            score(ambiguous_responses, unnamed_bank)


@pytest.mark.parametrize("options", [{}, {"scale": "T", "cut": [45, 60], "level": 0.8}])
def test_single_person_scores_equal_batch_scores(options, monkeypatch):
    rng = np.random.default_rng(1)
    bank = generate_random_bank(rng, ["2pl", "3pl", "grm", "gpcm"] * 5)
    labels = tuple(tuple(map(str, range(count))) for count in bank.category_counts)
    bank = replace(bank, category_labels=labels)
    patterns = simulate_responses(bank, rng, rng.normal(0, 2, 40), missing_rate=0.2)
    response_matrix = np.where(patterns < 0, np.nan, patterns)
    batch_table = score(response_matrix, bank, **options)
    monkeypatch.setattr("fastirt.api.score.read_responses", None)  # the fast path must not read
    for row, pattern in enumerate(patterns):
        responses_by_item = {
            bank.items[item_index]: str(pattern[item_index])
            for item_index in rng.permutation(20)
            if pattern[item_index] >= 0
        }
        for responses in (responses_by_item, response_matrix[row]):
            table = score(responses, bank, **options)
            assert list(table) == list(batch_table)
            assert all(table[name][0] == batch_table[name][row] for name in list(table)[1:])


@pytest.mark.parametrize(
    "responses",
    [{"A": "3.0"}, {"a": 3}, {"A": [3]}, {"id": "x", "A": 3, "B": "NA"}, [3, None, np.nan]],
)
def test_equivalent_single_person_inputs_give_equal_scores(bank, responses):
    assert score(responses, bank)["theta"] == score({"A": 3}, bank)["theta"]


def test_command_applies_scale_cuts_and_wle():
    options = ["--scale", "t", "--cut", "50.513", "--cut", "20,80", "--level", "0.5", "--wle"]
    row = parse_output_rows(invoke_score("responses.csv", *options, "--threads", "2"))[1]
    assert list(row)[6:] == ["above_50.513", "above_20", "above_80", "wle", "wle_se"]
    assert [float(row[name]) for name in list(row)[2:9]] == pytest.approx(
        [50.513, 4.08, 50.513 - 2.7, 50.513 + 2.7, 0.5, 1, 0], rel=0.02, abs=1e-6
    )
    assert 50.513 < float(row["wle"]) < 53


@pytest.mark.parametrize(("name", "value"), [("cut", "high"), ("cut", "nan"), ("level", 95)])
def test_invalid_options_are_rejected(bank, name, value):
    with pytest.raises(InputError, match=f"--{name}"):
        score({"A": 1}, bank, **{name: value})


def test_sum_score_table_matches_the_reference_scores(bank):
    rows = parse_output_rows(invoke_score("--sum-scores"))
    assert [int(row["sum"]) for row in rows] == list(range(3, 16))
    extreme_theta = [float(rows[0]["theta"]), float(rows[-1]["theta"])]
    assert extreme_theta == pytest.approx([-1.3322, 2.4395], abs=1e-4)
    assert sum_scores(bank, items="A").take([2])["sd"] == pytest.approx(0.6604, abs=1e-4)
    assert sum_scores(bank, items="A,C", categories="v,w,x,y,z")["sum"][0] == 0
    assert "takes no DATA" in invoke_score("responses.csv", "--sum-scores").stderr
    assert "takes no --wle" in invoke_score("--sum-scores", "--wle").stderr
    assert "Give DATA" in invoke_score().stderr


def test_out_requires_force_to_replace_a_file():
    expected_output = invoke_score("responses.csv").stdout
    Path("out.csv").write_text("old")
    with pytest.raises(InputError, match="--force"):
        invoke_score("responses.csv", "--out", "out.csv")
    assert Path("out.csv").read_text() == "old"
    assert invoke_score("responses.csv", "--out", "out.csv", "--force").stdout == ""
    assert Path("out.csv").read_text() == expected_output


def test_scoring_imports_no_slow_library():
    program = (
        "import sys; from fastirt.cli.score import score; assert 'numpy' not in sys.modules; "
        f"score({['responses.csv', *BANK_ARGUMENTS]}, standalone_mode=False); "
        "assert not {'scipy', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def test_categories_must_match_the_bank(bank):
    with pytest.raises(InputError, match=r"has 6 response categories.*more than 5"):
        score({"A": 3}, "bank.csv", model="grm", categories=range(6))
    with pytest.raises(InputError, match="the reverse of --categories 5,4,3,2,1"):
        score({"A": 3}, bank, categories="5,4,3,2,1")


def test_descending_bank_labels_are_not_treated_as_reversed_items():
    bank = load_bank("bank.csv", model="grm", categories="5,4,3,2,1")
    table = score(dict.fromkeys("ABC", "v"), bank, categories="v,w,x,y,z")
    assert table["theta"][0] == pytest.approx(EXPECTED_MOMENTS[0][0], abs=1e-4)


def test_selected_item_that_is_not_in_the_bank_is_reported():
    assert (
        "not in the bank and are excluded: age"
        in invoke_score("responses.csv", "--items", "A,age").stderr
    )


@pytest.mark.parametrize("name", ["responses.csv", "bank.csv"])
def test_input_file_is_not_replaced(name):
    with pytest.raises(InputError, match="one of the inputs"):
        score("responses.csv", "bank.csv", model="grm", out=name, force=True)
