"""The spelling of options in messages: flags on the command line, and keywords in Python."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Filled as the options are declared. A boolean option takes no value after its flag.
BOOLEAN_KEYWORDS: set[str] = set()
# Words that continue a sentence after a flag, and so are not its value.
PROSE_WORDS = (
    "a allows also and applies apply are as asks assigns assumes both but by can cannot columns "
    "compares describe does drops excludes for from gives has if in instead is keeps leaves lists "
    "makes may must names needs of on only or requires says scores selects sets so supports takes "
    "that the to was when which with without"
)
_TOKEN_PATTERN = r"""(?x)
    `[^`]*`                                  # a shell command, which keeps its flags
  | (?<![\w'"-]) --(?P<name>[a-z]+(?:-[a-z]+)*) \b
    (?:\ (?P<value> (?:'[^']*'|"'")+ | (?!--) [^\s'`(;] (?:[^\s;)]*(?:\.\.\.|[^\s;).,:]))? ))?
"""
_uses_flags = False


@contextmanager
def use_flags() -> Iterator[None]:
    """Keep the flags in all messages for the duration of the block."""
    global _uses_flags
    previous_setting = _uses_flags
    _uses_flags = True
    try:
        yield
    finally:
        _uses_flags = previous_setting


def format_for_caller(message: str) -> str:
    """Return `message` with keywords in place of its flags, except within `use_flags`."""
    return message if _uses_flags else convert_flags_to_keywords(message)


def convert_flags_to_keywords(message: str) -> str:
    """Rewrite each option in `message` for Python: `--max-iter 400` becomes `max_iter=400`."""
    return re.sub(_TOKEN_PATTERN, _convert_token, message)


def _convert_token(match: re.Match[str]) -> str:
    if match["name"] is None:
        return match[0]
    keyword = match["name"].replace("-", "_")
    value = match["value"]
    following_text = "" if value is None else f" {value}"
    if keyword in BOOLEAN_KEYWORDS:
        return f"{keyword}=True{following_text}"
    if value is None or value in PROSE_WORDS.split():
        return f"`{keyword}`{following_text}"
    if re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", value):
        return f"{keyword}={value}"
    import shlex

    return f"{keyword}={shlex.split(value)[0] if value[0] == "'" else value!r}"
