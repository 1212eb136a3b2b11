"""Each check passes a sound part, and fails it once the fault that it looks for is put in."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import medsys
from medsys import registry
from medsys.contracts.features import Lookup
from medsys.contracts.importers import Annotation, Recording
from medsys.contracts.kernels import Combiner
from medsys.contracts.tracks import runs
from medsys.errors import MedsysError, UsageError
from medsys.testing import CHECKS, ContractError, check_plugin


class Feature(medsys.Feature):
    need = medsys.FrameNeed(every_s=0.5, size=16)

    def describe(self, chunk):
        return medsys.Descriptors(np.float32(self.values(chunk.pixels)), chunk.times_s)

    def values(self, pixels):
        return pixels.mean(axis=(1, 2))


class Table(Lookup):
    def vector(self, path):
        return np.ones(2) if path.name == "example.txt" else None


class Encoder(medsys.Encoder):
    def summarise(self, descriptors):
        return descriptors.values.sum(axis=0)

    def finish(self, summary):
        return summary.copy()


class Kernel(medsys.Kernel):
    def __call__(self, rows, columns):
        return rows @ columns.T


class Equal(Combiner):
    def weigh(self, grams, truth):
        return np.ones(len(grams))


class Linear:
    def fit(self, X, y):
        X = np.nan_to_num(X)
        self.weights_ = X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0)
        return self

    def decision_function(self, X):
        return np.nan_to_num(X) @ self.weights_


class Unchanged:
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X.copy()


class Importer(medsys.Importer):
    def recognises(self, head):
        return head.startswith("marks")

    def read(self, path):
        if not self.recognises(path.read_text()):
            raise MedsysError(f"{path}: it holds no marks")
        return [Annotation("line 1", (Recording("a.wav"),), "dog", (1, 2))]


class Stepwise(medsys.FrameDetector):
    def fit(self, X, y, lengths):
        self.weights_ = np.linalg.lstsq(X, (y == 1).reshape(len(X), -1))[0]
        return self

    def decision_function(self, X):
        return (X @ self.weights_).reshape(len(X), -1, 3)


class Runs(medsys.Segmenter):
    def fit(self, track, occurrences):
        return self

    def predict(self, track, event):
        found = track.start_s + track.step_s * runs(self.active(track.scores[:, event]))
        return np.column_stack([found, np.ones(len(found))])

    def active(self, scores):
        return scores > 0


SOUND = {
    "frame-detector": Stepwise,
    "segmenter": Runs,
    "feature": Feature,
    "lookup": Table,
    "encoder": Encoder,
    "kernel": Kernel,
    "combiner": Equal,
    "classifier": Linear,
    "fusion": Linear,
    "normaliser": Unchanged,
    "importer": Importer,
}
TICKS = count(1)
KEPT = np.zeros((80, 80))


def setting(name, value, then=lambda *_: None):
    """Return a method that sets an attribute, and then does what it should."""
    return lambda self, *given: (setattr(self, name, value), then(self, *given))[1]


def zeroing(then):
    """Return a method that overwrites its first argument, once it has its result."""
    return lambda self, array, *rest: (then(self, array, *rest), array.fill(0))[0]


def into_kept(self, rows, columns):
    return np.matmul(rows, columns.T, out=KEPT[: len(rows), : len(columns)])


def fit_on_raw_labels(self, X, y, lengths):
    self.weights_ = np.linalg.lstsq(X, y.reshape(len(X), -1))[0]
    return self


def fit_on_all_events(self, X, truth):
    self.weights_ = np.where(truth.min() < 0, np.nan, np.eye(X.shape[-1], 3))


ESTIMATOR_FAULTS = {
    "scores_examples_higher": {"decision_function": lambda self, X: -X @ self.weights_},
    "scores_each_item_alone": {"decision_function": lambda _, X: X[:, 0] - X.mean()},
    "copes_with_unknown_labels": {
        "multi_event": True,
        "fit": fit_on_all_events,
        "decision_function": lambda self, X: X.reshape(len(X), -1)[:, :3] + self.weights_[0],
    },
    "leaves_its_input_alone": {"decision_function": zeroing(Linear.decision_function)},
    "is_repeatable": {"decision_function": lambda _, X: X[:, 0] + next(TICKS)},
    "survives_saving": {"fit": setting("extra_", object(), Linear.fit)},
}
FAULTS = {
    "frame-detector": {
        "scores_the_events_steps_highest": {
            "decision_function": lambda self, X: -Stepwise.decision_function(self, X)
        },
        "looks_no_further_than_its_context": {
            "decision_function": lambda self, X: Stepwise.decision_function(self, X - X.mean())
        },
        "learns_nothing_from_unknown_labels": {"fit": fit_on_raw_labels},
        "detector_repeats_and_saves": {"fit": setting("extra_", object(), Stepwise.fit)},
    },
    "segmenter": {
        "finds_clear_events_at_their_times": {
            "predict": lambda self, *given: Runs.predict(self, *given) + np.array([9, 9, 0])
        },
        "needs_neither_onsets_nor_evidence": {"active": lambda _, scores: ~(scores <= 0)},
        "segmenter_saves": {"fit": setting("extra_", object(), Runs.fit)},
    },
    "feature": {
        "gives_timed_descriptors": {
            "describe": lambda self, chunk: Feature.describe(
                self, replace(chunk, times_s=chunk.times_s - chunk.start_s)
            )
        },
        "copes_with_blank_input": {"values": lambda _, pixels: np.log(pixels.mean(axis=(1, 2)))},
        "copes_with_one_frame_or_sample": {
            "values": lambda _, pixels: pixels[:, 0, 0] - pixels[1, 0, 0]
        },
        "keeps_its_length": {"values": lambda _, pixels: pixels[:, 0, :, 0]},
        "describes_a_chunk_from_it_alone": {"values": lambda _, p: p.mean((1, 2)) + next(TICKS)},
        "leaves_the_chunk_alone": {"values": zeroing(Feature.values)},
        "survives_saving": {"prepare": setting("net_", object())},
    },
    "lookup": {
        "finds_its_example": {"vector": lambda *_: None},
        "lacks_an_unknown_path": {"vector": lambda *_: np.zeros(2)},
    },
    "encoder": {
        "gives_one_vector_of_one_length": {"summarise": lambda _, found: found.values.ravel()},
        "merges_as_if_summarised_together": {"summarise": lambda _, found: found.values.mean(0)},
        "leaves_its_input_alone": {"merge": lambda _, one, other: np.add(one, other, out=one)},
        "copes_with_one_blank_descriptor": {"finish": lambda _, summary: summary / summary.sum()},
        "is_repeatable": {"finish": lambda _, summary: summary + next(TICKS)},
        "survives_saving": {"sample_size": 9, "fit": setting("words_", {1: 2})},
    },
    "kernel": {
        "computes_any_block": {"__call__": lambda _, rows, columns: rows @ columns.T / len(rows)},
        "is_positive_semi_definite": {"__call__": lambda _, a, b: abs(a[:, None] - b).sum(axis=2)},
        "shares_no_array": {"__call__": into_kept},
        "survives_saving": {
            "scale": 1,
            "fit": setting("scale", 2),
            "__call__": lambda self, rows, columns: self.scale * rows @ columns.T,
        },
    },
    "combiner": {
        "gives_a_weight_per_kernel": {"weigh": lambda *_: np.array([1, -1, 1])},
        "copes_with_gaps": {"weigh": lambda _, grams, y: [(y.T @ g()[0]).var() for g in grams]},
        "is_repeatable": {"weigh": lambda *_: np.array([1, 1, next(TICKS)])},
    },
    "classifier": ESTIMATOR_FAULTS
    | {"holds_out_honestly": {"fit_held_out": lambda _, X, truth, folds: truth}},
    "fusion": ESTIMATOR_FAULTS
    | {
        "copes_with_missing_scores": {"decision_function": lambda _, X: X.mean(axis=1)},
        "tells_true_importances": {"importances_": np.array([1, 1, 0])},
    },
    "normaliser": {
        "keeps_the_order_and_the_gaps": {"transform": lambda _, X: np.nan_to_num(X)},
        "scales_each_item_alone": {"transform": lambda _, X: X - np.nanmean(X)},
        "keeps_its_scale_when_saved": {"fit": setting("scale_", object())},
    },
    "importer": {
        "recognises_its_format_alone": {"recognises": lambda *_: True},
        "reads_its_example": {"read": lambda *_: [("a.wav", "dog")]},
        "names_a_file_that_it_cannot_read": {"read": lambda *_: []},
    },
}
COMMON_FAULTS = {
    "stores_its_parameters": {"__init__": lambda self, size=1: setattr(self, "size", size + 1)},
    "has_a_whole_version": {"version": "1.0"},
}


def check(kind, part, folder):
    example = Path(folder, "example.txt")
    example.write_text("marks")
    needed = example if kind in ("lookup", "importer") else None
    return check_plugin("feature" if kind == "lookup" else kind, part, example=needed)


@pytest.mark.parametrize("kind", CHECKS)
def test_a_sound_part_passes_every_check_and_each_has_a_fault_here(kind, tmp_path, known):
    names = known.names("feature")
    assert set(check(kind, SOUND[kind], tmp_path)) == {
        "is_of_its_kind",
        *COMMON_FAULTS,
        *FAULTS[kind],
    }
    assert known.names("feature") == names


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in FAULTS for name in FAULTS[kind] | COMMON_FAULTS]
)
def test_a_check_finds_its_fault(kind, name, tmp_path):
    faulty = type("Faulty", (SOUND[kind],), (FAULTS[kind] | COMMON_FAULTS)[name])
    with pytest.raises(ContractError, match="Faulty breaks its contract") as caught:
        check(kind, faulty, tmp_path)
    assert name in caught.value.failures


@pytest.mark.parametrize("kind", registry.KINDS)
def test_a_class_of_another_kind_gets_one_piece_of_advice(kind):
    with pytest.raises(ContractError) as caught:
        check_plugin(kind, type("Other", (), {}))
    assert list(caught.value.failures) == ["is_of_its_kind"]


def test_checks_can_be_skipped_by_name_and_a_missing_example_is_asked_for():
    old = type("Old", (Kernel,), {"version": 0})
    assert "has_a_whole_version" not in check_plugin("kernel", old, skip=["has_a_whole_version"])
    with pytest.raises(UsageError, match="did you mean has_a_whole_version"):
        check_plugin("kernel", old, skip=["has_a_version"])
    with pytest.raises(UsageError, match="give example="):
        check_plugin("importer", Importer)
