"""Times two builds of the program in turns, with both roles in one process on two threads.

python scripts/compare_builds.py OLD NEW ~/corpus/paper/*
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

#: The rows to score, and the flags to score them with.
MODES = {"one row at a time": (20, ["--batch=1"]), "a file": (48, [])}


def seconds_a_row(program: Path, case: Path, rows: int, flags: list[str]) -> float:
    lines = (case / "rows.csv").read_text().splitlines(keepends=True)[: 1 + rows]
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats.json")
        command = [str(program), "predict", "-", "--model", str(case / "model.json")]
        command += ["--threads=2", "--stats", str(stats), *flags]
        subprocess.run(command, input="".join(lines), text=True, check=True, capture_output=True)
        return float(json.loads(stats.read_text())["seconds_per_row"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs=2)
    parser.add_argument("cases", type=Path, nargs="+", help="folders with model.json and rows.csv")
    parser.add_argument("--repeats", type=int, default=4)
    arguments = parser.parse_args()
    for mode, (rows, flags) in MODES.items():
        ratios = []
        for case in arguments.cases:
            times: list[list[float]] = [[], []]
            for repeat in range(arguments.repeats):
                for build in (0, 1) if repeat % 2 else (1, 0):
                    times[build].append(seconds_a_row(arguments.programs[build], case, rows, flags))
            old, new = map(statistics.median, times)
            ratios.append(new / old)
            print(f"{mode}, {case.name}: {1e3 * old:.1f} ms, then {1e3 * new:.1f}", flush=True)
        print(f"{mode}: {statistics.geometric_mean(ratios):.3f} times the first build's time")


if __name__ == "__main__":
    main()
