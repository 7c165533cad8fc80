"""The table type in which every result is returned."""

import io
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastirt.option_names import format_for_caller
from fastirt.table.csv_writer import generate_csv_chunks
from fastirt.utils.arrays import Array
from fastirt.utils.output_paths import FilePath, open_atomic_output
from fastirt.utils.permissions import NO_PERMISSION_LIMIT

DEFAULT_TEXT_DECIMAL_PLACES = 3
MAX_PRINTED_ROWS = 60


class Table:
    """Named NumPy columns of equal length.

    `table["theta"]` is a column, `len(table)` is the number of rows, and iteration yields the
    column names. `print(table)` shows the first 60 rows.

    Parameters
    ----------
    columns : mapping of str to array-like
        The values of each column, by name.
    decimal_places : int, optional
        The number of decimal places of floating-point columns in CSV output. By default they are
        written with full precision.

    Attributes
    ----------
    columns : dict of str to ndarray
        The columns, in order.
    decimal_places : int or None
        The value of the parameter.
    notes : tuple of str
        The assumptions behind the values, which `print(table)` shows above the rows.
    """

    notes: tuple[str, ...] = ()
    permission_limit = NO_PERMISSION_LIMIT  # from the inputs that the table was computed from

    def __init__(self, columns: Mapping[str, ArrayLike], decimal_places: int | None = None) -> None:
        self.decimal_places = decimal_places
        self.columns: dict[str, Array] = {
            name: np.asarray(values) for name, values in columns.items()
        }

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __repr__(self) -> str:
        text = self.take(slice(MAX_PRINTED_ROWS)).text()
        if len(self) > MAX_PRINTED_ROWS:
            text += f"\n... {len(self) - MAX_PRINTED_ROWS:,} more rows"
        return "\n".join([*map(format_for_caller, self.notes), text])

    def take(self, rows: Array | slice) -> Table:
        """Select rows.

        Parameters
        ----------
        rows : slice or ndarray
            A slice, a Boolean mask or an array of row indices.

        Returns
        -------
        Table
            The selected rows of every column.
        """
        columns = {name: column[rows] for name, column in self.columns.items()}
        table = Table(columns, self.decimal_places)
        table.notes = self.notes
        table.permission_limit = self.permission_limit
        return table

    def to_csv(self, path: FilePath | None = None, force: bool = False) -> None:
        """Write the table as UTF-8 CSV.

        NaN becomes an empty cell, and text that a spreadsheet would evaluate as a formula is
        escaped with an apostrophe. A file is written atomically.

        Parameters
        ----------
        path : str or path-like, optional
            The file to write. By default the table is written to standard output.
        force : bool, default False
            Whether to replace an existing file.

        Raises
        ------
        InputError
            If `path` cannot be written, or if it exists and `force` is false.
        """
        chunks = generate_csv_chunks(self.columns, self.decimal_places)
        if path is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")
            sys.stdout.writelines(chunks)
            return
        with (
            open_atomic_output(path, force, self.permission_limit) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as file,
        ):
            file.writelines(chunks)

    def to_pandas(self) -> Any:
        """Convert the table to a data frame. This requires pandas.

        Returns
        -------
        pandas.DataFrame
            A data frame with the same columns.
        """
        import pandas

        return pandas.DataFrame(
            {
                name: column.tolist() if column.dtype.kind == "T" else column
                for name, column in self.columns.items()
            }
        )

    def text(self, decimal_places: Mapping[str, int] | None = None) -> str:
        """Format every row in aligned columns.

        Parameters
        ----------
        decimal_places : mapping of str to int, optional
            The number of decimal places of floating-point columns, by name. The default is 3.

        Returns
        -------
        str
            A header line, and one line for each row.
        """
        overrides = decimal_places or {}
        aligned_columns = [
            _align_column(name, column, overrides.get(name, DEFAULT_TEXT_DECIMAL_PLACES))
            for name, column in self.columns.items()
        ]
        return "\n".join("  ".join(row).rstrip() for row in zip(*aligned_columns, strict=True))


def _align_column(name: str, column: Array, decimal_places: int) -> list[str]:
    """Return the header and cells at equal width: numbers right-aligned, text left-aligned."""
    if column.dtype.kind == "f":
        cells = ["" if np.isnan(value) else f"{value:.{decimal_places}f}" for value in column]
    else:
        cells = [str(value) for value in column]
    cells.insert(0, name)
    width = max(map(len, cells))
    pad_cell = str.rjust if column.dtype.kind in "fiu" else str.ljust
    return [pad_cell(cell, width) for cell in cells]
