"""The result of validating responses."""

from collections import Counter
from functools import cached_property

from fastirt.table.table import MAX_PRINTED_ROWS, Table
from fastirt.utils.formatting import format_name_list
from fastirt.validation.check_tables import (
    build_code_table,
    build_item_analysis_table,
    format_category_labels,
)
from fastirt.validation.item_statistics import ItemStatistics

MAX_LISTED_LABEL_SETS = 4
MAX_LISTED_EXCLUDED_NAMES = 20
ITEM_DECIMAL_PLACES = {"proportion": 2, "item_rest": 2}


class ValidationReport:
    """How responses were read and which problems they have, as `fastirt.check` returns it.

    Printing the report shows all of it, with at most 60 items.

    Parameters
    ----------
    statistics : ItemStatistics
        The item analysis of the responses.
    notes : list of str
        Messages about conditions that do not prevent a fit.
    refusals : list of str
        Messages about conditions for which `fit` raises InputError.
    """

    def __init__(self, statistics: ItemStatistics, notes: list[str], refusals: list[str]) -> None:
        self.statistics = statistics
        self.notes = notes
        self.refusals = refusals

    def __repr__(self) -> str:
        return self.text(MAX_PRINTED_ROWS)

    @cached_property
    def items(self) -> Table:
        """Each item's response counts, proportion and item-rest correlation."""
        return build_item_analysis_table(self.statistics)

    @cached_property
    def codes(self) -> Table | None:
        """How each raw code was recoded, or None if the responses did not come from a reader."""
        metadata = self.statistics.responses.read_metadata
        return None if metadata is None else build_code_table(metadata)

    @property
    def summary(self) -> str:
        """One line with the size of the data, its missing proportion and its categories."""
        responses = self.statistics.responses
        person_count = int(self.statistics.frequency_weights.sum())
        cell_count = max(person_count * responses.item_count, 1)
        missing_proportion = 1 - int(self.statistics.response_counts.sum()) / cell_count
        label_set_counts = Counter(responses.category_labels)
        categories = "; ".join(
            format_category_labels(labels)
            for labels, _ in label_set_counts.most_common(MAX_LISTED_LABEL_SETS)
        )
        if len(label_set_counts) > MAX_LISTED_LABEL_SETS:
            categories += " and others"
        return (
            f"{person_count:,} persons, {responses.item_count:,} items, "
            f"{missing_proportion:.1%} missing; categories {categories}"
        )

    def text(self, max_item_count: int | None = None) -> str:
        """Format the report.

        Parameters
        ----------
        max_item_count : int, optional
            The maximum number of rows in the table of items. By default all items are shown.

        Returns
        -------
        str
            The summary, the tables of codes and items, the notes and the refusals.
        """
        sections = [self._format_header()]
        if self.codes is not None:
            sections.append(repr(self.codes))
        sections.append(self._format_items(max_item_count))
        messages = [f"Note: {note}" for note in self.notes]
        messages += [f"Stop: {refusal}" for refusal in self.refusals]
        sections.append("\n".join(messages) or "No problems were found.")
        return "\n\n".join(sections)

    def _format_header(self) -> str:
        responses = self.statistics.responses
        metadata = responses.read_metadata
        if metadata is None:
            return self.summary
        if metadata.id_column_name is None:
            id_source = "row numbers"
        else:
            id_source = metadata.id_column_name or "the unnamed column"
        lines = [
            self.summary,
            f"Persons: {id_source}",
            f"Items: {format_name_list(responses.item_names)}",
        ]
        if metadata.excluded_names:
            excluded_names = format_name_list(metadata.excluded_names, MAX_LISTED_EXCLUDED_NAMES)
            lines.append(f"Excluded: {excluded_names}")
        return "\n".join(lines)

    def _format_items(self, max_item_count: int | None) -> str:
        text = self.items.take(slice(max_item_count)).text(ITEM_DECIMAL_PLACES)
        if max_item_count is not None and len(self.items) > max_item_count:
            text += f"\n... {len(self.items) - max_item_count:,} more items"
        return text
