"""Finds the raw cells at which a forest's inputs cross its thresholds, by calling the steps.

Each numeric column has a sorted list of *points*. Between two neighbours, every value that follows
from the column is monotone. A survey bisects wherever two neighbours lie on different sides of a
cut, until they are adjacent floats, and keeps those as points:

    points    low                                  high
    input     -8.1 ......... crosses 0.05 ........ 9.4
    points    low       17.999999999999996 | 18.0  high

Bisection runs over integers that are ordered as the floats are, so it ends within 64 steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._table import Cells, Floats
from ..errors import ConversionError
from .sample import Probe, Sample
from .trace import Stage, Survey, read_columns, same

Keys = NDArray[np.int64]
#: From a stage's table and some of its columns to those columns.
Reader = Callable[[Any, Sequence[int]], list[Cells]]

_WIDEST = float(np.finfo(np.float32).max)
_LEAST_POSITIVE = float(np.finfo(np.float32).smallest_subnormal)
_MAGNITUDES = np.outer(10.0 ** np.arange(-4, 13), [1, 1.5, 2, 3, 5, 7]).ravel()
_SEEDS_FROM_SAMPLE = 2048
#: A monotone function's rounding may step back by this share of its value.
_WOBBLE = 1e-6


def to_keys(values: Any) -> Keys:
    bits = np.array(values, dtype=np.float64, ndmin=1).view(np.int64)
    return np.where(bits < 0, -(bits & np.iinfo(np.int64).max), bits)


def to_floats(keys: Keys) -> Floats:
    return np.asarray(np.copysign(np.abs(keys).view(np.float64), keys))


def _middle(low: Keys, high: Keys) -> Keys:
    return np.asarray((low >> 1) + (high >> 1) + (low & high & 1))


def sides(values: Cells, cuts: Floats) -> Keys:
    """How many cuts each value has reached, or -1 if it is missing."""
    numbers = values.astype(np.float64)
    return np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, side="right"))


def evaluate(
    sample: Sample, stage: Stage, probe: Probe, outputs: Sequence[int], read: Reader
) -> Probe:
    """Those of a stage's `outputs` that follow from the probe's columns, for each of its cells."""
    parts: dict[int, list[Cells]] = {}
    for batch in sample.batches(probe, len(stage.origins)):
        wanted = [at for at in outputs if stage.origins[at].column in batch]
        columns = read(stage.run(sample.build(batch)), wanted)
        for at, cells in zip(wanted, columns, strict=True):
            parts.setdefault(at, []).append(cells[: len(batch[stage.origins[at].column])])
    return {at: np.concatenate(cells) for at, cells in parts.items()}


class Stairs:
    """The points of the numeric columns that one forest reads."""

    def __init__(self, sample: Sample, last: Stage) -> None:
        self.sample, self.last = sample, last
        used = {origin.column for origin in last.origins}
        columns = [(at, sample.columns[at]) for at in sorted(used)]
        numeric = [at for at, c in columns if c.categories is None and not c.is_hashed]
        lows, highs = self._ends(numeric, -1), self._ends(numeric, 1)
        self.points = {at: np.unique(to_keys([lows[at], highs[at]])) for at in numeric}

    def survey(self, survey: Survey, read: Reader = read_columns) -> None:
        """Adds the points at which a value of the survey's stage crosses a cut, or goes missing."""
        stage, points = survey.stage, self.points
        outputs = [at for at, origin in enumerate(stage.origins) if origin.column in points]
        columns = {stage.origins[at].column for at in outputs}
        if survey.unproven:
            self._add_infinities(stage, outputs)
        # A function may lose values anywhere, so it is tried at more than the ends.
        seeds = {at: self._grid(at) if survey.unproven else points[at] for at in columns}

        def signatures(keys: dict[int, Keys]) -> dict[int, Keys]:
            """For each raw column, a row of sides for each key."""
            probe = {column: to_floats(some) for column, some in keys.items()}
            found: dict[int, list[Keys]] = {column: [] for column in keys}
            for at, values in evaluate(self.sample, stage, probe, outputs, read).items():
                found[stage.origins[at].column].append(sides(values, survey.cuts[at]))
            return {column: np.column_stack(each) for column, each in found.items()}

        gaps = {
            column: _Gaps(seeds[column], signature)
            for column, signature in signatures(seeds).items()
        }
        most = 16 * sum(map(len, survey.cuts)) + 4 * _SEEDS_FROM_SAMPLE
        while middles := {column: gap.middles() for column, gap in gaps.items() if gap.count}:
            for column, signature in signatures(middles).items():
                gaps[column].split(middles[column], signature)
                if gaps[column].count > most:
                    raise self._not_monotone(survey.unproven or "a step", column)
        for column, gap in gaps.items():
            points[column] = np.unique(np.concatenate([points[column], *gap.closed]))
        if survey.unproven:
            self._require_monotone(survey.unproven, stage, outputs)

    def _add_infinities(self, stage: Stage, outputs: list[int]) -> None:
        """Makes them points where a function replaces them, as cleaning steps often do."""
        columns = {stage.origins[at].column for at in outputs}
        for end, infinity in [(0, -np.inf), (-1, np.inf)]:
            taken = self._taken(dict.fromkeys(columns, infinity))
            probe = {c: np.array([to_floats(self.points[c])[end], infinity]) for c in taken}
            for at, cells in evaluate(self.sample, stage, probe, outputs, read_columns).items():
                column = stage.origins[at].column
                if cells[1] not in (-np.inf, np.inf) and not same(cells[:1], cells[1:]):
                    self.points[column] = np.union1d(self.points[column], to_keys(infinity))

    def _require_monotone(self, step: str, stage: Stage, outputs: list[int]) -> None:
        grids = {column: self._grid(column) for column in self.points}
        probe = {column: to_floats(grid) for column, grid in grids.items()}
        for at, cells in evaluate(self.sample, stage, probe, outputs, read_columns).items():
            column, values = stage.origins[at].column, cells.astype(np.float64)
            stretches = np.searchsorted(self.points[column], grids[column][:-1], side="right")
            rises, wobble = np.diff(values), _WOBBLE * np.abs(values[1:])
            if np.intersect1d(stretches[rises > wobble], stretches[rises < -wobble]).size:
                raise self._not_monotone(step, column)

    def _not_monotone(self, step: str, column: int) -> ConversionError:
        return ConversionError(
            f'{step} is not monotone in column "{self.sample.columns[column].name}", so it cannot '
            "be folded; use bins or an encoder in its place, or let clients apply it"
        )

    def _grid(self, column: int) -> Keys:
        """The points, the sample's values, and numbers of every size between them."""
        values, points = np.sort(self.sample.columns[column].values), self.points[column]
        spread = np.linspace(0, len(values) - 1, _SEEDS_FROM_SAMPLE * bool(len(values)), dtype=int)
        keys = to_keys(np.concatenate([values[spread], _MAGNITUDES, -_MAGNITUDES, [0.0]]))
        return np.unique(np.concatenate([points, keys.clip(points[0], points[-1])]))

    def _taken(self, cells: dict[int, float]) -> Probe:
        """Those of the cells that the steps neither refuse nor cast to too small an integer."""
        with np.errstate(invalid="log", call=_CastsMustFit()):
            return self.sample.screen({c: np.array([v]) for c, v in cells.items()}, self.last.run)

    def _ends(self, columns: list[int], sign: int) -> dict[int, float]:
        """The furthest cell on one side that the steps take. Box-Cox, for one, refuses zero."""
        taken = self._taken
        known = {c: [v for v in self.sample.columns[c].values if np.isfinite(v)] for c in columns}
        ends = {c: sign * max([_WIDEST, *map(abs, known[c])]) for c in columns}
        for column in ends.keys() - taken(ends).keys():
            if not known[column]:
                raise ConversionError(
                    f'X has no number in column "{self.sample.columns[column].name}"; give rows '
                    "that are like the training rows"
                )
            if sign < 0 and not taken({column: 0.0}) and taken({column: _LEAST_POSITIVE}):
                ends[column] = _LEAST_POSITIVE
                continue
            inside, outside = to_keys(known[column][0]), to_keys(ends[column])
            while (middle := _middle(inside, outside)) != inside and middle != outside:
                is_taken = taken({column: to_floats(middle)[0]})
                inside, outside = (middle, outside) if is_taken else (inside, middle)
            ends[column] = to_floats(inside)[0]
        return ends


class _CastsMustFit:
    """A log for numpy's complaints. Its warnings would not do, since pandas silences them."""

    def write(self, complaint: str) -> None:
        if complaint.rstrip().endswith("in cast"):
            raise OverflowError(complaint)


class _Gaps:
    """One column's intervals whose ends differ in their sides."""

    def __init__(self, keys: Keys, signatures: Keys) -> None:
        #: The ends of those that are two adjacent floats.
        self.closed: list[Keys] = []
        self._keep(keys[:-1], keys[1:], signatures[:-1], signatures[1:])

    def middles(self) -> Keys:
        return _middle(self.low, self.high)

    def split(self, middles: Keys, signatures: Keys) -> None:
        self._keep(
            np.concatenate([self.low, middles]),
            np.concatenate([middles, self.high]),
            np.concatenate([self.at_low, signatures]),
            np.concatenate([signatures, self.at_high]),
        )

    def _keep(self, low: Keys, high: Keys, at_low: Keys, at_high: Keys) -> None:
        differs, is_adjacent = (at_low != at_high).any(axis=1), low + 1 == high
        self.closed += [low[differs & is_adjacent], high[differs & is_adjacent]]
        is_open = differs & ~is_adjacent
        self.low, self.high = low[is_open], high[is_open]
        self.at_low, self.at_high = at_low[is_open], at_high[is_open]
        self.count = len(self.low)
