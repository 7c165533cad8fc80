"""Each option that a refusal offers is extracted from the message and run on the command line."""

import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import fastirt
from tests.readers.helpers import CASE_DIRECTORY, format_patterns, format_score_patterns, read_case

# A flag that takes no value, or a flag and its value, which ends before the sentence's punctuation.
OPTION_PATTERN = r"--(?:signed|pad-rows|items-in-rows)|--[a-z-]+ (?:'[^']*'|\S+?(?=[.,)]*(?:\s|$)))"

CLEAN = read_case("clean.csv", index_col="id")
RATINGS = pd.DataFrame(np.random.default_rng(1).integers(1, 6, (120, 4))).add_prefix("q")
ZEROS = read_case("zero_for_missing.csv")
HALF_POINTS = read_case("half_points.csv")
COMPOUND = read_case("compound_item.csv")
CASTS = read_case("cast_codes.csv").pivot_table("code", "member", "vote", sort=False)
OMITS = read_case("omits.csv", index_col="id")
OMITS_SCORES = OMITS.astype(object).eq(read_case("omits_key.csv")["key"].tolist())
THETA = np.linspace(-3, 3, 120)[:, None]
SCALE = pd.DataFrame(np.linspace(-1, 1, 5) < THETA, dtype=int).add_prefix("q")
ONE_REVERSED = SCALE.assign(q2=1 - SCALE["q2"])
TWO_BOOKLETS = pd.concat([SCALE[["q0", "q1"]], SCALE[["q2", "q3"]][::2]])
MIXED_SCALES = RATINGS.assign(q4=np.arange(120) % 10 + 1)
KEY = "item,key|q1,A|q2,B"
NUMERIC_KEY = "item,key|q1,1|q2,2"
REPEATS = "p,i,y|a,q1,1|a,q2,0|b,q1,0|b,q2,1|a,q1,0"


def set_cell(frame, value, column="q1"):
    """Return a copy of `frame` with `value` in the sixth row of `column`."""
    frame = frame.astype(object)
    frame.iloc[5, frame.columns.get_loc(column)] = value
    return frame


class Case(NamedTuple):
    """`data` is refused under `options`; the remedy after `condition` gives the item `scores`."""

    data: object
    condition: str
    scores: object
    options: str = ""
    key: str | None = None
    category_counts: list[int] | None = None
    placeholder: tuple[str, str] = ("", "")


MISSING = "a missing response"
CATEGORY = "a response category"
CASES = {
    "rare zero, missing": Case("zero_for_missing.csv", MISSING, ZEROS.where(ZEROS > 0) - 1),
    "rare zero, wrong": Case("zero_for_missing.csv", r"\(or", (ZEROS - 1).clip(0)),
    "rare zero, category": Case("zero_for_missing.csv", CATEGORY, ZEROS),
    "rare zero beside binary items": Case(
        set_cell(RATINGS, 0).assign(q4=SCALE["q0"]),
        MISSING,
        set_cell(RATINGS - 1, np.nan).assign(q4=SCALE["q0"]),
    ),
    "rare maximum, missing": Case(
        set_cell(SCALE, 2), MISSING, set_cell(SCALE, np.nan), category_counts=[2] * 5
    ),
    "rare maximum, category": Case(
        set_cell(SCALE, 2), CATEGORY, set_cell(SCALE, 2), category_counts=[2, 3, 2, 2, 2]
    ),
    "gap, missing": Case(set_cell(RATINGS, 9), MISSING, set_cell(RATINGS - 1, np.nan)),
    "gap, category": Case(set_cell(RATINGS, 7), CATEGORY, set_cell(RATINGS, 7) - 1),
    "second missing code": Case(
        set_cell(set_cell(RATINGS, 9), 8, "q2"),
        MISSING,
        set_cell(set_cell(RATINGS - 1, np.nan), np.nan, "q2"),
        "--missing 9",
    ),
    "code that is a category elsewhere": Case(
        set_cell(MIXED_SCALES, 9), MISSING, set_cell(MIXED_SCALES - 1, np.nan)
    ),
    "points": Case(SCALE * [1, 5, 1, 5, 1], CATEGORY, SCALE, category_counts=[2] * 5),
    "slider": Case((RATINGS - 1) * 25, CATEGORY, RATINGS - 1, category_counts=[5] * 4),
    "negative categories": Case(RATINGS - 3, CATEGORY, RATINGS - 1),
    "negative code": Case(set_cell(RATINGS, -9), MISSING, set_cell(RATINGS - 1, np.nan)),
    "word among numbers": Case(set_cell(SCALE, "Absent"), MISSING, set_cell(SCALE, np.nan)),
    "half points": Case(
        "half_points.csv",
        "an empty cell",
        HALF_POINTS.assign(q4=2 * HALF_POINTS["q4"]),
        category_counts=[2, 2, 2, 3, 2, 3],
    ),
    "known words": Case("q1,q2|often,never|sometimes,always", "unknown", "20 13"),
    "unknown words": Case(
        "q1,q2|hot,cold|warm,hot",
        "in order",
        "20 12",
        placeholder=("LOWEST,...,HIGHEST", "cold,warm,hot"),
    ),
    "code beyond --categories": Case(
        set_cell(RATINGS, 6), MISSING, set_cell(RATINGS - 1, np.nan), "--categories 1,2,3,4,5"
    ),
    "cast codes": Case(
        "cast_codes.csv",
        "but --categories has 6, 1",
        CASTS <= 3,
        "--long member,vote,code --categories 6,1 --signed",
        placeholder=("CODE=CATEGORY", "1|2|3=1,4|5|6=6"),
    ),
    "unlisted code, missing": Case("q1,q2|1,4|4,0", MISSING, "10 0.", "--recode 1=1,4=0"),
    "unlisted code, score": Case("q1,q2|1,4|4,0", "that score", "10 00", "--recode 1=1,4=0"),
    "omissions, wrong": Case("omits.csv", "as wrong", OMITS_SCORES, "--key omits_key.csv"),
    "omissions, missing": Case(
        "omits.csv", "leave them out", OMITS_SCORES.where(OMITS.notna()), "--key omits_key.csv"
    ),
    "omissions beside a code": Case("q1,q2|A,X|,B|B,B", "as wrong", "10 01 01", "--wrong X", KEY),
    "unknown option, missing": Case("q1,q2|A,X|B,B", MISSING, "1. 01", key=KEY),
    "unknown option, distractor": Case("q1,q2|A,X|C,B", "a distractor", "10 01", key=KEY),
    "unknown option, other": Case("q1,q2|A,X|Y,B", r"distractor, pass \S+ \S+", "10 01", key=KEY),
    "no key, exclude": Case("q1,q2,q3|A,B,C|B,B,A", "Add it", "11 01", key=KEY),
    "no key, scored": Case("q1,q2,q3|1,2,3|2,2,1", "item scores", "112 010", key=NUMERIC_KEY),
    "long, unnamed": Case(
        "triples.csv",
        "one response",
        read_case("triples.csv", header=None).pivot_table(2, 0, 1),
    ),
    "long, named": Case("cast_codes.csv", "one response", CASTS - 1, "--signed"),
    "long, compound": Case(
        "compound_item.csv",
        "one response",
        COMPOUND.pivot_table("yes", "member", ["term", "vote"], sort=False),
    ),
    "long, item column": Case("id,item,y|a,q1,0|a,q2,1|b,q1,1", "one response", "01 1."),
    "long, repeated IDs": Case("id,task,y|a,x,0|a,z,1|b,x,1|b,z,1", "one response", "01 11"),
    "compound item": Case(
        "compound_item.csv",
        "already has a response",
        COMPOUND.pivot_table("yes", "member", ["term", "vote"], sort=False),
        "--long member,vote,yes",
    ),
    "compound person": Case(
        "compound_item.csv",
        "taken again",
        COMPOUND.pivot_table("yes", ["term", "member"], "vote", sort=False),
        "--long member,vote,yes",
    ),
    "repeats, first": Case(REPEATS, "counts", "10 01", "--long p,i,y"),
    "repeats, last": Case(REPEATS, "first or", "00 01", "--long p,i,y"),
    "items in rows": Case("item,ann,bob|q1,0,1|q2,1,1", "one item", "01 11"),
    "other columns": Case("third_column_id.csv", "only those", CLEAN),
    "every column": Case("q1,q2,q3,marks|1,0,1,2|0,0,1,1", "every column", "1012 0011"),
    "frequencies": Case("q1,q2,q3,n|1,0,1,7|0,0,1,0|0,1,1,3", "number of persons", "101 011"),
    "free text": Case(
        pd.concat([SCALE] * 3).assign(q9=[f"text {row}" for row in range(360)]),
        "not an item",
        pd.concat([SCALE] * 3),
        "--items q*",
    ),
    "summary row": Case("id,q1,q2|a,1,0|b,1,1|Total,2,1", "Delete it", "10 11"),
    "two summary rows": Case(
        "id,q1,q2|a,1,0|b,1,1|c,0,1|d,0,0|e,1,0|mean,0.6,0.4|sd,0.55,0.55",
        "Delete it",
        "10 11 01 00 10",
    ),
    "repeated header": Case("id,q1,q2|a,1,0|id,q1,q2|b,1,1", "Delete it", "10 11"),
    "string beside an ID": Case("winsteps.txt", "one character", CLEAN),
    "string alone": Case("strings.dat", "one character", CLEAN),
    "option strings": Case("option_strings.csv", "one character", CLEAN, "--key key.csv"),
    "short strings": Case(
        "id,r|a,AB|b,BB|c,A", "last responses", "11 01 10", "--response-string r --wrong blank", KEY
    ),
    "reversed item": Case(ONE_REVERSED, "reverse-keyed", SCALE),
    "second reversed item": Case(
        ONE_REVERSED.assign(q0=1 - SCALE["q0"]), "reverse-keyed", SCALE, "--reverse q0"
    ),
    "signed": Case(ONE_REVERSED, "or pass", ONE_REVERSED),
    "miskeyed item": Case(
        ONE_REVERSED + 1,
        "no option is correct",
        SCALE.drop(columns="q2"),
        key="item,key|q0,2|q1,2|q2,2|q3,2|q4,2",
    ),
    "unlinked booklets": Case(TWO_BOOKLETS, "the first", TWO_BOOKLETS[["q0", "q1"]]),
    "word that is a response": Case(
        set_cell(SCALE, "half"),
        "If it is a response",
        set_cell(SCALE, 1),
        placeholder=("CODE=SCORE", "half=1"),
    ),
    "words beside declared items": Case(
        "q1,q2,q3|1,1,good|0,1,weak",
        "Give the item score",
        "111 010",
        "--item-info item_info.csv",
        placeholder=("ITEMS:CODE=SCORE", "q3:weak=0,good=1"),
    ),
    "options without a key": Case(
        "option_strings.csv",
        "HIGHEST, or",
        CLEAN,
        "--response-string responses",
        placeholder=("FILE", "key.csv"),
    ),
    "another scale": Case(
        RATINGS,
        "the whole scale",
        RATINGS - 1,
        "--categories 0,1,2,3,4",
        placeholder=("LOWEST,...,HIGHEST", "1,2,3,4,5"),
    ),
    "key row": Case("id,q1,q2|KEY,2,1|a,2,3|b,1,1|c,3,2", "Delete it", "12 00 21"),
    "key row that differs": Case("id,q1,q2|KEY,B,B|a,A,B|b,B,B", "Delete it", "11 01", key=KEY),
    "short rows": Case("id,q1,q2,q3|a,1,0,1|b,0,1|c,1,1,0", "trailing", "101 01. 110"),
    "numbers as names": Case("1,2,3|1,2,3|2,1,3|3,3,1|2,2,2", "responses", "012 102 220 111"),
    "numbers as responses": Case("1,2,3|1,2,3|2,1,3|3,3,1", "are names", "012 012 102 220"),
}


def write_data(data):
    """Write the fixture name, text or frame `data` to the working directory. Return its name."""
    if isinstance(data, pd.DataFrame):
        data.to_csv("data.csv", index=False)
    elif "|" in data:
        Path("data.csv").write_text(data.replace("|", "\n"), encoding="utf-8")
    else:
        return data
    return "data.csv"


def extract_offered_options(message, condition):
    """Return the arguments of the first options that `message` offers after `condition`."""
    pattern = rf"(?:{condition}).*?((?:{OPTION_PATTERN})(?: (?:{OPTION_PATTERN}))*)"
    match = re.search(pattern, message)
    assert match, message
    return shlex.split(match[1])


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_offered_option_gives_the_right_scores(run_command, monkeypatch, case):
    shutil.copytree(CASE_DIRECTORY, ".", dirs_exist_ok=True)
    Path("item_info.csv").write_text("item,categories\nq1,0|1\nq2,0|1\nq3,\n", encoding="utf-8")
    arguments = [write_data(case.data), *case.options.split()]
    if case.key is not None:
        Path("own_key.csv").write_text(case.key.replace("|", "\n"), encoding="utf-8")
        arguments += ["--key", "own_key.csv"]
    message = " ".join(run_command("check", *arguments, status=2).output.split())
    offered_options = extract_offered_options(message, case.condition)
    placeholder, replacement = case.placeholder
    if placeholder:
        offered_options[offered_options.index(placeholder)] = replacement

    reports = []
    check = fastirt.check

    def record_report(**keywords):
        reports.append(check(**keywords))
        return reports[-1]

    monkeypatch.setattr(fastirt, "check", record_report)
    run_command("check", *arguments, *offered_options)
    responses = reports[0].statistics.responses
    expected = case.scores if isinstance(case.scores, str) else format_score_patterns(case.scores)
    assert format_patterns(responses) == expected
    if case.category_counts is not None:
        assert responses.category_counts.tolist() == case.category_counts


@pytest.mark.parametrize(
    ("data", "options", "harmful_flags"),
    [
        ("half_points.csv", "", ["--missing", "--wrong", "--categories"]),
        ("q1,q2,q3|yes,no,2|no,no,0|no,yes,1", "", ["--missing", "--wrong"]),
        (SCALE * [1, 5, 1, 5, 1], "", ["--missing", "--wrong", "--categories"]),
        (set_cell(MIXED_SCALES, 9), "", ["--missing"]),
        ("cast_codes.csv", "--long member,vote,code --categories 6,1", ["--missing"]),
        ("compound_item.csv", "--long member,vote,yes", ["--repeats"]),
    ],
)
def test_option_that_would_discard_responses_is_not_offered(
    run_command, data, options, harmful_flags
):
    shutil.copytree(CASE_DIRECTORY, ".", dirs_exist_ok=True)
    message = run_command("check", write_data(data), *options.split(), status=2).output
    assert [flag for flag in harmful_flags if flag in message] == []


class BankCase(NamedTuple):
    """`bank` is refused under `options`; the remedy after `condition` makes it `equivalent`."""

    bank: str
    condition: str
    equivalent: str
    data: str
    options: str = ""


BINARY_DATA = "q1,q2|1,0|1,1"
RATING_DATA = "q1,q2|2,0|1,2"
ZERO_BASED = "--categories 0,1,2"
THRESHOLDS = "item,a,b1,b2|q1,1.5,-1,1|q2,0.5,0,2"
GRADED = "item,model,a,b1,b2|q1,grm,1.5,-1,1|q2,grm,0.5,0,2"
PARTIAL_CREDIT = GRADED.replace("grm", "gpcm")
TWO_PARAMETER = "item,a,b|q1,1.5,-1|q2,0.5,1"
BANK_CASES = {
    "graded": BankCase(THRESHOLDS, "Pass", GRADED, RATING_DATA, ZERO_BASED),
    "partial credit": BankCase(THRESHOLDS, "grm or", PARTIAL_CREDIT, RATING_DATA, ZERO_BASED),
    "categories from 0": BankCase(THRESHOLDS, "1,2,3 or", GRADED, RATING_DATA, "--model grm"),
    "categories from 1": BankCase(THRESHOLDS, "Pass", GRADED, "q1,q2|3,1|2,3", "--model grm"),
    "mirt intercepts": BankCase(
        ",a1,d1,d2|q1,1.5,1.5,-1.5|q2,0.5,0,-1", "is graded", GRADED, RATING_DATA, ZERO_BASED
    ),
    "no slopes": BankCase("item,b|q1,-1|q2,1", "are 1", "item,a,b|q1,1,-1|q2,1,1", BINARY_DATA),
    "normal metric": BankCase(
        "item,a,b,link|q1,1,-1,probit|q2,2,1,probit",
        "Pass",
        "item,a,b|q1,1.7,-1|q2,3.4,1",
        BINARY_DATA,
    ),
    "unequal binary slopes": BankCase(
        TWO_PARAMETER, "Pass", TWO_PARAMETER, BINARY_DATA, "--model rasch"
    ),
    "unequal polytomous slopes": BankCase(
        THRESHOLDS, "binary items, or", PARTIAL_CREDIT, RATING_DATA, f"--model pcm {ZERO_BASED}"
    ),
}


@pytest.mark.parametrize("case", BANK_CASES.values(), ids=BANK_CASES)
def test_offered_option_gives_the_scores_of_the_equivalent_bank(run_command, case):
    Path("bank.csv").write_text(case.bank.replace("|", "\n"), encoding="utf-8")
    Path("equivalent.csv").write_text(case.equivalent.replace("|", "\n"), encoding="utf-8")
    command = "score data.csv --prior theta=normal(0,1) --bank"
    write_data(case.data)
    arguments = ["bank.csv", *case.options.split()]
    message = " ".join(run_command(command, *arguments, status=2).output.split())
    result = run_command(command, *arguments, *extract_offered_options(message, case.condition))
    write_data(BINARY_DATA if case.data == BINARY_DATA else RATING_DATA)
    options = [] if case.data == BINARY_DATA else ZERO_BASED.split()
    assert result.stdout == run_command(command, "equivalent.csv", *options).stdout
