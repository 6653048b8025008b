"""Reads the columns of the tables that Python programs have, without importing their libraries."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

#: One column: numbers, or objects with None for a missing cell.
Cells = NDArray[Any]
Floats = NDArray[np.float64]

#: Larger integers are not all float64 values.
_EXACT = 2**53


def is_a(value: object, package: str, *names: str) -> bool:
    """Whether `value` is an instance of a package's class of one of these names."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == package
        for kind in type(value).__mro__
    )


def is_sparse(value: object) -> bool:
    return is_a(value, "scipy", "spmatrix", "sparray")


def objects(values: Sequence[Any] | Cells) -> Cells:
    """An array of these very objects, whatever numpy would make of them."""
    return np.fromiter(values, dtype=object, count=len(values))


def plain(cell: object) -> object:
    """None, or the cell as one of Python's own types if it is a number, a truth value or text."""
    if isinstance(cell, np.generic) and cell.dtype.kind not in "mM":
        cell = cell.item()
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, numbers.Real | Decimal):
        return None if cell != cell else float(cell)
    return None if is_a(cell, "pandas", "NAType", "NaTType") else cell


@dataclass(frozen=True)
class Table:
    """Rows, by column."""

    #: None if the columns go by position.
    names: list[str] | None
    rows: int
    width: int
    _read: Callable[[int], Cells]
    #: Whether its names are the keys that some row has, and so show which cells are missing.
    are_records: bool = False

    def cells(self, column: int) -> Cells:
        cells = self._read(column)
        return cells if cells.dtype.kind in "fiub" else objects([plain(cell) for cell in cells])

    def packed(self, column: int) -> bytes | list[object]:
        """A column as the native module takes it: float64 values, or a list of cells."""
        cells = self.cells(column)
        kind = cells.dtype.kind
        if kind == "f" or (kind in "iu" and ((cells > -_EXACT) & (cells < _EXACT)).all()):
            return cells.astype(np.float64).tobytes()
        return list(cells.tolist())


def table(rows: Any) -> Table:
    """Any table that `Client.predict` takes."""
    if is_a(rows, "pandas", "DataFrame"):
        return _named(list(rows.columns), len(rows), lambda at: _of_pandas(rows.iloc[:, at]))
    if is_a(rows, "polars", "DataFrame"):
        return _named(rows.columns, len(rows), lambda at: _of_polars(rows.to_series(at)))
    if is_a(rows, "pyarrow", "Table", "RecordBatch"):
        return _named(rows.schema.names, len(rows), lambda at: _of_arrow(rows.column(at)))
    if is_sparse(rows):
        matrix, (count, width) = rows.tocsc(), rows.shape
        return Table(None, count, width, lambda at: matrix[:, at : at + 1].toarray().ravel())
    if isinstance(rows, Mapping):
        return _of_mapping(rows)
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        names = list(dict.fromkeys(name for row in rows for name in row))

        def read(at: int) -> Cells:
            return objects([row.get(names[at]) for row in rows])

        return Table(list(map(str, names)), len(rows), len(names), read, are_records=True)
    return _of_array(rows)


def _named(labels: list[Any], rows: int, read: Callable[[int], Cells]) -> Table:
    # Like scikit-learn, take pandas' default labels 0, 1, ... for no names.
    is_named = any(isinstance(label, str) for label in labels)
    return Table([str(label) for label in labels] if is_named else None, rows, len(labels), read)


def _of_pandas(column: Any) -> Cells:
    is_plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
    return np.asarray(column if is_plain else column.astype(object))


def _of_polars(column: Any) -> Cells:
    if column.dtype.is_float() or (column.dtype.is_integer() and column.null_count() == 0):
        return np.asarray(column.to_numpy())
    return objects(column.to_list())


def _of_arrow(column: Any) -> Cells:
    from pyarrow import types

    if types.is_floating(column.type) or (types.is_integer(column.type) and not column.null_count):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return objects(column.to_pylist())


def _of_mapping(columns: Mapping[Any, Any]) -> Table:
    """Columns by name, or the cells of one row."""
    if all(np.ndim(cells) == 0 for cells in columns.values()):
        return table([columns])
    read = [objects(list(cells)) for cells in columns.values() if np.ndim(cells) == 1]
    if len(read) != len(columns) or len(set(map(len, read))) != 1:
        raise InputError("the columns differ in length; give one cell for each row in each")
    return _named(list(columns), len(read[0]), read.__getitem__)


def _of_array(rows: Any) -> Table:
    array = np.asanyarray(rows, dtype=object if isinstance(rows, list | tuple) else None)
    if array.ndim == 1 and (fields := array.dtype.names):
        return _named(list(fields), len(array), lambda at: _unmasked(array[fields[at]]))
    if array.ndim != 2:
        raise InputError(
            f"this {type(rows).__name__} is not a table of rows with equal lengths; give a data "
            "frame, a two-dimensional array or a list of dicts, and put one row in a list"
        )
    return Table(None, len(array), array.shape[1], lambda at: _unmasked(array[:, at]))


def _unmasked(cells: Cells) -> Cells:
    return objects(cells.tolist()) if np.ma.is_masked(cells) else np.asarray(cells).ravel()
