"""The client's side: rows in, results out, and nothing but ciphertexts in between."""

from __future__ import annotations

import asyncio
import contextvars
import json
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._estimator import Estimator, parts, readable
from ._flags import flags
from ._progress import Progress
from ._results import Results, Schema
from ._table import Floats, is_sparse, table
from .contributions import Contributions
from .errors import OptionError, ServiceError, SilentWoodWarning

_T = TypeVar("_T")

#: Set when the coroutine that waits for this thread's call is cancelled.
_cancelled: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "cancelled", default=None
)


@dataclass(frozen=True)
class _Settings:
    """All that a pickle holds."""

    address: str
    flags: list[str]
    token: str | None = field(repr=False)
    category_codes: bool
    progress: bool | None


@dataclass
class _Connection:
    """One process's keys and connections. A fork gets its own, with a lock that nobody holds."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    native: _native.Client | None = None
    explainer: _native.Client | None = None


class Client(Estimator):
    """A server's model, used like a fitted scikit-learn estimator. `connect` makes one.

    Threads may share it. A pickle holds its settings, the token included, and no key or randomness.
    After unpickling or a fork it connects again, with new keys.
    """

    def __init__(self, settings: _Settings) -> None:
        self._settings = settings
        self._by_process: dict[int, _Connection] = {}
        self._known: tuple[Schema, tuple[str, str]] | None = None

    @property
    def aio(self) -> AsyncClient:
        """The same client, with coroutines for methods."""
        return AsyncClient(self)

    @property
    def model_name(self) -> str:
        """The server's name for the model."""
        return self._facts()[1][0]

    @property
    def model_version(self) -> str:
        """The version of the model. A client keeps to the first that it sees, also in a fork."""
        return self._facts()[1][1]

    def contributions(self, X: Any, *, only: Any = None, count: int | None = None) -> Contributions:
        """What each column adds to each row's margins, if the owner offers that with `explain=`.

        Args:
            X: The rows.
            only: For each row, whether to explain it, as in `client.predict(X) == "declined"`. The
                server learns how many are, and not which.
            count: Hides that number too: exactly this many rows are sent, with dummies if need be.
        """
        explainer = self._explainer()
        schema = Schema(explainer.schema())
        if only is None and count is None:
            return Contributions(self._schema, readable(self._ask(explainer, schema, X), X), X)
        rows = table(X.toarray() if is_sparse(X) else X)
        chosen = np.ones(rows.rows, bool) if only is None else np.asarray(only)
        if (
            chosen.dtype != bool
            or chosen.shape != (rows.rows,)
            or (count is not None and count < 1)
        ):
            raise OptionError("only= takes True or False for each row, and count= is at least 1")
        codes, positions = self._settings.category_codes, np.flatnonzero(chosen)
        packed = explainer.predict_chosen(rows, codes, chosen.tolist(), count, _check)
        if count is not None and len(positions) > count:
            text = f"count={count} left {len(positions) - count} of the chosen rows unexplained"
            warnings.warn(text, SilentWoodWarning, stacklevel=2)
        return Contributions(self._schema, readable(Results(schema, [packed]), None), X, positions)

    def inspect(self) -> str:
        """What the server discloses about the model, and what a row will cost."""
        return self._connected().inspect()[0]

    def report(self) -> dict[str, Any]:
        """The same, as `silentwood inspect --json` prints it."""
        return dict(json.loads(self._connected().inspect()[1]))

    def stats(self) -> dict[str, int]:
        """The bytes, queries and retries so far."""
        return self._connected().traffic()

    def close(self) -> None:
        """Drops the keys and the connections. A later call connects again."""
        self._by_process.clear()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (self._settings,)

    def __repr__(self) -> str:
        return f"<silentwood.Client of {self._settings.address}>"

    @property
    def _schema(self) -> Schema:
        return self._facts()[0]

    def _facts(self) -> tuple[Schema, tuple[str, str]]:
        if self._known is None:
            native = self._connected()
            self._known = Schema(native.schema()), native.model()
        return self._known

    def _connected(self) -> _native.Client:
        settings = self._settings
        connection = self._by_process.setdefault(os.getpid(), _Connection())
        with connection.lock:
            if connection.native is None:
                native = _native.Client(settings.address, settings.flags, settings.token, _check)
                if self._known is not None and native.model() != self._known[1]:
                    raise ServiceError(
                        "the server now has another version of the model; connect again to use it"
                    )
                connection.native = native
            return connection.native

    def _explainer(self) -> _native.Client:
        native = self._connected()
        connection = self._by_process.setdefault(os.getpid(), _Connection())
        with connection.lock:
            connection.explainer = connection.explainer or native.explainer(_check)
            return connection.explainer

    def _score(self, rows: Any) -> Results:
        return self._ask(self._connected(), self._schema, rows)

    def _ask(self, native: _native.Client, schema: Schema, rows: Any) -> Results:
        settings, packed, start = self._settings, [], 0
        tables = parts(rows) if is_sparse(rows) else list(parts(rows))
        total = tables[0].rows if isinstance(tables, list) else rows.shape[0]
        with Progress(total, settings.progress) as progress:

            def tick(done: int) -> None:
                _check()
                progress.show(start + done)

            for part in tables:
                done, error = native.predict(part, settings.category_codes, tick)
                packed.append(done)
                if isinstance(error, ServiceError):
                    error.results = Results(schema, packed).frame(rows)
                if error is not None:
                    raise error
                start += part.rows
        return Results(schema, packed)


class AsyncClient:
    """A client's methods as coroutines. Cancelling one abandons its queries."""

    def __init__(self, client: Client) -> None:
        #: The client itself, for `classes_` and the like.
        self.client = client

    async def predict(self, X: Any) -> NDArray[Any]:
        """See `Client.predict`."""
        return await _in_thread(lambda: self.client.predict(X))

    async def predict_proba(self, X: Any) -> Floats:
        """See `Client.predict_proba`."""
        return await _in_thread(lambda: self.client.predict_proba(X))

    async def decision_function(self, X: Any) -> Floats:
        """See `Client.decision_function`."""
        return await _in_thread(lambda: self.client.decision_function(X))

    async def score_samples(self, X: Any) -> Floats:
        """See `Client.score_samples`."""
        return await _in_thread(lambda: self.client.score_samples(X))

    async def predict_frame(self, X: Any) -> Any:
        """See `Client.predict_frame`."""
        return await _in_thread(lambda: self.client.predict_frame(X))

    async def contributions(self, X: Any, **options: Any) -> Contributions:
        """See `Client.contributions`."""
        return await _in_thread(lambda: self.client.contributions(X, **options))

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.client.close()


def connect(
    address: str,
    *,
    token: str | None = None,
    category_codes: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> Client:
    """Connects to a server, makes keys for its model, and sends their public part.

    Args:
        address: `HOST:PORT`. Beyond loopback, the connection uses TLS.
        token: The credential, in place of `token_file` or `$SILENTWOOD_TOKEN`.
        category_codes: Whether categorical cells hold codes, not names.
        progress: Whether to show progress. By default, long inputs do in a terminal or a notebook.
        options: The flags of the command line's client: `name`, `model_version`, `manifest_hash`,
            `token_file`, `tls`, `tls_ca`, `client_cert`, `client_key`, `plaintext`, `timeout`,
            `retry_for`, `key_file`, `in_flight`, `batch`, `tickets` and `threads`.
    """
    client = Client(_Settings(address, flags(options), token, category_codes, progress))
    client._facts()
    return client


async def connect_async(address: str, **options: Any) -> AsyncClient:
    """`connect` as a coroutine."""
    return AsyncClient(await _in_thread(lambda: connect(address, **options)))


def _check(_done: int = 0) -> None:
    cancelled = _cancelled.get()
    if cancelled is not None and cancelled.is_set():
        raise asyncio.CancelledError


async def _in_thread(call: Callable[[], _T]) -> _T:
    cancelled = threading.Event()

    def run() -> _T:
        _cancelled.set(cancelled)
        return call()

    try:
        return await asyncio.to_thread(run)
    finally:
        cancelled.set()
