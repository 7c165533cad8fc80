"""The category labels of a bank's items, in the coding of the responses that are being read."""

from collections.abc import Sequence

from fastirt.data.labels import normalize_code, parse_float
from fastirt.errors import InputError
from fastirt.readers.recoding.categories import (
    BINARY_LABEL_PAIRS,
    BankCategories,
    CategoryLabels,
    build_integer_labels,
    get_bank_labels,
)
from fastirt.utils.formatting import format_name_list, format_shell_argument, quote_value


def resolve_bank_categories(
    item_names: Sequence[str],
    bank_categories: BankCategories,
    declared_labels: CategoryLabels,
    reversed_items: set[int],
) -> list[CategoryLabels]:
    """Return the category labels of each item, from the bank and never from the responses.

    Parameters
    ----------
    item_names
        The items of the bank that the data contains.
    bank_categories
        For each item of the bank, its category labels or its number of categories.
    declared_labels
        The labels of --categories, which replace those of the bank unless they include them all.
    reversed_items
        The indices in `item_names` that --reverse selects. An item that the bank already has in
        descending order is not reversed a second time.
    """
    entries = [bank_categories[name] for name in item_names]
    labeled_entries = [entry for entry in entries if isinstance(entry, tuple)]
    if not declared_labels:
        if len(labeled_entries) < len(entries):
            _validate_unlabeled_items_are_binary(bank_categories)
        elif not reversed_items:
            return labeled_entries
    bank_codes = {normalize_code(label) for labels in labeled_entries for label in labels}
    declares_bank_codes = bank_codes <= set(map(normalize_code, declared_labels))
    # An item is reversed only relative to the others: if all are descending, none is reversed.
    are_all_descending = bool(declared_labels) and all(
        isinstance(entry, tuple) and _is_descending(entry, declared_labels)
        for entry in bank_categories.values()
    )
    if are_all_descending and declares_bank_codes and len(reversed_items) < len(item_names):
        raise InputError(
            f"The bank's response categories are ordered {format_name_list(labeled_entries[0])}, "
            f"the reverse of --categories {format_shell_argument(declared_labels)}. Omit "
            "--categories if the data has the same coding as the bank. Otherwise recode the data."
        )
    category_labels = []
    for item, (item_name, entry) in enumerate(zip(item_names, entries, strict=True)):
        bank_labels = get_bank_labels(entry)
        if 0 < len(declared_labels) < len(bank_labels):
            raise InputError(
                f"--categories lists {len(declared_labels)} response categories, but the bank's "
                f"item {quote_value(item_name)} has {len(bank_labels)}."
            )
        if isinstance(entry, tuple) and (declares_bank_codes or not declared_labels):
            labels = bank_labels
            is_reversed = _is_descending(bank_labels, declared_labels)
        else:
            labels = _select_declared_labels(item_name, bank_categories, declared_labels)
            is_reversed = bool(_is_descending(bank_labels, ())) and not are_all_descending
            if is_reversed:
                labels = labels[::-1]
        if item in reversed_items and is_reversed is None:
            raise InputError(
                f"The bank's item {quote_value(item_name)} has the categories "
                f"{format_name_list(bank_labels)}, so it may already be reverse-scored. Omit it "
                "from --reverse, or give the order before reversal with --categories."
            )
        if item in reversed_items and not is_reversed:
            labels = labels[::-1]
        category_labels.append(labels)
    return category_labels


def _select_declared_labels(
    item_name: str, bank_categories: BankCategories, declared_labels: CategoryLabels
) -> CategoryLabels:
    """Return those of `declared_labels` that an item has, or its own labels if there are none.

    A calibration drops the categories that nobody used, so the missing ones can be at either end.
    """
    entry = bank_categories[item_name]
    labels = get_bank_labels(entry)
    if len(declared_labels) in (0, len(labels)):
        return declared_labels or labels
    if isinstance(entry, tuple):
        for other_entry in bank_categories.values():
            all_labels = get_bank_labels(other_entry)
            if len(all_labels) == len(declared_labels) and set(labels) <= set(all_labels):
                all_labels = all_labels[::-1] if _is_descending(all_labels, ()) else all_labels
                pairs = zip(all_labels, declared_labels, strict=True)
                return tuple(declared for label, declared in pairs if label in labels)
    if len(labels) == 2 and tuple(map(normalize_code, declared_labels[:2])) == ("0", "1"):
        return declared_labels[:2]  # a right-or-wrong item beside partial credit items
    raise InputError(
        f"The bank's item {quote_value(item_name)} has {len(labels)} response categories, and does "
        f"not say which of the {len(declared_labels)} in --categories are its own. List them, "
        "lowest first and separated by |, in a column named categories: either in the bank for "
        "every item, or in a file for --item-info that has a row for every item."
    )


def _validate_unlabeled_items_are_binary(bank_categories: BankCategories) -> None:
    """Reject a polytomous item without labels, whose codes could start at 0 or at 1."""
    max_count = max(entry for entry in bank_categories.values() if not isinstance(entry, tuple))
    if max_count > 2:
        one_based_labels = format_shell_argument(build_integer_labels(1, max_count))
        zero_based_labels = format_shell_argument(build_integer_labels(0, max_count - 1))
        raise InputError(
            "The bank does not specify the lowest response category. Pass --categories "
            f"{one_based_labels} or --categories {zero_based_labels}."
        )


def _is_descending(labels: CategoryLabels, declared_labels: CategoryLabels) -> bool | None:
    """Return whether `labels` are in descending order, or None if their order is unknown.

    The order is that of `declared_labels`, of one of `BINARY_LABEL_PAIRS`, or of numbers.
    """
    first_code = normalize_code(labels[0])
    last_code = normalize_code(labels[-1])
    for ordered_labels in (declared_labels, *BINARY_LABEL_PAIRS):
        codes = list(map(normalize_code, ordered_labels))
        if first_code in codes and last_code in codes:
            return codes.index(first_code) > codes.index(last_code)
    first_value = parse_float(labels[0])
    last_value = parse_float(labels[-1])
    return None if first_value is None or last_value is None else first_value > last_value
