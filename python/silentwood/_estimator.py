"""The methods of a fitted scikit-learn estimator, for anything that scores tables."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._results import Results, Schema, flat
from ._table import Floats, Table, is_sparse, objects, table
from .errors import SilentWoodWarning, UnreadableRowsError

#: A sparse matrix is made dense by so many cells at a time.
_DENSE_CELLS = 1 << 24


def parts(rows: Any) -> Iterator[Table]:
    if not is_sparse(rows):
        yield table(rows)
        return
    matrix, size = rows.tocsr(), max(1, _DENSE_CELLS // max(1, rows.shape[1]))
    for start in range(0, max(1, rows.shape[0]), size):
        yield table(matrix[start : start + size].toarray())


def readable(results: Results, rows: Any) -> Results:
    """The results, once all have come, unless a row was unreadable."""
    if results.unseen:
        text = f"unseen categories were taken as missing, as the library does, in {results.unseen}"
        warnings.warn(text, SilentWoodWarning, stacklevel=4)
    if not results.unreadable:
        return results
    row, cause = next(iter(results.unreadable.items()))
    error = UnreadableRowsError(
        f"{len(results.unreadable)} of {len(results.classes)} rows cannot be read, first at "
        f"position {row}, {cause}. This error's `results` hold the other rows"
    )
    error.rows, error.results = results.unreadable, results.frame(rows)
    raise error


class Estimator:
    """Rows are a pandas, Polars or Arrow table, a list of dicts, an array or a sparse matrix.

    Named columns go by name, and others by position. A method that the model's outputs do not allow
    is absent, so that `hasattr` tells as it does in scikit-learn.
    """

    @property
    def _schema(self) -> Schema:
        raise NotImplementedError

    def _score(self, rows: Any) -> Results:
        raise NotImplementedError

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class, of the type that training had, or else its value."""
        return self._results(X).predictions()

    @property
    def predict_proba(self) -> Callable[[Any], Floats]:
        """`predict_proba(X)`: the probability of each class, in the order of `classes_`."""
        return self._method("predict_proba", "prob_", lambda results: results.probabilities)

    @property
    def decision_function(self) -> Callable[[Any], Floats]:
        """`decision_function(X)`: the raw scores. An isolation forest's outliers are below 0."""
        needs = "margin_" if self._schema.offset is None else "value_"
        return self._method("decision_function", needs, Results.decisions)

    @property
    def score_samples(self) -> Callable[[Any], Floats]:
        """`score_samples(X)`: an isolation forest's scores. The lower, the more abnormal."""
        needs = "no such column" if self._schema.offset is None else "value_"
        return self._method("score_samples", needs, lambda results: flat(results.values))

    def predict_frame(self, X: Any) -> Any:
        """The columns that the command line's `predict` writes, on the index of `X`.

        A pandas, Polars or Arrow table gives one of its kind, and anything else a dict of arrays.
        """
        return self._results(X).frame(X)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of a classifier, or the R² of any other model."""
        from sklearn import metrics

        measure = metrics.accuracy_score if self._schema.has("label") else metrics.r2_score
        return float(measure(y, self.predict(X)))

    def fit(self, X: Any = None, y: Any = None, **_: Any) -> Estimator:
        """Does nothing, as in scikit-learn's `FrozenEstimator`: the model is already trained."""
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes of a classifier."""
        self._require("classes_", self._schema.has("label"))
        return self._schema.classes.copy()

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the model's columns, if it was trained with names."""
        self._require("feature_names_in_", self._schema.is_named)
        return objects(self._schema.features)

    @property
    def n_features_in_(self) -> int:
        """The number of the model's columns."""
        return len(self._schema.features)

    @property
    def _estimator_type(self) -> str:
        if self._schema.offset is not None:
            return "outlier_detector"
        return "classifier" if self._schema.has("label") else "regressor"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Estimator:
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        kind = self._estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=False),
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            input_tags=utils.InputTags(sparse=True, categorical=True, string=True, allow_nan=True),
        )

    def _results(self, rows: Any) -> Results:
        return readable(self._score(rows), rows)

    def _method(
        self, name: str, prefix: str, pick: Callable[[Results], Floats]
    ) -> Callable[[Any], Floats]:
        self._require(name, self._schema.has(prefix))

        def method(X: Any) -> Floats:
            return np.ascontiguousarray(pick(self._results(X)))

        # scikit-learn's scorers tell the methods apart by name.
        method.__name__, method.__doc__ = name, getattr(Estimator, name).__doc__
        return method

    def _require(self, name: str, is_there: bool) -> None:
        if not is_there:
            columns = ", ".join(self._schema.columns)
            raise AttributeError(f"this model has no {name}; its outputs are {columns}")
