"""Parquet and Arrow as other libraries write them give the result of the same rows as CSV."""

import datetime
import io
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from programs import CASE, assert_outputs, case, listening, run


@pytest.fixture(scope="module")
def address():
    with listening("serve", CASE / "model.json") as server:
        yield server.address


def score(address, path, *flags):
    return pd.read_csv(io.StringIO(run("predict", path, "--server", address, *flags)))


def test_the_files_of_pandas_and_polars_in_every_codec(address, tmp_path):
    rows, expected = case()
    rows = rows.astype({"colour": "category"}).assign(notes=[[1, 2]] * len(rows))
    rows.index = rows.index.to_numpy() ** 2
    frame = pl.from_pandas(rows)
    files = iter(tmp_path / f"part-{number}" for number in range(99))
    for codec in [None, "snappy", "gzip", "brotli", "lz4", "zstd"]:
        rows.to_parquet(next(files), compression=codec, row_group_size=5)
    for codec in ["lz4", "zstd"]:
        frame.write_parquet(next(files), compression=codec)
        frame.write_ipc(next(files), compression=codec)
    frame.write_ipc_stream(next(files))
    rows.reset_index().to_feather(next(files))
    assert_outputs(score(address, tmp_path), pd.concat([expected] * 12))


def test_decimals_truths_integers_and_nulls_are_the_numbers_that_csv_has(address, tmp_path):
    columns = {
        "age": pa.array([40, None, 2**64 - 1], pa.uint64()),
        "balance": pa.array([Decimal("-73.26"), Decimal("0.10"), None], pa.decimal128(20, 2)),
        "ratio": pa.nulls(3),
        "visits": [True, False, None],
        "colour": pa.array(["NA", None, "red, dark"], pa.large_string()),
    }
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    lines = ["40,-73.26,,1,NA", ",0.1,,0,", f'{2**64 - 1},,,,"red, dark"']
    (tmp_path / "rows.csv").write_text("\n".join([",".join(columns), *lines]))
    assert_outputs(score(address, tmp_path / "rows.parquet"), score(address, tmp_path / "rows.csv"))


def test_partitioned_folders_and_the_types_of_identifiers(address, tmp_path):
    rows, expected = case()
    start = datetime.datetime(2025, 3, 1, tzinfo=datetime.timezone.utc)
    rows["moment"] = [start + datetime.timedelta(microseconds=at) for at in rows.index]
    rows.to_parquet(tmp_path / "pandas", partition_cols=["colour"])
    pl.from_pandas(rows).write_parquet(tmp_path / "polars", partition_by="colour")
    for folder in ["pandas", "polars"]:
        out = tmp_path / "out.parquet"
        run("predict", tmp_path / folder, "--server", address, "--id=moment", "-o", out)
        found = pd.read_parquet(out).sort_values("moment")
        assert found["moment"].tolist() == rows["moment"].tolist()
        assert_outputs(found, expected)


def test_a_model_without_names_leaves_out_the_index_that_pandas_stores(tmp_path):
    other = CASE.with_name("xgb_no_names")
    rows = pd.read_csv(other / "rows.csv")[:3]
    rows.set_axis([9, 2, 5]).set_axis(list("abcdefgh")[: rows.shape[1]], axis=1).to_parquet(
        tmp_path / "rows"
    )
    pd.read_csv(other / "expected.csv")[:3].to_parquet(tmp_path / "expected")
    assert "ok" in run(
        "verify", other / "model.json", tmp_path / "rows", "--expected", tmp_path / "expected"
    )
