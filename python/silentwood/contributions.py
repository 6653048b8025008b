"""What each column adds to each margin."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._results import Results, Schema
from ._table import Floats, is_a
from .errors import OptionError


class Contributions:
    """`values.sum(axis=2) + baselines` gives the margins, before any calibration.

    As an array it is laid out as XGBoost's `pred_contribs`: each margin ends in its baseline.
    """

    def __init__(self, scoring: Schema, results: Results, rows: Any, positions: Any = None) -> None:
        self._scoring, self._results = scoring, results
        count, width = len(results.numbers), len(scoring.features) + 1
        self._numbers = results.numbers.reshape(count, results.numbers.shape[1] // width, width)
        #: The names of the model's raw columns.
        self.features: list[str] = scoring.features
        #: Where each explained row stands among those that were given.
        self.positions: NDArray[Any] = np.arange(count) if positions is None else positions[:count]
        #: By row, margin and column.
        self.values: Floats = self._numbers[:, :, :-1]
        #: By row and margin.
        self.baselines: Floats = self._numbers[:, :, -1]
        self._rows = rows.iloc[self.positions] if is_a(rows, "pandas", "DataFrame") else rows

    def frame(self) -> Any:
        """The columns of the command line's `--contributions`, in a table like the rows'."""
        return self._results.frame(self._rows)

    def reasons(self, count: int, *, towards: Any = None, away_from: Any = None) -> list[list[str]]:
        """For each row, up to `count` columns that pushed it most towards a class, or away from it.

        A model without classes takes the number of a margin.
        """
        if (towards is None) == (away_from is None):
            raise OptionError("give a class as either towards= or away_from=")
        chosen, schema = away_from if towards is None else towards, self._scoring
        names = dict(zip(schema.classes.tolist(), schema.class_names, strict=True))
        way = away_from is None, names.get(chosen, str(chosen))
        found = _native.find_reasons(schema.text, self._numbers.tobytes(), *way, max(0, count))
        return [[self.features[feature] for feature in row] for row in found]

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for that package's plots. A pandas table's cells go with it."""
        import shap

        values, baselines = self.values.transpose(0, 2, 1), self.baselines
        if values.shape[2] == 1:
            values, baselines = values[:, :, 0], baselines[:, 0]
        has_cells = is_a(self._rows, "pandas", "DataFrame") and {*self.features} <= {*self._rows}
        data = self._rows[self.features].to_numpy() if has_cells else None
        return shap.Explanation(values.copy(), baselines.copy(), data, feature_names=self.features)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        numbers = self._numbers[:, 0] if self._numbers.shape[1] == 1 else self._numbers
        return np.array(numbers, dtype)

    def __repr__(self) -> str:
        rows, margins, columns = self.values.shape
        return f"<silentwood.Contributions: {rows} rows, {margins} margins, {columns} columns>"
