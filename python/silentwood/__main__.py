"""The `silentwood` command: the engine's own program, and `convert`, which needs Python."""

from __future__ import annotations

import argparse
import pickle
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

from . import _native
from ._convert import to_forest
from .errors import ModelError, OptionError, SilentWoodError


def main() -> None:
    if sys.argv[1:2] == ["convert"]:
        sys.exit(_convert(sys.argv[2:]))
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(
            "From Python also: silentwood convert MODEL.pkl, for a pickled estimator\n", flush=True
        )
    # Python's own handler would only take note of Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _native.run(["silentwood", *sys.argv[1:]])


def _convert(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "silentwood convert",
        allow_abbrev=False,
        description="Turn a pickled estimator or pipeline into a model that every command takes. "
        "Loading a pickle runs its code, so convert only files that you trust.",
        epilog="It also takes the owner's options of `silentwood compile`.",
    )
    parser.add_argument("model", type=Path, help="a pickle or joblib file")
    parser.add_argument("-o", "--output", type=Path, help="the file to write [default: MODEL.sw]")
    parser.add_argument(
        "--rows",
        type=Path,
        help="rows like the training rows, as CSV, Parquet or Arrow, which pandas reads [default: "
        "a few are made up from what the estimator remembers]",
    )
    given, flags = parser.parse_known_args(arguments)
    output = given.output or given.model.with_suffix(".sw")
    if output.resolve() in [path.resolve() for path in (given.model, given.rows) if path]:
        parser.error(f"{output} is also an input; name another file with --output")
    _say(f"loading {given.model} runs the code in it; convert only files that you trust")
    try:
        estimator = _unpickle(given.model)
        rows = given.rows and _read_rows(given.rows)
        explain = any(flag.partition("=")[0] == "--explain" for flag in flags)
        forest, notes = to_forest(estimator, rows, "--all-trees" in flags, explain)
        model = _native.Model.from_forest(forest, flags, None)
        for note in [*notes, *model.warnings()]:
            _say(f"warning: {note}")
        model.save(output)
    except (SilentWoodError, OSError) as error:
        _say(f"error: {error}")
        return 2 if isinstance(error, OptionError) else 1
    checked = given.rows or "made-up rows (give real ones with --rows)"
    _say(f"wrote {output}, which gives the estimator's predictions for {checked}")
    return 0


def _unpickle(path: Path) -> Any:
    try:
        from joblib import load
    except ImportError:
        load = pickle.load
    # The classes of the owner's own steps are usually in a module of the working folder.
    sys.path.append("")
    with path.open("rb") as file:
        try:
            return load(file)
        except Exception as error:  # A pickle's code can raise anything.
            raise ModelError(
                f"cannot load {path} ({type(error).__name__}: {error}); run this where the model "
                "was trained, with the same packages, and for a file that is no pickle use compile"
            ) from None


def _read_rows(path: Path) -> Any:
    try:
        import pandas

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            start = b"PAR1" if path.is_dir() else _first_bytes(path)
            if start.startswith(b"PAR1"):
                return pandas.read_parquet(path)
            return pandas.read_feather(path) if start == b"ARROW1" else pandas.read_csv(path)
    except (ImportError, ValueError) as error:
        raise OptionError(f"pandas cannot read {path} ({error}); or leave --rows out") from None


def _first_bytes(path: Path) -> bytes:
    """None of a pipe's, which would lose them."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(6)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
