import numpy as np
import pandas as pd
import pytest

from medsys.data.dataset import load_dataset
from medsys.execution.run import Run
from medsys.training.concatenation import Concatenation
from medsys.training.corpus import open_corpus


@pytest.mark.parametrize("seed", range(5))
def test_only_marked_and_checked_time_is_labelled(media, seed):
    random, rows = np.random.default_rng(seed), [("a", 0, 4, None, 1), ("a", 1, 2, 1, None)]
    for event, kind in zip("ab" * 8, random.integers(3, size=16), strict=True):
        start = int(random.integers(50))
        flags = [(0, None), (1, None), (None, 1)][kind]
        rows.append((event, start, start + int(random.integers(1, 10 if kind == 2 else 4)), *flags))
    expected = np.full((60, 2), -1)
    for event, start, end, present, _ in sorted(rows, key=lambda row: row[3] == 1):
        expected[start:end, "ab".index(event)] = present == 1

    table = pd.DataFrame(rows, columns=["label", "start", "end", "present", "checked"])
    with Run(jobs=1) as run:
        corpus = open_corpus(run, load_dataset(table.assign(path=str(media / "night.wav"))))
    layout = Concatenation(corpus, np.zeros(corpus.truth.shape, bool), {corpus.sources[0]: 60}, 1)
    labels = layout.labels()[:60, :, 0]
    # An occurrence that reaches out of a checked stretch counts as checked whole.
    reaching = (expected == -1) & (labels == 0) & (expected == 1).any(axis=1, keepdims=True)
    assert (labels == expected)[~reaching].all()
