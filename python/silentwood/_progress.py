"""One line of progress, for long inputs in a terminal or a notebook."""

from __future__ import annotations

import sys
import time

#: Seconds before the first line, so that short calls stay silent, and between later ones.
_QUIET, _PAUSE = 2.0, 0.2


class Progress:
    def __init__(self, total: int, is_wanted: bool | None) -> None:
        """It shows at once if `is_wanted`, and by default only where someone is watching."""
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._is_on = is_watched if is_wanted is None else is_wanted
        self._total, self._start, self._has_shown = total, time.monotonic(), False
        self._next = self._start + (0 if is_wanted else _QUIET)

    def show(self, done: int) -> None:
        now = time.monotonic()
        is_due = now >= self._next or (self._has_shown and done == self._total)
        if self._is_on and done and is_due:
            left = (now - self._start) * (self._total - done) / done
            line = f"silentwood: {done:,} of {self._total:,} rows, {left:.0f} s left"
            print(f"\r{line:<60}", end="", file=sys.stderr, flush=True)
            self._next, self._has_shown = now + _PAUSE, True

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._has_shown:
            print(file=sys.stderr)
