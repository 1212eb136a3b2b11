"""The protocol of Ma et al.'s Tables 1 and 2.

The training data is halved at random, keeping groups whole. One half trains the detectors and
the other the fusion. A manifest with folds gives each halving the next fold as its test set.
"""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

import medsys
from medsys.config import load_config
from medsys.data.dataset import load_dataset
from medsys.data.folds import make_folds, splits
from medsys.evaluation.protocol import choose_protocol, used_items
from medsys.execution.run import Run
from medsys.extraction.views import decodes
from medsys.fitting.events import TrainingSet
from medsys.fusing.fuser import Fuser
from medsys.model.detectors import fit_detector
from medsys.scoring.metrics import auc
from medsys.training.corpus import open_corpus
from medsys.training.encoding import encode

KINDS = ("probability", "margin", "rank")
METHODS = {
    "mean": {"name": "mean", "normaliser": None},  # the paper's rule takes scores as they come
    **{
        name: name
        for name in (
            "linear-svm", "rbf-network", "mfom", "local-expert-forest", "geometric-mean",
            "calibration-paper", "calibration",
        )
    },
}  # fmt: skip


def run_halvings(manifest: Path, config_name: str, repeats: int) -> tuple[list[str], np.ndarray]:
    """Return the events, and test AUC (kinds, methods, events) averaged over the halvings."""
    config = load_config(config_name)
    with Run() as run:
        corpus = open_corpus(run, used_items(load_dataset(manifest)), opening=decodes(config))
        rounds = choose_protocol(corpus, run.seed).rounds
        encoded = encode(run, corpus, [(config.views, train) for train, _ in rounds])
        truth, groups, events = corpus.truth, corpus.groups, corpus.dataset.events

        def halve(seed: int) -> list[list[list[float]]]:
            (train, test), views = rounds[seed % len(rounds)], encoded.views[seed % len(rounds)]
            halves = next(splits(make_folds(truth[train], groups[train], 2, seed)))
            base, fusing = (train[rows] for rows in halves)
            keys = [view.key for view in views.values()]
            vectors = [encoded.vectors.select(rows, keys) for rows in (base, fusing, test)]
            folds = make_folds(truth[base], groups[base], seed=seed)
            training_set = (views, vectors[0], truth[base], folds, groups[base], seed)
            fitted = [fit_detector(one, *training_set) for one in config.detectors.values()]
            detectors, held_out = zip(*filter(None, fitted), strict=True)
            margins = [np.stack([one.score(v) for one in detectors], axis=2) for v in vectors[1:]]
            platt = partial(_platt, np.stack(held_out, axis=2), truth[base])
            names = {"events": events, "detectors": list(map(str, range(len(detectors))))}

            def test_aucs(spec: object, fit_on: np.ndarray, test_on: np.ndarray) -> list[float]:
                fuser = Fuser.fit(spec, TrainingSet(fit_on, truth[fusing], groups[fusing]), **names)
                return list(map(auc, fuser.score(test_on).T, truth[test].T))

            forms = (list(map(platt, margins)), margins, list(map(_ranks, margins)))
            return [[test_aucs(spec, *form) for spec in METHODS.values()] for form in forms]

        results = run.compute("Halvings", [partial(halve, seed) for seed in range(repeats)])
    return events, np.nanmean(results, axis=0)


def _platt(held_out: np.ndarray, truth: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Return probabilities, fitted on the detectors' own out-of-fold scores."""
    by_event = [
        medsys.create("normaliser", "platt").fit(held_out[:, event], y).transform(margins[:, event])
        for event, y in enumerate(truth.T)
    ]
    return np.stack(by_event, axis=1)


def _ranks(margins: np.ndarray) -> np.ndarray:
    counts = np.maximum((~np.isnan(margins)).sum(axis=0), 1)
    return rankdata(margins, axis=0, nan_policy="omit") / counts
