"""Readers for Parquet, SPSS and Stata files, which need the ``formats`` extra."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from fastirt.data.labels import parse_float
from fastirt.data.name_matching import find_name_indices
from fastirt.errors import InputError
from fastirt.kernels.responses.factorizer import format_cell_value
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option
from fastirt.readers.limits import validate_file_size
from fastirt.readers.tabular.column_metadata import ColumnMetadata
from fastirt.readers.tabular.dataframes import encode_pandas_frame
from fastirt.readers.tabular.decoding import normalize_encoding
from fastirt.readers.tabular.encoded_table import (
    EncodedTable,
    FullColumnSelector,
    validate_table_size,
)
from fastirt.readers.tabular.nonresponse_labels import find_nonresponse_codes

type _MissingRange = Mapping[str, Any]  # "lo" and "hi": two numbers, or the same string twice


class _LabeledFrame(NamedTuple):
    """A pandas `frame` of codes, with their labels and their missing ranges by column name."""

    frame: Any
    value_labels: Mapping[str, Mapping[Any, str]]
    missing_ranges: Mapping[str, Sequence[_MissingRange]]


def encode_binary_file(
    source_name: str,
    content: bytes,
    format_name: str,
    options: DataOptions,
    select_full_columns: FullColumnSelector,
) -> EncodedTable:
    """Encode the codes in `content`, with their labels and missing codes as column metadata.

    `format_name` is ``"Parquet"``, ``"SPSS"`` or ``"Stata"``.
    """
    read_frame = {"Parquet": _read_parquet, "SPSS": _read_spss, "Stata": _read_stata}[format_name]
    with translate_library_errors(source_name, format_name):
        frame, value_labels, missing_ranges = read_frame(source_name, content, options)
    table = encode_pandas_frame(source_name, frame, select_full_columns)
    for column, name in enumerate(table.header):
        if name in value_labels or name in missing_ranges:
            table.column_metadata[name] = _build_column_metadata(
                table.distinct_texts[column],
                value_labels.get(name, {}),
                missing_ranges.get(name, ()),
            )
    # A missing code in the person or item column of a long table does not name a person or item.
    for names in parse_list_option(options.long)[:2]:
        for name in {names, *names.split("+")}:
            for column in find_name_indices(table.header, name):
                table.clear_missing_codes(column)
    return table


@contextmanager
def translate_library_errors(source_name: str, format_name: str) -> Iterator[None]:
    """Suppress the warnings of the reading library, and raise its errors as `InputError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ImportError:
        raise InputError(
            f"{source_name}: reading {format_name} files requires optional dependencies. Run: "
            "pip install 'fastirt[formats]'"
        ) from None
    except InputError:
        raise
    except Exception as error:  # these libraries raise errors of every type for a corrupt file
        raise InputError(f"{source_name} cannot be read as {format_name}: {error}") from None


def _build_column_metadata(
    texts: Sequence[str], labels: Mapping[Any, str], missing_ranges: Sequence[_MissingRange]
) -> ColumnMetadata:
    """Describe a column that contains `texts` and has the value `labels` and `missing_ranges`."""
    value_labels = {format_cell_value(value): label for value, label in labels.items()}
    missing_codes = find_nonresponse_codes(value_labels).intersection(texts[1:])
    for bounds in missing_ranges:
        if isinstance(bounds["lo"], str):
            missing_codes |= {bounds["lo"].strip()}.intersection(texts[1:])
        else:
            missing_codes |= {
                text
                for text in texts
                if (value := parse_float(text)) is not None
                and bounds["lo"] <= value <= bounds["hi"]
            }
    return ColumnMetadata(value_labels, frozenset(missing_codes))


def _read_parquet(source_name: str, content: bytes, _options: DataOptions) -> _LabeledFrame:
    import pandas as pd
    from pyarrow import parquet

    metadata = parquet.read_metadata(io.BytesIO(content))
    validate_table_size(source_name, metadata.num_rows, metadata.num_columns)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    validate_file_size(source_name, sum(group.total_byte_size for group in row_groups))
    frame = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
    return _LabeledFrame(frame, {}, {})


def _read_spss(source_name: str, content: bytes, options: DataOptions) -> _LabeledFrame:
    import pyreadstat

    encoding = options.encoding and normalize_encoding(options.encoding)
    _, metadata = pyreadstat.read_sav(io.BytesIO(content), metadataonly=True, encoding=encoding)
    validate_table_size(source_name, metadata.number_rows or 0, metadata.number_columns or 0)
    frame, metadata = pyreadstat.read_sav(io.BytesIO(content), user_missing=True, encoding=encoding)
    missing_ranges: Any = metadata.missing_ranges  # of a .sav file, these are always ranges
    return _LabeledFrame(frame, metadata.variable_value_labels, missing_ranges)


def _read_stata(source_name: str, content: bytes, options: DataOptions) -> _LabeledFrame:
    import pandas as pd
    import pyreadstat

    # pandas reads the cells faster, but does not say which variable has which labels.
    _, metadata = pyreadstat.read_dta(io.BytesIO(content), metadataonly=True, user_missing=True)
    validate_table_size(source_name, metadata.number_rows or 0, metadata.number_columns or 0)
    # Telling .a from . needs an object for each cell, and matters only if they are scored.
    keeps_tags = bool(
        options.wrong or options.recode or options.key is not None or options.not_reached
    )
    frame = pd.read_stata(
        io.BytesIO(content), convert_categoricals=False, convert_missing=keeps_tags
    )
    missing_ranges = {}
    for name, values in frame.items():
        if keeps_tags and values.dtype == object:
            texts = values.astype(str)
            frame[name] = values.mask(texts == ".", None)
            tags = [text for text in texts.dropna().unique() if re.fullmatch(r"\.[a-z]", text)]
            missing_ranges[str(name)] = [{"lo": tag, "hi": tag} for tag in tags]
    value_labels = {
        name: {f".{value}" if isinstance(value, str) else value: labels[value] for value in labels}
        for name, labels in metadata.variable_value_labels.items()
    }
    return _LabeledFrame(frame, value_labels, missing_ranges)
