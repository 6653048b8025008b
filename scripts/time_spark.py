"""Times a long job from Parquet to Parquet, by the command line and by Spark, with their memory.

python scripts/time_spark.py target/release/silentwood ~/corpus/paper/breast
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from pyspark.sql import SparkSession

import silentwood

#: Bounds the resolution of the peaks.
SAMPLE_SECONDS = 0.5
PARTS = 4


def measure(name: str, server: psutil.Process, rows: int, job: Callable[[], object]) -> None:
    """Prints the job's time, and the peaks of resident memory in each quarter of it."""
    samples: list[dict[str, int]] = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            sizes = {"server": 0, "clients": 0, "JVM": 0}
            for process in psutil.Process().children(recursive=True):
                try:
                    role = "JVM" if process.name() == "java" else "clients"
                    sizes["server" if process == server else role] += process.memory_info().rss
                except psutil.Error:
                    continue
            samples.append(sizes)

    threading.Thread(target=sample, daemon=True).start()
    start, before = time.perf_counter(), sum(server.cpu_times()[:2])
    job()
    seconds, busy = time.perf_counter() - start, sum(server.cpu_times()[:2]) - before
    done.set()
    print(f"{name}: {rows:,} rows in {seconds:.0f} s; the server computed for {busy:.0f} s")
    for role, sizes in pd.DataFrame(samples).items():
        peaks = [round(quarter.max() / 1e6) for quarter in np.array_split(sizes.to_numpy(), 4)]
        print(f"  MB by quarter, {role}: {peaks}")


def check(output: Path, expected: pd.DataFrame, rows: int) -> None:
    found = pd.read_parquet(output).sort_values("id")
    np.testing.assert_array_equal(found["id"], np.arange(rows))
    wanted = expected.iloc[np.arange(rows) % len(expected)]
    np.testing.assert_allclose(found[expected.columns], wanted, rtol=1e-5, atol=1e-5)


def compare(program: Path, case: Path, rows: int, folder: Path, server: psutil.Popen) -> None:
    address = server.stdout.readline().split()[-1]
    cells = pd.read_csv(case / "rows.csv")
    expected, source = pd.read_csv(case / "expected.csv"), folder / "rows"
    source.mkdir()
    for part, ids in enumerate(np.array_split(np.arange(rows), PARTS)):
        cells.iloc[ids % len(cells)].assign(id=ids).to_parquet(
            source / f"{part}.parquet", index=False
        )

    output, stats = folder / "out.parquet", folder / "stats.json"
    command = [
        program,
        "predict",
        source,
        "--server",
        address,
        "--id=id",
        "-o",
        output,
        "--stats",
        stats,
    ]
    measure(
        "command line", server, rows, lambda: subprocess.run(list(map(str, command)), check=True)
    )
    busy = sum(psutil.Process().cpu_times()[2:4])
    traffic = json.loads(stats.read_text())["bytes_per_row"]
    print(f"  the client computed for {busy:.0f} s; {traffic} bytes a row")
    check(output, expected, rows)

    def on_spark() -> None:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        spark = (
            SparkSession.builder.master("local[*]")
            .config("spark.ui.showConsoleProgress", "false")
            .getOrCreate()
        )
        scored = silentwood.spark.score(
            spark.read.parquet(str(source)), silentwood.connect(address)
        )
        scored.select("id", *expected.columns).write.parquet(str(folder / "by_spark"))

    measure("Spark, with its start", server, rows, on_spark)
    check(folder / "by_spark", expected, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of silentwood")
    parser.add_argument(
        "case", type=Path, help="a folder with model.json, rows.csv and expected.csv"
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    serve = [
        given.program,
        "serve",
        given.case / "model.json",
        "--listen=127.0.0.1:0",
        "--log=warn",
    ]
    with (
        tempfile.TemporaryDirectory() as scratch,
        psutil.Popen(serve, stdout=subprocess.PIPE, text=True) as served,
    ):
        try:
            compare(given.program, given.case, given.rows, Path(scratch), served)
        finally:
            served.terminate()
