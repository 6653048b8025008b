"""Inspecting, verifying and saving a model, and the command."""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from support import NUMBERS, assert_same

import silentwood

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("silentwood")
#: The Rust program, which has no Python in it.
BINARY = ROOT / "target" / "debug" / "silentwood"


def run(*arguments, status=0):
    ran = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    assert ran.returncode == status, ran.stderr
    return ran


def test_load_takes_a_librarys_file_and_the_owners_options():
    case = ROOT / "fixtures" / "xgb_binary"
    rows, wanted = pd.read_csv(case / "rows.csv"), pd.read_csv(case / "expected.csv")
    model = silentwood.load(case / "model.json")
    assert_allclose(model.predict_proba(rows)[:, 1], wanted.prob_1, atol=1e-5)
    assert model.verify(rows[:3], wanted[:3]).startswith("ok")

    label = silentwood.load(case / "model.json", reveal="label", min_leaves=5000)
    assert not hasattr(label, "predict_proba")
    assert_array_equal(label.predict(rows), wanted.label)
    assert label.report()["manifest"]["caps"] != model.report()["manifest"]["caps"]


def test_verify_says_what_it_checked_and_raises_on_a_difference(model, pipeline, X):
    assert "not checked" in model.verify(X[:2])
    assert "prob_1, label" in model.verify(X[:2], pipeline)
    with pytest.raises(silentwood.VerificationError, match="row 0, margin_0"):
        model.verify(X[:2], {"margin_0": pipeline.decision_function(X[:2]) + 0.01})


def test_lossy_options_take_rows_in_memory_and_report(pipeline, X, y):
    with pytest.warns(silentwood.SilentWoodWarning, match="thresholds became.*accuracy"):
        model = silentwood.convert(pipeline, X, quantize=16, cluster=0.1, validation=(X, y))
    assert model.score(X, y) >= pipeline.score(X, y) - 0.02
    with pytest.raises(silentwood.ModelError, match="validation rows"):
        silentwood.convert(pipeline, X, quantize=16)


def test_category_codes_keep_the_names_from_clients(pipeline, X):
    X = X.dropna()
    model = silentwood.convert(pipeline, X, category_codes=True)
    assert "nurse" not in str(model.report())
    jobs = ["Bäcker", "clerk", "cook", "diver", "nurse", "pilot"]
    codes = X.assign(home=X.home.map(["NA", "own", "rent"].index), job=X.job.map(jobs.index))
    assert_allclose(model.predict_proba(codes), pipeline.predict_proba(X), atol=1e-5)


def test_a_saved_or_pickled_model_is_the_same(model, pipeline, X, tmp_path):
    model.save(tmp_path / "model.sw")
    assert (tmp_path / "model.sw").stat().st_mode & 0o077 == 0
    for again in [silentwood.load(tmp_path / "model.sw"), pickle.loads(pickle.dumps(model))]:
        assert_same(again, pipeline, X)
        assert again.report()["manifest_hash"] in model.inspect()

    roomy = silentwood.convert(pipeline, X, min_leaves=4000)
    roomy.save(tmp_path / "roomy.sw")
    within = silentwood.convert(pipeline, X, caps_from=tmp_path / "roomy.sw")
    hashes = [each.report()["manifest_hash"] for each in [within, roomy, model]]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_guarded_pipeline_scores_the_same_and_an_open_one_is_warned_of(model, pipeline, X):
    guarded = silentwood.convert(pipeline, X, guard=True)
    assert guarded.report()["guard"] and not model.report()["guard"]
    with silentwood.serve(guarded) as server:
        assert_same(silentwood.connect(server.address), pipeline, X[:4])
    with pytest.raises(silentwood.SilentWoodError, match="range cover"):
        silentwood.convert(pipeline, X, guard=True, comparison="range-cover")
    with pytest.warns(silentwood.SilentWoodWarning, match="no guard"):
        silentwood.serve(
            model, "0.0.0.0:0", plaintext=True, token="0" * 32, rows_per_hour=1
        ).close()


def test_errors_are_the_packages_own(pipeline, model, tmp_path):
    joblib.dump(pipeline, tmp_path / "model.pkl")
    with pytest.raises(silentwood.ModelError, match=r"pickle.*convert"):
        silentwood.load(tmp_path / "model.pkl")
    with pytest.raises(FileNotFoundError, match="absent"):
        silentwood.load(tmp_path / "absent.json")
    with pytest.raises(silentwood.OptionError, match="plaintext"):
        silentwood.serve(model, listen="0.0.0.0:0")
    with pytest.raises(silentwood.OptionError, match="convert it first"):
        silentwood.serve(pipeline)


def test_the_rust_program_serves_a_saved_pipeline_to_raw_csv_columns(model, pipeline, X, tmp_path):
    if not BINARY.exists():
        assert "CI" not in os.environ
        pytest.skip("needs `cargo build`")
    model.save(tmp_path / "model.sw")
    X[:20].to_csv(tmp_path / "rows.csv")
    serve = [BINARY, "serve", tmp_path / "model.sw", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            scores = run(COMMAND, "predict", tmp_path / "rows.csv", "--server", address).stdout
        finally:
            server.terminate()
    scores = pd.read_csv(io.StringIO(scores))
    assert_allclose(scores.prob_1, pipeline.predict_proba(X[:20])[:, 1], atol=1e-5)
    assert_array_equal(scores.label, pipeline.predict(X[:20]))


@pytest.mark.parametrize("has_rows", [False, True])
def test_the_command_converts_a_pickle_and_warns_first(pipeline, X, tmp_path, has_rows):
    joblib.dump(pipeline, tmp_path / "model.pkl", compress=has_rows)
    X.to_parquet(tmp_path / "sample")
    rows = ["--rows", tmp_path / "sample", "--min-trees", "50"] if has_rows else []
    ran = run(sys.executable, "-m", "silentwood", "convert", tmp_path / "model.pkl", *rows)
    assert "runs the code" in ran.stderr.splitlines()[0]
    assert_same(silentwood.load(tmp_path / "model.sw"), pipeline, X)


def test_the_command_converts_a_booster_without_rows(X, y, tmp_path):
    X = X[[*NUMBERS, "home"]].astype({"home": "category"})
    booster = xgboost.XGBClassifier(n_estimators=4, enable_categorical=True).fit(X, y == "repaid")
    (tmp_path / "booster.pkl").write_bytes(pickle.dumps(booster))
    run(COMMAND, "convert", tmp_path / "booster.pkl", "-o", tmp_path / "out.sw")
    assert_same(silentwood.load(tmp_path / "out.sw"), booster, X)


def test_the_command_says_why_it_cannot_convert(tmp_path):
    (tmp_path / "text.pkl").write_text("no pickle")
    assert "cannot load" in run(COMMAND, "convert", tmp_path / "text.pkl", status=1).stderr
    (tmp_path / "dict.pkl").write_bytes(pickle.dumps({"model": 1}))
    assert (
        "dict does not predict" in run(COMMAND, "convert", tmp_path / "dict.pkl", status=1).stderr
    )
    assert "unrecognized" in run(COMMAND, "nonsense", status=2).stderr


def test_the_credit_example():
    lines = run(sys.executable, ROOT / "python" / "examples" / "credit.py").stdout.splitlines()
    assert [line.split()[-1] for line in lines[1:3]] == ["default", "repaid"]
    assert float(lines[4].split()[-1]) < 1e-5
    assert lines[5].startswith("A-17 is declined for: ") and lines[5].count(",") == 3
