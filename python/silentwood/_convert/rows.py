"""Gives the owner's rows the form that training had, where the estimator tells it."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import numpy as np

from .._table import is_a, is_sparse, table
from .parts import Member


def as_in_training(rows: Any, names: list[str] | None, member: Member) -> Any:
    """The rows as a table that the estimator takes, with its columns `names` in their order."""
    labels = table(rows).names
    if is_sparse(rows):
        return rows
    if not (is_a(rows, "pandas", "DataFrame") or is_a(rows, "polars", "DataFrame")):
        rows = _from_array(rows, names, member) if labels is None else _from_named(rows)
    if labels is not None and names is not None:
        # LightGBM remembers a space as an underscore.
        spelled = {label.replace(" ", "_"): label for label in labels}
        spelled |= {label: label for label in labels}
        rows = rows[[spelled[name] for name in names]] if set(names) <= set(spelled) else rows
    kinds = type(member.estimator).__mro__
    is_booster = any(kind.__module__.startswith(("xgboost.", "lightgbm.")) for kind in kinds)
    if is_booster and not member.steps and is_a(rows, "pandas", "DataFrame"):
        # They take text only as categories, and a CSV file has lost that type.
        texts = [name for name, dtype in rows.dtypes.items() if _is_text(dtype)]
        return rows.astype(dict.fromkeys(texts, "category"))
    return rows


def _from_named(rows: Any) -> Any:
    import pandas

    if hasattr(rows, "to_pandas"):
        return rows.to_pandas()
    read = table(rows)
    return pandas.DataFrame({n: read.cells(at).tolist() for at, n in enumerate(read.names or [])})


def _from_array(rows: Any, names: list[str] | None, member: Member) -> Any:
    array = np.asarray(rows)
    array = np.asarray(rows, dtype=object) if array.dtype.kind in "US" else array
    # Steps may choose columns by name, but a forest alone takes an array of numbers as it is.
    needs_names = bool(member.steps) or array.dtype == object
    if not (needs_names and names and len(names) == array.shape[1] and find_spec("pandas")):
        return array
    import pandas

    frame = pandas.DataFrame(array, columns=names, dtype=array.dtype)
    inferred = frame.infer_objects().dtypes.items()
    return frame.astype({name: dtype for name, dtype in inferred if not _is_text(dtype)})


def _is_text(dtype: Any) -> bool:
    return str(dtype) in ("object", "str", "string")
