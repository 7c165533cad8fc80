"""What a source declares about a column, besides its name and its cells."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class ColumnMetadata(NamedTuple):
    """The declarations of an SPSS or Stata file, a data frame or an export about one column.

    Codes are spelled as in ``EncodedTable.distinct_texts``.

    Attributes
    ----------
    value_labels
        The label of each labeled code, whether or not the code occurs.
    missing_codes
        The codes in the column that mean a missing value: user-missing codes, tagged missing
        values such as ``.a``, and codes with a label such as "Not applicable".
    category_order
        The categories of an ordered categorical, lowest first, whether or not they occur.
    is_numeric
        Whether it is a full column of a data frame that stores it as numbers.
    """

    value_labels: Mapping[str, str] = MappingProxyType({})
    missing_codes: frozenset[str] = frozenset()
    category_order: tuple[str, ...] = ()
    is_numeric: bool = False


NO_COLUMN_METADATA = ColumnMetadata()
