"""Times the Python package: a row beside the command line, and a 1,000-tree pipeline's conversion.

python scripts/time_python.py target/release/silentwood ~/corpus/paper/breast
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import silentwood


def by_command(program: Path, address: str, rows: pd.DataFrame, *flags: str) -> float:
    """Seconds a row, after set-up."""
    with tempfile.TemporaryDirectory() as folder:
        file, stats = Path(folder, "rows.csv"), Path(folder, "stats.json")
        rows.to_csv(file, index=False)
        command = [str(program), "predict", str(file), "--server", address, "--stats", str(stats)]
        subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        return float(json.loads(stats.read_text())["seconds_per_row"])


def by_python(address: str, frames: list[pd.DataFrame]) -> float:
    """Seconds a row, after set-up, with one call for each frame."""
    with silentwood.connect(address, progress=False) as client:
        start = time.perf_counter()
        for frame in frames:
            client.predict_proba(frame)
        return (time.perf_counter() - start) / sum(map(len, frames))


def time_rows(program: Path, case: Path, repeats: int) -> None:
    rows = pd.read_csv(case / "rows.csv").sample(2000, replace=True, random_state=0)
    singles = [rows[at : at + 1] for at in range(60)]
    serve = [str(program), "serve", str(case / "model.json"), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().split()[-1]
            for name, frames, flags in [("one row", singles, ["--batch=1"]), ("2,000", [rows], [])]:
                pairs = [
                    (
                        by_command(program, address, pd.concat(frames), *flags),
                        by_python(address, frames),
                    )
                    for _ in range(repeats)
                ]
                command, python = (
                    1e3 * statistics.median(each) for each in zip(*pairs, strict=True)
                )
                print(f"{name}: {command:.2f} ms by the command, {python:.2f} from Python")
        finally:
            server.terminate()


def time_conversion() -> None:
    random, count = np.random.default_rng(0), 20_000
    numbers, texts = [f"n{at}" for at in range(20)], [f"t{at}" for at in range(5)]
    X = pd.DataFrame(random.lognormal(size=(count, len(numbers))), columns=numbers)
    y = np.log(X).sum(axis=1) + random.normal(0, 2, count) > 0
    X = X.mask(random.random(X.shape) < 0.05)
    X[texts] = random.choice(list("abcdefghij"), (count, len(texts)))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), texts),
    )
    forest = xgboost.XGBClassifier(n_estimators=1000, max_depth=6, learning_rate=0.05)
    pipeline = make_pipeline(columns, forest).fit(X, y)
    start = time.perf_counter()
    model = silentwood.convert(pipeline, X)
    seconds = time.perf_counter() - start
    print(f"conversion: {seconds:.1f} s for {model.report()['private']['original']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of silentwood")
    parser.add_argument("case", type=Path, help="a folder with model.json and rows.csv")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    time_rows(arguments.program, arguments.case, arguments.repeats)
    time_conversion()
