"""The options that control how responses are read and recoded."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated

from fastirt.errors import InputError
from fastirt.options.declaration import Heading, Option, Options, define_options
from fastirt.options.parsing import parse_list_option
from fastirt.options.shared import STRINGS_DESCRIPTION, Categories, Encoding, Header, Sheet
from fastirt.options.types import ListArgument, Source

REPEAT_POLICIES = ("first", "last")
NOT_REACHED_POLICIES = ("missing", "wrong")
# A data frame's columns, and a workbook's sheets, may be named by numbers.
_LABEL_FIELDS = ("id", "count", "weight", "sheet", "response_string")
# Each value of these repeatable options may contain commas.
_RULE_FIELDS = ("recode", "where")


@define_options(Heading.DATA)
class DataOptions(Options):
    """How to read and recode responses. `ListArgument` fields become tuples of strings."""

    id: Annotated[
        str | None, Option("The column of person IDs.", "COL", implicit_default="detected")
    ] = None
    items: Annotated[
        ListArgument,
        Option(
            "The item columns: names or globs, such as 'q*,extra'.",
            "PATTERN",
            implicit_default="all other columns",
        ),
    ] = ()
    exclude: Annotated[
        ListArgument, Option("Leave out these items: names or globs.", "ITEMS", is_repeatable=True)
    ] = ()
    item_info: Annotated[
        Source,
        Option(
            "A table with a row for each item to use: the column item, and optionally reversed, "
            "model and categories.",
            "FILE",
        ),
    ] = None
    where: Annotated[
        str | Iterable[str] | None,
        Option(
            "Keep only the rows that meet this condition, such as 'wave=2', 'site=A|B' or "
            "'status!=test'.",
            "COLUMN=VALUE",
            type_description=STRINGS_DESCRIPTION,
            is_repeatable=True,
        ),
    ] = ()
    long: Annotated[
        ListArgument,
        Option(
            "Read long format, with one row for each response, from these columns. A+B names a "
            "person or an item by several columns.",
            "PERSON,ITEM,RESPONSE",
        ),
    ] = ()
    items_in_rows: Annotated[bool, Option("Rows are items and columns are persons.")] = False
    response_string: Annotated[
        str | None,
        Option("The column, by name or number, that has one character for each item.", "COL"),
    ] = None
    key: Annotated[
        Source,
        Option("The answer key, in rows such as 'q1,C', or a score for each option.", "FILE"),
    ] = None
    categories: Categories = ()
    recode: Annotated[
        str | Iterable[str] | None,
        Option(
            "Convert codes to item scores, as in '1|2|3=1,4|5|6=0', or for some items, as in "
            "'q4:0=0,0.5=1,1=2'. A score may also be 'missing' or 'wrong'.",
            "RULES",
            type_description=STRINGS_DESCRIPTION,
            is_repeatable=True,
        ),
    ] = ()
    reverse: Annotated[
        ListArgument, Option("Reverse-score these items: names or globs.", "ITEMS")
    ] = ()
    missing: Annotated[
        ListArgument,
        Option("Codes for a missing response, such as 8,9, besides an empty cell.", "CODES"),
    ] = ()
    wrong: Annotated[
        ListArgument,
        Option("Codes that get the lowest item score; 'blank' means an empty cell.", "CODES"),
    ] = ()
    not_reached: Annotated[
        str | None,
        Option(
            "How to score the omitted responses after a person's last response.",
            implicit_default="as other omitted responses",
            choices=NOT_REACHED_POLICIES,
        ),
    ] = None
    coding: Annotated[
        str | None,
        Option(
            "With a bank that records a key or recodes: whether the data holds raw responses, to "
            "which they apply, or item scores.",
            implicit_default="detected",
            choices=("raw", "scored"),
        ),
    ] = None
    count: Annotated[
        str | None,
        Option("The column of frequency weights: the number of persons in each row.", "COL"),
    ] = None
    weight: Annotated[str | None, Option("The column of sampling weights.", "COL")] = None
    repeats: Annotated[
        str | None,
        Option(
            "Which response to use if a long file has several for one person and item.",
            choices=REPEAT_POLICIES,
        ),
    ] = None
    header: Header = None
    pad_rows: Annotated[bool, Option("Pad short rows with empty cells.")] = False
    sheet: Sheet = None
    encoding: Encoding = None

    def __post_init__(self) -> None:
        if isinstance(self.categories, set | frozenset):
            raise InputError(
                "--categories takes a list, lowest category first; a set has no order."
            )
        self._normalize_values()
        super().__post_init__()
        if self.long and len(parse_list_option(self.long)) != 3:
            raise InputError("--long takes three column names: PERSON,ITEM,RESPONSE.")
        if self.long and (self.items_in_rows or self.id is not None):
            conflicting_flag = "--items-in-rows" if self.items_in_rows else "--id"
            raise InputError(
                f"--long names the person and item columns itself: omit {conflicting_flag}."
            )
        if self.response_string is not None and (self.long or self.items_in_rows):
            conflicting_flag = "--long" if self.long else "--items-in-rows"
            raise InputError(
                f"--response-string requires one row for each person: omit {conflicting_flag}."
            )
        if self.header is not None and self.header < 0:
            raise InputError("--header is the header's line number, or 0 if there is no header.")

    def _normalize_values(self) -> None:
        for name, declaration in DataOptions.get_declarations().items():
            value = getattr(self, name)
            if declaration.annotation is ListArgument:
                object.__setattr__(self, name, parse_list_option(value))
            elif name in _LABEL_FIELDS and value is not None:
                object.__setattr__(self, name, str(value))
            elif name in _RULE_FIELDS:
                object.__setattr__(self, name, _parse_rules(name, value))
            elif isinstance(value, os.PathLike):
                object.__setattr__(self, name, os.fspath(value))


def _parse_rules(name: str, value: object) -> tuple[str, ...]:
    """Return the strings that the repeatable option `name` was given as `value`."""
    if value is None:
        return ()
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise InputError(f"--{name} is {value!r}; expected {STRINGS_DESCRIPTION}.")
    return (value,) if isinstance(value, str) else tuple(map(str, value))
