"""Conversion of delimited text, such as CSV, to an `EncodedTable`."""

from dataclasses import replace

import numpy as np

from fastirt.kernels.responses.tokenizer import count_lines
from fastirt.options.data import DataOptions
from fastirt.readers.tabular.dialect import detect_dialect
from fastirt.readers.tabular.encoded_table import (
    EncodedTable,
    FullColumnSelector,
    create_factorizer,
)
from fastirt.table.formula_escaping import unescape_formula


def encode_delimited_text(
    source_name: str, text: str, options: DataOptions, select_full_columns: FullColumnSelector
) -> EncodedTable:
    """Detect the dialect of `text` and encode its cells.

    Raises `InputError` if a row is longer than the header, or shorter without
    ``options.pad_rows``.
    """
    dialect = detect_dialect(source_name, text, options.header)
    notes: tuple[str, ...] = ()
    is_spaced = dialect.separator == " " or len(dialect.header) == 1
    may_have_gaps = is_spaced and ("  " in text or (bool(options.response_string) and " " in text))
    if may_have_gaps:
        from fastirt.readers.tabular.fixed_width import FIXED_WIDTH_NOTE, convert_fixed_width_text

        if delimited_text := convert_fixed_width_text(text, dialect.line_number, options):
            text = delimited_text
            dialect = detect_dialect(source_name, text, options.header)
            notes = (FIXED_WIDTH_NOTE,)
    header = list(map(unescape_formula, dialect.header))
    column_count = len(header)
    full_columns = select_full_columns(header)
    line_count = count_lines(text)
    max_row_count = line_count
    if not options.pad_rows:  # each row then contains at least column_count - 1 separators
        max_row_count = min(max_row_count, len(text) // max(column_count - 1, 1))
    factorizer = create_factorizer(source_name, max_row_count + 1, column_count, full_columns)
    line_numbers = np.empty(max_row_count + 1, np.int32)
    row_count, invalid_line, cell_count = factorizer.encode_text(
        text,
        separator=dialect.separator,
        byte_offset=dialect.byte_offset,
        first_line_number=dialect.line_number,
        has_header=dialect.has_header,
        pad_rows=options.pad_rows,
        line_numbers=line_numbers,
    )
    line_numbers = line_numbers[:row_count]
    has_gaps = may_have_gaps and dialect.separator == " "
    has_quote_pairs = options.pad_rows and f'{dialect.separator}"{dialect.separator}"' in text
    if invalid_line or has_quote_pairs or (has_gaps and options.pad_rows):
        from fastirt.readers.tabular.row_validation import validate_row_lengths

        validate_row_lengths(source_name, text, dialect, invalid_line, cell_count)
    last_line = line_count - text.endswith(("\n", "\r"))
    if dialect.line_number + dialect.has_header + row_count <= last_line and '"' in text:
        from fastirt.readers.tabular.row_validation import validate_multiline_rows

        validate_multiline_rows(source_name, text, dialect, line_numbers)
    table = EncodedTable.from_factorizer(source_name, header, factorizer, full_columns, row_count)
    distinct_texts = table.distinct_texts
    if "'" in text:
        distinct_texts = [tuple(map(unescape_formula, texts)) for texts in distinct_texts]
    title = text[: dialect.byte_offset].encode()[: dialect.byte_offset].decode().strip()
    return replace(
        table,
        distinct_texts=distinct_texts,
        has_header=dialect.has_header,
        line_numbers=line_numbers,
        separator=dialect.separator,
        title=title,
        notes=notes,
    )
