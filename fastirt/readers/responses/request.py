"""The input and the result that the wide and the long reader have in common."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fastirt.options.data import DataOptions
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.readers.tabular.encoded_table import EncodedTable
from fastirt.utils.arrays import Indices

if TYPE_CHECKING:
    from fastirt.readers.recoding.answer_key import AnswerKey


class PersonColumn(NamedTuple):
    """The `name` of a column that describes persons, and the `option` that named it, if known."""

    name: str
    option: str = ""


class ReadRequest(NamedTuple):
    """What is known about a table before it is read.

    Attributes
    ----------
    options
        The data options.
    person_columns
        The columns that describe persons, and so are not items.
    bank_items
        The item names of the bank, or None without a bank.
    key
        The answer key, or None.
    info_items
        The item names of --item-info, or None without it.
    filter_names
        The columns that --where tests.
    split_column
        A column that divides the data into studies. An ID is unique only within one study.
    declared_codes
        The normalized response codes that the options, the key or the bank mention.
    first_string_column
        With --response-string, the first of the columns that the strings were expanded to.
    """

    options: DataOptions
    person_columns: Sequence[PersonColumn]
    bank_items: Sequence[str] | None
    key: AnswerKey | None
    info_items: Sequence[str] | None
    filter_names: Sequence[str]
    split_column: str | None
    declared_codes: Collection[str]
    first_string_column: int = 0

    @property
    def key_items(self) -> Sequence[str] | None:
        """The item names of the answer key, or None without a key that names its items."""
        return None if self.key is None else self.key.item_names


class ParsedTable(NamedTuple):
    """A table separated into its responses and its persons.

    Attributes
    ----------
    raw_responses
        The responses, not yet recoded.
    person_table
        One row for each person.
    id_column
        The index of the ID column in `person_table`, or None if there is none.
    excluded_names
        The columns of a wide table, or the items of a long table, that are not used.
    unexpected_names
        Those of `excluded_names` whose exclusion no option requests and no note explains.
    notes
        Messages for the user about how the table was interpreted.
    row_numbers
        The number in the source, from 1, of each row that --where kept. None without --where.
    """

    raw_responses: RawResponses
    person_table: EncodedTable
    id_column: int | None
    excluded_names: list[str]
    unexpected_names: list[str]
    notes: list[str]
    row_numbers: Indices | None = None
