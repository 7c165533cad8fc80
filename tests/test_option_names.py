"""Messages name flags on the command line, and keywords in Python."""

import ast
import re
from pathlib import Path

import pytest

import fastirt
from fastirt.items.families import ITEM_FAMILIES
from fastirt.option_names import PROSE_WORDS, convert_flags_to_keywords
from fastirt.options.fit import FitOptions
from fastirt.options.sampling import SAMPLER_NAMES

CHOICE_VALUES = ("blank", "other", "first", "last", "raw", "scored")
LITERAL_VALUES = {*ITEM_FAMILIES, *SAMPLER_NAMES, *CHOICE_VALUES}
RATINGS = {"q1": [1, 2, 3, 99] * 9, "q2": [2, 1, 3, 3] * 9, "q3": [1, 2, 3, 2] * 9}


@pytest.fixture
def flag_spelling():
    """Replace the fixture of conftest.py, so that these tests see what a Python caller sees."""


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Pass --missing 9.", "Pass missing=9."),
        ("Pass --missing -9, or --wrong 8,9.", "Pass missing=-9, or wrong='8,9'."),
        ("Pass --wrong .a.", "Pass wrong='.a'."),
        ("Pass --id 007 (or --items 'q*,a b').", "Pass id='007' (or items='q*,a b')."),
        ("Pass --items 'it'\"'\"'s'.", 'Pass items="it\'s".'),
        ("Pass --prior 'theta=normal(0,1)'.", "Pass prior='theta=normal(0,1)'."),
        ("Raise --max-iter, or --iter.", "Raise `max_iter`, or `iter`."),
        ("--release needs --anchor.", "`release` needs `anchor`."),
        ("Pass --signed whenever needed.", "Pass signed=True whenever needed."),
        ("Pass --model grm --signed.", "Pass model='grm' signed=True."),
        ("Run `fastirt resume a.h5 --iter 4`.", "Run `fastirt resume a.h5 --iter 4`."),
        ("Found '--x' in a--b.", "Found '--x' in a--b."),
    ],
)
def test_flags_become_keywords(message, expected):
    FitOptions.get_declarations()
    assert convert_flags_to_keywords(message) == expected


def test_the_keyword_that_an_error_offers_works():
    with pytest.raises(fastirt.InputError) as caught:
        fastirt.fit(RATINGS)
    assert "--" not in str(caught.value)
    keyword, value = re.search(r"(missing)=(\d+)", str(caught.value)).groups()
    assert fastirt.check(RATINGS, **{keyword: int(value)}).items["n"].tolist() == [27, 36, 36]


def test_a_warning_names_keywords():
    responses = fastirt.simulate(persons=100, items=4, seed=1)
    with pytest.warns(fastirt.ConvergenceWarning, match=r"with iter=20\b"):
        fastirt.fit(responses, iter=5, seed=1)


def test_the_command_line_names_flags(run_command):
    fastirt.Table(RATINGS).to_csv("ratings.csv")
    assert "--missing 99" in run_command("fit ratings.csv", status=2).stderr


def test_every_word_after_a_flag_is_known_as_prose_or_as_a_value():
    known_words = {*PROSE_WORDS.split(), *LITERAL_VALUES}
    unknown_phrases = []
    for path in Path(fastirt.__file__).parent.rglob("*.py"):
        if path.parent.name in ("cli", "options"):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and node not in docstrings:
                unknown_phrases += [
                    f"{path.name}: {match[0]}"
                    for match in re.finditer(r"--[a-z-]+ ([a-z]+)\b(?![=,]\w)", str(node.value))
                    if match[1] not in known_words
                ]
    assert not unknown_phrases
