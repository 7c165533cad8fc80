"""The codes of --missing and --wrong, and the lookup of the category of a cell text."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from fastirt.data.labels import is_blank, normalize_code
from fastirt.data.responses import MISSING_CATEGORY
from fastirt.errors import InputError
from fastirt.utils.formatting import format_shell_argument, quote_value

# Maps a normalized code to MISSING_CATEGORY (--missing) or to category 0 (--wrong).
type MissingCodeMap = Mapping[str, int]

OTHER_KEYWORD = "other"  # in --wrong with a key: every code that has no other interpretation
BLANK_KEYWORD = "blank"  # in --missing or --wrong: the empty cell
# These replace a cell's text where its meaning depends on the item or on the cell's position.
MISSING_TEXT = "(missing)"
WRONG_TEXT = "(wrong)"


@lru_cache(maxsize=64)
def build_missing_code_map(
    missing_codes: tuple[str, ...], wrong_codes: tuple[str, ...]
) -> MissingCodeMap:
    """Return the category of each of `missing_codes` and `wrong_codes`, and of the empty string."""
    code_categories: dict[str, int] = {}
    for texts, category in ((missing_codes, MISSING_CATEGORY), (wrong_codes, 0)):
        for text in texts:
            code = normalize_code(text)
            for spelling in (code, "") if code == BLANK_KEYWORD else (code,):
                if code_categories.setdefault(spelling, category) != category:
                    raise InputError(f"{quote_value(text)} is in both --missing and --wrong.")
    return {"": MISSING_CATEGORY, MISSING_TEXT: MISSING_CATEGORY, WRONG_TEXT: 0} | code_categories


def find_text_category(
    text: str, code_categories: Mapping[str, int], missing_code_map: MissingCodeMap
) -> int | None:
    """Return the category of `text`, or None if it has none.

    The order of precedence is `missing_code_map`, `code_categories`, and the spellings of NA.
    """
    code = normalize_code(text)
    if code in missing_code_map:
        return missing_code_map[code]
    if code in code_categories:
        return code_categories[code]
    return missing_code_map[""] if is_blank(text) else None


def is_response_text(text: str, missing_code_map: MissingCodeMap) -> bool:
    """Return whether `text` is neither blank nor in `missing_code_map`."""
    return normalize_code(text) not in missing_code_map and not is_blank(text)


def format_code_option(
    texts: Sequence[str], missing_code_map: MissingCodeMap, category: int
) -> str:
    """Return --missing or --wrong, according to `category`, with its present codes and `texts`."""
    codes = [
        code
        for code, code_category in missing_code_map.items()
        if code_category == category and code not in ("", MISSING_TEXT, WRONG_TEXT)
    ]
    flag = "--missing" if category == MISSING_CATEGORY else "--wrong"
    return f"{flag} {format_shell_argument([*codes, *texts])}"


def format_missing_hint(texts: Sequence[str], missing_code_map: MissingCodeMap) -> str:
    """Return a sentence that suggests adding `texts` to the codes of --missing or --wrong."""
    subject = "it means" if len(texts) == 1 else "such codes mean"
    return (
        f"If {subject} a missing response, pass "
        f"{format_code_option(texts, missing_code_map, MISSING_CATEGORY)} (or "
        f"{format_code_option(texts, missing_code_map, 0)} for the lowest item score)."
    )
