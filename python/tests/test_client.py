"""The client as an estimator, and as a citizen of a Python process."""

import asyncio
import multiprocessing
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import get_scorer
from sklearn.utils.validation import check_is_fitted
from support import NUMBERS, assert_same

import silentwood

TABLES = {
    "pandas": lambda X: X,
    "other order": lambda X: X.assign(id=range(len(X))).iloc[:, ::-1],
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype({"home": "category", "job": "category", "age": "category"}),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "record batch": lambda X: pa.table(X).combine_chunks().to_batches()[0],
    "dicts": lambda X: [row.dropna().to_dict() for _, row in X.iterrows()],
    "columns": lambda X: X.to_dict("list"),
    "array": lambda X: X.to_numpy(),
    "records": lambda X: X.to_records(),
    "lists": lambda X: X.to_numpy().tolist(),
}


@pytest.fixture
def few(X):
    return pd.concat([X[X.job.isna()][:1], X[X.income.isna()][:1], X.dropna()[:1]])


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same(kind, client, pipeline, few):
    assert_allclose(client.predict_proba(TABLES[kind](few)), pipeline.predict_proba(few), atol=1e-5)


def test_sparse_matrices_and_a_regressors_methods(X):
    rows = X[NUMBERS].fillna(0).to_numpy()
    forest = RandomForestRegressor(3, max_depth=3, random_state=0).fit(rows, rows[:, 2])
    with silentwood.serve(silentwood.convert(forest, rows)) as server:
        client = silentwood.connect(server.address)
        for matrix in [scipy.sparse.csr_matrix, scipy.sparse.coo_array]:
            assert_allclose(client.predict(matrix(rows[:3])), forest.predict(rows[:3]), atol=1e-5)
    for absent in ["predict_proba", "decision_function", "classes_", "feature_names_in_"]:
        assert not hasattr(client, absent)


def test_scikit_learn_takes_it_for_a_fitted_classifier(client, pipeline, X, y):
    check_is_fitted(client)
    assert is_classifier(client)
    assert_array_equal(client.feature_names_in_, X.columns)
    for name in ["roc_auc", "accuracy"]:
        scores = [get_scorer(name)(each, X[:12], y[:12]) for each in [client, pipeline]]
        assert scores[0] == pytest.approx(scores[1])


def test_a_frame_of_results_is_on_the_inputs_index(client, pipeline, few):
    frame = client.predict_frame(few)
    assert list(frame) == ["margin_0", "prob_0", "prob_1", "label"]
    assert frame.index.equals(few.index)
    assert_array_equal(frame.label, pipeline.predict(few))
    assert client.predict_frame(pl.from_pandas(few))["label"].to_list() == list(frame.label)
    assert client.predict_frame(pa.table(few))["label"].to_pylist() == list(frame.label)
    assert client.predict_proba(few[:0]).shape == (0, 2)


def test_unreadable_rows_are_sent_like_any_other_and_fail_only_at_the_end(server, pipeline, few):
    def traffic(rows):
        client = silentwood.connect(server.address)
        try:
            return client.predict(rows), client.stats()
        except silentwood.UnreadableRowsError as error:
            return error, client.stats()

    error, sent = traffic(few.assign(home=["boat", "own", "own"], age=[30, "old", 30]))
    assert sent == traffic(few)[1]
    assert list(error.rows) == [0, 1] and "boat" in error.rows[0] and "age" in error.rows[1]
    assert error.results.prob_1.isna().tolist() == [True, True, False]
    assert error.results.label.iloc[2] == pipeline.predict(few.assign(home="own", age=30))[2]
    assert pickle.loads(pickle.dumps(error)).rows == error.rows


def test_dicts_that_all_lack_a_column_are_sent_before_that_is_an_error(server):
    client = silentwood.connect(server.address)
    with pytest.raises(silentwood.UnreadableRowsError, match=r"lacks.*income"):
        client.predict([{"age": 40}])
    assert client.stats()["queries"] == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [({"age": [1]}, "lacks.*income"), (np.zeros((1, 2)), "2 columns"), (np.zeros(6), "in a list")],
)
def test_what_is_no_table_of_the_model_says_why(client, rows, cause):
    with pytest.raises(silentwood.InputError, match=cause):
        client.predict(rows)


def test_threads_and_coroutines_share_a_client(client, server, pipeline, X):
    parts = [X[at : at + 2] for at in range(4)]
    wanted = [pipeline.decision_function(part) for part in parts]
    with ThreadPoolExecutor(4) as threads:
        assert_allclose(list(threads.map(client.decision_function, parts)), wanted, atol=1e-5)

    async def together():
        async with await silentwood.connect_async(server.address) as client:
            return await asyncio.gather(*map(client.decision_function, parts))

    assert_allclose(asyncio.run(together()), wanted, atol=1e-5)


def test_cancelling_a_coroutine_abandons_its_rows(server, X):
    # One query a row makes a call that is long enough to stop, and ends soon if it is not stopped.
    client = silentwood.connect(server.address, batch=1)

    async def cancel():
        task = asyncio.ensure_future(client.aio.predict(X))
        while not (client.stats()["queries"] or task.done()):
            await asyncio.sleep(0.01)
        task.cancel()

    # This returns only once the coroutine's thread has.
    asyncio.run(cancel())
    assert 0 < client.stats()["queries"] < len(X) / 2


def test_ctrl_c_stops_a_long_call_that_has_released_the_gil(server, pipeline, X):
    client, done = silentwood.connect(server.address, batch=1), threading.Event()

    def interrupt():
        # This thread could not run if the call held the GIL.
        while not done.wait(0.01):
            if client.stats()["queries"]:
                return os.kill(os.getpid(), signal.SIGINT)

    # A background job inherits the signal as ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            client.predict(X)
    finally:
        done.set()
        thread.join()
        signal.signal(signal.SIGINT, inherited)
    assert client.stats()["queries"] < len(X) / 2
    assert_same(client, pipeline, X[:2])


def test_progress_shows_when_asked_and_not_in_a_pipe(client, server, X, capsys):
    client.predict(X[:3])
    assert capsys.readouterr().err == ""
    silentwood.connect(server.address, progress=True).predict(X[:3])
    assert "3 of 3 rows" in capsys.readouterr().err


def test_a_pickle_holds_only_settings(client, pipeline, few):
    before = pickle.dumps(client)
    client.predict(few)
    assert pickle.dumps(client) == before and len(before) < 400
    assert_same(pickle.loads(before), pipeline, few)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_makes_its_own_keys_and_leaves_the_parent_alone(client, model, pipeline, few):
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def child():
        found = client.predict_proba(few)
        with pytest.raises(silentwood.ServiceError, match="spawn"):
            silentwood.serve(model)
        results.put((found, client.stats()))

    client.predict(few)
    process = context.Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
    found, stats = results.get()
    assert_allclose(found, pipeline.predict_proba(few), atol=1e-5)
    assert stats["key_bytes"] > 0 and stats["queries"] < client.stats()["queries"] + 1
    assert_same(client, pipeline, few)


def test_a_long_frame_goes_on_a_sheet(server, pipeline, X):
    rows = X.sample(2000, replace=True, random_state=0)
    with silentwood.connect(server.address) as client:
        assert_allclose(client.predict_proba(rows), pipeline.predict_proba(rows), 1e-5, 1e-5)
        assert (client.stats()["sheets"], client.stats()["queries"]) == (1, 1)


def tickets_of(client, rows):
    client.predict(rows)
    return client.stats()["tickets_left"]


def test_tickets_serve_one_process(server, pipeline, few):
    with silentwood.connect(server.address, tickets=True) as client:
        assert_allclose(client.predict_proba(few), pipeline.predict_proba(few), 1e-5, 1e-5)
        assert (client.stats()["ticket_rows"], client.stats()["tickets_left"]) == (3, 4093)

        left = multiprocessing.get_context("fork").SimpleQueue()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: left.put(tickets_of(client, few[:1]))
        )
        child.start()
        child.join()
        assert child.exitcode == 0 and left.get() == 4095, "the child has a book of its own"
        assert tickets_of(client, few[:1]) == 4092


def test_flags_are_keywords(model, pipeline, few, tmp_path):
    token, wrong = "t" * 32, "w" * 32
    with silentwood.serve(
        model, token=token, name="loans", model_version="7", rows_per_hour=5
    ) as s:
        pinned = {"name": "loans", "model_version": 7, "key_file": tmp_path / "keys"}
        pinned["manifest_hash"] = model.report()["manifest_hash"]
        client = silentwood.connect(
            s.address, token=token, batch=1, timeout=60, threads=1, **pinned
        )
        assert_array_equal(client.predict(few), pipeline.predict(few))
        assert (client.model_name, client.model_version) == ("loans", "7")
        assert client.stats()["queries"] == 3 and (tmp_path / "keys").exists()
        assert token not in repr(client) + repr(vars(client))

        with pytest.raises(silentwood.RefusedError, match="5 rows an hour") as spent:
            client.predict(few)
        assert spent.value.results.index.equals(few.index[:2])
        with pytest.raises(silentwood.RefusedError) as refusal:
            silentwood.connect(s.address, token=wrong)
        assert wrong not in str(refusal.value)
        with pytest.raises(silentwood.ServiceError, match="manifest"):
            silentwood.connect(s.address, token=token, manifest_hash="0" * 64)
        with pytest.raises(silentwood.OptionError, match=r"time-out.*--timeout"):
            silentwood.connect(s.address, time_out=3)
    with pytest.raises(silentwood.ServiceError, match=s.address):
        silentwood.connect(s.address)


def test_the_docstring_names_every_flag_of_the_client():
    command = [sys.executable, "-m", "silentwood", "predict", "--help"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    section = re.search(r"^With --server:\n((?: .*\n|\n)*)", text, re.MULTILINE)[1]
    flags = re.findall(r"^ +--([a-z-]+)", section, re.MULTILINE)
    assert len(flags) > 10
    for flag in flags:
        assert f"`{flag.replace('-', '_')}`" in silentwood.connect.__doc__


def test_only_numpy_is_needed_and_the_exit_is_clean(model, tmp_path):
    model.save(tmp_path / "model.sw")
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["pandas", "sklearn", "scipy", "polars", "pyarrow"]))
        import silentwood
        client = silentwood.connect(silentwood.serve("model.sw").address)
        row = {"age": 30, "income": None, "debt": 0, "children": 1, "home": "own", "job": "cook"}
        print(client.predict_frame([row])["label"][0])
    """
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.strip() in model.classes_
