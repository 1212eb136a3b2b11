"""Worker processes on this machine. Each has a pool of its own, so a crash costs one task."""

import os
import signal
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import resource_tracker
from queue import Empty, LifoQueue
from typing import Any

from joblib.externals import loky

from medsys.errors import MediaError, MedsysError
from medsys.running.tasks import CRASHED, Job, UnknownJobError, perform
from medsys.running.watchdog import watchdog
from medsys.storage.files import environment_number

_IDLE_S = 60  # workers outlive a run by this long, so a program's next call starts warm
_DEFAULT_STALL_S = 60
_LEAK_BYTES = 4 * 2**30
_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS", "OPENCV_FOR_THREADS_NUM",
    ),
    "1",
)  # fmt: skip


def _start_worker(parent_pid: int, stall_s: float) -> None:
    # With psutil installed, loky takes a loaded network for a leak and restarts the worker.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = _LEAK_BYTES
    watchdog.start(parent_pid, stall_s)


class Worker:
    """One process, which is started again when a task ends it."""

    def __init__(self) -> None:
        self.environment = _environment()
        self._stall_s = environment_number("MEDSYS_STALL_S", _DEFAULT_STALL_S)
        self._stopped = False
        self._pool = self._start()

    def perform(self, job: Job, task: Any) -> Any:
        for _ in range(2):  # the process may have died of something other than this file
            try:
                try:
                    return self._submit(perform, job.key, task).result()
                except UnknownJobError:
                    return self._submit(perform, job, task).result()
            except BrokenProcessPool:
                if self._stopped:
                    raise
                self._pool = self._start()
        try:
            self._submit(os.getpid).result()
        except BrokenProcessPool:
            raise MedsysError("worker processes end as they start; is memory short?") from None
        return MediaError(CRASHED)

    def stop(self) -> None:
        self._stopped = True
        self._pool.shutdown(kill_workers=True)

    def _start(self) -> loky.ProcessPoolExecutor:
        arguments = (os.getpid(), self._stall_s)
        return loky.ProcessPoolExecutor(
            1, timeout=_IDLE_S, initializer=_start_worker, initargs=arguments, env=_ONE_THREAD
        )

    def _submit(self, *call: Any) -> Future:
        # A process inherits this thread's mask, so Ctrl-C cannot hit it while it starts.
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # or it would start midway, and clear the mask
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        return self._pool.submit(*call)


_resting: LifoQueue[Worker] = LifoQueue()


def _environment() -> dict[str, str]:
    return {key: value for key, value in os.environ.items() if key.startswith("MEDSYS_")}


def hire() -> Worker:
    """Return a worker that an earlier run has left warm, or a new one."""
    with suppress(Empty):
        while (worker := _resting.get_nowait()).environment != _environment():
            worker.stop()
        return worker
    return Worker()


def release(worker: Worker) -> None:
    _resting.put(worker)


def dismiss() -> None:
    """End the resting workers at once, which is quicker than letting them tidy up."""
    with suppress(Empty):
        while True:
            _resting.get_nowait().stop()


class LocalWorkers:
    def __init__(self, count: int) -> None:
        self.count = count
        self._workers = [hire() for _ in range(count)]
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
