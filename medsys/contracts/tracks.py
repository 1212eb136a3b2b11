"""Time: an interval of it, an event found in it, and scores along it."""

import html
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    import pandas

_PLOT_WIDTH = 600

ACTIVITY, ONSET, OFFSET = range(3)
"""What a step is scored for: lying within an event, near its start, and near its end."""


class Interval(NamedTuple):
    """Seconds from the start of a file, the end left out. By default, the whole file."""

    start_s: float = 0.0
    end_s: float = math.inf

    def overlaps(self, start_s: float, end_s: float) -> bool:
        """Say whether it shares any time with another."""
        return self.start_s < end_s and start_s < self.end_s


WHOLE = Interval()


class Segment(NamedTuple):
    """An interval of a file, in seconds, in which an event is found or truly is."""

    path: str
    event: str
    start: float
    end: float
    score: float = 0.0
    probability: float = 1.0


@dataclass(frozen=True, eq=False)
class ScoreTrack:
    """Each event's log odds at even steps of time. NaN says that there is no evidence.

    Row `i` covers `step_s` seconds from `start_s + i * step_s`.
    """

    step_s: float
    events: list[str]
    scores: np.ndarray = field(repr=False)
    """(steps, events): that the event is going on."""
    onsets: np.ndarray | None = field(default=None, repr=False)
    """Like `scores`: that it starts near the step. None if no detector tells."""
    offsets: np.ndarray | None = field(default=None, repr=False)
    """Like `scores`: that it ends near the step."""
    start_s: float = 0.0
    path: str = ""
    detectors: dict[str, np.ndarray] = field(default_factory=dict, repr=False)
    """Like `scores`, from each detector alone; only the review page asks for them."""

    @classmethod
    def of(cls, channels: np.ndarray, step_s: float, events: list[str], first: int = 0) -> Self:
        """Return the track of log odds (steps, events, 1 or 3) that begin at step `first`."""
        scores, *boundaries = np.moveaxis(channels, 2, 0)
        onsets, offsets = boundaries or (None, None)
        return cls(step_s, events, scores, onsets, offsets, first * step_s)

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def channels(self) -> np.ndarray:
        """(steps, events, 1 or 3): the scores, then any onsets and offsets."""
        given = [one for one in (self.scores, self.onsets, self.offsets) if one is not None]
        return np.stack(given, axis=2)

    @property
    def times_s(self) -> np.ndarray:
        """The middle of each step."""
        return self.start_s + (np.arange(len(self)) + 0.5) * self.step_s

    @property
    def probabilities(self) -> np.ndarray:
        """`scores` as probabilities."""
        return (1 + np.tanh(self.scores / 2)) / 2

    def to_frame(self) -> "pandas.DataFrame":
        """Return each event's probability, indexed by the middle of the step."""
        import pandas

        index = pandas.Index(self.times_s, name="time")
        return pandas.DataFrame(self.probabilities, index, columns=self.events)

    def _repr_html_(self) -> str:
        """Plot each event's probability for a notebook, by its peak in each column of pixels."""
        firsts = np.unique(np.linspace(0, len(self), _PLOT_WIDTH, endpoint=False).astype(int))
        plots = [f"<b>{html.escape(self.path)}</b>, {len(self) * self.step_s:g} s"]
        for event, chances in zip(self.events, self.probabilities.T, strict=True):
            peaks = np.maximum.reduceat(np.nan_to_num(chances), firsts) if len(self) else chances
            steps = "".join(f"V{1 - peak:.2f}h1" for peak in peaks)
            plots.append(
                f'<div><svg width="{_PLOT_WIDTH}" height="36" viewBox="0 0 {len(peaks)} 1" '
                f'preserveAspectRatio="none" style="background:#8882"><path d="M0 1{steps}V1z" '
                f'fill="#2a6fc9"/></svg> {html.escape(event)}</div>'
            )
        return "".join(plots)

    def only(self, steps: np.ndarray) -> Self:
        """Return the track with no evidence outside a mask of (steps, 1) or (steps, events)."""
        return replace(self, scores=np.where(steps, self.scores, np.nan))


def runs(mask: np.ndarray) -> np.ndarray:
    """Return the first index and the end of each run of True, as (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
