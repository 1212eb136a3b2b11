"""Runs a kind's checks on a part, and reports all that fail."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

from medsys import registry
from medsys.contracts.features import Lookup
from medsys.errors import MedsysError, UsageError, unknown_name
from medsys.testing import common, encoders, estimators, features, importers, kernels, tracks
from medsys.testing.subject import BreachError, Check, Subject

CHECKS: dict[str, tuple[Check, ...]] = {
    kind: (common.is_of_its_kind, *common.CHECKS, *of_kind)
    for kind, of_kind in {
        "feature": features.CHECKS,
        "lookup": features.LOOKUP_CHECKS,
        "encoder": encoders.CHECKS,
        "kernel": kernels.CHECKS,
        "combiner": kernels.COMBINER_CHECKS,
        "classifier": estimators.CLASSIFIER_CHECKS,
        "frame-detector": tracks.FRAME_DETECTOR_CHECKS,
        "segmenter": tracks.SEGMENTER_CHECKS,
        "normaliser": estimators.NORMALISER_CHECKS,
        "fusion": estimators.FUSION_CHECKS,
        "importer": importers.CHECKS,
    }.items()
}
"""The checks of each kind. A feature that is a Lookup has its own."""


class ContractError(MedsysError, AssertionError):
    """A part breaks its contract. `failures` says what to mend, by the name of the check."""

    def __init__(self, title: str, failures: Mapping[str, str]) -> None:
        lines = (f"\n  {check}: {advice}" for check, advice in failures.items())
        super().__init__(f"{title} breaks its contract:{''.join(lines)}")
        self.failures = dict(failures)


def check_plugin(
    kind: str,
    part: str | type,
    parameters: Mapping[str, Any] | None = None,
    *,
    example: Any = None,
    skip: Collection[str] = (),
) -> list[str]:
    """Check a class or a registered name; return the checks passed, or raise ContractError.

    `example` is a file for an importer and a known path for a lookup. For an encoder, a kernel or
    a classifier it is a matrix of twenty or more vectors, to use in place of made-up histograms.
    """
    if kind not in registry.KINDS:
        raise unknown_name("kind of plugin", kind, registry.KINDS)
    with _registered(kind, part) as name:
        is_lookup = issubclass(registry.current().load(kind, name), Lookup)
        checks = {one.__name__: one for one in CHECKS["lookup" if is_lookup else kind]}
        for unknown in set(skip) - checks.keys():
            raise unknown_name("check", unknown, checks)
        names = [one for one in checks if one not in skip]
        subject = Subject(kind, {**(parameters or {}), "name": name}, example)
        failures: dict[str, Exception] = {}
        for check in names:
            try:
                checks[check](subject)
            except UsageError:
                raise
            except Exception as error:
                # One fault often fails many checks alike, and is then told once.
                if str(error) not in map(str, failures.values()):
                    failures[check] = error
                if checks[check] is common.is_of_its_kind:
                    break
    if failures:
        advice = {check: _advice(error) for check, error in failures.items()}
        raise ContractError(f"{kind} {name}", advice) from next(iter(failures.values()))
    return names


@contextmanager
def _registered(kind: str, part: str | type) -> Iterator[str]:
    """Yield the part's name. A class gets one for the time being, as saving needs it."""
    known = registry.current()
    if isinstance(part, str):
        yield part
    elif (found := known.identify_class(part)) and found[0] == kind:
        yield found[1]
    else:
        known.add(kind, part.__name__, part)
        try:
            yield part.__name__
        finally:
            del known.entries[kind][part.__name__]


def _advice(error: Exception) -> str:
    if isinstance(error, BreachError):
        return str(error)
    last = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(last.filename).name}, line {last.lineno})"
