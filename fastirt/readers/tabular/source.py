"""Conversion of any source to an `EncodedTable`.

A file's format is detected from its first bytes and not from its name.
"""

import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from fastirt.errors import InputError
from fastirt.options.data import DataOptions
from fastirt.options.types import Source
from fastirt.readers.limits import MAX_FILE_BYTES, validate_file_size
from fastirt.readers.tabular.decoding import decode_file, validate_text
from fastirt.readers.tabular.delimited import encode_delimited_text
from fastirt.readers.tabular.encoded_table import EncodedTable, FullColumnSelector
from fastirt.readers.tabular.export_formats import find_export_format

_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"  # an .xlsx workbook is a ZIP archive
# A control character must follow PAR1, which could also be a column name. Stata formats 105 to 115
# begin with the format number, the byte order and the file type.
_DATAFRAME_SIGNATURES = {
    "Parquet": tuple(b"PAR1%c" % control_character for control_character in range(32)),
    "SPSS": (b"$FL2", b"$FL3"),
    "Stata": (
        b"<stata_dta>",
        *(bytes([version, byte_order, 1]) for version in range(105, 116) for byte_order in (1, 2)),
    ),
}
_JSON_PREFIX_PATTERN = r'\s*(\[\s*)?\{\s*"'
_READ_CHUNK_BYTES = 2**24


class SourceText(NamedTuple):
    """The `text` of a file, or of its sheet if `is_worksheet`, with `notes` on its decoding."""

    source_name: str
    text: str
    is_worksheet: bool
    notes: tuple[str, ...]


def read_encoded_table(
    source: Source,
    options: DataOptions,
    select_full_columns: FullColumnSelector,
    source_name: str = "the data",
) -> EncodedTable:
    """Read `source` as a table of text cells.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, an open file, an array, a data frame, a mapping or a
        list of rows.
    options
        The data options that describe the file, such as ``header`` and ``sheet``.
    select_full_columns
        Maps the header to the columns that must keep every distinct text.
    source_name
        The name in messages of a source that is not a path.
    """

    def select_with_export_columns(header: Sequence[str]) -> Sequence[int]:
        columns = select_full_columns(header)
        if export_format := find_export_format(header):
            return sorted({*columns, *export_format.find_full_columns(header)})
        return columns

    table = load_source(source, options, select_with_export_columns, source_name)
    if isinstance(table, SourceText):
        table = encode_text(table, options, select_with_export_columns)
    if export_format := find_export_format(table.header):
        from fastirt.readers.tabular.export_conversion import convert_export

        return convert_export(table, export_format, options)
    return table


def load_source(
    source: Source,
    options: DataOptions,
    select_full_columns: FullColumnSelector,
    source_name: str,
    is_auxiliary: bool = False,
) -> EncodedTable | SourceText:
    """Return the text of `source` if it is a text file or a workbook, and otherwise its table.

    A source that `is_auxiliary` is a key or an item table. The other parameters are those of
    `read_encoded_table`.
    """
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        source_name = "standard input" if path == "-" else path
        return _load_file(
            source_name, _read_bytes(source_name, path), options, select_full_columns, is_auxiliary
        )
    if isinstance(source, io.IOBase):
        content = source.read()
        if isinstance(content, str):
            content = content.encode(errors="replace")
            options = replace(options, encoding="utf-8")
        return _load_file(source_name, content, options, select_full_columns, is_auxiliary)
    from fastirt.readers.tabular.dataframes import encode_in_memory_source

    return encode_in_memory_source(source_name, source, select_full_columns)


def encode_text(
    source_text: SourceText, options: DataOptions, select_full_columns: FullColumnSelector
) -> EncodedTable:
    """Encode `source_text` as JSON Lines or as delimited text."""
    source_name, text, is_worksheet, notes = source_text
    if re.match(_JSON_PREFIX_PATTERN, text):
        from fastirt.readers.tabular.json_lines import encode_json_lines

        table = encode_json_lines(source_name, text, options.id, select_full_columns)
    else:
        if is_worksheet:
            options = replace(options, pad_rows=True)
        table = encode_delimited_text(source_name, text, options, select_full_columns)
    table.notes = notes + table.notes
    return table


def _load_file(
    source_name: str,
    content: bytes,
    options: DataOptions,
    select_full_columns: FullColumnSelector,
    is_auxiliary: bool,
) -> EncodedTable | SourceText:
    if content.startswith(_GZIP_SIGNATURE):
        from fastirt.readers.tabular.archives import decompress_gzip

        content = decompress_gzip(source_name, content)
    if content.startswith(_ZIP_SIGNATURE):
        from fastirt.readers.tabular.archives import extract_zip_member

        content = extract_zip_member(source_name, content)
    for format_name, signatures in _DATAFRAME_SIGNATURES.items():
        if content.startswith(signatures):
            from fastirt.readers.tabular.binary_formats import encode_binary_file

            return encode_binary_file(
                source_name, content, format_name, options, select_full_columns
            )
    notes: tuple[str, ...] = ()
    is_worksheet = content.startswith(_ZIP_SIGNATURE)
    if is_worksheet:
        from fastirt.readers.tabular.excel import convert_excel_to_text

        text = convert_excel_to_text(source_name, content, options)
    else:
        text, notes = decode_file(source_name, content, options.encoding, is_auxiliary)
    validate_text(source_name, text)
    return SourceText(source_name, text, is_worksheet, notes)


def _read_bytes(source_name: str, path: str) -> bytes:
    chunks = []
    bytes_read = 0
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            file_size = 0 if path == "-" else os.fstat(file.fileno()).st_size  # 0 for a pipe
            while max(file_size, bytes_read) <= MAX_FILE_BYTES and (
                chunk := file.read(file_size or _READ_CHUNK_BYTES)
            ):
                chunks.append(chunk)
                bytes_read += len(chunk)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{source_name} cannot be read: {reason}.") from None
    validate_file_size(source_name, max(file_size, bytes_read))
    return b"".join(chunks)
