"""Ends a worker whose decoder hangs."""

import faulthandler
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Watchdog:
    """Does nothing until `start`, so that it cannot end a user's own process."""

    def __init__(self) -> None:
        self._patience_s = 0.0
        self._fed_at = 0.0

    def start(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._nowhere = os.open(os.devnull, os.O_WRONLY)
        faulthandler.disable()  # a crash is reported by its file's name, not by a traceback

    def feed(self) -> None:
        if self._patience_s and time.monotonic() - self._fed_at > self._patience_s / 10:
            self._fed_at = time.monotonic()
            # Its timer runs in C, so it fires even if the decoder holds the interpreter's lock.
            faulthandler.dump_traceback_later(self._patience_s, file=self._nowhere, exit=True)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._fed_at = 0.0
        self.feed()
        try:
            yield
        finally:
            if self._patience_s:
                faulthandler.cancel_dump_traceback_later()

    def watch(self, steps: Iterator[T]) -> Iterator[T]:
        """Watch while each step is made, and not while the caller uses it."""
        while True:
            with self.watching():
                step = next(steps, None)
            if step is None:
                return
            yield step


watchdog = Watchdog()
