"""Ends a worker whose decoder hangs."""

import faulthandler
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Watchdog:
    """Does nothing until `start`, so that it cannot end a user's own process."""

    def __init__(self) -> None:
        self._patience_s = 0.0
        self._fed_at = 0.0

    def start(self, patience_s: float) -> None:
        self._patience_s = patience_s
        faulthandler.disable()  # a crash is reported by its file's name, not by a traceback
        if sys.platform == "win32":
            self._nowhere = os.open(os.devnull, os.O_WRONLY)
        else:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)

    def feed(self) -> None:
        if self._patience_s and time.monotonic() - self._fed_at > self._patience_s / 10:
            self._fed_at = time.monotonic()
            self._end_after(self._patience_s)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._fed_at = 0.0
        self.feed()
        try:
            yield
        finally:
            if self._patience_s:
                self._end_after(0)

    def watch[T](self, steps: Iterator[T]) -> Iterator[T]:
        """Watch while each step is made, and not while the caller uses it."""
        while True:
            with self.watching():
                step = next(steps, None)
            if step is None:
                return
            yield step

    def _end_after(self, seconds: float) -> None:
        """Set a timer that fires even if the decoder holds the interpreter's lock; 0 stops it."""
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_REAL, seconds)
        elif seconds:  # this one starts a thread each time, which is slow on busy cores
            faulthandler.dump_traceback_later(seconds, file=self._nowhere, exit=True)
        else:
            faulthandler.cancel_dump_traceback_later()


watchdog = Watchdog()
