"""Makes up a few rows for an estimator that comes without any, from what its steps remember."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from .._native import Forest
from .._table import is_a, objects
from ..errors import ConversionError
from . import boosters, scikit
from .parts import Member, column_names
from .sample import distinct

_ROWS = 16


def guess_rows(estimator: Any, member: Member) -> Any:
    """Numbers, except in the columns that a step or a booster shows to hold categories."""
    names, file = column_names(estimator), boosters.saved(member.estimator)
    features = []
    if file is not None and not member.steps:
        forest = Forest.read(file, all_trees=True, category_codes=False, explain=False)
        features = json.loads(forest.schema())["features"]
    count = len(names or features) or getattr(estimator, "n_features_in_", 0)
    if not count:
        raise ConversionError(
            f"this {type(estimator).__name__} does not tell its columns; fit it, and give rows "
            "that are like its training rows"
        )

    values: list[list[Any]] = [[1.0, 2.0, 3.0, 5.0]] * count
    for _, step in [*member.steps, *scikit.own_steps(member.estimator)]:
        if not _note(step, list(range(count)), values, set()):
            break
    typed = {at: (f["categories"] or {}).get("names") for at, f in enumerate(features)}
    if is_a(member.estimator, "catboost", "CatBoost") and not member.steps:
        typed = {}
        for at in member.estimator.get_cat_feature_indices():
            values[at] = ["a", "b"]

    generator = np.random.default_rng(0)
    columns = [generator.permutation(np.resize(objects(some), _ROWS)) for some in values]
    if names is None:
        return np.column_stack([np.array(c.tolist()) if _is_numeric(c) else c for c in columns])
    import pandas

    frame = pandas.DataFrame({n: cells.tolist() for n, cells in zip(names, columns, strict=True)})
    for at, categories in typed.items():
        if categories:
            is_whole = all(name.removeprefix("-").isdecimal() for name in categories)
            categories = list(map(int, categories)) if is_whole else categories
            frame[names[at]] = pandas.Categorical(np.resize(categories, _ROWS), categories)
    return frame


def _note(step: Any, columns: list[int], values: list[list[Any]], fills: set[Any]) -> bool:
    """Notes what a step knows of its columns. Returns whether it passes them on in their places.

    `fills` gathers the constants of imputers, which a later encoder takes for categories.
    """
    if is_a(step, "sklearn", "Pipeline"):
        return all(_note(inner, columns, values, fills) for _, inner in step.steps)
    if is_a(step, "sklearn", "FeatureUnion"):
        for _, part in step.transformer_list:
            _note(part, columns, values, set(fills))
    elif is_a(step, "sklearn", "ColumnTransformer"):
        chosen = step._transformer_to_input_indices
        read = {at for name, part, _ in step.transformers_ if part != "drop" for at in chosen[name]}
        for at in set(range(len(columns))) - read:
            values[columns[at]] = ["any", "text"]
        for name, part, _ in step.transformers_:
            _note(part, [columns[at] for at in chosen[name]], values, set(fills))
    elif hasattr(step, "categories_"):
        for column, categories in zip(columns, step.categories_, strict=False):
            known = distinct(objects(categories.tolist()))
            values[column] = [value for value in known if value not in fills] or known
    elif hasattr(step, "statistics_"):
        fills.update(step.statistics_.tolist() if step.strategy == "constant" else [])
        return True
    return step in (None, "passthrough") or is_a(step, "sklearn", "FunctionTransformer")


def _is_numeric(cells: Any) -> bool:
    return not any(isinstance(cell, str) for cell in cells)
