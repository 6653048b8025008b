"""Reads scikit-learn's own trees and ensembles from their arrays."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import TIE, Forest, Tree
from .._table import Floats, is_a
from ..errors import ConversionError
from .trees import Output, Trees, regression, with_classes

_HISTOGRAM = "BaseHistGradientBoosting"
_LINKS = {"IdentityLink": "Identity", "LogLink": "Exp"}


@dataclass
class _Ensemble:
    """What a reader finds in an estimator."""

    output: Output
    trees: Iterable[Tree]
    base: Any = 0
    precision: str = "Float32"


def own_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Histogram boosting encodes its categorical columns itself, and moves them to the front."""
    encoder = estimator._preprocessor if is_a(estimator, "sklearn", _HISTOGRAM) else None
    return [] if encoder is None else [("categorical_features", encoder)]


def read(estimator: Any, explain: bool) -> Trees | None:
    """The trees of an estimator, or None if it is of no kind known here."""
    readers: dict[str, Callable[[Any], _Ensemble]] = {
        "BaseDecisionTree": lambda tree: _averaged(tree, [tree]),
        "ForestClassifier": lambda forest: _averaged(forest, forest.estimators_),
        "ForestRegressor": lambda forest: _averaged(forest, forest.estimators_),
        "AdaBoostClassifier": _adaboost,
        "BaseGradientBoosting": _gradient_boosting,
        _HISTOGRAM: _histogram_boosting,
        "IsolationForest": _isolation_forest,
    }
    found = (read(estimator) for kind, read in readers.items() if is_a(estimator, "sklearn", kind))
    return next((_forest(estimator, ensemble, explain) for ensemble in found), None)


def _averaged(estimator: Any, trees: list[Any]) -> _Ensemble:
    if not hasattr(estimator, "classes_"):
        output = regression(estimator.n_outputs_)
        nodes = (_tree(tree, tree.tree_.value[:, :, 0] / len(trees)) for tree in trees)
        return _Ensemble(output, nodes)
    if estimator.n_outputs_ > 1:
        raise ConversionError(
            f"this {type(estimator).__name__} has several targets; train one for each"
        )
    output = _classifier(estimator, "Shares", cut=0.5 + TIE) | {"reports_margins": False}

    def shares(tree: Any) -> Floats:
        weights = tree.tree_.value[:, 0, :]
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))[:, -output["margins"] :]

    return _Ensemble(output, (_tree(tree, shares(tree) / len(trees)) for tree in trees))


def _adaboost(estimator: Any) -> _Ensemble:
    classes = len(estimator.classes_)
    if not all(is_a(tree, "sklearn", "BaseDecisionTree") for tree in estimator.estimators_):
        kind = type(estimator.estimators_[0]).__name__
        raise ConversionError(f"this AdaBoostClassifier boosts {kind}; boost decision trees")
    output = _classifier(estimator, "Logistic" if classes == 2 else "Softmax")
    output["scale"] = 1 / (classes - 1)

    def votes(tree: Any, weight: float) -> Floats:
        winners = tree.classes_[tree.tree_.value[:, 0, :].argmax(axis=1)]
        each = np.where(winners[:, None] == estimator.classes_, weight, -weight / (classes - 1))
        return np.asarray(np.diff(each) if classes == 2 else each)

    weights = estimator.estimator_weights_ / estimator.estimator_weights_.sum()
    pairs = zip(estimator.estimators_, weights, strict=False)
    return _Ensemble(output, (_tree(tree, votes(tree, weight)) for tree, weight in pairs))


def _gradient_boosting(estimator: Any) -> _Ensemble:
    start = estimator.init_
    if start != "zero" and not is_a(start, "sklearn", "DummyClassifier", "DummyRegressor"):
        raise ConversionError(
            f"this {type(estimator).__name__} starts from a {type(start).__name__}, which is no "
            "forest; train it without init"
        )
    output = regression(1)
    if hasattr(estimator, "classes_"):
        output = _classifier(estimator, _logistic_or_softmax(estimator), cut=-TIE)
        output["scale"] = 2.0 if estimator.loss == "exponential" else 1.0
    units = np.eye(output["margins"]) * estimator.learning_rate
    trees = (
        _tree(tree, tree.tree_.value[:, 0, :] * unit)
        for stage in estimator.estimators_
        for tree, unit in zip(stage, units, strict=True)
    )
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))
    return _Ensemble(output, trees, base)


def _histogram_boosting(estimator: Any) -> _Ensemble:
    link = type(estimator._loss.link).__name__
    if hasattr(estimator, "classes_"):
        output = _classifier(estimator, _logistic_or_softmax(estimator))
    elif link in _LINKS:
        output = regression(1, _LINKS[link])
    else:
        raise ConversionError(f"the link {link} is unknown; train with a built-in loss")

    def tree(predictor: Any, unit: Floats) -> Tree:
        nodes = predictor.nodes
        bitsets = predictor.raw_left_cat_bitsets.astype("<u4").view(np.uint8)
        goes_left = np.unpackbits(bitsets, axis=1, bitorder="little")
        categorical = np.flatnonzero(nodes["is_categorical"].astype(bool) & (nodes["is_leaf"] == 0))
        return Tree(
            left=_integers(np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))),
            right=_integers(nodes["right"]),
            feature=_integers(nodes["feature_idx"]),
            threshold=_floats(nodes["num_threshold"]),
            missing_left=_integers(nodes["missing_go_to_left"]),
            amounts=_floats(nodes["value"][:, None] * unit),
            covers=_floats(nodes["count"]),
            # Its encoder makes every unknown category missing, so any other code may go right.
            codes_right=[
                (int(at), np.flatnonzero(goes_left[nodes["bitset_idx"][at]] == 0).tolist())
                for at in categorical
            ],
        )

    units = np.eye(output["margins"])
    trees = (
        tree(*pair) for stage in estimator._predictors for pair in zip(stage, units, strict=True)
    )
    return _Ensemble(output, trees, estimator._baseline_prediction, "Float64")


def _isolation_forest(estimator: Any) -> _Ensemble:
    from sklearn.ensemble._iforest import _average_path_length

    total = len(estimator.estimators_) * _average_path_length([estimator.max_samples_])[0]
    if total == 0:
        raise ConversionError("this IsolationForest saw one row a tree; raise max_samples")
    # A row is an inlier if its score, -2^-margin, is at least the offset.
    label = {"Above": -float(np.log2(-estimator.offset_)) - TIE}
    output = with_classes(regression(1, "Isolation"), [-1, 1], label)

    def tree(tree: Any, features: Any) -> Tree:
        nodes = tree.tree_
        depths = nodes.compute_node_depths() - 1 + _average_path_length(nodes.n_node_samples)
        is_subset = len(features) < estimator.n_features_in_
        return _tree(tree, depths / total, features if is_subset else None)

    return _Ensemble(output, map(tree, estimator.estimators_, estimator.estimators_features_))


def _logistic_or_softmax(estimator: Any) -> str:
    return "Logistic" if len(estimator.classes_) == 2 else "Softmax"


def _classifier(estimator: Any, link: str, cut: float = TIE) -> Output:
    """Two classes have one margin, and the second wins above `cut`."""
    classes = len(estimator.classes_)
    if classes < 2:
        raise ConversionError("the estimator knows one class; train it on rows of two or more")
    output = regression(1 if classes == 2 else classes, link) | {"reports_margins": True}
    return with_classes(output, estimator.classes_, {"Above": cut} if classes == 2 else "Largest")


def _tree(estimator: Any, amounts: Floats, features: Any = None) -> Tree:
    nodes = estimator.tree_
    return Tree(
        left=_integers(nodes.children_left),
        right=_integers(nodes.children_right),
        feature=_integers(nodes.feature if features is None else features[nodes.feature.clip(0)]),
        threshold=_floats(nodes.threshold),
        missing_left=_integers(nodes.missing_go_to_left),
        amounts=_floats(amounts),
        covers=_floats(nodes.weighted_n_node_samples),
        codes_right=[],
    )


def _forest(estimator: Any, ensemble: _Ensemble, explain: bool) -> Trees:
    output, precision = ensemble.output, ensemble.precision
    features = [{"name": "", "categories": None}] * estimator.n_features_in_
    schema = {"features": features, "named": False, "precision": precision, "output": output}
    base = np.broadcast_to(np.ravel(ensemble.base), output["margins"]).astype(float).tolist()
    forest = Forest.from_trees(json.dumps(schema), base, list(ensemble.trees), explain=explain)
    return Trees(forest, output)


def _integers(values: Any) -> bytes:
    return np.asarray(values, dtype=np.int64).tobytes()


def _floats(values: Any) -> bytes:
    return np.asarray(values, dtype=np.float64).tobytes()
