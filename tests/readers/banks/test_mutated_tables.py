"""Property: after a change to the columns or rows of a bank, the scores are equal or it is refused.

The exception is the removal of a parameter that leaves a valid table of another model, which no
reader can detect. `BANKS` lists those columns. Likewise, a table without names identifies its items
by their order, so a change of its rows is not compared.
"""

import csv
import io
from collections import Counter

import numpy as np
import pytest

from fastirt import load_bank
from fastirt.errors import InputError
from tests.readers.banks.helpers import BANK_DIRECTORY, compute_scores

MUTATION_COUNT = 30
QUADRATURE_TOLERANCE = 1e-6  # The nodes depend on all items of a bank.
PRIOR = {"prior": "theta=normal(0,1.3)"}
# The options of each table, and the columns whose removal leaves another valid bank.
BANKS = {
    "fastirt.csv": ({}, ["categories"]),
    "promis.csv": ({}, []),
    "d_constant_column.csv": ({}, ["D_constant"]),
    "timss_binary.csv": ({}, ["Guessing (cj)"]),
    "naep_steps.csv": ({"scaling_constant": 1.7, "model": "3pl,gpcm"}, []),
    "winsteps.csv": (PRIOR, []),
    "constant_first_column/bank.csv": ({}, ["c"]),
    "measure_column/bank.csv": (PRIOR, []),
    "mixed_mirt/bank.csv": ({}, []),
    "produced/mirt_3pl.bin.irt.csv": ({}, []),
    "produced/mirt_mixgraded.mix.d.csv": ({"model": "grm"}, []),
    "produced/mirt_gpcm.pol.d.csv": ({}, []),
    "produced/mirt_rsm.pol.d.csv": (PRIOR, []),
    "produced/tam_3pl.bin.item.csv": (PRIOR, []),
    "produced/tam_gpcm.pol.item.csv": ({}, []),
    "produced/tam_gpcm.pol.item_irt.csv": ({}, []),
    "produced/tam_rsm.pol.xsi.csv": (PRIOR | {"model": "rsm"}, []),
    "produced/tam_mixpcm.mix5.xsi.csv": (PRIOR | {"model": "pcm"}, []),
}
UNKNOWN_HEADERS = ["", "x", "chance", "Schwierigkeit", "par 2", "step1", "lambda", "V3", "c1", "w"]


def rename_column(rows, rng, optional_headers):
    column = rng.integers(len(rows[0]))
    header = rows[0][column]
    rows[0][column] = str(rng.choice([*UNKNOWN_HEADERS, f"{header}_old", f" {header.upper()} "]))


def add_column(rows, rng, optional_headers):
    column = rng.integers(len(rows[0]) + 1)
    is_numeric = rng.random() < 0.5
    rows[0].insert(column, str(rng.choice(UNKNOWN_HEADERS[2:])))
    for row in rows[1:]:
        row.insert(column, f"{rng.random():.2f}" if is_numeric else str(rng.choice(["ab", "cd"])))


def drop_column(rows, rng, optional_headers):
    column = rng.choice([i for i, header in enumerate(rows[0]) if header not in optional_headers])
    for row in rows:
        del row[column]


def shuffle_columns(rows, rng, optional_headers):
    order = rng.permutation(len(rows[0]))
    rows[:] = [[row[column] for column in order] for row in rows]


def shuffle_rows(rows, rng, optional_headers):
    rows[1:] = [rows[1:][index] for index in rng.permutation(len(rows) - 1)]


def drop_row(rows, rng, optional_headers):
    del rows[rng.integers(len(rows))]


def add_row(rows, rng, optional_headers):
    original = rows[rng.integers(len(rows))]
    name = str(rng.choice(["Mean", "Total", "extra", ""]))
    new_row = [name or cell if cell[:1].isalpha() and cell != "NA" else cell for cell in original]
    rows.insert(rng.integers(1, len(rows) + 1), new_row)


MUTATIONS = [
    rename_column,
    add_column,
    drop_column,
    shuffle_columns,
    shuffle_rows,
    drop_row,
    add_row,
]


def load_rows(rows, options):
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    file.seek(0)
    return load_bank(file, **options)


def score_every_category(bank, original_bank, item_names):
    """Score one person for each category of the `item_names` of `original_bank`."""
    form = original_bank.select_items(item_names)
    labels = form.category_labels or [tuple(map(str, range(n))) for n in form.category_counts]
    data = {
        name: [item_labels[person % len(item_labels)] for person in range(5)]
        for name, item_labels in zip(item_names, labels, strict=True)
    }
    options = {"categories": range(original_bank.category_counts.max())}
    if form.category_labels:
        options = {}
    return compute_scores(data, bank, **options)


@pytest.mark.filterwarnings("ignore::fastirt.errors.DataWarning")
@pytest.mark.parametrize("name", BANKS)
def test_mutated_table_gives_equal_scores_or_is_refused(name):
    options, optional_headers = BANKS[name]
    original_rows = list(csv.reader((BANK_DIRECTORY / name).read_text().splitlines()))
    original_bank = load_rows(original_rows, options)
    rng = np.random.default_rng(list(name.encode()))
    outcomes = Counter()
    for _ in range(MUTATION_COUNT):
        rows = [list(row) for row in original_rows]
        mutations = rng.choice(MUTATIONS, rng.integers(1, 3), replace=False)
        for mutate_rows in mutations:
            mutate_rows(rows, rng, optional_headers)
        try:
            bank = load_rows(rows, options)
            if bank.items[0].isdigit() and {shuffle_rows, drop_row, add_row} & set(mutations):
                continue
            item_names = [item for item in original_bank.items if item in bank.items]
            item_names = item_names or original_bank.items  # matched by number, or refused
            scores = score_every_category(bank, original_bank, item_names)
        except InputError:
            outcomes["refused"] += 1
        else:
            expected = score_every_category(original_bank, original_bank, item_names)
            assert scores == pytest.approx(expected, abs=QUADRATURE_TOLERANCE), rows
            outcomes["scored"] += 1
    assert outcomes.keys() == {"refused", "scored"}
