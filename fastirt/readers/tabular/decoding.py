"""Decoding of text files, and the limits on their characters and lines."""

import codecs
import math
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.kernels.responses.tokenizer import count_lines
from fastirt.readers.limits import MAX_LINE_LENGTH
from fastirt.utils.formatting import format_name_list, quote_value

_UNICODE_ENCODINGS = ("utf_8", "utf_16")
_ASSUMED_ENCODING = "cp1252"
_DEFAULT_ENCODINGS = (*_UNICODE_ENCODINGS, _ASSUMED_ENCODING)
_MAX_SAMPLE_CHARACTERS = 200


class DecodedText(NamedTuple):
    """A `text`, and the name of the `encoding` from which it was decoded."""

    text: str
    encoding: str


def decode_text(
    content: bytes, encodings: Sequence[str] = _DEFAULT_ENCODINGS
) -> DecodedText | None:
    """Decode `content` in one of `encodings`. Return None if it is valid in none of them."""
    from charset_normalizer import from_bytes

    # A sample of one character disables the plausibility ranking, under which short UTF-8 text
    # can lose to Windows-1252. Every candidate must still decode the whole content.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=list(encodings),
        preemptive_behaviour=False,
    ).best()
    return None if match is None else DecodedText(str(match), match.encoding)


def decode_file(
    source_name: str, content: bytes, encoding: str | None, is_auxiliary: bool
) -> tuple[str, tuple[str, ...]]:
    """Return the text of `content`, and a note if its encoding had to be assumed.

    `encoding` is the value of --encoding. It describes the responses, so a file that
    `is_auxiliary` to them, such as their key, may still be Unicode.
    """
    encodings: Sequence[str] = _DEFAULT_ENCODINGS
    if encoding is not None:
        encodings = [*(_UNICODE_ENCODINGS if is_auxiliary else ()), normalize_encoding(encoding)]
    decoded = decode_text(content, encodings)
    if decoded is None and encoding is not None:
        raise InputError(
            f"{source_name} is not valid text in --encoding {encoding}. Give the encoding in "
            "which it was saved, or save it as CSV in UTF-8."
        )
    if decoded is None:
        raise InputError(
            f"{source_name} is not text in UTF-8, UTF-16 or Windows-1252, nor a gzip, ZIP, .xlsx, "
            "Parquet, SPSS or Stata file. Name its encoding with --encoding, or save it as CSV."
        )
    if encoding is None and decoded.encoding == _ASSUMED_ENCODING:
        return decoded.text, _format_encoding_notes(decoded.text)
    return decoded.text, ()


def normalize_encoding(encoding: str) -> str:
    """Return Python's name of `encoding`, or raise `InputError` if there is none."""
    try:
        return codecs.lookup(encoding).name.removesuffix("-sig")  # a signature is always skipped
    except LookupError, ValueError:
        raise InputError(
            f"--encoding {quote_value(encoding)} is unknown. Examples are utf-8, cp1250, cp1251, "
            "gb18030 and shift_jis."
        ) from None


def validate_text(source_name: str, text: str) -> None:
    """Reject a line that is too long, and NUL, at which HDF5 would truncate a name."""
    if (offset := text.find("\0")) >= 0:
        raise InputError(
            f"{source_name}, line {count_lines(text[:offset])}: found a NUL character, so this is "
            "not text. Save the file as CSV in UTF-8."
        )
    line_start = 0
    while len(text) - line_start > MAX_LINE_LENGTH:
        window_end = line_start + MAX_LINE_LENGTH + 1
        last_break = max(text.rfind(newline, line_start, window_end) for newline in "\n\r")
        if last_break < 0:
            raise InputError(
                f"{source_name}, line {count_lines(text[:line_start])}: the line exceeds the "
                f"limit of {MAX_LINE_LENGTH:,} characters."
            )
        line_start = last_break + 1


def _format_encoding_notes(text: str) -> tuple[str, ...]:
    """Return a note with some characters of `text` that depend on the encoding.

    Notes are stored with a run, so it quotes neither the path nor a word, which may be a name.
    """
    matches = islice(re.finditer(r"[^\x00-\x7f]", text), _MAX_SAMPLE_CHARACTERS)
    characters = sorted({match[0] for match in matches})
    if not characters:
        return ()
    return (
        "The file is not UTF-8 and was read as Windows-1252, with characters such as "
        f"{format_name_list(characters)}. If those are wrong, name the encoding, such as "
        "--encoding cp1251 for Cyrillic.",
    )
