"""Hands each event's line to the user's command, without a shell and without waiting."""

import logging
import os
import queue
import shlex
import shutil
import subprocess
import threading
from typing import Self

from medsys.errors import UsageError

log = logging.getLogger(__name__)

_MOST_WAITING = 1000
_PATIENCE_S = 60
_STANDARD_ERROR = 2


class Notifier:
    """Runs `command` once for each line, one after another. Leaving it waits for the rest."""

    def __init__(self, command: str) -> None:
        try:
            self._words = shlex.split(command, posix=os.name != "nt")
        except ValueError as error:
            raise UsageError(f"--run cannot be split into words: {error}") from None
        if not (self._words and shutil.which(self._words[0])):
            raise UsageError(f"--run: no program is called {next(iter(self._words), '')!r}")
        self._lines = queue.Queue[str | None](_MOST_WAITING)
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._lines.put(None)
        self._thread.join(_PATIENCE_S)

    def send(self, line: str) -> None:
        if self._lines.qsize() < _MOST_WAITING - 1:
            self._lines.put(line)
        else:
            log.warning("--run is %d events behind, so it does not get %s", _MOST_WAITING, line)

    def _work(self) -> None:
        for line in iter(self._lines.get, None):
            try:
                # Its output stays out of ours, and Ctrl-C leaves it to finish.
                status = subprocess.run(
                    self._words, input=f"{line}\n", text=True, stdout=_STANDARD_ERROR,
                    timeout=_PATIENCE_S, start_new_session=True,
                ).returncode  # fmt: skip
                if status:
                    log.warning("--run ended with status %d", status)
            except subprocess.TimeoutExpired:
                log.warning("--run was stopped after %d s", _PATIENCE_S)
            except OSError as error:
                log.warning("--run failed: %s", error.strerror)
