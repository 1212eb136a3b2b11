"""Recordings of tones, and indexes of made-up vectors."""

import wave
from pathlib import Path

import numpy as np

from medsys.extraction.sources import Source
from medsys.inference.features import choose_views
from medsys.retrieval.layout import Layout
from medsys.retrieval.store import Store

PLUGIN = Path(__file__).with_name("bands.py")
BANDS = {"detectors": {"bands": {"feature": "test-bands", "encoder": "test-average"}}}
SEEN_AND_HEARD = {"detectors": {"hsv": {"feature": "hsv"}, "mfcc": {"feature": "mfcc"}}}


def write_tones(path, duration_s, tones=(), seed=0):
    """Write faint noise with tones of (start, end, pitch)."""
    times_s = np.arange(8000 * duration_s) / 8000
    samples = np.random.RandomState(seed).normal(0, 0.01, len(times_s))
    for start_s, end_s, pitch_hz in tones:
        sounding = (start_s <= times_s) & (times_s < end_s)
        samples += 0.3 * sounding * np.sin(2 * np.pi * pitch_hz * times_s)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def made_up_store(path, width=32):
    """An empty index with two views."""
    return Store(path, lambda: Layout(choose_views(None, SEEN_AND_HEARD, ()), width))


def add_vectors(store, name, vectors):
    """Add a file with a window of 3 s at every second. Its name is its hash."""
    path = Path("/made-up", name)
    packed = [store.layout.pack((row, row + 3), one) for row, one in enumerate(vectors)]
    store.add(Source(path, path, name, None, True, 8000), len(vectors) + 2, packed, read_whole=True)
