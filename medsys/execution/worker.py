"""The program that a worker process runs: it answers calls that arrive on its standard input."""

import gc
import logging
import os
import pickle
import sys
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from queue import Empty, SimpleQueue
from typing import IO

import cloudpickle

from medsys.execution.watchdog import watchdog
from medsys.runtime import GC_THRESHOLD

_IDLE_S = 60  # workers outlive a run by this long, so a program's next call starts warm

BROKEN_PIPE = (OSError, EOFError, pickle.UnpicklingError)
"""What `send` and `receive` raise when the other process has ended."""


def send(pipe: IO[bytes], message: bytes) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    return pickle.load(pipe)


def _serve(stall_s: float, modules: list[str]) -> None:
    # The pipes get descriptors of their own, so that a library which prints cannot garble them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    logging.getLogger("medsys.registry").disabled = True  # the parent has named failed plugins
    watchdog.start(stall_s)
    calls: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    gc.set_threshold(GC_THRESHOLD)
    for module in modules:
        import_module(module)
    with suppress(Empty, *BROKEN_PIPE):
        while True:
            send(answers, _answer(calls.get(timeout=_IDLE_S)))
    os._exit(0)


def _listen(requests: IO[bytes], calls: SimpleQueue[bytes]) -> None:
    """Pass calls on, and end the process, even in mid-task, as soon as its parent has gone."""
    with suppress(*BROKEN_PIPE):
        while True:
            calls.put(receive(requests))
    os._exit(0)


def _answer(call: bytes) -> bytes:
    try:
        function, *arguments = pickle.loads(call)
        return cloudpickle.dumps((function(*arguments), None))
    except Exception as error:
        error.add_note(f"In the worker process:\n{traceback.format_exc()}")
        return cloudpickle.dumps((None, error))
    finally:
        sys.stdout.flush()


if __name__ == "__main__":
    _serve(float(sys.argv[1]), sys.argv[2:])
