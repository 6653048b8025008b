"""Times Concrete ML's encrypted XGBoost (100 rounds, depth 7) and prints CSV."""

import argparse
import csv
import multiprocessing
import os
import statistics
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import paper_sets

COLUMNS = ["set", "bits", "cores", "accuracy", "setup_seconds", "rows", "seconds_per_row", "status"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=paper_sets.NAMES, default=["breast"])
    parser.add_argument("--bits", nargs="+", type=int, default=[6, 14])
    parser.add_argument("--rows", type=int, default=3)
    parser.add_argument(
        "--cap", type=float, default=600, help="seconds for the set-up, and for each row"
    )
    parser.add_argument("--downloads", type=Path, default=paper_sets.DOWNLOADS)
    arguments = parser.parse_args()
    if arguments.rows < 1 or arguments.cap <= 0:
        parser.error("--rows and --cap must be positive")

    output = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    output.writeheader()
    for name in arguments.sets:
        split = paper_sets.load(name, arguments.downloads)
        for bits in arguments.bits:
            print(f"{name} at {bits} bits", file=sys.stderr)
            figures = supervise(split, bits, arguments.rows, arguments.cap)
            output.writerow({"set": name, "bits": bits, "cores": os.cpu_count()} | figures)
            sys.stdout.flush()


def supervise(split: paper_sets.Split, bits: int, rows: int, cap: float) -> dict[str, object]:
    """One run's figures, as far as it got. Native code can only be stopped with its process."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    worker = multiprocessing.get_context("spawn").Process(
        target=measure, args=(split, bits, rows, sender)
    )
    worker.start()
    sender.close()
    figures: dict[str, object] = {"rows": 0}
    try:
        while "status" not in figures:
            stage = "a row" if "setup_seconds" in figures else "the set-up"
            over = {"status": f"{stage} passed the cap of {cap:g} s"}
            figures |= receiver.recv() if receiver.poll(cap) else over
    except EOFError:
        worker.join()
        figures["status"] = f"{stage} failed with exit code {worker.exitcode}"
    finally:
        worker.kill()
        worker.join()
    return figures


def measure(split: paper_sets.Split, bits: int, rows: int, report: Connection) -> None:
    # Imported here so that only the worker holds its memory, and its output stays out of the CSV.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from concrete.ml.sklearn import XGBClassifier

    # Concrete ML takes no missing values.
    medians = split.train.rows.median()
    train, test = (part.rows.fillna(medians).to_numpy() for part in (split.train, split.test))
    model = XGBClassifier(n_bits=bits, n_estimators=100, max_depth=7)
    model.fit(train, split.train.labels.to_numpy())
    report.send({"accuracy": f"{np.mean(model.predict(test) == split.test.labels):.4f}"})

    start = time.perf_counter()
    model.compile(train).keygen()
    report.send({"setup_seconds": f"{time.perf_counter() - start:.2f}"})

    seconds = []
    for row in test[:rows, np.newaxis]:
        start = time.perf_counter()
        encrypted = model.predict_proba(row, fhe="execute")
        seconds.append(time.perf_counter() - start)
        if not np.allclose(encrypted, model.predict_proba(row)):
            report.send({"status": "differs from its own clear-text result"})
            return
        median = statistics.median_low(seconds)
        report.send({"rows": len(seconds), "seconds_per_row": f"{median:.2f}"})
    report.send({"status": "ok"})


if __name__ == "__main__":
    main()
