"""Formatting of values, lists and counts for messages."""

from collections.abc import Iterable, Sequence

MAX_VALUE_LENGTH = 60
ELLIPSIS = "..."


def quote_value(text: str) -> str:
    """Return `text` in quotes, truncated to `MAX_VALUE_LENGTH` characters."""
    if len(text) > MAX_VALUE_LENGTH:
        text = text[: MAX_VALUE_LENGTH - len(ELLIPSIS)] + ELLIPSIS
    return repr(text)


def format_name_list(names: Sequence[str], max_count: int = 8) -> str:
    """Join the first `max_count` of `names` with commas, and append the number omitted."""
    joined_names = ", ".join(map(_format_name, names[:max_count]))
    return joined_names + format_remainder(len(names) - max_count)


def format_remainder(count: int) -> str:
    """Return the suffix " and N more" for `count` omitted entries, or "" if there are none."""
    return f" and {count:,} more" if count > 0 else ""


def pluralize(count: float, singular: str, plural: str | None = None) -> str:
    """Return `singular` if `count` is 1, and otherwise `plural`, which by default appends "s"."""
    if count == 1:
        return singular
    return f"{singular}s" if plural is None else plural


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return `count` followed by the noun `singular` or `plural`, as in "1,200 items"."""
    return f"{count:,} {pluralize(count, singular, plural)}"


def format_shell_argument(entries: Iterable[str]) -> str:
    """Return `entries` as the value of a comma-separated list option, quoted for a shell."""
    import shlex

    return shlex.quote(",".join(map(_quote_list_entry, entries)))


def _format_name(name: str) -> str:
    is_readable = name and name.isprintable() and len(name) <= MAX_VALUE_LENGTH
    return name if is_readable else quote_value(name)


def _quote_list_entry(entry: str) -> str:
    if "," in entry or '"' in entry:
        return '"' + entry.replace('"', '""') + '"'
    return entry
