"""Worker processes on this machine. Each has a pool of its own, so a crash costs one task."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from queue import LifoQueue
from typing import Any

from joblib.externals import loky

from medsys.errors import MediaError
from medsys.running.tasks import CRASHED, Job, UnknownJobError, perform
from medsys.running.watchdog import watchdog

_IDLE_S = 60  # workers outlive a run by this long, so a program's next call starts warm
_DEFAULT_STALL_S = 60
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)  # fmt: skip


def _start_worker(parent_pid: int) -> None:
    watchdog.start(parent_pid, float(os.environ.get("MEDSYS_STALL_S") or _DEFAULT_STALL_S))


class _Worker:
    def __init__(self) -> None:
        self.environment = _environment()
        self.pool = loky.ProcessPoolExecutor(
            1, timeout=_IDLE_S, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD
        )

    def perform(self, job: Job, task: Any) -> Any:
        try:
            return self.pool.submit(perform, job.key, task).result()
        except UnknownJobError:
            return self.pool.submit(perform, job, task).result()


_resting: list[_Worker] = []


def _environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith("MEDSYS_")}


def _hire() -> _Worker:
    while _resting:
        worker = _resting.pop()
        if worker.environment == _environment():
            return worker
        worker.pool.shutdown(wait=False)
    return _Worker()


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._workers = [_hire() for _ in range(count)]
        self._free: LifoQueue[int] = LifoQueue()
        for number in reversed(range(count)):
            self._free.put(number)
        self._drivers = ThreadPoolExecutor(count)
        self._closed = False

    def submit(self, job: Job, task: Any) -> Future:
        return self._drivers.submit(self._perform, job, task)

    def _perform(self, job: Job, task: Any) -> Any:
        number = self._free.get()
        try:
            for _ in range(2):  # the worker may have died of something other than this file
                try:
                    return self._workers[number].perform(job, task)
                except BrokenProcessPool:
                    if self._closed:
                        raise
                    self._workers[number] = _Worker()
            return MediaError(CRASHED)
        finally:
            self._free.put(number)

    def close(self, *, abandon: bool) -> None:
        self._closed = True
        self._drivers.shutdown(wait=not abandon, cancel_futures=True)
        if abandon:
            for worker in self._workers:
                worker.pool.shutdown(kill_workers=True)
        else:
            _resting.extend(reversed(self._workers))
