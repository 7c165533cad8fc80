"""Category labels, and the validation of those that the user declares."""

from collections import Counter
from collections.abc import Mapping

from fastirt.data.labels import normalize_code
from fastirt.errors import InputError
from fastirt.readers.limits import MAX_CATEGORY_COUNT
from fastirt.readers.recoding.missing_codes import MissingCodeMap
from fastirt.utils.formatting import quote_value

type CategoryLabels = tuple[str, ...]  # lowest category first
type BankCategories = Mapping[str, CategoryLabels | int]  # item name -> labels or category count

# Labels of dichotomous items whose order is known.
BINARY_LABEL_PAIRS = [("no", "yes"), ("n", "y"), ("incorrect", "correct"), ("wrong", "right")]


def validate_declared_categories(
    declared_labels: CategoryLabels, missing_code_map: MissingCodeMap, origin: str = "--categories"
) -> None:
    """Reject `declared_labels` that are too few, too many, repeated or in `missing_code_map`.

    `origin` names their source in messages.
    """
    if not 2 <= len(declared_labels) <= MAX_CATEGORY_COUNT:
        raise InputError(
            f"{origin} takes 2 to {MAX_CATEGORY_COUNT} response categories, lowest first."
        )
    for code, frequency in Counter(map(normalize_code, declared_labels)).items():
        if frequency > 1 or not code:
            raise InputError(f"{origin} has a repeated or empty entry: {quote_value(code)}.")
        if code in missing_code_map:
            raise InputError(
                f"{quote_value(code)} is in {origin} and also in --missing or --wrong."
            )


def build_integer_labels(lowest: int, highest: int) -> CategoryLabels:
    """Return the integers from `lowest` to `highest`, inclusive, as category labels."""
    return tuple(map(str, range(lowest, highest + 1)))


def get_bank_labels(entry: CategoryLabels | int) -> CategoryLabels:
    """Return the labels of an `entry` of `BankCategories`. A count gives 0, 1, ..., count - 1."""
    return entry if isinstance(entry, tuple) else build_integer_labels(0, entry - 1)
