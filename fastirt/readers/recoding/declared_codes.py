"""Use of the missing codes and value labels that an SPSS or Stata file declares."""

from collections import Counter
from collections.abc import Callable, Collection

from fastirt.data.labels import normalize_code, parse_float, sort_labels
from fastirt.readers.recoding.missing_codes import MISSING_TEXT
from fastirt.readers.recoding.raw_responses import RawResponses
from fastirt.utils.formatting import format_count, format_name_list


def apply_declared_codes(
    raw_responses: RawResponses,
    is_named: Callable[[int, str], bool],
    known_codes: Collection[str],
) -> list[str]:
    """Substitute the texts that the source declares missing or labels, and return any note.

    Parameters
    ----------
    raw_responses
        The responses, whose ``item_texts`` are replaced.
    is_named
        Whether an option gives a meaning to a normalized code of an item. It takes precedence.
    known_codes
        The normalized codes that the options, the key or the bank mention. A code is replaced by
        its value label if they contain the label and not the code.
    """
    missing_frequencies = Counter[str]()
    item_texts = []
    for item, metadata in enumerate(raw_responses.item_metadata):
        texts = list(raw_responses.item_texts[item])
        for index, text in enumerate(texts):
            label = metadata.value_labels.get(text, "")
            is_label_known = parse_float(label) is None and normalize_code(label) in known_codes
            if label and is_label_known and normalize_code(text) not in known_codes:
                texts[index] = label
            if text in metadata.missing_codes and not is_named(item, normalize_code(texts[index])):
                texts[index] = MISSING_TEXT
                frequency = raw_responses.text_frequencies[raw_responses.text_offsets[item] + index]
                missing_frequencies[f"{text} ({label})" if label else text] += int(frequency)
        item_texts.append(tuple(texts))
    raw_responses.item_texts = item_texts
    if not missing_frequencies.total():
        return []
    return [
        f"The file marks {format_name_list(sort_labels(missing_frequencies))} as no response, so "
        f"these are read as missing: {format_count(missing_frequencies.total(), 'cell')}."
    ]
