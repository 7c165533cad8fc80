"""A dictionary-encoded text column, such as the persons' groups or a covariate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastirt.utils.arrays import Array


class CategoricalColumn(NamedTuple):
    """A text column that stores each distinct value once.

    Attributes
    ----------
    labels
        The distinct values, in order of first appearance. The empty string is a blank cell.
    codes
        Each row's index into `labels`.
    """

    labels: list[str]
    codes: NDArray[np.int32]

    @classmethod
    def from_codes(cls, labels: Sequence[str], codes: Array) -> CategoricalColumn:
        """Build a column from `codes` into distinct `labels` that may be unused or in any order."""
        row_count = len(codes)
        first_rows = np.full(len(labels), row_count)
        np.minimum.at(first_rows, codes.astype(np.intp), np.arange(row_count))
        used_codes = np.flatnonzero(first_rows < row_count)
        used_codes = used_codes[np.argsort(first_rows[used_codes], kind="stable")]
        new_codes = np.empty(len(labels), np.int32)
        new_codes[used_codes] = np.arange(len(used_codes))
        return cls([labels[code] for code in used_codes.tolist()], new_codes.take(codes))

    def select_rows(self, rows: Array) -> CategoricalColumn:
        """Return the values at the indices `rows`, without the labels that become unused."""
        return self.from_codes(self.labels, self.codes[rows])
