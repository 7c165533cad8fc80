"""Coded item responses in compressed sparse row (CSR) format, with one row per person."""

from dataclasses import field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastirt.data.categorical import CategoricalColumn
from fastirt.data.coding_rules import CodingRules
from fastirt.data.read_metadata import ReadMetadata
from fastirt.utils.arrays import Array, Floats, Indices, compute_offsets, concatenate_ranges
from fastirt.utils.records import define_record

MISSING_CATEGORY = 255  # marks a missing response in an array of category indices


@define_record
class Responses:
    """The observed responses of persons to items.

    Missing responses are not stored, so time and memory are proportional to the number of
    observed responses.

    Attributes
    ----------
    person_ids
        Each row's ID as it is spelled in the source (``StringDType``, or integers for an
        integer column of a data frame), or the row numbers from 1 if the source has no ID column.
    item_names
        The name of each item.
    category_labels
        For each item, the label of each response category, lowest first.
    row_offsets
        The responses of person ``i`` are ``row_offsets[i]:row_offsets[i + 1]``, in increasing
        order of item index.
    item_index
        The item of each response.
    category_index
        The category of each response, counted from 0.
    frequency_weights
        The number of persons that each row represents, or None if each represents one.
    sampling_weights
        The sampling weight of each row, or None.
    person_columns
        Other columns that describe the persons, such as groups and covariates, by name.
    read_metadata
        How the source was interpreted. None unless the responses come directly from the reader.
    coding_rules
        The rules by which the reader converted codes to item scores, or None if there were none.
    item_info
        The columns of ``--item-info`` by name, each with one text for each item. The names of
        ``reversed``, ``model`` and ``categories`` are in lower case.
    has_integer_ids
        Whether `person_ids` are the integer IDs of a data frame, and not row numbers.
    """

    person_ids: Array
    item_names: tuple[str, ...]
    category_labels: tuple[tuple[str, ...], ...]
    row_offsets: Indices
    item_index: NDArray[np.int32]
    category_index: NDArray[np.uint8]
    frequency_weights: Indices | None = None
    sampling_weights: Floats | None = None
    person_columns: dict[str, CategoricalColumn] = field(default_factory=dict)
    read_metadata: ReadMetadata | None = None
    coding_rules: CodingRules | None = None
    item_info: dict[str, tuple[str, ...]] = field(default_factory=dict)
    has_integer_ids: bool = False

    @classmethod
    def from_dense(
        cls,
        category_matrix: NDArray[np.uint8],
        person_ids: Array,
        item_names: tuple[str, ...],
        category_labels: tuple[tuple[str, ...], ...],
    ) -> Responses:
        """Convert a (person, item) `category_matrix` in which `MISSING_CATEGORY` is missing."""
        is_observed = category_matrix != MISSING_CATEGORY
        item_indices = np.arange(len(item_names), dtype=np.int32)
        return cls(
            person_ids=person_ids,
            item_names=item_names,
            category_labels=category_labels,
            row_offsets=compute_offsets(is_observed.sum(axis=1)),
            item_index=np.broadcast_to(item_indices, category_matrix.shape)[is_observed],
            category_index=category_matrix[is_observed],
        )

    @property
    def person_count(self) -> int:
        """The number of rows, regardless of `frequency_weights`."""
        return len(self.person_ids)

    @property
    def has_row_number_ids(self) -> bool:
        """Whether the source has no IDs, so that `person_ids` are row numbers."""
        return self.person_ids.dtype.kind in "iu" and not self.has_integer_ids

    @property
    def item_count(self) -> int:
        """The number of items."""
        return len(self.item_names)

    @cached_property
    def category_counts(self) -> Indices:
        """The number of response categories of each item."""
        return np.array([len(labels) for labels in self.category_labels], dtype=np.intp)

    @cached_property
    def category_offsets(self) -> Indices:
        """The start of each item in the concatenated categories of all items, and their total."""
        return compute_offsets(self.category_counts)

    @cached_property
    def response_counts(self) -> Indices:
        """The number of observed responses in each row."""
        return np.diff(self.row_offsets)

    @property
    def is_complete(self) -> bool:
        """Whether every person responded to every item."""
        return len(self.category_index) == self.person_count * self.item_count

    def select_rows(self, rows: Array) -> Responses:
        """Return the persons at the indices `rows`. All items are kept."""
        response_counts = self.response_counts[rows]
        response_indices = concatenate_ranges(self.row_offsets[:-1][rows], response_counts)
        metadata = self.read_metadata
        if metadata is not None and metadata.selected_options is not None:
            selected_options = metadata.selected_options[response_indices]
            metadata = metadata._replace(selected_options=selected_options)
        frequency_weights = self.frequency_weights
        sampling_weights = self.sampling_weights
        return replace(
            self,
            person_ids=self.person_ids[rows],
            row_offsets=compute_offsets(response_counts),
            item_index=self.item_index[response_indices],
            category_index=self.category_index[response_indices],
            frequency_weights=None if frequency_weights is None else frequency_weights[rows],
            sampling_weights=None if sampling_weights is None else sampling_weights[rows],
            person_columns={
                name: column.select_rows(rows) for name, column in self.person_columns.items()
            },
            read_metadata=metadata,
        )
