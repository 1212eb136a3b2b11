"""Made-up recordings: low and high tones in noise, at known times."""

import wave

import numpy as np

RATE_HZ = 8000
_FRAMES = {"feature": {"name": "mel-frames", "bands": 24}}
_FRAMES["frame-detector"] = {"name": "spectral-tcn", "channels": 16, "updates": 150}
TINY = {"detectors": {"frames": _FRAMES}, "fusion": "logistic"}
WINDOWS = {"detectors": {"mel": {"feature": "log-mel"}}, "fusion": "logistic"}
BOTH = WINDOWS | {"detectors": WINDOWS["detectors"] | TINY["detectors"]}


def write_sound(path, duration_s, events=(), seed=0, speed=1, decay_s=np.inf):
    """`speed` raises the file's rate, which makes every sound so many times briefer and higher."""
    random = np.random.default_rng(seed)
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    samples = random.normal(0, 0.01, len(times_s))
    for label, start_s, end_s in events:
        pitch_hz = {"low": 400, "high": 2000}[label] * random.uniform(0.97, 1.03)
        during = slice(*times_s.searchsorted([start_s, end_s]))
        level = random.uniform(0.2, 0.3) * np.exp((start_s - times_s[during]) / decay_s)
        samples[during] += level * np.sin(2 * np.pi * pitch_hz * times_s[during])
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, speed * RATE_HZ, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def regular(count, labels=("low", "high")):
    """Events of two seconds, every twelve."""
    return [(labels[at % len(labels)], 5.3 + 12 * at, 7.3 + 12 * at) for at in range(count)]


def write_manifest(path, rows, header="path,label,start,end"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def annotated(folder, name, events, duration_s, seed=0, **how):
    write_sound(folder / name, duration_s, events, seed, **how)
    return [(name, *event) for event in events]


def overlaps(rows, events):
    """Return each row's overlap with the event in its place, which must have its label."""
    assert [row.event for row in rows] == [label for label, *_ in events]
    return np.array(
        [
            (min(row.end, end_s) - max(row.start, start_s))
            / (max(row.end, end_s) - min(row.start, start_s))
            for row, (_, start_s, end_s) in zip(rows, events, strict=True)
        ]
    )
