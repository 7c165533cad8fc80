"""The options that refusals offer for a code that is not understood.

An offered option must apply only to the items that have the problem: --missing 9 would discard
the responses of an item on which 9 is a category, and --categories applies to every item.
"""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from fastirt.data.labels import normalize_code, sort_labels
from fastirt.readers.recoding.missing_codes import MissingCodeMap, format_missing_hint
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import format_shell_argument

MAX_OFFERED_CODE_COUNT = 20

type CodeScores = Mapping[str, int | str]


def format_recode_option(item_names: Sequence[str], code_scores: CodeScores) -> str:
    """Return the --recode that applies `code_scores` to `item_names`, or to all if it is empty."""
    codes_by_score: dict[int | str, list[str]] = {}
    for code, score in code_scores.items():
        codes_by_score.setdefault(score, []).append(code)
    rules = [f"{'|'.join(codes)}={score}" for score, codes in codes_by_score.items()]
    lists = [item_names, rules] if item_names else [rules]
    unquoted_lists = [shlex.split(format_shell_argument(entries))[0] for entries in lists]
    return f"--recode {shlex.quote(':'.join(unquoted_lists))}"


def format_item_recode_options(
    item_names: Sequence[str], scores_by_item: Mapping[int, CodeScores]
) -> str:
    """Return one --recode for each distinct value of `scores_by_item`, with its items' names."""
    names_by_scores: dict[tuple[tuple[str, int | str], ...], list[str]] = {}
    for item, code_scores in scores_by_item.items():
        names_by_scores.setdefault(tuple(code_scores.items()), []).append(item_names[item])
    return " ".join(
        format_recode_option(names, dict(pairs)) for pairs, names in names_by_scores.items()
    )


def format_item_missing_hint(
    raw_responses: RawResponses,
    codes_by_item: Mapping[int, Collection[str]],
    missing_code_map: MissingCodeMap,
) -> str:
    """Return a sentence that offers to treat `codes_by_item` as missing, in those items only."""
    codes = sort_labels(set().union(*codes_by_item.values()))[:MAX_OFFERED_CODE_COUNT]
    is_valid_elsewhere = any(
        code in codes and code not in codes_by_item.get(item, ())
        for item, texts in enumerate(raw_responses.item_texts)
        for code in map(normalize_code, texts)
    )
    if not is_valid_elsewhere:
        return format_missing_hint(_find_spellings(raw_responses, codes), missing_code_map)
    options = format_item_recode_options(
        raw_responses.item_names,
        {
            item: dict.fromkeys(sort_labels(item_codes), "missing")
            for item, item_codes in codes_by_item.items()
        },
    )
    return f"If it means a missing response in these items only, pass {options}."


def _find_spellings(raw_responses: RawResponses, codes: Iterable[str]) -> list[str]:
    spellings = {
        normalize_code(text): text for texts in raw_responses.item_texts[::-1] for text in texts
    }
    return [spellings[code] for code in codes]
