"""The last step of a pipeline: its forest, and how it reads the table that it is given."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._native import Forest, seem_text
from .._table import Cells, is_sparse
from .trace import read_columns

#: A schema's `output`, as JSON holds it.
Output = dict[str, Any]


@dataclass
class Trees:
    forest: Forest
    output: Output
    #: For the inputs that it looks up among categories, those categories in the order of the codes.
    categories: dict[int, Sequence[Any]] = field(default_factory=dict)
    #: Whether any other category is an error.
    refuses_unseen: bool = False
    #: The inputs whose categories it hashes.
    hashed: set[int] = field(default_factory=set)
    #: A number that it takes as missing.
    sentinel: float | None = None
    #: Whether it takes a sparse matrix's gaps as missing.
    misses_gaps: bool = False
    #: The share of its largest result by which its own float32 sums may be off.
    rounding: float = 0.0

    def __post_init__(self) -> None:
        self.is_float32 = json.loads(self.forest.schema())["precision"] == "Float32"

    def read(self, data: Any, inputs: Sequence[int]) -> list[Cells]:
        """These inputs as the forest compares them, with NaN for a missing one."""
        absent = np.nan if self.misses_gaps and is_sparse(data) else 0.0
        columns = zip(inputs, read_columns(data, inputs, absent), strict=True)
        return [self._numbers(at, cells) for at, cells in columns]

    def _numbers(self, at: int, cells: Cells) -> Cells:
        if at in self.hashed:
            return np.array(self.forest.cells(at, cells.tolist()))
        if at in self.categories:
            codes = {name: code for code, name in enumerate(self.categories[at])}
            cells = np.array([codes.get(cell, np.nan) for cell in cells.tolist()])
        numbers = cells.astype(np.float64).astype(np.float32 if self.is_float32 else np.float64)
        if self.sentinel is not None:
            numbers[numbers == numbers.dtype.type(self.sentinel)] = np.nan
        return numbers


def regression(margins: int, link: str = "Identity") -> Output:
    outputs = {"margins": margins, "reports_margins": False, "scale": 1.0, "link": link}
    return outputs | {"label": None, "classes": []}


def with_classes(output: Output, classes: Any, label: Any) -> Output:
    """`output` with a rule for the label, and with these classes as pandas writes them."""
    values = np.asarray(classes).tolist()
    names = [str(value) for value in values]
    is_text = any(isinstance(value, str) for value in values)
    seems_other = not seem_text(names)
    return output | {"label": label, "classes": names, "has_text_classes": is_text and seems_other}
