"""Detection of a column that assigns the items of an item table to several traits."""

from collections.abc import Sequence

from fastirt.data.labels import normalize_code, parse_float, parse_integer
from fastirt.errors import InputError
from fastirt.utils.formatting import format_name_list
from fastirt.utils.notes import warn_about_data

_DIMENSION_KEYS = ("dimension", "dim", "trait", "latenttrait", "factor")
# These often classify the content of a unidimensional test, so they are not refused.
_SUBSCALE_KEYS = ("scale", "subscale", "domain", "subdomain", "subtest", "construct", "subject")


def check_dimension_column(location: str, key: str, cells: Sequence[str], note_prefix: str) -> None:
    """Refuse `cells` with several values if `key` denotes a dimension, or warn for a subscale."""
    key = key.removesuffix("name")
    if key not in _DIMENSION_KEYS + _SUBSCALE_KEYS:
        return
    labels = list({normalize_code(text): text for text in cells}.values())
    has_fractions = any(parse_float(text) and parse_integer(text) is None for text in labels)
    if len(labels) < 2 or has_fractions:  # fractions are loadings or scale factors
        return
    if key in _DIMENSION_KEYS:
        raise InputError(
            f"{location}: the items measure {len(labels):,} traits ({format_name_list(labels)}), "
            "but an item table must be unidimensional. To score one trait, keep only its rows, or "
            f"begin the header with '{note_prefix}' and name its items with --items. If all items "
            "were calibrated on one scale, only change the header."
        )
    if any(parse_float(text) is None for text in labels):  # the caller refuses numeric columns
        warn_about_data(
            f"{location}: the items of {format_name_list(labels)} are treated as one trait. If "
            "they were calibrated separately, name the items of one of them with --items. "
            f"Otherwise begin the header with '{note_prefix}'."
        )
