"""Reads XGBoost, LightGBM and CatBoost through the importers, with what only the object knows."""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from .._native import TIE, Forest
from .._table import is_a
from ..errors import ConversionError, ModelError
from .sample import category_lists
from .trees import Output, Trees, with_classes


def xgboost_of(estimator: Any) -> Any:
    """The XGBoost booster that an estimator is or wraps, or None."""
    if is_a(estimator, "xgboost", "XGBModel"):
        return estimator.get_booster()
    return estimator if is_a(estimator, "xgboost", "Booster") else None


def lightgbm_of(estimator: Any) -> Any:
    """The LightGBM booster that an estimator is or wraps, or None."""
    if is_a(estimator, "lightgbm", "LGBMModel"):
        return estimator.booster_
    return estimator if is_a(estimator, "lightgbm", "Booster") else None


def saved(estimator: Any) -> bytes | None:
    """The file that the estimator's library would save, or None if it is no booster."""
    if (booster := xgboost_of(estimator)) is not None:
        return bytes(booster.save_raw("ubj"))
    if (booster := lightgbm_of(estimator)) is not None:
        return str(booster.model_to_string()).encode()
    return bytes(estimator._serialize_model()) if is_a(estimator, "catboost", "CatBoost") else None


def forget_early_stopping(estimator: Any) -> None:
    if (booster := xgboost_of(estimator)) is not None:
        booster.set_attr(best_iteration=None)
    elif (booster := lightgbm_of(estimator)) is not None:
        booster.best_iteration = 0


def read(estimator: Any, data: Any, explain: bool) -> Trees | None:
    """The trees of a booster that is given tables like `data`, or None if it is no booster."""
    file = saved(estimator)
    if file is None:
        return None
    if (booster := xgboost_of(estimator)) is not None:
        trees = _xgboost(file, estimator, booster, category_lists(data), explain)
    else:
        booster = lightgbm_of(estimator)
        forest = Forest.read(
            file, all_trees=False, category_codes=booster is not None, explain=explain
        )
        trees = Trees(forest, json.loads(forest.schema())["output"])
        if booster is None:
            trees.hashed = set(estimator.get_cat_feature_indices())
        else:
            declared = category_lists(data)
            lists = booster.pandas_categorical or declared.values()
            trees.categories = dict(zip(declared, lists, strict=False))
    if is_a(estimator, "sklearn", "ClassifierMixin") or hasattr(estimator, "predict_proba"):
        trees.output = _classifier(estimator, trees.output)
    elif hasattr(estimator, "score") and trees.output["label"] is not None:
        # A regressor with a classifier's objective predicts the second class's probability.
        link = {"Logistic": "Sigmoid"}.get(trees.output["link"], trees.output["link"])
        trees.output |= {"link": link, "label": None, "classes": []}
    return trees


def _xgboost(
    file: bytes, estimator: Any, booster: Any, declared: dict[int, list[Any]], explain: bool
) -> Trees:
    # Only the wrapper's own predictions stop at the best iteration.
    all_trees = estimator is booster
    try:
        forest = Forest.read(file, all_trees=all_trees, category_codes=False, explain=explain)
    except ModelError:
        # It garbles some names in its file. The sample's type has them whole.
        forest = Forest.read(file, all_trees=all_trees, category_codes=True, explain=explain)
    schema = json.loads(forest.schema())
    # It means to refuse an unseen category. When it does not, the code depends on the frame's type.
    trees = Trees(forest, schema["output"], refuses_unseen=True, misses_gaps=True)
    trees.rounding = float(np.finfo(np.float32).eps) * math.sqrt(booster.num_boosted_rounds() + 1)
    for at, own in declared.items():
        names = (schema["features"][at]["categories"] or {}).get("names")
        is_text = any(isinstance(category, str) for category in own)
        trees.categories[at] = [name if is_text else int(name) for name in names] if names else own
    sentinel = getattr(estimator, "missing", None)
    trees.sentinel = None if sentinel is None or math.isnan(sentinel) else float(sentinel)
    return trees


def _classifier(estimator: Any, output: Output) -> Output:
    """A wrapper has class names, and probabilities also where its objective reports none."""
    margins, link, label = output["margins"], output["link"], output["label"]
    if label is None and (margins, link) == (1, "Sigmoid"):
        link, label = "Logistic", {"Above": TIE}
    if label is None or len(estimator.classes_) != max(margins, 2):
        raise ConversionError(
            f"this {type(estimator).__name__} has several targets, or an objective that gives no "
            "class; convert its booster, which gives the margins"
        )
    return with_classes(output | {"link": link or "Softmax"}, estimator.classes_, label)
