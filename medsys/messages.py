"""Messages and progress, on standard error. Both follow the level of the `medsys` logger."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from pathlib import PurePath

log = logging.getLogger("medsys")

Listener = Callable[[str, float], None]
"""Takes an activity and the share of it that is done. It may raise, to stop the run."""

_SCHEME = r"\b(?:rtsps?|rtmps?|https?|udp|tcp|rtp|srt):/+"
_LOG_PROGRESS_EVERY_S = 15
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, since a progress bar replaces it.
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def is_address(given: object) -> bool:
    """Say whether it names a stream, even after being taken for a path."""
    return isinstance(given, str | PurePath) and bool(re.match(_SCHEME, str(given), re.IGNORECASE))


def without_secrets(text: str) -> str:
    """Take user names, passwords and queries out of the addresses in a text."""

    def cleaned(found: re.Match[str]) -> str:
        place = found[2].rpartition("@")[2].partition("?")[0]
        # Some cameras take the password in the path.
        return found[1] + re.sub(r"(?i)((?:pass|pw|token|key|secret|auth)\w*=).*", r"\1", place)

    return re.sub(rf"({_SCHEME})((?:[^\n]*@)?\S*)", cleaned, text, flags=re.IGNORECASE)


def printable(text: str) -> str:
    """Hide passwords, and escape control characters so that a name cannot steer the terminal."""
    text = without_secrets(text)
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
