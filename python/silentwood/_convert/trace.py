"""Follows each raw column through a pipeline's steps.

No formula is copied. For each step this finds only which raw column each output follows from, and
at which inputs the step stops being monotone. `stairs` then calls the steps themselves.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._table import Cells, Floats, is_a, is_sparse, objects, table
from ..errors import ConversionError
from .sample import Column, Probe, Sample, distinct, is_missing, one

_MONOTONE = {
    "Binarizer",
    "MaxAbsScaler",
    "MinMaxScaler",
    "PowerTransformer",
    "QuantileTransformer",
    "RobustScaler",
    "StandardScaler",
}
_ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_SUPPORTED = (
    "only steps that treat each column by itself can be folded: imputers, scalers, monotone "
    "functions, bins, encoders and column selection. Leave it out and train again, or let clients "
    "apply it and convert the steps after it"
)
#: Text that no table holds, and that a change of case or spaces would alter.
STRANGE_TEXT = (" !Unseen  1 ", " ~Unseen  2 ")
#: Enough rows to see which columns a function reads.
_TRACED_ROWS = 128


@dataclass(frozen=True)
class Origin:
    """The raw column that a value follows from."""

    column: int
    #: Whether a cell that is not missing is still as the client gave it.
    is_raw: bool = True


@dataclass(frozen=True)
class Stage:
    """The columns at some point of a pipeline."""

    #: From a table of raw rows to these columns.
    run: Callable[[Any], Any]
    origins: list[Origin]

    def then(self, step: Callable[[Any], Any], origins: list[Origin]) -> Stage:
        return Stage(lambda rows: step(self.run(rows)), origins)


@dataclass(frozen=True)
class Survey:
    """A stage's values at which the next step turns or jumps, besides the missing one."""

    stage: Stage
    cuts: list[Floats]
    #: The step that made this stage, if it is yet to be shown monotone.
    unproven: str | None = None


def around(values: Sequence[Any]) -> Floats:
    """The cuts that give each of these numbers a stair to itself, as a float32 or a float64."""
    exact = np.array([v for v in values if isinstance(v, int | float | np.number)], dtype=float)
    exact = exact[np.isfinite(exact)]
    points = np.concatenate([exact, exact.astype(np.float32)])
    return np.unique(np.concatenate([points, np.nextafter(points, np.inf)]))


def read_columns(data: Any, columns: Sequence[int], absent: float = 0.0) -> list[Cells]:
    """Some columns of a step's output. `absent` fills the gaps of a sparse one."""
    if is_sparse(data):
        entries = data.tocsc()[:, list(columns)].tocoo()
        dense = np.full(entries.shape[::-1], absent)
        dense[entries.col, entries.row] = entries.data
        return list(dense)
    is_series = len(np.shape(data)) == 1
    read = table(np.asarray(data).reshape(-1, 1) if is_series else data)
    return [read.cells(at) for at in columns]


def width(data: Any) -> int:
    return int(np.shape(data)[1]) if len(np.shape(data)) == 2 else 1


def same(left: Cells, right: Cells) -> bool:
    gaps = is_missing(left)
    return np.array_equal(gaps, is_missing(right)) and bool((left[~gaps] == right[~gaps]).all())


class Tracer:
    """Traces the steps before one forest, and notes on the sample's columns how they are used."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.surveys: list[Survey] = []

    def steps(self, steps: Sequence[tuple[str, Any]], stage: Stage | None = None) -> Stage:
        raw = [Origin(at) for at in range(len(self.sample.columns))]
        stage = stage or Stage(lambda rows: rows, raw)
        for name, step in steps:
            # A sampler of imbalanced-learn acts in training only.
            if not (step is None or step == "passthrough" or hasattr(step, "fit_resample")):
                stage = self._step(name, step, stage)
        return stage

    def encode(self, stage: Stage, categories: dict[int, Sequence[Any]]) -> None:
        """Notes that these columns of a stage are looked up among their categories."""
        cuts = [np.empty(0)] * len(stage.origins)
        for at, values in categories.items():
            origin, named = stage.origins[at], distinct(objects(list(values)))
            column = self.sample.columns[origin.column]
            column.is_encoded = True
            if origin.is_raw:
                column.known += named
            elif column.rewritten_by:
                column.known += _before_rewriting(named, column.is_text)
            cuts[at] = around(named)
        self.surveys.append(Survey(stage, cuts))

    def as_numbers(self, origins: Sequence[Origin]) -> list[Origin]:
        """Notes that these columns are computed with."""
        for origin in origins:
            self.sample.columns[origin.column].is_used_as_number |= origin.is_raw
        return [replace(origin, is_raw=False) for origin in origins]

    def _step(self, name: str, step: Any, stage: Stage) -> Stage:
        # A subclass may transform otherwise, so it is traced like any function.
        kind = type(step).__name__ if type(step).__module__.startswith("sklearn.") else None
        label = f'step "{name}" ({type(step).__name__})'
        inputs = stage.origins
        if is_a(step, "sklearn", "Pipeline"):
            return self.steps(step.steps, stage)
        if kind == "FrozenEstimator":
            return self._step(name, step.estimator, stage)
        if kind == "ColumnTransformer":
            origins = self._columns(step, stage)
        elif kind == "FeatureUnion":
            parts = [part for part in step.transformer_list if part[1] != "drop"]
            origins = [o for name, part in parts for o in self._branch(step, name, part, stage)]
        elif kind in _MONOTONE:
            if is_sparse(stage.run(self.sample.build({}))):
                # A gap stays a gap, while the tiny numbers around it become stored zeros.
                self.surveys.append(Survey(stage, [around([0.0])] * len(inputs)))
            origins = self.as_numbers(inputs)
        elif kind in ("SimpleImputer", "MissingIndicator"):
            origins = self._imputer(step, stage)
        elif kind == "KBinsDiscretizer":
            self.surveys.append(Survey(stage, [_edges(edges) for edges in step.bin_edges_]))
            counts = 1 if step.encode == "ordinal" else step.n_bins_
            origins = _repeat(self.as_numbers(inputs), counts)
        elif kind in _ENCODERS:
            self.encode(stage, dict(enumerate(step.categories_)))
            origins = _repeat([replace(o, is_raw=False) for o in inputs], _encoded_widths(step))
        elif kind and is_a(step, "sklearn", "SelectorMixin"):
            origins = [inputs[at] for at in step.get_support(indices=True)]
        elif kind == "FunctionTransformer" and step.func is None:
            origins = inputs
        elif kind in (None, "FunctionTransformer"):
            return self._function(label, step.transform, stage)
        else:
            raise ConversionError(f"{label} mixes columns or is not monotone; {_SUPPORTED}")
        return stage.then(step.transform, origins)

    def _columns(self, step: Any, stage: Stage) -> list[Origin]:
        from sklearn.utils import _safe_indexing

        # It finds columns by name, so X may have them in another order, or lack dropped ones.
        data, fitted = stage.run(self.sample.build({})), getattr(step, "feature_names_in_", None)
        places = {name: at for at, name in enumerate(table(data).names or [])}
        origins = []
        for name, transformer, selection in step.transformers_:
            chosen = [int(at) for at in step._transformer_to_input_indices[name]]
            if transformer == "drop" or not chosen:
                continue
            if places and fitted is not None:
                chosen = [places[fitted[at]] for at in chosen]
            key = chosen[0] if np.isscalar(selection) else chosen

            def select(data: Any, key: int | list[int] = key) -> Any:
                return _safe_indexing(data, key, axis=1)

            branch = stage.then(select, [stage.origins[at] for at in chosen])
            origins += self._branch(step, name, transformer, branch)
        return origins

    def _branch(self, parent: Any, name: str, step: Any, stage: Stage) -> list[Origin]:
        origins = self.steps([(name, step)], stage).origins
        return self.as_numbers(origins) if name in (parent.transformer_weights or {}) else origins

    def _imputer(self, step: Any, stage: Stage) -> list[Origin]:
        marker = distinct(one(step.missing_values)) if np.isscalar(step.missing_values) else []
        self.surveys.append(Survey(stage, [around(marker)] * len(stage.origins)))
        for origin in stage.origins:
            column = self.sample.columns[origin.column]
            column.known += marker if origin.is_raw else []
        if not hasattr(step, "statistics_"):
            return [replace(stage.origins[at], is_raw=False) for at in step.features_]
        if step.strategy == "constant":
            for origin, fill in zip(stage.origins, step.statistics_.tolist(), strict=True):
                self.sample.columns[origin.column].fills.append(fill)
        is_kept = step.keep_empty_features | ~is_missing(step.statistics_)
        kept = [origin for origin, keep in zip(stage.origins, is_kept, strict=True) if keep]
        flagged = step.indicator_.features_ if step.add_indicator else []
        return kept + [replace(stage.origins[at], is_raw=False) for at in flagged]

    def _function(self, label: str, function: Callable[[Any], Any], stage: Stage) -> Stage:
        """A step of the owner's own, which is known only by what it does to the sample's cells."""
        after = stage.then(function, [])
        probe = self.sample.varied(_TRACED_ROWS)
        # An output shows its column only by moving with it, and X may be a single row.
        others = {at: _unlike(column) for at, column in enumerate(self.sample.columns)}
        for at, cells in self.sample.screen(others, after.run).items():
            probe[at][-len(cells) :] = cells

        def outputs(probe: Probe) -> list[Cells]:
            data = after.run(self.sample.build(probe))
            return read_columns(data, range(width(data)))

        before = outputs(probe)
        alone = outputs({at: cells[:1] for at, cells in probe.items()})
        if len(alone) != len(before) or not all(map(same, alone, (c[:1] for c in before))):
            raise ConversionError(f"{label} makes a row depend on the other rows; {_SUPPORTED}")

        # Shift the columns whose position has a certain bit, then all the others. An output of
        # one column moves in exactly one of the two, and so spells that position bit by bit.
        read = sorted({origin.column for origin in stage.origins})
        positions, has_moved = np.zeros(len(before), dtype=int), np.zeros(len(before), dtype=bool)
        for bit in range(max(1, (len(read) - 1).bit_length())):
            moved = []
            for value in (0, 1):
                shifted = [column for at, column in enumerate(read) if at >> bit & 1 == value]
                changed = outputs(probe | {column: np.roll(probe[column], 1) for column in shifted})
                moved.append(~np.array(list(map(same, changed, before))))
            if (moved[0] & moved[1]).any():
                raise ConversionError(f"{label} mixes columns; {_SUPPORTED}")
            positions |= moved[1] << bit
            has_moved |= moved[0] | moved[1]

        origins = []
        for at, cells in enumerate(before):
            if has_moved[at]:
                column = read[positions[at]]
            else:
                column = self._origin_of_constant(label, stage, cells, at, len(before))
            origins.append(self._after_function(label, after, at, column, probe[column], cells))

        # Zero is where the usual functions turn or end: abs, squares, reciprocals and logarithms.
        self.surveys.append(Survey(stage, [around([0.0])] * len(stage.origins)))
        after = replace(after, origins=origins)
        self.surveys.append(Survey(after, [np.empty(0)] * len(origins), unproven=label))
        return after

    def _origin_of_constant(self, label: str, stage: Stage, cells: Cells, at: int, of: int) -> int:
        """The raw column of output `at` among `of`, which is the same for all the sample's rows."""
        if of == len(stage.origins):
            return stage.origins[at].column
        columns = {origin.column: self.sample.columns[origin.column] for origin in stage.origins}
        alike = [c for c, column in columns.items() if same(column.usual, cells[:1])]
        if len(alike) != 1:
            raise ConversionError(
                f"output {at} of {label} is the same for all rows of X, so its column is unknown; "
                "give rows in which it varies"
            )
        return alike[0]

    def _after_function(
        self, label: str, after: Stage, at: int, raw: int, given: Cells, cells: Cells
    ) -> Origin:
        """Whether output `at`, which made `cells` of the `given` ones, leaves its column raw."""
        column, present = self.sample.columns[raw], ~is_missing(given)
        is_raw = same(given[present].astype(object), cells[present].astype(object))
        if column.is_truth and not (is_raw and cells.dtype == given.dtype):
            # Both values are then tried, as what it does to other numbers does not matter.
            column.is_encoded = True
        if is_raw and column.is_text:
            strange = self.sample.screen({raw: one(STRANGE_TEXT[0])}, after.run)
            data = after.run(self.sample.build(strange)) if strange else None
            is_raw = data is None or same(read_columns(data, [at])[0], strange[raw])
        if is_raw:
            return Origin(raw)
        if column.is_text or any(isinstance(value, str) for value in distinct(cells)):
            # After an encoder there is no text left to rewrite.
            column.rewritten_by = column.rewritten_by or (None if column.is_encoded else label)
        else:
            column.is_used_as_number |= not column.is_encoded
        return Origin(raw, is_raw=False)


def _unlike(column: Column) -> Cells:
    """Cells of a column's type that differ from its own, which may be all alike or lack a gap."""
    kind, first = column.cells.dtype.kind, next(iter(column.values), 0)
    cells: list[Any] = [np.nan] if kind == "f" else []
    if len(column.values) < 2 and column.declared is None:
        if column.is_truth:
            cells.append(not first)
        elif column.is_text:
            cells += STRANGE_TEXT[:1] if isinstance(first, str) or not column.values else []
        else:
            cells += [first // 2, first // 2 + 1, first // 2 + 2]
    return np.array(cells, dtype=column.cells.dtype)


def _before_rewriting(names: list[Any], is_text: bool) -> list[Any]:
    """Raw values that may lead to these categories. Each is probed, so a wrong one does no harm."""
    texts = [name for name in names if isinstance(name, str)]
    return texts if is_text else [int(t) for t in texts if t.removeprefix("-").isdecimal()]


def _edges(edges: Floats) -> Floats:
    """A bin's edges, and where they lie for cells that are first rounded to float32."""
    inner = np.asarray(edges[1:-1], dtype=float)
    single = inner.astype(np.float32)
    halfway = [(single + np.nextafter(single, end).astype(float)) / 2 for end in (-np.inf, np.inf)]
    return np.unique(np.concatenate([inner, *halfway]))


def _encoded_widths(encoder: Any) -> Any:
    if getattr(encoder, "target_type_", None) == "multiclass":
        return len(encoder.classes_)
    return getattr(encoder, "_n_features_outs", 1)


def _repeat(origins: list[Origin], counts: Any) -> list[Origin]:
    return [origins[at] for at in np.repeat(np.arange(len(origins)), counts)]
