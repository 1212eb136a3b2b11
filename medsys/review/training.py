"""Trains on the marks in the background, and says what the result is good for."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Final, Literal, Unpack

from medsys import messages
from medsys.config import ConfigSource
from medsys.data.checked import union
from medsys.errors import MedsysError, UsageError
from medsys.execution.run import Run, RunOptions
from medsys.model.model import Model
from medsys.retrieval.footage import Footage
from medsys.review.manifests import export_marks
from medsys.review.session import Card, ReviewSession, card, readable
from medsys.review.suggestions import suggest, unchecked_time
from medsys.scoring.measures import SegmentMeasures
from medsys.training.training import train

log = logging.getLogger(__name__)

_SUGGESTED = 12
_SHOWN: Final = ("positives", "hits", "false_alarms")
_ENOUGH_SHARE, _ENOUGH_OCCURRENCES = 0.8, 10


class _Cancelled(BaseException):
    """Like an interrupt, it passes whatever catches a plugin's errors."""


@dataclass(frozen=True)
class Status:
    stage: Literal["idle", "training", "suggesting"] = "idle"
    activity: str = ""
    share: float = 0.0
    error: str = ""
    round: int = 0
    """How many models have been trained."""
    draft: bool = False
    events: list[dict[str, Any]] = field(default_factory=list)
    enough: bool = False
    advice: str = ""
    suggestions: list[Card] = field(default_factory=list)


class Trainer:
    """One training at a time. A failed or cancelled one leaves the last model in place."""

    def __init__(
        self,
        session: ReviewSession,
        config: ConfigSource,
        scratch: Path,
        on_model: Callable[[Model], None],
        **options: Unpack[RunOptions],
    ) -> None:
        self.status = Status()
        self._session, self._config, self._options = session, config, options
        self._manifest, self._on_model = scratch / "marks.csv", on_model
        self._model: Model | None = None
        self._thread, self._stopping = threading.Thread(), threading.Event()
        self._starting = threading.Lock()

    def start(self, *, draft: bool) -> None:
        with self._starting:
            if self.status.stage == "training":
                raise UsageError("a training is running; wait for it, or cancel it")
            self.cancel()  # suggestions for a model that is about to be replaced
            if not any(counts["right"] for counts in self._session.marks.counts().values()):
                raise UsageError("mark some occurrences as right first")
            export_marks(self._session.store, self._session.marks, self._manifest)
            self._stopping.clear()
            self._update(stage="training", activity="Starting", share=0, error="")
            self._thread = threading.Thread(target=self._work, args=[draft], daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        self._stopping.set()
        self.wait()

    def wait(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    def _update(self, **changes: Any) -> None:
        self.status = replace(self.status, **changes)

    def _note(self, activity: str, share: float) -> None:
        if self._stopping.is_set():
            raise _Cancelled
        self._update(activity=activity, share=share)

    def _work(self, draft: bool) -> None:
        try:
            with messages.listening(self._note):
                self._train(draft)
                self._update(stage="suggesting", activity="Starting", share=0)
                self._update(suggestions=self._suggestions())
        except _Cancelled:
            pass
        except Exception as error:
            log.exception("training failed")
            self._update(error=readable(str(error)))
        finally:
            self._update(stage="idle")

    def _train(self, draft: bool) -> None:
        try:
            model = train(self._manifest, self._config, settings={"draft": draft}, **self._options)
        except MedsysError as error:  # more labels are the cure, so stretches are still offered
            self._update(error=readable(str(error).replace(f"{self._manifest}: ", "")))
            return
        self._model = model
        self._on_model(model)
        self._update(round=self.status.round + 1, draft=draft, suggestions=[], **assess(model))

    def _suggestions(self) -> list[Card]:
        store, checked = self._session.store, defaultdict(list)
        for mark in self._session.marks.stored():
            if mark.verdict == "checked" or (mark.start, mark.end) == (0, 0):
                checked[mark.digest].append(mark.moment.interval)
        revision = len(self._session.marks.stored())  # so each round looks at other footage
        with Run(**self._options | RunOptions(seed=revision)) as run:
            intact = Footage(store, run).intact(file for file in store.listed() if file.duration_s)
            files = {source: file for file, source in intact.items()}
            unchecked = {
                source: unchecked_time(file.duration_s, union(checked[file.digest]))
                for source, file in files.items()
            }
            found = suggest(run, self._model, unchecked, _SUGGESTED)
        return [card(files[s], *interval) | Card(expected=n) for s, interval, n in found]


def assess(model: Model) -> dict[str, Any]:
    """Return each event's out-of-fold figures, whether the marks are enough, and what to do."""
    if not model.quality:
        advice = "It cannot be measured yet. Check some stretches that hold the event."
        return {"events": [], "enough": False, "advice": advice}
    if not (segments := model.quality.get("segments")):
        events = [
            {"name": name, "positives": one["positives"], "ap": one["ap"]}
            for name, one in model.quality["events"].items()
        ]
        advice = "These figures are for the marked files. Others will give more false alarms."
        return {"events": events, "enough": False, "advice": advice}
    measured = segments["events"]
    events = [
        {"name": n, "ap": one["temporal_ap"]["0.5"]} | {key: one[key] for key in _SHOWN}
        for n, one in measured.items()
    ]
    lacking = [name for name in model.events if not (name in measured and _good(measured[name]))]
    if not segments["complete"]:
        advice = (
            "No checked stretch holds an occurrence yet, so an unmarked one counts as a false "
            "alarm here. Mark every occurrence in a stretch below, then mark it as checked."
        )
    elif lacking:
        advice = (
            f"Not yet enough for {', '.join(lacking)}: that takes {_ENOUGH_OCCURRENCES} checked "
            f"occurrences, {_ENOUGH_SHARE:.0%} of them found, and {_ENOUGH_SHARE:.0%} of the "
            "detections right. Check more stretches."
        )
    else:
        advice = "That is enough to train: on checked stretches that it had not seen, it does well."
    return {"events": events, "enough": segments["complete"] and not lacking, "advice": advice}


def _good(event: SegmentMeasures) -> bool:
    weakest = min(event["precision"] or 0, event["recall"] or 0)
    return event["positives"] >= _ENOUGH_OCCURRENCES and weakest >= _ENOUGH_SHARE
