"""The exceptions and warnings of this package. Each message names a cause and a remedy."""

from typing import Any


class SilentWoodError(Exception):
    """The base of all errors that this package raises."""


class OptionError(SilentWoodError, ValueError):
    """An option is unknown or has a wrong value, or two contradict each other."""


class ModelError(SilentWoodError, ValueError):
    """A model cannot be read or served."""


class ConversionError(ModelError):
    """An estimator cannot be turned into a model that gives its predictions."""


class VerificationError(SilentWoodError):
    """Encrypted results differ from the expected ones."""


class InputError(SilentWoodError, ValueError):
    """The rows are no table, or lack the model's columns. Nothing was sent."""


class UnreadableRowsError(InputError):
    """Some rows hold a cell that the model cannot take.

    It is raised only after all rows were scored, so that the server cannot tell.
    """

    #: The cause, for the position of each unreadable row.
    rows: dict[int, str]
    #: What ``predict_frame`` gives for all rows, with empty outputs for the unreadable ones.
    results: Any = None


class ServiceError(SilentWoodError):
    """A server cannot be started or reached, or broke the protocol."""

    #: If it ended a call, what ``predict_frame`` gives for the rows that were scored before.
    results: Any = None


class RefusedError(ServiceError):
    """The server refused the client: for its credential, its quota or the model that it named."""


class BusyError(RefusedError):
    """The server stayed at one of its limits for all of `retry_for`. A later call may succeed."""


class SilentWoodWarning(UserWarning):
    """Something that the owner or the client should know, although the call succeeds."""
