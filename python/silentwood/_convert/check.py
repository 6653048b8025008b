"""Holds a folded forest to the estimator's own predictions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import TIE, Forest
from .._results import Results, Schema
from .._table import Floats, is_a, objects, table
from ..errors import ConversionError
from .folding import Input
from .sample import Probe, Sample

#: The made-up rows. Half of their cells are awkward, and half are the sample's.
_AWKWARD_ROWS = 2000


@dataclass(frozen=True)
class Expected:
    """What an estimator gives. A field is None where it has no such output."""

    margins: Any = None
    probabilities: Any = None
    values: Any = None
    labels: Any = None


def expected(estimator: Any, rows: Any) -> Expected:
    def call(method: str) -> Any:
        # Steps with copy=False write into what they are given.
        given = rows.copy() if hasattr(rows, "copy") else rows
        return getattr(estimator, method)(given) if hasattr(estimator, method) else None

    if is_a(estimator, "xgboost", "Booster"):
        matrix = sys.modules["xgboost"].DMatrix(rows, enable_categorical=True)
        is_named = table(rows).names is not None
        return Expected(estimator.predict(matrix, output_margin=True, validate_features=is_named))
    if is_a(estimator, "lightgbm", "Booster"):
        return Expected(estimator.predict(rows, raw_score=True))
    if type(estimator).__name__ == "CatBoost":
        return Expected(estimator.predict(rows, prediction_type="RawFormulaVal"))
    if hasattr(estimator, "score_samples"):
        return Expected(values=call("score_samples"), labels=call("predict"))
    if hasattr(estimator, "predict_proba"):
        return Expected(call("decision_function"), call("predict_proba"), None, call("predict"))
    return Expected(values=call("predict"))


def awkward_rows(sample: Sample, inputs: list[Input], predict: Callable[[Any], object]) -> Any:
    """Rows whose cells lie on and just below thresholds, are missing, or are unseen categories."""
    starts: dict[int, list[float]] = {}
    for at, _, stairs in inputs:
        starts.setdefault(at, []).extend(start for start, _ in stairs[1:])
    generator = np.random.default_rng(0)
    probe: Probe = {}
    for at, column in enumerate(sample.columns):
        if column.is_hashed:
            cells = [*column.values, "unseen" if column.is_text else 987]
        elif column.categories is None:
            on = np.unique(starts.get(at, []))
            # Zero is special to sparse matrices and to many functions.
            cells = [*on.tolist(), *np.nextafter(on, -np.inf).tolist(), *[0.0] * (at in starts)]
        else:
            cells = column.categories + [column.stranger] * (at in starts and column.is_open)
        chosen = generator.permutation(objects(cells))[: _AWKWARD_ROWS // 2].tolist()
        probe[at] = objects(chosen + [None] * (at in starts and not column.required))

    awkward, mixed = sample.screen(probe, predict), {}
    for at, column in enumerate(sample.columns):
        mixed[at] = generator.choice(column.cells, _AWKWARD_ROWS).astype(object)
        if at in awkward:
            # Missing cells and strangers are one value each, but as common as all thresholds.
            rare = [cell for cell in awkward[at] if cell is None or cell is column.stranger]
            drawn = objects([*awkward[at], *rare * (len(awkward[at]) // 8)])
            rows = generator.permutation(_AWKWARD_ROWS)[: _AWKWARD_ROWS // 2]
            mixed[at][rows] = np.resize(generator.permutation(drawn), len(rows))
    return sample.build(mixed)


def compare(forest: Forest, rows: Any, wanted: Expected, rounding: float, what: str) -> None:
    """Raises unless the forest gives what is wanted for these rows, which `what` describes."""
    found = clear_results(forest, rows, what)
    for name in ("margins", "probabilities", "values"):
        ours, theirs = getattr(found, name), getattr(wanted, name)
        if theirs is not None and ours.size:
            _require(agree(ours, theirs, rounding), name, what)
    # XGBoost gives two labels a row if its objective for many classes has two.
    has_labels = wanted.labels is not None and np.size(wanted.labels) == len(found.classes)
    if has_labels and found.schema.has("label"):
        is_same = found.predictions() == np.ravel(wanted.labels)
        _require(is_same | _is_tied(found), "classes", what)


def clear_results(forest: Forest, rows: Any, what: str) -> Results:
    found = Results(Schema(forest.schema()), [forest.predict(table(rows))])
    if found.unreadable:
        raise ConversionError(
            f"the converted model cannot read {what} ({next(iter(found.unreadable.values()))})"
        )
    return found


def agree(ours: Floats, theirs: Any, rounding: float) -> Any:
    """For each row, whether it is within the promised tolerance and the library's own rounding."""
    theirs = np.asarray(theirs, dtype=float)
    if theirs.size != ours.size:
        return np.zeros(len(ours), dtype=bool)
    theirs = theirs.reshape(ours.shape)
    slack = rounding * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    return np.isclose(ours, theirs, rtol=1e-5, atol=1e-5 + slack).all(axis=1)


def _is_tied(found: Results) -> Any:
    """The rows whose two best classes are too close for either side's rounding."""
    if found.probabilities.size:
        return np.diff(np.sort(found.probabilities)[:, -2:]).ravel() <= 4 * TIE
    return np.abs(found.decisions()).reshape(len(found.classes), -1).min(axis=1) <= 4 * TIE


def _require(is_right: Any, outputs: str, what: str) -> None:
    if not is_right.all():
        raise ConversionError(
            f"the converted model's {outputs} differ from the estimator's for "
            f"{np.count_nonzero(~is_right)} of {what}, first in row {np.argmin(is_right)}. A step "
            "or a subclass does what X does not show, or X holds both None and NaN in one column; "
            "convert with more rows, or replace the custom part by a built-in one"
        )
