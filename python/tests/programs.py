"""The `silentwood` command and other programs, as processes."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parents[2]
CASE = ROOT / "fixtures/xgb_categorical"
COMMAND = [sys.executable, "-m", "silentwood"]


def need(program):
    if shutil.which(program) is None:
        assert "CI" not in os.environ, f"CI needs {program}"
        pytest.skip(f"{program} is not installed")


def run(*arguments):
    ran = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@contextlib.contextmanager
def listening(*arguments):
    """A `serve` or `proxy` on a free port, which is its `address`."""
    command = [*COMMAND, *map(str, arguments), "--listen=127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            process.address = process.stdout.readline().split()[-1]
            yield process
        finally:
            process.kill()


def case():
    """Rows with categories and missing cells, and XGBoost's outputs for them."""
    rows = pd.read_csv(CASE / "rows.csv", keep_default_na=False, na_values=[""])
    return rows, pd.read_csv(CASE / "expected.csv")


def assert_outputs(found, expected):
    for name in expected.columns.drop("label"):
        assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-5)
    assert_array_equal(found["label"], expected["label"])
