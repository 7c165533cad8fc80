"""Test data and conversions shared by the tests of the response reader."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import settings

CASE_DIRECTORY = Path(__file__).parents[1] / "fixtures" / "responses"
FIVE_POINT_LABELS = ("1", "2", "3", "4", "5")
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def build_category_matrix(responses, missing_value):
    """Return the (person, item) category indices, with `missing_value` for no response."""
    matrix = np.full((responses.person_count, responses.item_count), missing_value)
    person_index = np.repeat(np.arange(responses.person_count), responses.response_counts)
    matrix[person_index, responses.item_index] = responses.category_index
    return matrix


def format_patterns(responses):
    """Return each person's response pattern as one word, with . for a missing response."""
    return " ".join(map("".join, build_category_matrix(responses, ".")))


def extract_contents(responses):
    """Return the IDs, the item names and the category indices of `responses` as lists."""
    category_matrix = build_category_matrix(responses, None)
    return responses.person_ids.tolist(), list(responses.item_names), category_matrix.tolist()


def decode_person_column(responses, name):
    """Return each person's label in column `name`, whose labels must be in order of appearance."""
    labels, codes = responses.person_columns[name]
    row_labels = [labels[code] for code in codes]
    assert labels == list(dict.fromkeys(row_labels))
    return row_labels


def generate_likert_frame(person_count=60, item_count=6):
    """Return random ratings from 1 to 5 in the columns q1, q2, ..."""
    ratings = np.random.default_rng(1).integers(1, 6, (person_count, item_count)).astype(object)
    return pd.DataFrame(ratings, columns=[f"q{number}" for number in range(1, item_count + 1)])


def format_csv(rows, **dialect):
    """Return `rows` as the standard library writes them in `dialect`."""
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read_case(file_name, **options):
    """Return the CSV file `file_name` of `CASE_DIRECTORY` as pandas reads it with `options`."""
    return pd.read_csv(CASE_DIRECTORY / file_name, **options)


def format_score_patterns(scores):
    """Return the (person, item) array or frame `scores` as `format_patterns` would."""
    rows = np.asarray(scores, dtype=float)
    return " ".join("".join("." if np.isnan(s) else str(int(s)) for s in row) for row in rows)
