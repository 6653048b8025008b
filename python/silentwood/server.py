"""Serves a model from background threads of this process."""

from __future__ import annotations

import atexit
import os
import warnings
from typing import Any

from . import _native
from ._flags import flags
from .errors import OptionError, SilentWoodWarning
from .model import Model, load

#: A server runs until it is closed, also if nothing else refers to it.
_running: set[Server] = set()


class Server:
    """A running service, from `serve`. Leaving its `with` block closes it."""

    def __init__(self, native: _native.Server) -> None:
        self._native = native
        #: As `HOST:PORT`: where clients connect, and `/health` and `/metrics` if asked for.
        self.address, self.monitor_address = native.addresses()
        _running.add(self)

    def wait(self) -> None:
        """Blocks until another thread closes the server, or until Ctrl-C."""
        self._native.wait()

    def close(self) -> None:
        """Finishes the queries under way, and closes the ports."""
        self._native.drain()
        self._native.wait()
        _running.discard(self)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<silentwood.Server on {self.address}>"


def serve(
    model: Model | str | os.PathLike[str],
    listen: str = "127.0.0.1:0",
    *,
    token: str | None = None,
    **options: Any,
) -> Server:
    """Starts serving, and returns once clients can connect.

    Args:
        model: A model, or a file for `load`.
        listen: The address. Port 0 picks a free one. Beyond loopback it needs TLS.
        token: Admits only clients that show it, as `token_file` does.
        options: The flags of `silentwood serve`, as in `tls_cert=`, `rows_per_hour=` or `monitor=`.
    """
    model = load(model) if isinstance(model, str | os.PathLike) else model
    if not isinstance(model, Model):
        raise OptionError(f"serve takes a Model, not a {type(model).__name__}; convert it first")
    server = Server(_native.Server(model._native, flags({"listen": listen, **options}), token))
    for warning in server._native.warnings():
        warnings.warn(warning, SilentWoodWarning, stacklevel=2)
    return server


@atexit.register
def _stop() -> None:
    for server in list(_running):
        server.close()
    _native.settle()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)
