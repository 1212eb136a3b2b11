"""Worker processes on this machine.

Each is a fresh interpreter on two pipes. Unlike a process pool, they share no lock or queue, so a
crash costs one task, a kill leaves nothing behind, and the user's script is never run again.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, LifoQueue
from typing import Any

import cloudpickle

from medsys.errors import MediaError, MedsysError
from medsys.execution.tasks import CRASHED, Job, UnknownJobError, perform
from medsys.execution.worker import BROKEN_PIPE, receive, send
from medsys.storage.files import environment_number

_DEFAULT_STALL_S = 60
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)  # fmt: skip


class _EndedError(Exception):
    """The process ended before it answered."""


class Worker:
    """One process, which is started again when a task ends it. It first imports `modules`."""

    def __init__(self, *modules: str) -> None:
        self.context = _context()
        self._stall_s = environment_number("MEDSYS_STALL_S", _DEFAULT_STALL_S)
        self._stopped = False
        self._process = self._start(*modules)

    def perform(self, job: Job, task: Any) -> Any:
        for _ in range(2):  # the process may have died of something other than this file
            try:
                try:
                    return self._call(perform, job.key, task)
                except UnknownJobError:
                    return self._call(perform, job, task)
            except _EndedError:
                self._end()
                if self._stopped:
                    raise
                self._process = self._start()
        try:
            self._call(os.getpid)
        except _EndedError:
            raise MedsysError("worker processes end as they start; is memory short?") from None
        return MediaError(CRASHED)

    def stop(self) -> None:
        self._stopped = True
        self._end()

    def _start(self, *modules: str) -> subprocess.Popen:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "medsys.execution.worker", str(self._stall_s), *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if sys.__stderr__ else subprocess.DEVNULL,  # a windowed program has none
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            # In a group of its own it never gets Ctrl-C, which is the parent's to handle.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def _end(self) -> None:
        with suppress(OSError), self._process as process:  # leaving closes the pipes, and waits
            process.kill()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        call, process = cloudpickle.dumps((function, *arguments)), self._process
        assert process.stdin and process.stdout
        try:
            if self._stopped:
                raise _EndedError
            send(process.stdin, call)
            answer = receive(process.stdout)
        except BROKEN_PIPE:
            raise _EndedError from None
        result, error = pickle.loads(answer)
        if error is not None:
            raise error
        return result


_resting: LifoQueue[Worker] = LifoQueue()


def _context() -> object:
    """Return what a worker inherits when it starts, and must share with the run that takes it."""
    settings = {key: value for key, value in os.environ.items() if key.startswith("MEDSYS_")}
    return os.getpid(), list(sys.path), settings


def cores() -> int:
    from joblib import cpu_count  # unlike os.cpu_count, it heeds a container's limits

    return cpu_count()


def warm_up(jobs: int | None, *modules: str) -> None:
    """Have up to two workers import these modules while this process imports its own."""
    if _resting.empty():
        release(Worker(*modules))
    if _resting.qsize() < min(jobs or cores(), 2):
        release(Worker(*modules))


def acquire() -> Worker:
    """Return a worker that an earlier run has left warm, or a new one."""
    with suppress(Empty):
        while (worker := _resting.get_nowait()).context != _context():
            worker.stop()
        return worker
    return Worker()


def release(worker: Worker) -> None:
    _resting.put(worker)


@atexit.register
def _dismiss() -> None:
    with suppress(Empty):
        while True:
            _resting.get_nowait().stop()


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._workers = [acquire() for _ in range(count)]
        self._free: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self._workers):
            self._free.put(worker)
        self._drivers = ThreadPoolExecutor(count)

    def submit(self, job: Job, task: Any) -> Future:
        return self._drivers.submit(self._perform, job, task)

    def _perform(self, job: Job, task: Any) -> Any:
        worker = self._free.get()
        try:
            return worker.perform(job, task)
        finally:
            self._free.put(worker)

    def close(self, *, abandon: bool) -> None:
        self._drivers.shutdown(wait=not abandon, cancel_futures=True)
        for worker in reversed(self._workers):
            if abandon:
                worker.stop()
            else:
                release(worker)
