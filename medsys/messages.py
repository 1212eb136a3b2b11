"""Messages and progress, on standard error. Both follow the level of the `medsys` logger."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

log = logging.getLogger("medsys")

Listener = Callable[[str, float], None]
"""Takes an activity and the share of it that is done. It may raise, to stop the run."""

_LOG_PROGRESS_EVERY_S = 15
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, since a progress bar replaces it.
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def printable(text: str) -> str:
    """Escape control characters, so that a file name cannot steer the terminal."""
    return "".join(
        repr(c)[1:-1] if (c < " " and c != "\n") or "\x7f" <= c <= "\x9f" else c for c in text
    )


def show(level: int) -> None:
    for name in ("medsys", "medsys_plugins"):
        logger = logging.getLogger(name)
        logger.handlers = [_Handler()]
        logger.setLevel(level)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the progress of this thread's runs to `listener`, and not to the terminal."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(activity: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the work just done: a bar on a terminal, else rare lines."""
    if listener := _listener.get():
        listener(activity, 0)
    elif log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(activity, total=total)
            yield lambda amount: bar.advance(task, amount)
        return
    started = reported = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, reported
        done += amount
        if listener:
            listener(activity, done / total)
        elif (now := time.monotonic()) - reported >= _LOG_PROGRESS_EVERY_S and 0 < done < total:
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            log.info("%s: %d%%, %s left", activity, 100 * done / total, left)
            reported = now

    yield advance
