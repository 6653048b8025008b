"""What each column adds to each margin."""

from __future__ import annotations

from dataclasses import dataclass

from ._results import Results
from ._table import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Contributions:
    """`values.sum(axis=2) + baselines` gives the margins, before any calibration."""

    #: The names of the model's raw columns.
    features: list[str]
    #: By row, margin and column.
    values: Floats
    #: By row and margin.
    baselines: Floats

    @classmethod
    def of(cls, results: Results) -> Contributions:
        """From the results of an explanation, whose margins each end in their baseline."""
        features, numbers = results.schema.features, results.margins
        width = len(features) + 1
        numbers = numbers.reshape(len(numbers), numbers.shape[1] // width, width)
        return cls(features, numbers[:, :, :-1], numbers[:, :, -1])

    def __repr__(self) -> str:
        rows, margins, columns = self.values.shape
        return f"<silentwood.Contributions: {rows} rows, {margins} margins, {columns} columns>"
