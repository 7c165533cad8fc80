"""Detection of the parameter files that are not delimited tables."""

import re

from fastirt.readers.banks.winsteps import parse_fixed_width_file
from fastirt.readers.tabular.text_table import TextTable

SAMPLE_LENGTH = 2000
# Record type, label, group, number of factors, model, number of categories, and a parameter.
_FLEXMIRT_ITEM_LINE = re.compile(r"\s*1\t[^\t\n]*(\t[0-9]{1,3}){4}\t[-+.0-9]")
_WINSTEPS_HEADER = re.compile(r"^[; ]*ENTRY +MEASURE ", re.MULTILINE)


def parse_program_file(source_name: str, text: str) -> TextTable | None:
    """Convert `text` to a table if flexMIRT, py-irt or Winsteps wrote it, or else return None."""
    sample = text[:SAMPLE_LENGTH]
    if _FLEXMIRT_ITEM_LINE.match(sample):
        from fastirt.readers.banks.flexmirt import parse_parameter_file

        return parse_parameter_file(source_name, text)
    if sample.lstrip().startswith("{") and '"item_ids"' in text:
        from fastirt.readers.banks.py_irt import parse_parameter_json

        return parse_parameter_json(source_name, text)
    if match := _WINSTEPS_HEADER.search(sample):
        return parse_fixed_width_file(source_name, text, match.start())
    return None
