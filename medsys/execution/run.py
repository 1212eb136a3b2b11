"""One command's workers, cache and seed, and the files that gave it trouble."""

import logging
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from threadpoolctl import threadpool_limits

from medsys import messages, runtime
from medsys.contracts.focus import EVERYTHING
from medsys.errors import MediaError, Problem, check_whole, unknown_name
from medsys.execution.cluster import ClusterWorkers
from medsys.execution.local import LocalWorkers, cores
from medsys.execution.tasks import Job, perform_each
from medsys.storage.cache import Cache

log = logging.getLogger(__name__)


_BATCHES_AHEAD_PER_WORKER = 4
_LEAST_BATCHES_PER_WORKER = 32
_BATCH_COST = 16.0
_BYTES_PER_CORE = 2**30


class RunOptions(TypedDict, total=False):
    """The keywords that every long-running function takes.

    Attributes:
        jobs: How many cores to use. None or -1 is all of them, and -2 all but one.
        seed: Of folds, samples and vocabularies; 0 by default.
        cache: The folder in which features are kept.
        device: "cpu" or "cuda", for the networks.
        scheduler: The address of a dask cluster to run on.
    """

    jobs: int | None
    seed: int
    cache: str | Path | None
    device: str
    scheduler: str | None


class Run:
    def __init__(self, **options: Unpack[RunOptions]) -> None:
        for key in options.keys() - RunOptions.__annotations__.keys():
            raise unknown_name("option", key, RunOptions.__annotations__)
        jobs, self.seed = options.get("jobs"), options.get("seed", 0)
        self.jobs = cores() if jobs is None else jobs
        if isinstance(jobs, int) and jobs < 0:  # as in joblib
            self.jobs = max(cores() + 1 + jobs, 1)
        check_whole("jobs", self.jobs, 1)
        check_whole("seed", self.seed, 0)
        self.device = str(options.get("device", "cpu"))
        if self.device not in ("cpu", "cuda"):
            raise unknown_name("device", self.device, ("cpu", "cuda"))
        self._scheduler = options.get("scheduler")
        self.cache = Cache(Path(folder)) if (folder := options.get("cache")) else Cache()
        self.cache.folder = self.cache.folder.absolute()
        self.focus = EVERYTHING
        """It is given to the files that this run opens."""
        self._problems: dict[Problem, None] = {}

    def __enter__(self) -> Self:
        runtime.settings.device = self.device
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        if "_workers" in vars(self):
            self._workers.close(abandon=failure is not None)
        if "scratch" in vars(self):
            shutil.rmtree(self.scratch, ignore_errors=True)
        if failure is None:
            self.cache.trim_if_due()

    @cached_property
    def scratch(self) -> Path:
        """A private folder that lasts as long as the run. A cluster finds it in the cache's."""
        if parent := self._scheduler and self.cache.folder:
            self.cache.folder.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix="medsys-", dir=parent or None))

    @property
    def problems(self) -> list[Problem]:
        return list(self._problems)

    def report(self, path: Path, cause: str, *, skipped: bool) -> None:
        if (problem := Problem(path, cause, skipped)) not in self._problems:
            self._problems[problem] = None
            log.warning("%s", problem)

    def map[Task, Result](
        self,
        activity: str,
        function: Callable[[Any, Task], Result],
        shared: Any,
        tasks: Sequence[Task],
        costs: Sequence[float] | None = None,
    ) -> Iterator[Result | MediaError]:
        """Yield `function(shared, task)` for each task, in order, computed by the workers."""
        if not tasks:
            return
        job = Job.of(perform_each, (function, shared), self.device)
        costs = costs or [1.0] * len(tasks)
        batches = list(_batches(costs, self._workers.count))
        waiting = iter(batches)
        pending: deque = deque()
        with messages.progress(activity, sum(costs)) as advance:
            for number, batch in enumerate(batches):
                if number % 16 == 0:
                    ahead = _BATCHES_AHEAD_PER_WORKER * self._workers.count
                for later in islice(waiting, max(0, ahead - len(pending))):
                    pending.append(self._workers.submit(job, tasks[later]))
                results = self._each_result(job, tasks[batch], pending.popleft().result())
                advance(sum(costs[batch]))
                if number % 64 == 63:
                    self.cache.trim_if_due()
                yield from results

    def _each_result(self, job: Job, tasks: Sequence[Any], outcome: list | MediaError) -> list:
        """If a batch ended its worker, run its tasks singly, so that only the culprit is lost."""
        if not isinstance(outcome, MediaError):
            return outcome
        if len(tasks) == 1:
            return [outcome]
        retries = [self._workers.submit(job, [task]) for task in tasks]
        return [self._each_result(job, [None], retry.result())[0] for retry in retries]

    def compute[Result](
        self, activity: str, steps: Sequence[Callable[[], Result]], step_bytes: int = 0
    ) -> list[Result]:
        """Run numerical steps side by side in this process, which spares copying their data.

        Each step has one thread, so that its result does not depend on the number of jobs.
        Fewer run at once if each needs more memory, `step_bytes`, than a core can expect.
        """
        import scipy.linalg  # noqa: F401 - only libraries that are loaded can be limited

        pool = ThreadPoolExecutor(
            max(1, self.jobs * _BYTES_PER_CORE // max(step_bytes, _BYTES_PER_CORE))
        )
        results = []
        try:
            with threadpool_limits(1), messages.progress(activity, len(steps)) as advance:
                for future in [pool.submit(step) for step in steps]:
                    results.append(future.result())
                    advance(1)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return results

    @cached_property
    def _workers(self) -> LocalWorkers | ClusterWorkers:
        return ClusterWorkers(self._scheduler) if self._scheduler else LocalWorkers(self.jobs)


def _batches(costs: Sequence[float], workers: int) -> Iterator[slice]:
    """Group many small tasks, since a trip to a worker costs as much as opening a file."""
    enough = min(_BATCH_COST, sum(costs) / (_LEAST_BATCHES_PER_WORKER * workers))
    first, gathered = 0, 0.0
    for end, cost in enumerate(costs, 1):
        gathered += cost
        if gathered >= enough or end == len(costs):
            yield slice(first, end)
            first, gathered = end, 0.0
