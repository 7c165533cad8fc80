"""Conversion of data frames, arrays, mappings and lists to an `EncodedTable`.

Data frames are detected by narwhals, which imports no data-frame library itself. It is imported
only for a source that is not a path, an array, a mapping or a list.
"""

import io
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastirt.errors import InputError
from fastirt.kernels.responses.factorizer import ColumnFactorizer, format_cell_value
from fastirt.readers.tabular.column_metadata import ColumnMetadata
from fastirt.readers.tabular.encoded_table import (
    EncodedTable,
    FullColumnSelector,
    create_factorizer,
    generate_column_names,
)
from fastirt.table.table import Table
from fastirt.utils.arrays import Array

_CHUNK_CELL_COUNT = 2**16  # cells converted in one call
_MIN_INTEGER_CHUNK_SIZE = 100  # for fewer integers, the range check costs more than it saves
_MAX_EXACT_INTEGER = 2**53  # larger integers, such as long IDs, lose digits as float64
_SEQUENCE_TYPES = (list, tuple, range, np.ndarray)
_PLAIN_SOURCE_TYPES = (*_SEQUENCE_TYPES, str, os.PathLike, io.IOBase, Mapping, Table)


class _ColumnBlocks(NamedTuple):
    header: Sequence[Any] | None  # None if the source has no column names
    arrays: list[Array]  # each of shape (row, column); concatenated horizontally, the table
    index_column_count: int = 0  # leading columns that were the index of a pandas frame
    dtypes: Sequence[Any] = ()  # of each column, from NumPy, pandas or narwhals; None if unknown


def encode_in_memory_source(
    source_name: str, source: Any, select_full_columns: FullColumnSelector
) -> EncodedTable:
    """Encode the data frame, array, mapping or list `source`.

    A one-dimensional array, a series or a mapping of scalars is one row.
    """
    blocks = _extract_blocks(source_name, source)
    table = _encode_blocks(source_name, blocks, select_full_columns)
    for column in table.full_codes:
        if blocks.dtypes and _is_numeric_dtype(blocks.dtypes[column]):
            metadata = table.get_column_metadata(column)._replace(is_numeric=True)
            table.column_metadata[table.header[column]] = metadata
    return table


def encode_pandas_frame(
    source_name: str, frame: Any, select_full_columns: FullColumnSelector
) -> EncodedTable:
    """Encode `frame`, which is known to be a pandas frame and needs no type detection."""
    return _encode_blocks(source_name, _extract_pandas_blocks(frame), select_full_columns)


def is_pandas_series(source: object) -> bool:
    """Return whether `source` is a series of pandas or of a library with the same interface."""
    if isinstance(source, _PLAIN_SOURCE_TYPES):
        return False
    import narwhals as nw

    return nw.dependencies.is_pandas_like_series(source)


def _is_default_index(index: Any) -> bool:
    """Return whether the pandas `index` is the unnamed range 0, 1, 2, ..."""
    return getattr(index, "start", None) == 0 and index.step == 1 and index.name is None


def _encode_blocks(
    source_name: str, blocks: _ColumnBlocks, select_full_columns: FullColumnSelector
) -> EncodedTable:
    if len({len(array) for array in blocks.arrays}) > 1:
        raise InputError(f"{source_name}: the columns differ in length.")
    row_count = len(blocks.arrays[0]) if blocks.arrays else 0
    column_count = sum(array.shape[1] for array in blocks.arrays)
    if blocks.header is None:
        header = generate_column_names(column_count)
    else:
        header = list(map(format_cell_value, blocks.header))
    full_columns = select_full_columns(header)
    factorizer = create_factorizer(source_name, row_count, column_count, full_columns)
    first_column = 0
    for array in blocks.arrays:
        _encode_array(factorizer, array, first_column)
        first_column += array.shape[1]
    table = EncodedTable.from_factorizer(source_name, header, factorizer, full_columns, row_count)
    table.has_header = blocks.header is not None
    table.index_column_count = blocks.index_column_count
    for column, dtype in enumerate(blocks.dtypes):
        if not isinstance(dtype, np.dtype) and (categories := _list_ordered_categories(dtype)):
            table.column_metadata[header[column]] = _describe_ordered_column(
                categories, table.distinct_texts[column]
            )
    return table


def _list_ordered_categories(dtype: Any) -> list[str]:
    """Return the categories of an ordered pandas categorical or a polars enum; otherwise none."""
    if getattr(dtype, "ordered", True):  # an enum has no such attribute, and is always ordered
        return list(map(format_cell_value, getattr(dtype, "categories", ())))
    return []


def _describe_ordered_column(categories: list[str], texts: Sequence[str]) -> ColumnMetadata:
    """Describe a column of `texts`, among whose `categories` some may mean a nonresponse."""
    from fastirt.readers.tabular.nonresponse_labels import find_nonresponse_codes

    labels = {str(rank): category for rank, category in enumerate(categories)}
    missing_codes = {labels[rank] for rank in find_nonresponse_codes(labels)}
    return ColumnMetadata(
        missing_codes=frozenset(missing_codes.intersection(texts)),
        category_order=tuple(text for text in categories if text and text not in missing_codes),
    )


def _is_numeric_dtype(dtype: Any) -> bool:
    if hasattr(dtype, "is_numeric"):  # narwhals
        return bool(dtype.is_numeric())
    values_dtype = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    return getattr(values_dtype, "kind", "O") in "iuf"


def _encode_array(factorizer: ColumnFactorizer, array: Array, first_column: int) -> None:
    column_count = array.shape[1]
    chunk_row_count = _CHUNK_CELL_COUNT // max(column_count, 1) + 1
    for first_row in range(0, len(array), chunk_row_count):
        chunk = array[first_row : first_row + chunk_row_count]
        if _should_encode_as_floats(chunk):
            factorizer.encode_numbers(chunk.astype(np.float64, copy=False), first_row, first_column)
        else:
            values = chunk.astype(str) if chunk.dtype.kind in "SM" else chunk  # bytes, datetimes
            factorizer.encode_values(values.ravel().tolist(), column_count, first_row, first_column)


def _should_encode_as_floats(chunk: Array) -> bool:
    if chunk.dtype.kind in "iu":
        return chunk.size >= _MIN_INTEGER_CHUNK_SIZE and np.abs(chunk).max() < _MAX_EXACT_INTEGER
    return chunk.dtype.kind in "bf"


def _extract_blocks(source_name: str, source: Any) -> _ColumnBlocks:
    if isinstance(source, Table):
        source = source.columns
    if isinstance(source, np.ndarray) and source.dtype.names:
        source = {field: source[field] for field in source.dtype.names}
    if isinstance(source, Mapping) and not hasattr(source, "coords"):  # not an xarray Dataset
        return _extract_mapping_blocks(source_name, source)
    if isinstance(source, list | tuple) and source:
        return _extract_list_blocks(source_name, source)
    if isinstance(source, _SEQUENCE_TYPES):
        return _extract_array_blocks(source_name, source)
    return _extract_library_blocks(source_name, source)


def _extract_mapping_blocks(source_name: str, mapping: Mapping[Any, Any]) -> _ColumnBlocks:
    values = list(mapping.values())
    if values and isinstance(values[0], Mapping):
        raise InputError(
            f"{source_name}: a mapping of mappings could be indexed by person or by item. "
            "Give a list with a mapping for each person, or a data frame."
        )
    if values and not (isinstance(values[0], _SEQUENCE_TYPES) or hasattr(values[0], "to_numpy")):
        return _ColumnBlocks(list(mapping), [_build_object_array([values])])
    arrays = [_convert_column(source_name, column) for column in values]
    return _ColumnBlocks(list(mapping), arrays, dtypes=list(map(_get_column_dtype, values)))


def _get_column_dtype(values: Any) -> Any:
    """Return the NumPy, pandas or narwhals dtype of `values`, or None if it has none."""
    if not isinstance(values, _SEQUENCE_TYPES) and not is_pandas_series(values):
        import narwhals as nw

        values = nw.from_native(values, allow_series=True, pass_through=True)
    return getattr(values, "dtype", None)


def _extract_list_blocks(source_name: str, entries: Sequence[Any]) -> _ColumnBlocks:
    """Convert `entries`, which are records, rows or the cells of one row."""
    if all(isinstance(entry, Mapping) for entry in entries):
        header = list({field: None for record in entries for field in record})
        record_rows = [list(map(record.get, header)) for record in entries]
        return _ColumnBlocks(header, [_build_object_array(record_rows)])
    rows = entries if all(isinstance(entry, _SEQUENCE_TYPES) for entry in entries) else [entries]
    if len(set(map(len, rows))) > 1:
        raise InputError(
            f"{source_name}: the rows differ in length. Use None for a missing response."
        )
    return _ColumnBlocks(None, [_build_object_array(rows)])


def _extract_array_blocks(source_name: str, source: Any) -> _ColumnBlocks:
    array = _convert_to_array(source)
    if array.ndim not in (1, 2):
        raise InputError(
            f"{source_name}: expected a path, a data frame or an array of persons by items, "
            f"not {type(source).__name__} of shape {array.shape}."
        )
    return _ColumnBlocks(None, [np.atleast_2d(array)])


def _extract_library_blocks(source_name: str, source: Any) -> _ColumnBlocks:
    """Convert `source`, which is neither a built-in container nor a NumPy array."""
    import narwhals as nw

    source = nw.to_native(source, pass_through=True)
    if nw.dependencies.is_pandas_like_dataframe(source):
        return _extract_pandas_blocks(source)
    if nw.dependencies.is_pandas_like_series(source):
        header = None if _is_default_index(source.index) else source.index.tolist()
        return _ColumnBlocks(header, [_convert_pandas_values(source)[None, :]])
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(source, pyarrow.Table | pyarrow.RecordBatch):
        # This restores a stored pandas index, and keeps long IDs exact in a column with nulls.
        return _extract_pandas_blocks(source.to_pandas(integer_object_nulls=True))
    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return _extract_library_blocks(source_name, frame.collect())
    if isinstance(frame, nw.DataFrame):
        arrays = [_convert_series(source_name, series) for series in frame.iter_columns()]
        return _ColumnBlocks(frame.columns, arrays, dtypes=frame.schema.dtypes())
    if hasattr(source, "coords") or hasattr(source, "column_names"):
        # xarray objects and Arrow-backed datasets have labels that np.asarray would discard.
        return _extract_blocks(source_name, source.to_pandas())
    return _extract_array_blocks(source_name, source)


def _extract_pandas_blocks(frame: Any) -> _ColumnBlocks:
    """Convert `frame`. The levels of a non-default index become its leading columns."""
    dtypes = frame.dtypes.tolist()
    if len(set(dtypes)) == 1 and _is_numeric_numpy_dtype(dtypes[0]):
        arrays = [frame.to_numpy()]
    else:
        arrays = [_convert_pandas_values(column)[:, None] for _, column in frame.items()]
    if _is_default_index(frame.index):
        header = None if _is_default_index(frame.columns) else frame.columns.tolist()
        return _ColumnBlocks(header, arrays, dtypes=dtypes)
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    return _ColumnBlocks(
        header=[level.name for level in levels] + frame.columns.tolist(),
        arrays=[_convert_pandas_values(level)[:, None] for level in levels] + arrays,
        index_column_count=len(levels),
        dtypes=[level.dtype for level in levels] + dtypes,
    )


def _convert_column(source_name: str, values: Any) -> Array:
    """Convert `values`, one column of a mapping, to an array of shape (row, 1)."""
    if isinstance(values, list | tuple):
        return np.fromiter(values, object)[:, None]
    if isinstance(values, _SEQUENCE_TYPES):
        return _reshape_to_column(source_name, _convert_to_array(values))
    import narwhals as nw

    if is_pandas_series(values):
        return _convert_pandas_values(values)[:, None]
    pyarrow = nw.dependencies.get_pyarrow()
    if pyarrow and isinstance(values, pyarrow.Array | pyarrow.ChunkedArray):
        return np.fromiter(values.to_pylist(), object)[:, None]
    series = nw.from_native(values, allow_series=True, pass_through=True)
    if isinstance(series, nw.Series):
        return _convert_series(source_name, series)
    return _reshape_to_column(source_name, np.asarray(values))


def _convert_series(source_name: str, series: Any) -> Array:
    """Convert the narwhals `series` to an array of shape (row, 1)."""
    import narwhals as nw

    # to_numpy would round long IDs in a column with nulls, and NumPy has no 128-bit integers.
    dtype = series.dtype
    if dtype.is_integer() and (series.null_count() or dtype in (nw.Int128, nw.UInt128)):
        return np.array(series.to_list(), dtype=object)[:, None]
    return _reshape_to_column(source_name, series.to_numpy())


def _reshape_to_column(source_name: str, array: Array) -> Array:
    if array.ndim != 1:
        raise InputError(f"{source_name}: every column must be a flat list of values.")
    return array[:, None]


def _convert_pandas_values(values: Any) -> Array:
    """Convert the pandas series or index `values`. Missing values become NaN or None."""
    if _is_numeric_numpy_dtype(values.dtype):
        return np.asarray(values.to_numpy())
    return np.where(values.isna(), np.array(None), values.astype(object).to_numpy())


def _is_numeric_numpy_dtype(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _convert_to_array(values: Any) -> Array:
    """Convert `values` to an array in which masked entries are None."""
    # The attribute test avoids the import of numpy.ma.
    if isinstance(values, np.ndarray) and hasattr(values, "mask"):
        return np.where(values.mask, np.array(None), np.asarray(values))
    return np.asarray(values)


def _build_object_array(rows: Sequence[Sequence[Any]]) -> Array:
    values = (value for row in rows for value in row)
    return np.fromiter(values, object).reshape(len(rows), len(rows[0]))
