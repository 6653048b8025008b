"""The owner's side: a model from an estimator or a file."""

from __future__ import annotations

import json
import os
import warnings
from typing import Any

import numpy as np

from . import _native
from ._convert import check, to_forest
from ._estimator import Estimator, parts, readable
from ._flags import flags
from ._progress import Progress
from ._results import Results, Schema
from ._table import Table, is_a, table
from .contributions import Contributions
from .errors import OptionError, SilentWoodWarning


class Model(Estimator):
    """A forest that is ready to serve, from `convert` or `load`. It is the owner's secret.

    Its own `predict` and the like compute in clear text, and give what a client would get.
    """

    def __init__(self, native: _native.Model, category_codes: bool = False) -> None:
        self._native, self._category_codes = native, category_codes
        self._own_schema = Schema(native.schema())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a compiled model for `load` and every command. Only its owner can read it."""
        self._native.save(path)

    def inspect(self) -> str:
        """What `silentwood inspect` prints: the size, the cost, and what clients will learn."""
        return self._native.inspect()[0]

    def report(self) -> dict[str, Any]:
        """What `silentwood inspect --json` prints."""
        return dict(json.loads(self._native.inspect()[1]))

    def verify(self, X: Any, expected: Any = None) -> str:
        """Scores `X` under real encryption in this process, and says what was and was not checked.

        `expected` is the trained estimator, or a table with some of the columns of `predict_frame`.
        Without it, the reference is this model in clear text. A difference raises
        `VerificationError`.
        """
        rows = table(X)
        if hasattr(expected, "predict"):
            expected = self._predictions_of(expected, X)
        wanted = None if expected is None else table(expected)
        with Progress(rows.rows, None) as progress:
            return self._native.verify(rows, wanted, self._category_codes, progress.show)

    def contributions(self, X: Any) -> Contributions:
        """What each column adds to each row's margins. The model must be made with `explain=`."""
        return Contributions(self._schema, self._explain(X), X)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._native.compile(), self._category_codes)

    def __repr__(self) -> str:
        return f"<silentwood.Model: {self.n_features_in_} columns to {self._schema.columns}>"

    @property
    def _schema(self) -> Schema:
        return self._own_schema

    def _score(self, rows: Any) -> Results:
        packed = [self._native.predict(part, self._category_codes) for part in parts(rows)]
        return Results(self._schema, packed)

    def _explain(self, rows: Any) -> Results:
        schema = Schema(self._native.explanation_schema())
        packed = [self._native.explain(part, self._category_codes) for part in parts(rows)]
        return readable(Results(schema, packed), rows)

    def _predictions_of(self, estimator: Any, X: Any) -> dict[str, Any]:
        wanted = check.expected(estimator, X)
        columns: dict[str, Any] = {}
        groups = {"margin": wanted.margins, "prob": wanted.probabilities, "value": wanted.values}
        for prefix, group in groups.items():
            if group is not None and self._schema.has(prefix):
                vectors = np.reshape(group, (len(group), -1)).T
                columns |= {f"{prefix}_{k}": vector for k, vector in enumerate(vectors)}
        has_labels = wanted.labels is not None and self._schema.has("label")
        return columns | ({"label": np.ravel(wanted.labels)} if has_labels else {})


def convert(estimator: Any, X: Any = None, **options: Any) -> Model:
    """Turns a fitted estimator, pipeline, search or booster into a model that takes raw columns.

    The steps of a pipeline are folded into the forest, and stay secret. The result is checked
    against the estimator's own predictions; a difference, or a step that cannot be folded, raises
    `ConversionError`.

    Args:
        estimator: XGBoost, LightGBM, CatBoost or a scikit-learn forest, alone or in a pipeline.
        X: Rows like the training rows, with the same types. They are not kept. Without them, a few
            are made up from what the estimator remembers, and the check is weaker.
        options: The owner's options, as for `load`.
    """
    all_trees, explain = bool(options.get("all_trees")), bool(options.get("explain"))
    forest, notes = to_forest(estimator, X, all_trees=all_trees, explain=explain)
    return _finish(_native.Model.from_forest(forest, *_owners(options)), options, notes)


def load(path: str | os.PathLike[str], **options: Any) -> Model:
    """Reads any file that the command line takes. It never reads a pickle: see `convert`.

    Args:
        path: A file that a training library or `Model.save` wrote.
        options: The flags of `silentwood compile`, as in `reveal="label"`, `explain="shap"`,
            `guard=True` or `min_leaves=8000`. For `quantize` and `cluster`, `validation` is a CSV
            file, rows, or a pair of rows and labels.
    """
    return _finish(_native.Model.load(path, *_owners(options)), options, [])


def _owners(options: dict[str, Any]) -> tuple[list[str], tuple[Table, list[str]] | None]:
    """The flags, and validation rows that are in memory."""
    given = options.get("validation")
    if given is None or isinstance(given, str | os.PathLike):
        return flags(options), None
    if isinstance(given, tuple) and len(given) != 2:
        raise OptionError("validation is a file, rows, or a pair of rows and labels")
    rows, labels = given if isinstance(given, tuple) else (given, [])
    labels = labels.to_numpy() if is_a(labels, "polars", "Series", "DataFrame") else labels
    texts = [str(label) for label in np.ravel(labels).tolist()]
    return flags(options | {"validation": None}), (table(rows), texts)


def _finish(native: _native.Model, options: dict[str, Any], notes: list[str]) -> Model:
    for note in [*notes, *native.warnings()]:
        warnings.warn(note, SilentWoodWarning, stacklevel=3)
    return Model(native, bool(options.get("category_codes")))


def _restore(file: bytes, category_codes: bool) -> Model:
    return Model(_native.Model.from_bytes(file), category_codes)
