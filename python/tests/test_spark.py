"""Real PySpark with two executors, against replicas behind HAProxy."""

import contextlib
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from programs import CASE, ROOT, assert_outputs, case, listening, need, run
from pyspark.sql import SparkSession

import silentwood

TOKEN = "hunter2-of-the-night"
MODEL = [CASE / "model.json", "--model-version=1"]


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return tmp_path_factory.mktemp("events")


@pytest.fixture(scope="module")
def spark(events):
    need("java")
    import pyspark

    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    os.environ.update(SPARK_HOME=str(Path(pyspark.__file__).parent), SPARK_SCALA_VERSION="2.13")
    settings = {
        "spark.ui.enabled": "false",
        # It holds all that the UI would show.
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": events.as_uri(),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.warehouse.dir": str(events.with_name("warehouse")),
    }
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    )
    yield session
    session.stop()


def until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def usage(log):
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]]


def write_parts(folder, parts, rows_each):
    """The case's rows over and over, with an `id`. Returns their outputs."""
    rows, expected = (
        table.iloc[[at % len(table) for at in range(parts * rows_each)]] for table in case()
    )
    rows = rows.assign(id=range(len(rows)))
    folder.mkdir()
    for part in range(parts):
        rows[part * rows_each :][:rows_each].to_parquet(
            folder / f"part-{part}.parquet", index=False
        )
    return expected


def read_apart(spark, folder):
    """With a partition for each part."""
    spark.conf.set("spark.sql.files.openCostInBytes", "1g")
    return spark.read.parquet(str(folder))


@contextlib.contextmanager
def haproxy(replicas, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        front = free.getsockname()
    config = (ROOT / "deploy/haproxy.cfg").read_text().replace(":7878\n", "{}:{}\n".format(*front))
    for number, replica in enumerate(replicas, 1):
        port = replica.stdout.readline().rpartition(":")[2].strip()
        config = config.replace(
            f"replica-{number}.example:7878 port 9178", f"{replica.address} port {port}"
        )
    config = re.sub(r" resolvers dns.*|resolvers dns\n.*", "", config)
    (folder / "haproxy.cfg").write_text(config)
    with subprocess.Popen(["haproxy", "-q", "-db", "-f", folder / "haproxy.cfg"]) as process:
        try:
            until(lambda: (probe := socket.socket()).connect_ex(front) == 0 and not probe.close())
            yield "{}:{}".format(*front)
        finally:
            process.kill()


def executors(spark):
    """The processes that this session's JVM has started."""
    listing = subprocess.run(
        ["pgrep", "-P", str(spark.sparkContext._gateway.proc.pid), "-f", "ExecutorBackend"],
        capture_output=True,
    )
    return [int(pid) for pid in listing.stdout.split()]


def test_each_row_comes_out_once_although_an_executor_and_a_replica_die(spark, events, tmp_path):
    need("haproxy")
    expected = write_parts(tmp_path / "rows", 8, 1500)
    (tmp_path / "token").write_text(TOKEN)
    logs = [tmp_path / f"usage-{number}" for number in (1, 2)]
    serve = ["serve", *MODEL, "--token-file", tmp_path / "token", "--monitor=127.0.0.1:0"]
    with contextlib.ExitStack() as stack:
        replicas = [stack.enter_context(listening(*serve, "--usage-log", log)) for log in logs]
        client = silentwood.connect(stack.enter_context(haproxy(replicas, tmp_path)), token=TOKEN)
        scored = silentwood.spark.score(read_apart(spark, tmp_path / "rows"), client)
        until(lambda: len(executors(spark)) == 2)
        job = stack.enter_context(ThreadPoolExecutor()).submit(
            scored.write.parquet, str(tmp_path / "out")
        )

        until(lambda: job.done() or any(map(usage, logs)))
        next(replica for replica, log in zip(replicas, logs, strict=True) if usage(log)).kill()
        os.kill(executors(spark)[0], signal.SIGKILL)
        assert not job.done(), job.result()
        job.result()

    found = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert found["id"].tolist() == list(range(len(expected)))
    assert_outputs(found, expected)
    assert found["error"].isna().all()
    # Whole partitions went on sheets, although Spark's own batches have 100 rows.
    assert {line["rows"] for log in logs for line in usage(log)} == {1500}

    shown = b"".join(file.read_bytes() for file in events.rglob("*") if file.is_file())
    assert b"silentwood_score" in shown and b"ExecutorRemoved" in shown.replace(b" ", b"")
    assert TOKEN.encode() not in shown and TOKEN not in scored._jdf.queryExecution().toString()


def test_workers_wait_their_turn_and_each_makes_keys_once(spark, tmp_path, capfd, monkeypatch):
    (tmp_path / "token").write_text(TOKEN)
    monkeypatch.setenv("SILENTWOOD_TOKEN_FILE", str(tmp_path / "token"))
    expected = write_parts(tmp_path / "rows", 6, 5)
    with listening("serve", *MODEL, "--max-connections=1") as server:
        client = silentwood.connect(server.address, retry_for=0, key_file=tmp_path / "keys")
        scored = silentwood.spark.score(read_apart(spark, tmp_path / "rows"), client)
        assert_outputs(
            pd.DataFrame(scored.collect(), columns=scored.columns).sort_values("id"), expected
        )
    # The driver, and at most one worker in each executor.
    assert 2 <= capfd.readouterr().err.count("received keys") <= 3


def test_unreadable_rows_odd_names_and_sparks_own_parquet(spark, tmp_path):
    rows, expected = case()
    rows.assign(**{"a.b`": rows.index, "label": "true"}).to_parquet(tmp_path / "rows.parquet")
    frame = spark.read.parquet(str(tmp_path / "rows.parquet"))
    frame.write.partitionBy("colour").parquet(str(tmp_path / "by_spark"))
    with listening("serve", *MODEL) as server:
        text = run("predict", tmp_path / "by_spark", "--server", server.address, "--id=a.b`")
        assert_outputs(pd.read_csv(io.StringIO(text)).sort_values("a.b`"), expected)

        client = silentwood.connect(server.address)
        with pytest.raises(silentwood.InputError, match="'label' already; give a prefix"):
            silentwood.spark.score(frame, client)
        with pytest.raises(silentwood.InputError, match='lacks "age"'):
            silentwood.spark.score(frame.drop("age"), client)
        rows.loc[1, "colour"] = "mauve"
        rows.assign(**{"a.b`": rows.index}).to_parquet(tmp_path / "bad.parquet")
        scored = silentwood.spark.score(
            spark.read.parquet(str(tmp_path / "bad.parquet")), client, prefix="sw_"
        )
        found = scored.collect()
    assert [row["sw_label"] for row in found] == [
        expected["label"][0],
        None,
        *expected["label"][2:],
    ]
    assert [row["a.b`"] for row in found if row["sw_error"]] == [1]
    assert 'column "colour"' in found[1]["sw_error"]


def test_a_job_takes_no_other_version_than_its_client_saw(spark, tmp_path):
    write_parts(tmp_path / "rows", 1, 2)
    with silentwood.serve(CASE / "model.json", model_version="1") as server:
        scored = silentwood.spark.score(
            read_apart(spark, tmp_path / "rows"), silentwood.connect(server.address)
        )
    with (
        silentwood.serve(CASE / "model.json", server.address, model_version="2"),
        pytest.raises(Exception, match="does not serve that version"),
    ):
        scored.collect()
