"""The owner's rows, and made-up rows of the same types with which to probe the estimator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._table import Cells, is_a, is_sparse, objects, table
from ..errors import ConversionError

#: Cells to try, by raw column. Each output follows from one column, so they can share rows.
Probe = dict[int, Cells]

#: The most cells in a batch of probes, counted after the steps.
_BATCH_CELLS = 1 << 24


def is_missing(cells: Cells) -> Cells:
    if cells.dtype == object:
        return np.array([cell is None or cell != cell for cell in cells], dtype=bool)
    return np.asarray(cells != cells)


def distinct(cells: Cells) -> list[Any]:
    """The values of a column, without the missing one."""
    return list(dict.fromkeys(cells[~is_missing(cells)].tolist()))


def category_lists(data: Any) -> dict[int, list[Any]]:
    """The categories of each column whose type has some, in the order of their codes."""
    if is_a(data, "pandas", "DataFrame"):
        typed = [(at, dtype) for at, dtype in enumerate(data.dtypes) if dtype.name == "category"]
        return {at: dtype.categories.tolist() for at, dtype in typed}
    if is_a(data, "polars", "DataFrame"):
        typed = list(enumerate(data.dtypes))
        lists = {at: t.categories.to_list() for at, t in typed if is_a(t, "polars", "Enum")}
        seen = [at for at, dtype in typed if is_a(dtype, "polars", "Categorical")]
        return lists | {at: sorted(distinct(table(data).cells(at))) for at in seen}
    return {}


@dataclass
class Column:
    """A raw column, and what following it through the steps has shown."""

    name: str
    cells: Cells
    #: The type that its table gives it.
    dtype: Any
    #: What stands for a missing cell among objects. Encoders tell None from NaN.
    blank: Any
    #: The categories of its type, if it has such a type.
    declared: list[Any] | None
    #: What holds its fractions and missing cells, if it is of integers.
    float_type: Any = np.float64

    #: Values that a step or the forest knows by name.
    known: list[Any] = field(default_factory=list)
    #: Values that an imputer puts in. They are the owner's constants, not categories.
    fills: list[Any] = field(default_factory=list)
    is_encoded: bool = False
    is_used_as_number: bool = False
    #: A step that changes its text, or makes text of it, by a rule that cannot be listed.
    rewritten_by: str | None = None
    #: Whether its cells reach a forest that hashes them.
    is_hashed: bool = False
    #: Whether they reach a forest that knows no unseen category.
    is_closed: bool = False

    #: Its categories in the order of their codes, or None for a numeric column.
    categories: list[Any] | None = None
    #: A value that stands for all other categories, or None if they are refused.
    stranger: Any = None
    required: bool = False

    def __post_init__(self) -> None:
        self.values = distinct(self.cells)
        self.is_text = str(self.dtype).lower().startswith("str") or any(
            not isinstance(value, int | float) for value in [*self.values, *(self.declared or [])]
        )
        self.is_truth = bool(self.values) and all(isinstance(v, bool) for v in self.values)
        #: A cell that is not missing, if there is one. Steps may infer a type from it.
        self.usual = self.cells[np.argmin(is_missing(self.cells)) :][:1]

    @property
    def is_open(self) -> bool:
        """Whether it takes categories besides its own."""
        return self.stranger is not None

    def typed(self, cells: Cells) -> Cells:
        """Cells in this column's own type, or the nearest one that holds them."""
        own = self.cells.dtype
        if own.kind == "O":
            cells = cells.astype(object)
            cells[is_missing(cells)] = self.blank
            return cells
        numbers = cells.astype(np.float64)
        if own.kind == "f":
            return numbers.astype(own)
        # Functions round narrow integers as they do narrow floats, so those keep to one type.
        # A bisection's floats stay floats too, since a square of huge integers would wrap around.
        is_wide = own.itemsize >= 4 and cells.dtype.kind != "f"
        may_stay = is_wide or self.is_encoded or self.is_hashed or cells.dtype == own
        fits = may_stay and np.array_equal(numbers.astype(own), numbers)
        return cells.astype(own) if fits else numbers.astype(self.float_type)


class Sample:
    """Rows like the training rows."""

    def __init__(self, rows: Any, names: list[str] | None) -> None:
        """`names` are the estimator's columns, if it has named ones."""
        self.rows = rows
        read = table(self.rows)
        if read.rows == 0:
            raise ConversionError("X has no rows; give some that are like the training rows")
        self.is_named = read.names is not None or names is not None
        labels = read.names or names or [f"f{at}" for at in range(read.width)]
        dtypes = getattr(self.rows, "dtypes", None)
        declared = category_lists(self.rows)
        self.columns = []
        for at, label in enumerate(labels[: read.width]):
            dtype = self.rows.dtype if dtypes is None else list(dtypes)[at]
            cells = _numbers_if_nullable(_hashable(read.cells(at)), dtype, at in declared)
            self.columns.append(Column(label, cells, dtype, self._blank(at), declared.get(at)))

    def build(self, probe: Probe) -> Any:
        """A table like the sample with these cells. Its usual cells fill the rest."""
        count = max(map(len, probe.values()), default=1)
        columns = []
        for at, column in enumerate(self.columns):
            given = probe.get(at, column.usual)
            # Padding with a given cell leaves the column's type to those cells alone.
            columns.append(column.typed(given[np.minimum(np.arange(count), len(given) - 1)]))
        if is_a(self.rows, "pandas", "DataFrame"):
            frame = sys.modules["pandas"].DataFrame(
                dict(enumerate(map(_pandas_column, self.columns, columns)))
            )
            frame.columns = self.rows.columns
            return frame
        if is_a(self.rows, "polars", "DataFrame"):
            return type(self.rows)(list(map(_polars_column, self.columns, columns)))
        if any(column.is_hashed for column in self.columns):
            columns = [cells.astype(object) for cells in columns]
        array = np.column_stack(columns)
        return type(self.rows.tocsr())(array) if is_sparse(self.rows) else array

    def batches(self, probe: Probe, width: int) -> list[Probe]:
        """The probe in parts, each small enough to take `width` columns."""
        size = max(1, _BATCH_CELLS // max(width, len(self.columns)))
        return [
            {at: cells[start : start + size] for at, cells in probe.items() if len(cells) > start}
            for start in range(0, max(map(len, probe.values()), default=0), size)
        ]

    def varied(self, count: int) -> Probe:
        """`count` of the sample's own cells for each column, as unlike each other as they come."""
        generator = np.random.default_rng(0)
        probe = {}
        for at, column in enumerate(self.columns):
            first_of = {cell: row for row, cell in enumerate(map(repr, column.cells.tolist()))}
            rows = generator.permutation(list(first_of.values()))
            probe[at] = column.cells[generator.permutation(np.resize(rows, count))]
        return probe

    def screen(self, probe: Probe, use: Callable[[Any], object]) -> Probe:
        """The cells that `use` takes without an error. Columns with none are left out."""
        probe = {at: cells for at, cells in probe.items() if len(cells)}
        try:
            for batch in self.batches(probe, 0):
                use(self.build(batch))
        except MemoryError:
            raise
        except Exception:  # Each library refuses a cell with an error of its own.
            pass
        else:
            return probe
        items = list(probe.items())
        if len(items) > 1:
            middle = len(items) // 2
            first, second = dict(items[:middle]), dict(items[middle:])
            return self.screen(first, use) | self.screen(second, use)
        ((at, cells),) = items
        halves = np.array_split(cells, 2) if len(cells) > 1 else []
        taken = [part for half in halves for part in self.screen({at: half}, use).values()]
        return {at: np.concatenate(taken)} if taken else {}

    def _blank(self, at: int) -> Any:
        if is_a(self.rows, "pandas", "DataFrame"):
            cells = self.rows.iloc[:, at]
            return next(iter(cells[cells.isna()]), np.nan)
        if isinstance(self.rows, np.ndarray):
            return None if any(cell is None for cell in self.rows[:, at]) else np.nan
        return None


def _hashable(cells: Cells) -> Cells:
    """Lists and the like as the text that a client makes of them."""
    if cells.dtype != object:
        return cells
    return objects([cell if isinstance(cell, Hashable) else str(cell) for cell in cells])


def _numbers_if_nullable(cells: Cells, dtype: Any, is_declared: bool) -> Cells:
    """Libraries read a nullable type of numbers as floats, not as objects."""
    is_nullable = cells.dtype == object and not is_declared and str(dtype) != "object"
    values = distinct(cells) if is_nullable else []
    if not values or not all(isinstance(value, int | float) for value in values):
        return cells
    if all(isinstance(value, int) for value in values) and not is_missing(cells).any():
        return np.array(cells.tolist())
    return cells.astype(np.float32 if str(dtype) == "Float32" else np.float64)


def _pandas_column(column: Column, cells: Cells) -> Any:
    pandas = sys.modules["pandas"]
    if column.declared is not None:
        # XGBoost refuses a type with a new category, even if no cell holds it.
        categories = list(dict.fromkeys([*column.declared, *distinct(cells)]))
        is_same = len(categories) == len(column.declared)
        extended = pandas.CategoricalDtype(categories, column.dtype.ordered)
        return pandas.Series(cells, dtype=column.dtype if is_same else extended)
    return pandas.Series(cells, dtype=column.dtype) if cells.dtype == object else cells


def _polars_column(column: Column, cells: Cells) -> Any:
    polars = sys.modules["polars"]
    if cells.dtype != object:
        return polars.Series(column.name, cells, nan_to_null=True)
    dtype = polars.String if column.dtype.is_nested() else column.dtype
    if is_a(dtype, "polars", "Enum"):
        dtype = polars.Enum(list(dict.fromkeys([*(column.declared or []), *distinct(cells)])))
    return polars.Series(column.name, cells.tolist(), dtype=dtype)


def one(value: Any) -> Cells:
    """A probe's column of a single cell."""
    return objects([value])
