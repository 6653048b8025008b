"""Keywords are the command line's flags, and its own parser reads them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any


def flags(options: Mapping[str, Any]) -> list[str]:
    """`tls_ca="ca.pem", tls=True` as `--tls-ca=ca.pem --tls`. None and False leave a flag out."""
    arguments = []
    for name, given in options.items():
        flag = "--" + name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                arguments.append(flag)
            elif value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else value
                arguments.append(f"{flag}={text}")
    return arguments
