"""A run's key, codes and rule for omissions apply to the data that is scored or linked on it."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import fastirt
from fastirt import InputError
from tests.support.surveys import fit_quickly, generate_item_bank, simulate_item_columns

BANK = generate_item_bank(8)
QUICK_OPTIONS = {"iter": 30, "chains": 2}


def simulate_scores(seed=1):
    """Return item scores in which 1 response in 10 is omitted."""
    rng = np.random.default_rng(seed)
    scores = pd.DataFrame(simulate_item_columns(BANK, rng.normal(size=200), rng))
    return scores.mask(rng.random(scores.shape) < 0.1)


def build_key(options):
    return {item: options[index % len(options)] for index, item in enumerate(BANK.items)}


def convert_to_options(scores, options):
    """Return raw responses that `build_key(options)` converts to `scores`."""
    key = build_key(options)
    distractors = build_key([*options[1:], options[0]])
    return scores.apply(lambda item: item.map({1: key[item.name], 0: distractors[item.name]}))


def assert_same_scores(actual, expected):
    np.testing.assert_array_equal(actual["n"], expected["n"])
    np.testing.assert_allclose(actual["theta"], expected["theta"], atol=1e-9)


@pytest.fixture(scope="module")
def exam_directory(tmp_path_factory):
    """A directory with raw responses, their run and its bank file."""
    directory = tmp_path_factory.mktemp("private_directory")
    responses = convert_to_options(simulate_scores(), "ABCD")
    responses.iloc[::9, 2] = "9"
    responses.insert(0, "id", [f"pupil{index}@example.org" for index in responses.index])
    responses.to_csv(directory / "exam.csv", index=False)
    options = {"key": build_key("ABCD"), "wrong": "blank", "missing": "9", **QUICK_OPTIONS}
    with fit_quickly(directory / "exam.csv", out=directory / "exam.h5", **options) as run:
        run.export_bank(directory / "bank.h5")
    return directory


@pytest.mark.parametrize("bank_name", ["exam.h5", "bank.h5"])
def test_score_applies_and_states_the_stored_rules(exam_directory, bank_name, run_command):
    expected = run_command("export", exam_directory / "exam.h5", "persons").stdout
    result = run_command("score", exam_directory / "exam.csv", "--bank", exam_directory / bank_name)
    assert result.stdout == expected
    assert "Applied from the bank: the key, --missing 9, --wrong blank." in result.stderr
    assert "8 items (8 2pl); scaling constant 1; population normal(0, 1)" in result.stderr


def test_options_override_the_stored_rules(exam_directory):
    bank = fastirt.load_bank(exam_directory / "bank.h5")
    scores = simulate_scores(2)
    responses = convert_to_options(scores, "ABCD")
    table = fastirt.score(responses, bank, missing="blank")
    np.testing.assert_array_equal(table["n"], scores.count(axis=1))
    assert "blank" not in repr(table)
    rekeyed = fastirt.score(responses, bank, key={"item1": "B"})
    assert_same_scores(rekeyed, fastirt.score(scores.assign(item1=1 - scores["item1"]), bank))


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        ("ABCD", {"key": build_key("ABCD"), "wrong": "blank,other"}),
        ("1234", {"key": build_key("1234"), "wrong": "blank"}),
        ("ABCD", {"key": build_key("ABCD"), "wrong": "blank", "missing": "0"}),
        ("21", {"recode": ["2=1,1=0,blank=0", "item2,item4,item6,item8:1=1,2=0"]}),
    ],
)
def test_item_scores_are_not_keyed_again(options, rules):
    scores = simulate_scores()
    responses = convert_to_options(scores, options)
    run = fit_quickly(responses, **rules, **QUICK_OPTIONS)
    expected = run.table("persons")
    assert_same_scores(fastirt.score(responses, run), expected)
    table = fastirt.score(scores, run)
    assert_same_scores(table, expected)
    assert "The responses are item scores" in repr(table)


@pytest.mark.parametrize(("options", "missing_codes"), [("01", None), ("1234", "0")])
def test_ambiguous_responses_require_a_decision(options, missing_codes):
    scores = simulate_scores()
    responses = convert_to_options(scores, options)
    rules = {"key": build_key(options), "wrong": "blank", "missing": missing_codes}
    run = fit_quickly(responses, **rules, **QUICK_OPTIONS)
    with pytest.raises(InputError, match=r"--coding raw.*--coding scored"):
        fastirt.score(scores, run)
    assert_same_scores(fastirt.score(scores, run, coding="scored"), run.table("persons"))
    assert_same_scores(fastirt.score(responses, run, coding="raw"), run.table("persons"))


def test_stray_code_does_not_make_item_scores_raw():
    scores = simulate_scores()
    rules = {"key": build_key("ABCD"), "wrong": "blank,other"}
    run = fit_quickly(convert_to_options(scores, "ABCD"), **rules, **QUICK_OPTIONS)
    with pytest.raises(InputError, match="--coding scored"):
        fastirt.score(scores.fillna(9), run)
    table = fastirt.score(scores.fillna(9), run, coding="scored", wrong="9")
    assert_same_scores(table, run.table("persons"))


def test_anchored_fit_applies_the_stored_rules(exam_directory):
    scores = simulate_scores(3).rename(columns={"item8": "item9"})
    responses = convert_to_options(simulate_scores(3), "ABCD").rename(columns={"item8": "item9"})
    options = {"anchor": exam_directory / "bank.h5", **QUICK_OPTIONS}
    with pytest.raises(InputError, match="no key for item9"):
        fit_quickly(responses, **options)
    for run in (
        fit_quickly(responses, key={"item9": "D"}, **options),
        fit_quickly(scores, **options),
    ):
        category_index = run.file.responses.category_index
        np.testing.assert_array_equal(category_index, scores.fillna(0).to_numpy().ravel())
        assert "--wrong blank" in run.attrs["notes"]


def test_bank_file_names_no_person_and_no_path(exam_directory, run_command):
    run_command("export", exam_directory / "exam.h5", "bank", "--out", "bank.h5")
    content = Path("bank.h5").read_bytes()
    assert not any(text in content for text in (b"pupil", b"private_directory", b"exam"))
    with h5py.File("bank.h5") as file:
        assert set(file) == {"bank", "checksums"}
        assert all(200 not in dataset.shape for dataset in file["bank"].values())
    simulated = [
        run_command("simulate --persons 5 --seed 1 --bank", bank).stdout
        for bank in ("bank.h5", exam_directory / "exam.h5")
    ]
    assert simulated[0] == simulated[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--out bank.h5"),
        ("--out bank.csv", "Name it bank.h5"),
        ("--out bank.h5 --scale T", "--scale does not apply"),
    ],
)
def test_invalid_bank_export_is_rejected(exam_directory, run_command, arguments, message):
    result = run_command("export", exam_directory / "exam.h5", "bank", *arguments.split(), status=2)
    assert message in result.stderr


def test_bank_export_never_replaces_its_run(exam_directory):
    with fastirt.load(exam_directory / "exam.h5") as run, pytest.raises(InputError, match="input"):
        run.export_bank(exam_directory / "exam.h5", force=True)


def test_scores_join_back_to_an_integer_index():
    scores = simulate_scores().set_axis(np.arange(200)[::-1] * 3 + 1000)
    joined = scores.join(fastirt.score(scores, BANK).to_pandas().set_index("person"))
    np.testing.assert_array_equal(joined["theta"], fastirt.score(scores.to_numpy(), BANK)["theta"])


def test_one_person_has_the_assumptions_in_the_repr():
    assert "scaling constant 1; population normal(0, 1)" in repr(fastirt.score({"item1": 1}, BANK))


def test_item_table_keeps_the_rule_for_omissions_but_not_the_key():
    scores = simulate_scores()
    rules = {"key": build_key("ABCD"), "wrong": "blank", "not_reached": "missing"}
    run = fit_quickly(convert_to_options(scores, "ABCD"), **rules, **QUICK_OPTIONS)
    bank = fastirt.load_bank(run.table("items"))
    assert bank.coding_rules.key is None
    np.testing.assert_array_equal(fastirt.score(scores, bank)["n"], run.table("persons")["n"])
