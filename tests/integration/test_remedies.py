"""The remedies of refusals that need a calibration, a bank, a file or the removal of an option."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastirt
from tests.readers.helpers import build_category_matrix, format_patterns, format_score_patterns
from tests.readers.test_advice import extract_offered_options

FIT = "fit data.csv --iter 20 --chains 1 --seed 1"
SCORE = "score data.csv --prior theta=normal(0,1) --bank bank.csv"
THETA = np.linspace(-3, 3, 60)[:, None]
SCALE = pd.DataFrame(np.linspace(-1, 1, 5) < THETA, dtype=int).add_prefix("q")
BOOKLETS = pd.concat(
    [SCALE[["q0", "q1"]].assign(form="a"), SCALE[["q2", "q3"]].assign(form="b")], ignore_index=True
)
BINARY_DATA = "q1,q2;1,0;1,1;0,0"
BINARY_BANK = "item,a,b;q1,1.5,-1;q2,0.5,1"
GRADED_BANK = "item,model,a,b1,b2,categories;q1,grm,1.5,-1,1,{0};q2,grm,0.5,0,2,{1}"
RATING_DATA = "q1,q2;2,0;1,2;0,1"


def write_files(**contents):
    """Write each frame, or text with ; between its lines, to the CSV file of its keyword."""
    for stem, content in contents.items():
        text = (
            content.replace(";", "\n") if isinstance(content, str) else content.to_csv(index=False)
        )
        Path(f"{stem}.csv").write_text(text, encoding="utf-8")


def fill_placeholder(message, condition, placeholder, value):
    """Return the option that `message` offers after `condition`, with `value` as its argument."""
    flag, argument = extract_offered_options(message, condition)
    assert argument == placeholder
    return [flag, value]


@pytest.fixture
def get_refusal(run_command):
    """Return a function that runs a command which must be refused, and returns the message."""
    return lambda *arguments: " ".join(run_command(*arguments, status=2).output.split())


@pytest.fixture
def capture_result(run_command, monkeypatch):
    """Return a function that runs a command, and returns the result of its API function."""

    def run_and_capture(command_line, *arguments):
        name = command_line.split()[0]
        function = getattr(fastirt, name)
        results = []

        def record_result(*positional_arguments, **keywords):
            results.append(function(*positional_arguments, **keywords))
            return results[-1]

        with monkeypatch.context() as patch:
            patch.setattr(fastirt, name, record_result)
            run_command(command_line, *arguments)
        return results[0]

    return run_and_capture


@pytest.fixture
def read_patterns(capture_result):
    """Return a function that returns the response patterns that `check` reads from data.csv."""
    return lambda *arguments: format_patterns(
        capture_result("check data.csv", *arguments).statistics.responses
    )


@pytest.fixture
def score_files(run_command):
    """Return a function that writes `data` and `bank`, and returns the output of `score`."""

    def write_and_score(data, bank, *arguments):
        write_files(data=data, bank=bank)
        return run_command(SCORE, *arguments).stdout

    return write_and_score


def read_item_column(run, name):
    """Return the column `name` of the item table of `run`, by item."""
    table = run.table("items")
    return dict(zip(table["item"], table[name], strict=True))


@pytest.mark.parametrize(
    ("data", "model", "expected"),
    [
        (SCALE[["q1", "q3"]], "2pl", ["rasch", "rasch"]),
        (SCALE[["q0", "q2", "q4"]], "3pl", ["2pl"] * 3),
        (SCALE.assign(q0=SCALE["q0"] + SCALE["q4"])[["q0", "q2"]], "2pl,grm", ["pcm", "rasch"]),
    ],
)
def test_offered_model_is_identified(get_refusal, capture_result, data, model, expected):
    write_files(data=data)
    command = f"{FIT} --model {model}"
    options = extract_offered_options(get_refusal(command), "Add items")
    assert list(read_item_column(capture_result(command, *options), "model").values()) == expected


def test_offered_reference_group_sets_the_scale(get_refusal, capture_result):
    write_files(data=SCALE.assign(form=np.where(np.arange(60) == 30, "a", "b")))
    command = f"{FIT} --group form --reference a"
    options = extract_offered_options(get_refusal(command), "too small")
    assert options == ["--reference", "b"]
    table = capture_result(command, *options).table("population")
    rows = zip(table["parameter"], table["label"], table["estimate"], strict=True)
    assert {name: value for name, label, value in rows if label == "b"} == {"mean": 0, "sd": 1}


@pytest.mark.parametrize(
    ("anchor_option", "replaced_flags"),
    [("", "--group"), ("--anchor bank.csv", "--group and --anchor")],
)
def test_unlinked_groups_are_fitted_separately(
    get_refusal, capture_result, anchor_option, replaced_flags
):
    write_files(data=BOOKLETS, bank="item,model,b;q0,rasch,-1")
    command = f"{FIT} --model rasch"
    message = get_refusal(f"{command} --group form {anchor_option}")
    options = extract_offered_options(message, "separately")
    assert message.endswith(f"in place of {replaced_flags}.")
    study = capture_result(command, *options)
    assert list(study.runs) == ["a", "b"]
    for label, items in {"a": ["q0", "q1"], "b": ["q2", "q3"]}.items():
        persons = study.runs[label].table("persons")
        assert persons["n"].tolist() == [2] * 60
        assert np.corrcoef(persons["theta"], SCALE[items].sum(axis=1))[0, 1] > 0.9


def test_anchors_link_the_booklets(get_refusal, capture_result):
    write_files(data=BOOKLETS.drop(columns="form"), bank="item,model,b;q0,rasch,-1;q2,rasch,0.5")
    command = f"{FIT} --model rasch"
    options = fill_placeholder(get_refusal(command), "Link them", "BANK", "bank.csv")
    difficulties = read_item_column(capture_result(command, *options), "b1")
    assert (difficulties["q0"], difficulties["q2"]) == pytest.approx((-1, 0.5))
    assert difficulties["q1"] > -1
    assert difficulties["q3"] > 0.5


def test_needless_reversal_is_omitted(get_refusal, read_patterns):
    write_files(data=pd.concat([SCALE] * 2))
    assert "Omit --reverse" in get_refusal("check data.csv --reverse q2")
    assert read_patterns() == format_score_patterns(pd.concat([SCALE] * 2))


def test_categories_in_the_opposite_order_are_omitted(get_refusal, score_files):
    expected = score_files(RATING_DATA, GRADED_BANK.format("0|1|2", "0|1|2"))
    data = "q1,q2;1,3;2,1;3,2"
    bank = GRADED_BANK.format("3|2|1", "3|2|1")
    write_files(data=data, bank=bank)
    assert "Omit --categories" in get_refusal(f"{SCORE} --categories 1,2,3")
    assert score_files(data, bank) == expected


def test_item_of_unknown_direction_is_reversed_once(get_refusal, score_files):
    expected = score_files(RATING_DATA, GRADED_BANK.format("0|1|2", "0|1|2"))
    data = "q1,q2;hot,hot;warm,cold;cold,warm"
    bank = GRADED_BANK.format("cold|warm|hot", "hot|warm|cold")
    write_files(data=data, bank=bank)
    message = get_refusal(f"{SCORE} --reverse q2")
    assert re.search("'q2'.*Omit it from --reverse.*before reversal with --categories", message)
    assert score_files(data, bank) == expected
    assert score_files(data, bank, "--reverse", "q2", "--categories", "cold,warm,hot") == expected


def test_mirt_rating_scale_model_is_named(get_refusal, score_files):
    # In mirt's rsm, the logit of each step is theta - b + c.
    steps = "item,model,b1,b2;q1,pcm,1,-1;q2,pcm,0.5,-1.5"
    expected = score_files(RATING_DATA, steps, "--categories", "0,1,2")
    bank = ",a1,b1,b2,c;q1,1,1,-1,0;q2,1,1,-1,0.5"
    write_files(bank=bank)
    options = extract_offered_options(get_refusal(f"{SCORE} --categories 0,1,2"), "If it is rsm")
    assert score_files(RATING_DATA, bank, "--categories", "0,1,2", *options) == expected


def test_winsteps_unit_is_given_as_the_scaling_constant(get_refusal, capture_result):
    write_files(data=BINARY_DATA, bank="item,model,b;q1,rasch,0.5;q2,rasch,-1")
    expected = capture_result(SCORE)
    write_files(bank="NAME,MEASURE,COUNT,SCORE,MODLSE;q1,55,40,20,3.5;q2,40,40,30,3.9")
    command = "score data.csv --bank bank.csv --prior theta=normal(50,10)"
    assert "pass 1 / USCALE to --scaling-constant" in get_refusal(command)
    scores = capture_result(f"{command} --scaling-constant 0.1")
    assert scores["theta"] == pytest.approx(50 + 10 * expected["theta"], abs=1e-3)
    assert scores["sd"] == pytest.approx(10 * expected["sd"], abs=1e-3)


def test_reversed_column_is_replaced_by_the_option(get_refusal, score_files):
    expected = score_files(BINARY_DATA, BINARY_BANK)
    write_files(bank="item,a,b,reversed;q1,1.5,-1,0;q2,0.5,1,1")
    assert re.search("Delete the column.*with --reverse", get_refusal(SCORE))
    assert score_files("q1,q2;1,1;1,0;0,1", BINARY_BANK, "--reverse", "q2") == expected


def test_conflicting_model_is_omitted(get_refusal, score_files):
    thresholds = "item,a,b1,b2;q1,1.5,-1,1;q2,0.5,0,2"
    expected = score_files(RATING_DATA, thresholds, "--model", "grm", "--categories", "0,1,2")
    bank = GRADED_BANK.format("0|1|2", "0|1|2")
    write_files(bank=bank)
    assert "Omit --model" in get_refusal(f"{SCORE} --model gpcm")
    assert score_files(RATING_DATA, bank) == expected


def test_one_dimension_of_a_bank_is_scored(get_refusal, score_files):
    expected = score_files(BINARY_DATA, BINARY_BANK)
    data = "q1,q2,q3;1,0,1;1,1,0;0,0,1"
    bank = "item,a,b,trait;q1,1.5,-1,anxiety;q2,0.5,1,anxiety;q3,2,0,anger"
    write_files(data=data, bank=bank)
    assert re.search("only its rows.*header with 'note' and.*--items", get_refusal(SCORE))
    assert score_files(data, bank.rpartition(";")[0]) == expected
    assert score_files(data, bank.replace("trait", "note_trait"), "--items", "q1,q2") == expected


@pytest.mark.parametrize(
    ("last_row", "flag", "codes", "expected"),
    [
        ("4,3,2", "--categories", "0,1,2,3,4", "432"),
        ("77,88,1", "--missing", "77,88", "..1"),
        ("77,88,1", "--wrong", "77,88", "001"),
    ],
)
def test_row_with_listed_codes_is_a_person(
    get_refusal, read_patterns, last_row, flag, codes, expected
):
    write_files(data=f"id,q1,q2,q3;a,1,0,1;b,1,1,0;c,0,1,1;d,1,0,0;e,1,1,0;f,{last_row}")
    assert re.search(f"list its codes in .*{flag}", get_refusal("check data.csv"))
    assert read_patterns(flag, codes) == f"101 110 011 100 110 {expected}"


def test_item_info_gives_the_categories_of_each_item(get_refusal, capture_result):
    # Too many categories to list in a --recode.
    scores = SCALE[["q0"]].assign(q1=np.arange(60) // 2)
    labels = "|".join(str(score / 4) for score in range(30))
    write_files(
        data=scores.assign(q1=scores["q1"] / 4),
        info=f"item,categories;q0,0|1;q1,{labels}",
    )
    command = "check data.csv --items q0,q1"
    options = fill_placeholder(get_refusal(command), "each item's", "FILE", "info.csv")
    responses = capture_result(command, *options).statistics.responses
    assert build_category_matrix(responses, -1).tolist() == scores.to_numpy().tolist()


def test_item_info_names_the_characters_of_response_strings(get_refusal, run_command, score_files):
    expected = score_files("id,q1,q2;a,1,0;b,1,1;c,0,0", BINARY_BANK)
    write_files(
        data="id,r;a,011;b,101;c,010",
        bank=BINARY_BANK.replace("q1", "add").replace("q2", "sub"),
        info="item;sub;pilot;add",
    )
    command = f"{SCORE} --response-string r"
    options = fill_placeholder(get_refusal(command), "Name the items", "FILE", "info.csv")
    assert run_command(command, *options).stdout == expected


def test_key_scores_options_for_a_binary_bank(get_refusal, score_files):
    expected = score_files(BINARY_DATA, BINARY_BANK)
    data = "q1,q2;A,A;A,B;B,A"
    write_files(data=data, key="item,key;q1,A;q2,B")
    options = fill_placeholder(get_refusal(SCORE), "multiple-choice", "FILE", "key.csv")
    assert score_files(data, BINARY_BANK, *options) == expected


def test_key_replaces_binary_categories(get_refusal, read_patterns):
    write_files(data="q1,q2;A,A;A,B;B,A", key="item,key;q1,A;q2,B")
    message = get_refusal("check data.csv --categories 0,1")
    assert "in place of --categories" in message
    options = fill_placeholder(message, "multiple-choice", "FILE", "key.csv")
    assert read_patterns(*options) == "10 11 00"


CROSSED_RATINGS = pd.DataFrame(
    [(row // 5, row % 5, (row // 5 + row % 5) // 2) for row in range(25)],
    columns=["pain", "mood", "sleep"],
)
LAYOUT_CASES = {
    "unique pairs": (CROSSED_RATINGS, "each row is a person", "pain,mood,sleep", CROSSED_RATINGS),
    "item heading": ("item,q1,q2;a,0,1;b,1,1;c,0,0", "name items", "q1,q2", "01 11 00"),
    "repeated IDs": (
        "id,add,sub" + ";a,0,1;b,1,1;c,0,0;d,1,0" * 2,
        "repeat",
        "add,sub",
        " ".join(["01 11 00 10"] * 2),
    ),
    "repeated IDs and a background column": (
        "id,age,add,sub;a,30,0,1;a,31,1,1;b,40,0,0;b,41,1,0",
        "not look like items",
        "add,sub",
        "01 11 00 10",
    ),
    "strings": ("q1,q2,code;0,1,ABAB;1,1,BABA;0,0,AABB", "one character", "q1,q2", "01 11 00"),
    "background names": ("age,grade;0,1;1,1;0,0", "not look like items", "age,grade", "01 11 00"),
}


@pytest.mark.parametrize(
    ("data", "problem", "items", "expected"), LAYOUT_CASES.values(), ids=LAYOUT_CASES
)
def test_named_items_override_the_layout_checks(
    get_refusal, read_patterns, data, problem, items, expected
):
    write_files(data=data)
    assert re.search(f"{problem}.*[Nn]ame the items with --items", get_refusal("check data.csv"))
    patterns = expected if isinstance(expected, str) else format_score_patterns(expected)
    assert read_patterns("--items", items) == patterns
