"""The same tasks on a dask cluster."""

from typing import Any

from medsys.errors import MediaError, MedsysError
from medsys.running.tasks import CRASHED, Job, perform

_CONNECT_S = 15


class ClusterWorkers:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise MedsysError("--scheduler needs dask: install medsys's extra `cluster`") from None
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise MedsysError(f"no dask scheduler answers at {address}: {error}") from None
        self._sent: dict[str, Any] = {}

    @property
    def count(self) -> int:
        return max(1, sum(self._client.nthreads().values()))

    def submit(self, job: Job, task: Any) -> "_Pending":
        if job.key not in self._sent:
            # As a task's result, and unlike scattered data, it is made again if its worker dies.
            self._sent = {job.key: self._client.submit(_open, job, pure=False)}
        return _Pending(self._client.submit(_perform, self._sent[job.key], task, pure=False))

    def close(self, *, abandon: bool) -> None:
        self._client.close()


class _Pending:
    def __init__(self, future: Any) -> None:
        self._future = future

    def result(self) -> Any:
        from distributed import KilledWorker

        try:
            return self._future.result()
        except KilledWorker:
            return MediaError(CRASHED)


def _open(job: Job) -> Job:
    return job


def _perform(job: Job, task: Any) -> Any:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # as in local workers, so that sums are taken in the same order
    return perform(job, task)
