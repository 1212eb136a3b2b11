"""What travels to a worker: a function, what all its calls share, and any plugin files."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle

from medsys import registry, runtime
from medsys.errors import MediaError

CRASHED = "the decoder crashed or hung on it"


@dataclass(frozen=True)
class Job:
    """Sent to each worker once. It is pickled for the journey alone, and never stored."""

    key: str
    sources: dict[str, str]
    device: str
    payload: bytes

    @classmethod
    def of(cls, function: Callable[[Any, Any], Any], shared: Any, device: str) -> "Job":
        payload = cloudpickle.dumps((function, shared))
        sources = dict(registry.current().sources)
        key = hashlib.sha256(payload + ascii((device, sources)).encode()).hexdigest()
        return cls(key, sources, device, payload)


class UnknownJobError(Exception):
    """This worker has not been sent the job yet."""


_unpacked: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {}


def perform(job: Job | str, task: Any) -> Any:
    """Run one task of a job, given whole or by its key."""
    if not (unpacked := _unpacked.get(job if isinstance(job, str) else job.key)):
        if isinstance(job, str):
            raise UnknownJobError
        for filename, source in job.sources.items():
            registry.current().add_source(filename, source)
        runtime.settings.device = job.device
        _unpacked.clear()
        _unpacked[job.key] = unpacked = cloudpickle.loads(job.payload)
    function, shared = unpacked
    return function(shared, task)


def perform_each(work: tuple[Callable[[Any, Any], Any], Any], tasks: Sequence[Any]) -> list:
    """Return each task's result, or the MediaError that it raised."""
    function, shared = work
    results = []
    for task in tasks:
        try:
            results.append(function(shared, task))
        except MediaError as error:
            results.append(MediaError(str(error)))
    return results
