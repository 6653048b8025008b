"""Scores a Spark DataFrame. Each of its workers is a client with keys of its own."""

from __future__ import annotations

import dataclasses
import functools
import os
import pickle
import random
import threading
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ._flags import flags
from ._results import Results
from ._table import table
from .client import Client
from .errors import BusyError, InputError, RefusedError, ServiceError, SilentWoodWarning

#: Whole sheets of 4,096 rows, whatever size Spark gives its own batches.
_BATCH_ROWS = 2 * 4096
#: Seconds for which a worker that cannot connect tries on, as a replica may just have failed.
_PATIENCE = 30.0
#: Seconds after its last partition for which a worker holds its connections.
_LINGER = 2.0

#: Those that stand for a client's flags, but for its token.
_VARIABLES = [
    f"SILENTWOOD_{name}"
    for name in ["TLS", "TLS_CA", "PLAINTEXT", "CLIENT_CERT", "CLIENT_KEY", "TIMEOUT", "RETRY_FOR"]
]
_LABEL_TYPES = {"integer": "long", "float": "double", "truth": "boolean", "text": "string"}
_ARROW_TYPES = {"long": "int64", "double": "double", "boolean": "bool", "string": "string"}


def score(
    frame: Any, client: Client, *, columns: Sequence[str] | None = None, prefix: str = ""
) -> Any:
    """`frame` with the output columns of `predict`, and `error` for a row that cannot be read.

    Write or cache the result before you filter it. Each action scores anew, and one that stops
    early, such as `show`, would let the server see where the results made it stop.

    Args:
        frame: A Spark DataFrame with the model's raw columns, among any others.
        client: From `connect`. Workers take its settings, and only the version that it uses.
        columns: Those that hold the features. A model without names needs them, in its order.
        prefix: Goes before each new column's name, for a frame that has one of them already.
    """
    from pyspark.sql.types import StructField, StructType

    names, outputs = list(frame.columns), client._schema
    if absent := [name for name in columns or [] if name not in names]:
        raise InputError(f"the frame has no column {absent[0]!r}; correct columns=")
    places = [names.index(name) for name in columns] if columns else list(range(len(names)))
    features = [names[place] for place in places]
    # Without rows nothing is sent, and wrong columns show before the job starts.
    client._score(_without_rows(features))

    label = _LABEL_TYPES[outputs.class_type]
    added = {name: label if name == "label" else "double" for name in outputs.columns}
    added["error"] = "string"
    known = {name.lower() for name in names}
    if taken := [prefix + name for name in added if (prefix + name).lower() in known]:
        raise InputError(f"the frame has a column {taken[0]!r} already; give a prefix=")

    settings = _for_workers(client)
    client._connected().hang_up()

    def silentwood_score(batches: Iterable[Any]) -> Iterator[Any]:
        return _worker(settings).score(batches, places, features, added)

    # Spark takes a dot or a backtick in a name for syntax, so the columns pass under plain ones.
    plain = frame.toDF(*(f"c{place}" for place in range(len(names))))
    new = [
        StructField.fromJson({"name": name, "type": kind, "nullable": True, "metadata": {}})
        for name, kind in added.items()
    ]
    scored = plain.mapInArrow(silentwood_score, StructType([*plain.schema.fields, *new]))
    return scored.toDF(*names, *(prefix + name for name in added))


def _without_rows(names: list[str]) -> Any:
    import pyarrow

    return pyarrow.table([pyarrow.nulls(0)] * len(names), names=names)


def _for_workers(client: Client) -> bytes:
    """The client's settings, held to its model, and without what suits only one process."""
    settings, native = client._settings, client._connected()
    name, version = native.model()
    pins = flags({"name": name, "model_version": version, "manifest_hash": native.manifest_hash()})
    dropped = {"--key-file", "--tickets", *map(_name, pins)}
    kept = [flag for flag in settings.flags if _name(flag) not in dropped]
    # Workers inherit neither the driver's environment nor its files.
    variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    files = [flag.partition("=")[2] for flag in kept if _name(flag) == "--token-file"]
    file = files[0] if files else os.environ.get("SILENTWOOD_TOKEN_FILE")
    token = settings.token or (
        Path(file).read_text("utf-8") if file else os.getenv("SILENTWOOD_TOKEN")
    )
    return pickle.dumps((dataclasses.replace(settings, flags=kept + pins, token=token), variables))


def _name(flag: str) -> str:
    return flag.partition("=")[0]


@functools.lru_cache(maxsize=4)
def _worker(pickled: bytes) -> _Worker:
    """Spark keeps a worker's process from one task to the next, and this keeps its keys."""
    from pyspark import TaskContext

    settings, variables = pickle.loads(pickled)
    os.environ.update(variables)
    task = TaskContext.get()
    if task is not None and "--threads" not in map(_name, settings.flags):
        settings.flags.extend(flags({"threads": max(1, int(task.cpus()))}))
    return _Worker(Client(settings))


class _Worker:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._hang_up: threading.Timer | None = None

    def score(
        self, batches: Iterable[Any], places: list[int], features: list[str], added: dict[str, str]
    ) -> Iterator[Any]:
        import pyarrow

        def joined(rows: Any, scoring: Future[Results]) -> Any:
            results = scoring.result()
            errors = [results.unreadable.get(row) for row in range(len(rows))]
            outputs = results.frame(rows).append_column("error", pyarrow.array(errors, "string"))
            for name, kind in added.items():
                rows = rows.append_column(name, outputs[name].cast(_ARROW_TYPES[kind]))
            return rows.to_batches()

        if self._hang_up is not None:
            self._hang_up.cancel()
        # The next batch is queued first, so that its queries do not wait on what this one scored.
        queued: deque[tuple[Any, Future[Results]]] = deque()
        thread = ThreadPoolExecutor(1)
        try:
            for rows in _rebatched(batches):
                cells = rows.select(places).rename_columns(features)
                queued.append((rows, thread.submit(self._results, cells)))
                if len(queued) > 1:
                    yield from joined(*queued.popleft())
            for last in queued:
                yield from joined(*last)
        finally:
            thread.shutdown(wait=False, cancel_futures=True)
        # A worker that has run out of partitions must not keep others from the server.
        if queued or self._hang_up is not None:
            self._hang_up = threading.Timer(_LINGER, self._client._connected().hang_up)
            self._hang_up.daemon = True
            self._hang_up.start()

    def _results(self, cells: Any) -> Results:
        """Waits for a busy server however long it takes, and sends no answered row again."""
        client, parts, done = self._client, [], 0
        deadline = time.monotonic() + _PATIENCE
        while done < len(cells):
            try:
                native = client._connected()
            except ServiceError as cause:
                if isinstance(cause, BusyError):
                    deadline = time.monotonic() + _PATIENCE
                elif isinstance(cause, RefusedError) or time.monotonic() > deadline:
                    raise
            else:
                codes = client._settings.category_codes
                part, error = native.predict(table(cells.slice(done)), codes, lambda _: None)
                if error is not None and not isinstance(error, BusyError):
                    raise error
                parts.append(part)
                done += len(Results(client._schema, [part]).classes)
            if done < len(cells):
                time.sleep(random.uniform(0.2, 1.0))
        results = Results(client._schema, parts)
        if results.unseen:
            text = f"unseen categories were taken as missing in {results.unseen}"
            warnings.warn(text, SilentWoodWarning, stacklevel=1)
        return results


def _rebatched(batches: Iterable[Any]) -> Iterator[Any]:
    """Tables of `_BATCH_ROWS` rows, and a last one with the rest."""
    import pyarrow

    held, count = [], 0
    for batch in batches:
        held.append(batch)
        count += len(batch)
        while count >= _BATCH_ROWS:
            rows = pyarrow.Table.from_batches(held)
            yield rows.slice(0, _BATCH_ROWS).combine_chunks()
            held, count = rows.slice(_BATCH_ROWS).to_batches(), count - _BATCH_ROWS
    if count:
        yield pyarrow.Table.from_batches(held).combine_chunks()
