"""The passes over CSR responses against the same operations on a dense table."""

import numpy as np
import pytest

from fastirt.kernels.responses.sparse_reductions import (
    compute_item_category_index,
    convert_to_csc,
    find_class_representatives,
    hash_rows,
    sum_by_column,
)

CATEGORY_OFFSETS = np.array([0, 3, 6, 9, 12])


@pytest.fixture(params=[0, 0.4, 1], ids=["complete", "incomplete", "empty"])
def table(request):
    """Category indices of 300 persons on 4 items, with -1 for a missing response."""
    rng = np.random.default_rng(1)
    return np.where(rng.random((300, 4)) < request.param, -1, rng.integers(3, size=(300, 4)))


def convert_to_csr(table):
    is_observed = table >= 0
    row_offsets = np.append(0, np.cumsum(is_observed.sum(axis=1)))
    item_index = np.nonzero(is_observed)[1].astype(np.int32)
    return row_offsets, item_index, table[is_observed].astype(np.uint8)


def find_first_equal_rows(table):
    _, first_rows, classes = np.unique(table, axis=0, return_index=True, return_inverse=True)
    return first_rows[classes]


@pytest.fixture(params=["precomputed", "item and category"])
def columns(request, table):
    """Keyword arguments for either way to make the columns item categories."""
    row_offsets, item_index, category_index = convert_to_csr(table)
    categories = {"category_index": category_index, "category_offsets": CATEGORY_OFFSETS}
    if request.param == "precomputed":
        column_indices = compute_item_category_index(row_offsets, item_index, **categories)
        return {"row_offsets": row_offsets, "column_indices": column_indices}
    return {"row_offsets": row_offsets, "column_indices": item_index, **categories}


def test_column_sums_are_weighted_category_frequencies(table, columns):
    weights = np.arange(len(table)) % 4.0
    expected = weights @ (table[:, :, None] == np.arange(3)).reshape(len(table), 12)
    actual = sum_by_column(**columns, row_values=weights, column_count=12)
    np.testing.assert_array_equal(actual, expected)


def test_representatives_are_the_first_rows_with_each_pattern(table, columns):
    actual = find_class_representatives(**columns)
    np.testing.assert_array_equal(actual, find_first_equal_rows(table))


def test_keys_merge_classes_and_labels_split_them(table, columns):
    item_keys = np.repeat(np.arange(4), 3)
    labels = np.arange(len(table)) % 5
    actual = find_class_representatives(**columns, column_keys=item_keys, row_labels=labels)
    expected = find_first_equal_rows(np.column_stack([table >= 0, labels]))
    np.testing.assert_array_equal(actual, expected)


def test_row_hashes_identify_patterns_in_any_item_order(table, columns):
    hashes = hash_rows(**columns)
    np.testing.assert_array_equal(find_first_equal_rows(hashes), find_first_equal_rows(table))
    row_offsets, item_index, category_index = convert_to_csr(table[:, ::-1])
    reordered_hashes = hash_rows(
        row_offsets,
        item_index,
        column_keys=np.arange(12).reshape(4, 3)[::-1].ravel(),
        category_index=category_index,
        category_offsets=CATEGORY_OFFSETS,
    )
    np.testing.assert_array_equal(reordered_hashes, hashes)


def test_category_index_requires_category_offsets(table):
    row_offsets, item_index, category_index = convert_to_csr(table)
    with pytest.raises(TypeError, match="must be passed together"):
        hash_rows(row_offsets, item_index, category_index=category_index)


@pytest.mark.parametrize("group_count", [1, 3])
def test_csc_entries_are_ordered_by_column_group_and_row(table, group_count):
    row_offsets, item_index, category_index = convert_to_csr(table)
    selected_rows = np.random.default_rng(2).integers(len(table), size=500)
    groups = selected_rows % group_count
    column_offsets, row_indices, values = convert_to_csc(
        row_offsets,
        item_index,
        selected_rows,
        4,
        groups=groups,
        group_count=group_count,
        entry_values=category_index,
    )
    is_in_group = groups == np.arange(group_count)[:, None]
    has_entry = (table[selected_rows].T >= 0)[:, None, :] & is_in_group  # (item, group, row)
    items, _, expected_rows = np.nonzero(has_entry)
    np.testing.assert_array_equal(column_offsets, np.append(0, np.cumsum(has_entry.sum(axis=2))))
    np.testing.assert_array_equal(row_indices, expected_rows)
    np.testing.assert_array_equal(values, table[selected_rows[expected_rows], items])
