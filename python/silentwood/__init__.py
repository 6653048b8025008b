"""Private inference over decision forests.

An owner serves the model that they already have, and a client scores rows under homomorphic
encryption. The owner never sees a row, and the client never sees the forest::

    model = silentwood.convert(pipeline, X)
    with silentwood.serve(model) as server:
        client = silentwood.connect(server.address)
        client.predict_proba(X)
"""

from . import spark
from ._native import __version__
from .client import AsyncClient, Client, connect, connect_async
from .contributions import Contributions
from .errors import (
    BusyError,
    ConversionError,
    InputError,
    ModelError,
    OptionError,
    RefusedError,
    ServiceError,
    SilentWoodError,
    SilentWoodWarning,
    UnreadableRowsError,
    VerificationError,
)
from .model import Model, convert, load
from .server import Server, serve

__all__ = [
    "AsyncClient",
    "BusyError",
    "Client",
    "Contributions",
    "ConversionError",
    "InputError",
    "Model",
    "ModelError",
    "OptionError",
    "RefusedError",
    "Server",
    "ServiceError",
    "SilentWoodError",
    "SilentWoodWarning",
    "UnreadableRowsError",
    "VerificationError",
    "__version__",
    "connect",
    "connect_async",
    "convert",
    "load",
    "serve",
    "spark",
]
