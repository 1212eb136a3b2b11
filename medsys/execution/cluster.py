"""The same tasks on a dask cluster.

Each dask thread hands its tasks to a worker process like the local ones. So results are the same,
and a decoder that crashes or hangs costs one file rather than the dask worker and its results.
"""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from medsys.errors import MediaError, MedsysError
from medsys.execution.local import acquire, release
from medsys.execution.tasks import Job

log = logging.getLogger(__name__)

_LOST = "the connection to the dask scheduler was lost; a rerun resumes from the cache"


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise MedsysError("--scheduler needs dask: install medsys's extra `cluster`") from None
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MedsysError(f"no dask scheduler answers at {address}: {error}") from None
        self._sent: dict[str, Any] = {}
        if not self._client.nthreads():
            log.warning("the scheduler at %s has no workers yet; waiting for one", address)

    @property
    def count(self) -> int:
        """Workers come and go, so this asks the scheduler."""
        with self._connected():
            return max(1, sum(self._client.nthreads().values()))

    def submit(self, job: Job, task: Any) -> "_Pending":
        with self._connected():
            if job.key not in self._sent:
                # As a task's result, unlike scattered data, it is made again if its worker dies.
                self._sent = {job.key: self._client.submit(_open, job, pure=False)}
            arguments = (_version(), self._sent[job.key], task)
            return _Pending(self, self._client.submit(_perform, *arguments, pure=False))

    def wait(self, future: Any) -> Any:
        from distributed import KilledWorker

        with self._connected():
            try:
                return future.result()
            except KilledWorker:
                return MediaError("every dask worker that took it died")
            except ImportError as error:
                raise MedsysError(f"the cluster lacks a package that is needed: {error}") from None

    def close(self, *, abandon: bool) -> None:
        # If the scheduler is gone, dask logs the traceback of its cancelled reconnection.
        dask_log = logging.getLogger("distributed.client")
        before, dask_log.disabled = dask_log.disabled, abandon
        try:
            self._client.close()
        finally:
            dask_log.disabled = before

    @contextmanager
    def _connected(self) -> Iterator[None]:
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        # A client that is closing still takes tasks, and never finishes them.
        if self._client.status != "running":
            raise MedsysError(_LOST)
        try:
            yield
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise MedsysError(_LOST) from error


class _Pending:
    def __init__(self, cluster: ClusterWorkers, future: Any) -> None:
        self._cluster, self._future = cluster, future

    def result(self) -> Any:
        return self._cluster.wait(self._future)


def _open(job: Job) -> Job:
    return job


def _perform(wanted: str, job: Job, task: Any) -> Any:
    if (installed := _version()) != wanted:
        raise MedsysError(f"a dask worker has medsys {installed}, and this program has {wanted}")
    worker = acquire()
    try:
        return worker.perform(job, task)
    finally:
        release(worker)


@cache
def _version() -> str:
    return version("medsys")
