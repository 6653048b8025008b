"""Takes an estimator apart: the steps before each forest, and what follows the forests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .._table import is_a
from ..errors import ConversionError

Steps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Member:
    """A forest's estimator, and the steps before it."""

    steps: Steps
    estimator: Any


@dataclass(frozen=True)
class Parts:
    """One member, or one for each fold of a calibration or for each of several targets."""

    members: list[Member]
    calibrated: Any = None
    target: Any = None


def take_apart(estimator: Any, steps: Steps | None = None) -> Parts:
    steps = steps or []
    if is_a(estimator, "sklearn", "BaseSearchCV"):
        return take_apart(_fitted(estimator, "best_estimator_"), steps)
    if is_a(estimator, "sklearn", "FrozenEstimator"):
        return take_apart(estimator.estimator, steps)
    if is_a(estimator, "sklearn", "Pipeline"):
        return take_apart(estimator.steps[-1][1], steps + list(estimator.steps[:-1]))
    if is_a(estimator, "sklearn", "CalibratedClassifierCV"):
        folds = _fitted(estimator, "calibrated_classifiers_")
        return Parts(_members(estimator, [fold.estimator for fold in folds], steps), estimator)
    if is_a(estimator, "sklearn", "TransformedTargetRegressor"):
        members = _members(estimator, [_fitted(estimator, "regressor_")], steps)
        return Parts(members, None, estimator)
    if is_a(estimator, "sklearn", "MultiOutputRegressor"):
        return Parts(_members(estimator, _fitted(estimator, "estimators_"), steps))
    if is_a(estimator, "sklearn", "RFE"):
        return take_apart(_fitted(estimator, "estimator_"), [*steps, ("selection", estimator)])
    if is_a(estimator, "sklearn", "BaseThresholdClassifier"):
        raise ConversionError(
            f"a {type(estimator).__name__} is not supported; convert the estimator in it, and give "
            "its threshold as decision_threshold"
        )
    return Parts([Member(steps, estimator)])


def column_names(estimator: Any) -> list[str] | None:
    """The names of the columns that an estimator was fitted on, if it has real ones."""
    if is_a(estimator, "lightgbm", "Booster"):
        names = estimator.feature_name()
    else:
        attributes = ("feature_names_in_", "feature_names_", "feature_names")
        found = (getattr(estimator, name, None) for name in attributes)
        names = next((list(names) for names in found if names is not None), [])
    made_up = all(name in (f"Column_{at}", str(at)) for at, name in enumerate(names))
    return None if made_up else [str(name) for name in names]


def _members(outer: Any, inner: list[Any], steps: Steps) -> list[Member]:
    parts = [take_apart(estimator, steps) for estimator in inner]
    if any(part.calibrated is not None or part.target is not None for part in parts):
        raise ConversionError(
            f"this {type(outer).__name__} wraps another calibration or target; keep one of the two"
        )
    return [member for part in parts for member in part.members]


def _fitted(estimator: Any, attribute: str) -> Any:
    if not hasattr(estimator, attribute):
        raise ConversionError(
            f"this {type(estimator).__name__} has no {attribute}; fit it, and a search with refit"
        )
    return getattr(estimator, attribute)
