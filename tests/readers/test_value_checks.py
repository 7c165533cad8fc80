"""Columns, rows and codes that only their values show not to be items, persons or categories."""

import numpy as np
import pandas as pd
import pytest

from fastirt.errors import InputError
from tests.readers.helpers import (
    CASE_DIRECTORY,
    extract_contents,
    format_patterns,
    format_score_patterns,
    generate_likert_frame,
    read_case,
)

CLEAN = read_case("clean.csv", index_col="id")
RATINGS = generate_likert_frame(100).astype(float)
WITH_BLANKS = RATINGS.mask(np.random.default_rng(1).random(RATINGS.shape) < 0.05)


@pytest.mark.parametrize(
    ("file_name", "options", "note"),
    [
        ("total_column.csv", {}, "excluded: Raw score"),
        ("max_points_row.csv", {}, "'Max points' has the maximum scores"),
        ("key_row.csv", {"key": CASE_DIRECTORY / "key.csv"}, "'KEY' has the answer key"),
    ],
)
def test_case_gives_the_clean_responses(read_data, file_name, options, note):
    responses = read_data(CASE_DIRECTORY / file_name, **options)
    person_ids, _, scores = extract_contents(responses)
    assert (person_ids, scores) == (CLEAN.index.tolist(), CLEAN.to_numpy().tolist())
    assert note in responses.read_metadata.notes[0]


def test_id_is_found_in_the_third_column(read_data):
    responses = read_data(CASE_DIRECTORY / "third_column_id.csv", items="q*")
    assert (
        responses.person_ids.tolist() == read_case("third_column_id.csv", dtype=str)["MRN"].tolist()
    )
    assert responses.read_metadata.notes[0].startswith("Persons are identified by column 'MRN'")


@pytest.mark.parametrize(
    ("frame", "total"),
    [
        (RATINGS, RATINGS.sum(axis=1)),
        (RATINGS, RATINGS.mean(axis=1).round(2)),
        (RATINGS, RATINGS["q1"] + RATINGS["q4"] + 6 - RATINGS["q5"]),
        (WITH_BLANKS, WITH_BLANKS.sum(axis=1)),
        (WITH_BLANKS, WITH_BLANKS.mean(axis=1).round(2)),
    ],
    ids=["total", "mean", "subscale with a reversed item", "blank as 0", "prorated"],
)
@pytest.mark.parametrize("options", [{}, {"items": "q*"}])
def test_total_is_no_item_whatever_its_name(read_data, frame, total, options):
    responses = read_data(frame.assign(q7=total), **options)
    assert format_patterns(responses) == format_score_patterns(frame - 1)


def test_wide_item_that_is_no_total_is_kept(read_data):
    noise = np.random.default_rng(1).integers(0, 2, len(CLEAN))
    assert read_data(CLEAN.assign(q7=CLEAN.sum(axis=1) + noise)).item_count == 7
    assert read_data(CLEAN.assign(q7=CLEAN.sum(axis=1)), items="q[1-6],q7").item_count == 7


def test_status_column_is_no_item(read_data):
    frame = read_case("redcap.csv", index_col="record_id")
    expected = format_score_patterns(frame.iloc[:, :6])
    assert format_patterns(read_data(CASE_DIRECTORY / "redcap.csv")) == expected
    with pytest.raises(InputError, match="phq_done does not look like"):
        read_data(frame.rename(columns={"phq_complete": "phq_done"}).reset_index(drop=True))


def test_essay_is_an_item_beside_a_numbered_series(read_data):
    assert format_patterns(read_data("q1,q2,q3,essay|1,0,1,2|0,0,1,1")) == "1012 0011"


def test_multidigit_codes_are_not_taken_for_single_digits(read_data):
    frame = generate_likert_frame(item_count=3).set_axis(["calm", "tense", "rested"], axis=1)
    with pytest.raises(InputError, match="ward does not look like"):
        read_data(frame.assign(ward=[12, 23, 34] * 20))


def test_list_of_triples_is_rejected(read_data):
    triples = read_case("triples.csv", header=None).to_numpy().tolist()
    with pytest.raises(InputError, match="--long item1,item2,item3"):
        read_data(triples)
    responses = read_data(triples, long="item1,item2,item3")
    assert (responses.person_count, responses.item_count) == (50, 6)


def test_person_named_like_a_reference_row_is_never_dropped(read_data):
    assert read_data("name,q1,q2|Max,1,1|Ann,0,1").person_count == 2
    with pytest.raises(InputError, match="change the ID"):
        read_data("name,q1,q2|Key,0,0|Ann,1,1")


@pytest.mark.parametrize(
    ("frequencies", "is_rejected"),
    [
        ([200, 200, 200, 200, 200, 10], True),
        ([500, 500, 4], True),
        ([2000, 500, 100, 8], False),
        ([600, 380, 20], False),
        ([10, 20, 10, 1], False),
    ],
)
def test_rare_code_beyond_the_scale_is_no_category(read_data, frequencies, is_rejected):
    values = np.random.default_rng(1).permutation(np.repeat(range(len(frequencies)), frequencies))
    frame = pd.DataFrame({"q1": values, "q2": values[::-1]})
    if is_rejected:
        with pytest.raises(InputError, match=f"seems to end at {len(frequencies) - 2}"):
            read_data(frame)
    else:
        assert read_data(frame).category_counts.tolist() == [len(frequencies)] * 2


WORD_ITEMS = CLEAN.set_axis(["sad", "tense", "tired", "worried", "lonely", "angry"], axis=1)
IS_CODED = np.random.default_rng(1).random(CLEAN.shape) < 0.1


@pytest.mark.parametrize(("option", "score"), [("missing", np.nan), ("wrong", 0)])
def test_total_that_skips_a_declared_code_is_no_item(read_data, option, score):
    frame = WORD_ITEMS.mask(IS_CODED, 9).assign(raw=WORD_ITEMS.mask(IS_CODED).sum(axis=1))
    responses = read_data(frame, **{option: 9})
    assert format_patterns(responses) == format_score_patterns(CLEAN.mask(IS_CODED, score))


def test_total_of_yes_and_no_is_no_item(read_data):
    frame = WORD_ITEMS.map(["no", "yes"].__getitem__).assign(raw=CLEAN.sum(axis=1))
    assert format_patterns(read_data(frame)) == format_score_patterns(CLEAN)


def test_total_with_one_addition_error_is_no_item(read_data):
    frame = WORD_ITEMS.assign(raw=CLEAN.sum(axis=1) + (np.arange(len(CLEAN)) == 4))
    assert format_patterns(read_data(frame)) == format_score_patterns(CLEAN)


@pytest.mark.parametrize("person_count", [20, 40])
def test_numbered_subscale_totals_are_no_items(read_data, person_count):
    items = CLEAN[:person_count]
    frame = items.assign(part1=items.iloc[:, :3].sum(axis=1), part2=items.iloc[:, 3:].sum(axis=1))
    assert format_patterns(read_data(frame)) == format_score_patterns(items)


@pytest.mark.parametrize(
    ("name", "is_item"),
    [
        ("Essay score", True),
        ("short_answer_2b", True),
        ("essay_topic", False),
        ("essay_rater", False),
        ("open_time", False),
    ],
)
def test_column_that_describes_an_essay_is_no_item(read_data, name, is_item):
    responses = read_data(f"q1,q2,{name}|A,B,2|B,B,1|A,A,0", key="item,key|q1,A|q2,B")
    assert (name in responses.item_names) == is_item


@pytest.mark.parametrize(
    ("thresholds", "message"),
    [([-1, 0, 2.6], "seems to end at 2"), ([-2.6, 0, 1], "seems to start at 1")],
)
def test_rare_category_of_extreme_persons_is_accepted(read_data, thresholds, message):
    generator = np.random.default_rng(1)
    theta = generator.normal(size=(600, 1))
    frame = pd.DataFrame(theta + generator.normal(size=(600, 10)) > 0, dtype=int).add_prefix("q")
    essay = np.digitize(theta[:, 0] + generator.normal(0, 0.6, 600), thresholds)
    assert read_data(frame.assign(q10=essay)).category_counts[-1] == 4
    with pytest.raises(InputError, match=message):
        read_data(frame.assign(q10=generator.permutation(essay)))


def simulate_named_items(person_count, slope=1.0, seed=1):
    """Return 2PL responses to 12 items whose names form no numbered series."""
    rng = np.random.default_rng(seed)
    logits = slope * (rng.normal(size=(person_count, 1)) - np.linspace(-1, 1, 12))
    names = [letter * 3 for letter in "abcdefghijkl"]
    return pd.DataFrame(logits > rng.logistic(size=logits.shape), columns=names, dtype=int)


@pytest.mark.parametrize("has_total", [False, True])
@pytest.mark.parametrize("is_inverted", [False, True])
def test_pass_fail_column_is_no_item(read_data, has_total, is_inverted):
    items = simulate_named_items(150)
    frame = items.assign(passed=((items.sum(axis=1) >= 7) ^ is_inverted).astype(int))
    if has_total:
        frame["raw"] = items.sum(axis=1)
    responses = read_data(frame)
    assert format_patterns(responses) == format_score_patterns(items)
    assert "excluded: passed" in responses.read_metadata.notes[0]
    assert read_data(frame, items=[*items, "passed"]).item_count == 13


@pytest.mark.parametrize(("person_count", "slope"), [(8, 2), (20, 3), (50, 4), (200, 1000)])
def test_discriminating_item_is_no_pass_fail_column(read_data, person_count, slope):
    for seed in range(20):
        assert read_data(simulate_named_items(person_count, slope, seed)).item_count == 12
