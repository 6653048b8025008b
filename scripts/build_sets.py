"""Trains the XGBoost models of the paper's evaluation, one folder each."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

import paper_sets

ROUNDS, DEPTH = 100, 7
TEST_ROWS, ROWS_OF_EACH_CLASS, VALIDATION_ROWS = 200, 10, 1500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="cases that are already there are kept")
    parser.add_argument("--sets", nargs="+", choices=paper_sets.NAMES, default=paper_sets.NAMES)
    parser.add_argument("--sweeps", action="store_true", help="add the models of Tables 5 and 6")
    parser.add_argument("--downloads", type=Path, default=paper_sets.DOWNLOADS)
    arguments = parser.parse_args()

    for name in arguments.sets:
        split = paper_sets.load(name, arguments.downloads)
        for case, rounds, depth in cases(name, split.train.labels.nunique(), arguments.sweeps):
            folder = arguments.output / case
            if not folder.exists():
                unfinished = arguments.output / ".unfinished"
                unfinished.mkdir(parents=True, exist_ok=True)
                write_case(unfinished, split, rounds, depth)
                folder.parent.mkdir(exist_ok=True)
                unfinished.rename(folder)
            print(folder, flush=True)


def cases(name: str, classes: int, sweeps: bool) -> Iterator[tuple[str, int, int]]:
    """Each case's folder, boosting rounds and depth."""
    yield f"paper/{name}", ROUNDS, DEPTH
    if classes > 2:
        # A round adds a tree for each class, but the paper's path counts fit 100 trees in all.
        yield f"paper/{name}_100trees", ROUNDS // classes, DEPTH
    if sweeps:
        for rounds in (100, 200, 300, 400):
            yield f"trees/{name}_{rounds}", rounds, DEPTH
        for depth in (7, 11, 15, 20):
            yield f"depth/{name}_{depth}", ROUNDS, depth


def write_case(folder: Path, split: paper_sets.Split, rounds: int, depth: int) -> None:
    model = xgboost.XGBClassifier(n_estimators=rounds, max_depth=depth, n_jobs=1)
    model.fit(*split.train)
    model.save_model(folder / "model.json")

    # A few rows of each class are taken first, so that rare classes are among those kept.
    is_early = split.test.labels.groupby(split.test.labels).cumcount() < ROWS_OF_EACH_CLASS
    chosen = np.sort(np.argsort(~is_early.to_numpy(), kind="stable")[:TEST_ROWS])
    rows = split.test.rows.iloc[chosen]
    tables = {
        "rows": rows,
        "labels": split.test.labels.iloc[chosen].to_frame(),
        "expected": outputs(model, rows),
        "validation": pd.concat(split.validation, axis=1).head(VALIDATION_ROWS),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")

    case = describe(model, split) | {"params": {"n_estimators": rounds, "max_depth": depth}}
    (folder / "case.json").write_text(json.dumps(case, indent=2) + "\n")


def outputs(model: xgboost.XGBClassifier, rows: pd.DataFrame) -> pd.DataFrame:
    margins = pd.DataFrame(model.predict(rows, output_margin=True)).add_prefix("margin_")
    probabilities = pd.DataFrame(model.predict_proba(rows)).add_prefix("prob_")
    return margins.join(probabilities).assign(label=model.predict(rows))


def describe(model: xgboost.XGBClassifier, split: paper_sets.Split) -> dict[str, object]:
    nodes = model.get_booster().trees_to_dataframe()
    is_leaf = nodes["Feature"] == "Leaf"
    thresholds = nodes[~is_leaf].groupby("Feature")["Split"].nunique()
    test = split.test
    return {
        "library": f"xgboost {xgboost.__version__}",
        "models": ["model.json"],
        "expect": "predict",
        "samples": sum(len(part.rows) for part in split),
        "features": test.rows.shape[1],
        "classes": model.n_classes_,
        "trees": nodes["Tree"].nunique(),
        "leaves": int(is_leaf.sum()),
        "thresholds": int(thresholds.sum()),
        "max_thresholds_per_feature": int(thresholds.max()),
        "test_accuracy": round(float(np.mean(model.predict(test.rows) == test.labels)), 4),
        "majority_share": round(float(test.labels.value_counts(normalize=True).max()), 4),
    }


if __name__ == "__main__":
    main()
