"""A model's outputs as arrays and frames."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._native import TIE
from ._table import Floats, is_a, objects

if TYPE_CHECKING:
    from ._native import Packed

_PARSERS: dict[str, Callable[[str], object]] = {
    "integer": int,
    "float": float,
    "truth": "True".__eq__,
}


class Schema:
    """A model's columns and outputs."""

    def __init__(self, text: str) -> None:
        self.text, schema = text, json.loads(text)
        output = schema["output"]
        self.features: list[str] = [feature["name"] for feature in schema["features"]]
        self.is_named: bool = schema["named"]
        #: The columns that the command line's `predict` writes.
        self.columns: list[str] = schema["columns"]
        self.class_names: list[str] = output["classes"]
        #: `integer`, `float`, `truth` or `text`.
        self.class_type: str = schema["class_type"]
        parse, names = _PARSERS.get(self.class_type), self.class_names
        self.classes = np.array(list(map(parse, names))) if parse else objects(names)
        #: The score below which an isolation forest sees an outlier.
        self.offset: float | None = None
        if output["link"] == "Isolation" and isinstance(output["label"], dict):
            self.offset = -float(np.exp2(-output["label"]["Above"] - TIE))

    def has(self, prefix: str) -> bool:
        return any(column.startswith(prefix) for column in self.columns)


class Results:
    """The outputs for some rows. An unreadable row has NaN for its numbers and -1 for its class."""

    def __init__(self, schema: Schema, parts: Sequence[Packed]) -> None:
        self.schema = schema
        self.classes = np.frombuffer(b"".join(part["classes"] for part in parts), dtype=np.int64)
        self._names = [column for column in schema.columns if column != "label"]
        numbers = np.frombuffer(b"".join(part["numbers"] for part in parts))
        self.numbers = numbers.reshape(len(self.classes), len(self._names))
        self.unseen = sorted({column for part in parts for column in part["unseen"]})
        self.unreadable: dict[int, str] = {}
        start = 0
        for part in parts:
            self.unreadable |= {start + row: why for row, why in sorted(part["unreadable"].items())}
            start += len(part["classes"]) // self.classes.itemsize

    @property
    def margins(self) -> Floats:
        return self._group("margin_")

    @property
    def probabilities(self) -> Floats:
        return self._group("prob_")

    @property
    def values(self) -> Floats:
        return self._group("value_")

    def predictions(self) -> NDArray[Any]:
        """What an estimator's `predict` gives."""
        if self.schema.has("label"):
            return self.schema.classes[self.classes]
        return flat(self._group("value_" if self.schema.has("value_") else ""))

    def decisions(self) -> Floats:
        """What an estimator's `decision_function` gives."""
        offset = self.schema.offset
        return flat(self.margins if offset is None else self.values - offset)

    def frame(self, like: Any) -> Any:
        """All output columns, in a table of the kind of `like`, and on its index."""
        columns: dict[str, Any] = dict(zip(self._names, self.numbers.T.copy(), strict=True))
        if self.schema.has("label"):
            labels = self.schema.classes[self.classes]
            if self.unreadable:
                labels = np.where(self.classes < 0, np.array(None), labels.astype(object))
            columns["label"] = labels.tolist() if labels.dtype == object else labels
        if is_a(like, "polars", "DataFrame"):
            return sys.modules["polars"].DataFrame(columns, nan_to_null=True)
        if is_a(like, "pyarrow", "Table", "RecordBatch"):
            arrow = sys.modules["pyarrow"]
            arrays = {name: arrow.array(cells, from_pandas=True) for name, cells in columns.items()}
            return type(like).from_pydict(arrays)
        if is_a(like, "pandas", "DataFrame"):
            return sys.modules["pandas"].DataFrame(columns, index=like.index[: len(self.classes)])
        return {name: objects(c) if isinstance(c, list) else c for name, c in columns.items()}

    def _group(self, prefix: str) -> Floats:
        return self.numbers[:, [name.startswith(prefix) for name in self._names]]


def flat(matrix: Floats) -> Floats:
    """One column as a vector, as scikit-learn gives it."""
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix
