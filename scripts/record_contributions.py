"""Records the contributions that each library gives for some of the fixtures. See their README."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FIXTURES = Path(__file__).parents[1] / "fixtures"
#: Taken evenly, so that real rows, those beside thresholds and extreme ones all occur.
ROWS = 12
#: Models whose categories, if any, are codes. CatBoost explains no model that has a scale.
CASES = [
    "cat_binary",
    "cat_multiclass",
    "cat_one_vs_all_depthwise",
    "cat_percentage_error",
    "cat_poisson_lossguide",
    "cat_summed",
    "lgb_binary",
    "lgb_categorical_codes",
    "lgb_dart_sqrt",
    "lgb_missing_nan",
    "lgb_missing_zero",
    "lgb_multiclass_forest",
    "xgb_binary",
    "xgb_categorical_codes",
    "xgb_constant",
    "xgb_dart",
    "xgb_early_stopping",
    "xgb_missing",
    "xgb_multiclass",
    "xgb_poisson",
    "xgb_pruned",
]


def of_xgboost(model: Path, rows: Floats) -> dict[str, Any]:
    booster = xgboost.Booster(model_file=model)
    best = booster.attr("best_iteration")
    rounds = (0, 0 if best is None else int(best) + 1)
    names, types = booster.feature_names, booster.feature_types
    data = xgboost.DMatrix(rows, feature_names=names, feature_types=types, enable_categorical=True)
    return {
        method: booster.predict(
            data, pred_contribs=True, approx_contribs=method == "path", iteration_range=rounds
        )
        for method in ("shap", "path")
    }


def of_lightgbm(model: Path, rows: Floats) -> dict[str, Any]:
    return {"shap": lightgbm.Booster(model_file=model).predict(rows, pred_contrib=True)}


def of_catboost(model: Path, rows: Floats) -> dict[str, Any]:
    trained = catboost.CatBoost().load_model(str(model), format=model.suffix[1:])
    return {"shap": trained.get_feature_importance(catboost.Pool(rows), type="ShapValues")}


LIBRARIES: dict[str, Callable[[Path, Floats], dict[str, Any]]] = {
    "xgb": of_xgboost,
    "lgb": of_lightgbm,
    "cat": of_catboost,
}


def record(case: str, out: Path) -> None:
    """Writes some rows, each followed by its contributions."""
    folder = FIXTURES / case
    model = folder / json.loads((folder / "case.json").read_text())["models"][0]
    rows = pd.read_csv(folder / "rows.csv", dtype=float)
    rows = rows.iloc[np.linspace(0, len(rows) - 1, ROWS).astype(int)].reset_index(drop=True)
    for method, found in LIBRARIES[case[:3]](model, rows.to_numpy()).items():
        numbers = np.reshape(found, (len(rows), -1))
        columns = [
            name
            for k in range(numbers.shape[1] // (rows.shape[1] + 1))
            for name in [*(f"contribution_{k}_{column}" for column in rows), f"baseline_{k}"]
        ]
        texts = pd.DataFrame(np.char.mod("%.8g", numbers), columns=columns)
        table = pd.concat([rows, texts], axis=1)
        table.to_csv(out / f"{case}.{method}.csv", index=False, lineterminator="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=FIXTURES / "contributions")
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    for case in CASES:
        record(case, out)
        print(case)


if __name__ == "__main__":
    main()
