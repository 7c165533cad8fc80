"""Index arithmetic."""

import numpy as np
import pytest

from fastirt.utils.arrays import join_indices, select_spaced_indices


@pytest.mark.parametrize(
    ("alignment", "expected"), [("start", [0, 3, 6]), ("center", [1, 5, 8]), ("end", [2, 5, 9])]
)
def test_spaced_indices_follow_alignment(alignment, expected):
    assert select_spaced_indices(3, 10, alignment).tolist() == expected
    assert select_spaced_indices(4, 4, alignment).tolist() == [0, 1, 2, 3]
    assert select_spaced_indices(0, 4, alignment).tolist() == []


def test_join_returns_every_matching_pair():
    query_indices, key_indices = join_indices(np.array([7, 3, 7]), np.array([7, 5, 3]))
    assert query_indices.tolist() == [0, 0, 2]
    assert key_indices.tolist() == [0, 2, 1]
