"""Trains the shallow models that explanations are timed on.

python scripts/build_shallow.py ~/corpus/paper/bank ~/corpus/shallow
"""

import argparse
import json
import shutil
from pathlib import Path

import pandas as pd
import xgboost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="a folder with validation.csv and rows.csv")
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    rows = pd.read_csv(arguments.case / "validation.csv")
    labels = rows.pop("label")
    for trees in (60, 200):
        folder = arguments.out / f"{trees}_trees"
        folder.mkdir(parents=True, exist_ok=True)
        model = xgboost.XGBClassifier(n_estimators=trees, max_depth=4, learning_rate=0.1)
        model.fit(rows, labels).save_model(folder / "model.json")
        (folder / "case.json").write_text(json.dumps({"models": ["model.json"]}) + "\n")
        shutil.copy(arguments.case / "rows.csv", folder)


if __name__ == "__main__":
    main()
