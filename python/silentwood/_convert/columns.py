"""Decides what the manifest says of each raw column, by asking the estimator what it takes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._table import is_a, objects
from ..errors import ConversionError
from .sample import Column, Sample, is_missing, one
from .trace import STRANGE_TEXT

#: Raises for a table that the estimator refuses.
Predict = Callable[[Any], object]


def require_training_types(sample: Sample) -> None:
    """An encoder of text finds every number unseen, and the reverse, so no check would notice."""
    for column in sample.columns:
        known = [value for value in column.known if value not in column.fills]
        kinds = {isinstance(value, str) for value in known}
        has_text = column.is_text and {isinstance(value, str) for value in column.values} != {False}
        if column.is_encoded and not column.rewritten_by and kinds == {not has_text}:
            raise ConversionError(
                f'column "{column.name}" held {"numbers" if has_text else "text"} in training, '
                "but not in X; give it the type that it had, and a cell that is not missing"
            )


def classify(sample: Sample, used: set[int], predict: Predict) -> None:
    """Settles which columns are required, and which are categorical, with their candidates."""
    # Beside a value, since a step may infer a column's type from its cells.
    gaps = {at: objects([None, *column.values[:1]]) for at, column in enumerate(sample.columns)}
    takes_missing = {at for at, cells in sample.screen(gaps, predict).items() if cells[0] is None}
    encoded = [
        at for at in used if sample.columns[at].is_encoded and not sample.columns[at].is_text
    ]
    between = {at: one(min(sample.columns[at].values, default=0) + 0.4375) for at in encoded}
    takes_any_number = sample.screen(between, predict)
    candidates = {}
    for at, column in enumerate(sample.columns):
        is_listed = column.is_text or column.declared is not None
        # One missing cell would turn its integers into floats, and so change their text.
        is_fragile = column.rewritten_by is not None and column.cells.dtype.kind in "iub"
        column.required = at not in takes_missing or is_fragile
        if at not in used:
            column.categories, column.stranger = ([], "") if is_listed else (None, None)
            continue
        is_numeric = not column.is_encoded or (column.is_used_as_number and at in takes_any_number)
        is_listed |= column.is_truth and column.is_encoded
        if (is_listed or column.rewritten_by or not is_numeric) and not column.is_hashed:
            candidates[at] = objects(_candidates(column))
    taken = sample.screen(candidates, predict)
    for at in candidates:
        sample.columns[at].categories = taken[at].tolist() if at in taken else []


def strangers(column: Column) -> list[Any]:
    """Two values of a column's type, below and above its categories, if two can stand for all."""
    if column.rewritten_by or column.is_closed:
        return []
    if column.is_text:
        return list(STRANGE_TEXT)
    values = column.categories or [0]
    is_truth = all(isinstance(value, bool) for value in values)
    return [] if is_truth else [min(values) - 1, max(values) + 1]


def from_the_sample_alone(column: Column) -> list[Any]:
    """The categories that neither a step nor the column's type names."""
    named = {*column.known, *(column.declared or [])}
    return [value for value in column.categories or [] if value not in named]


def describe(column: Column) -> dict[str, Any]:
    """The column as a schema's feature."""
    categories = None
    if column.categories is not None:
        names = [str(value) for value in column.categories]
        categories = {"names": names, "unseen": "Other" if column.is_open else "Refused"}
    return {"name": column.name, "categories": categories, "required": column.required}


def _candidates(column: Column) -> list[Any]:
    """Its type's categories in their order, then all others sorted, which hides how they rank."""
    odd = [value for value in column.values if not isinstance(value, str | int | float)]
    if not all(is_a(value, "pandas", "Interval") for value in odd):
        raise ConversionError(
            f'column "{column.name}" holds neither numbers nor text, but dates or the like; '
            "derive numbers from them before the pipeline"
        )
    has_fractions = not column.is_text and np.any(np.array(column.values, dtype=float) % 1)
    if column.rewritten_by and has_fractions:
        raise ConversionError(
            f'{column.rewritten_by} makes text of the numbers in column "{column.name}"; use '
            "KBinsDiscretizer or an encoder in its place"
        )
    constants = set(column.fills) - set(column.values)
    known = objects([value for value in column.known if value not in constants])
    others = [*column.values, *known[~is_missing(known)]]
    if any(isinstance(value, bool) for value in column.values):
        others += [False, True]
    others.sort(key=lambda value: (isinstance(value, str), value))
    return list(dict.fromkeys([*(column.declared or []), *others]))
