"""Made-up recordings: low and high tones in noise, at known times."""

import wave

import numpy as np

RATE_HZ = 8000
TINY = {"detectors": {"mel": {"feature": "log-mel"}}, "fusion": "logistic"}


def write_sound(path, duration_s, events=(), seed=0):
    random = np.random.default_rng(seed)
    times_s = np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    samples = random.normal(0, 0.01, len(times_s))
    for label, start_s, end_s in events:
        pitch_hz = {"low": 400, "high": 2000}[label] * random.uniform(0.97, 1.03)
        during = (times_s >= start_s) & (times_s < end_s)
        samples += during * random.uniform(0.2, 0.3) * np.sin(2 * np.pi * pitch_hz * times_s)
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes((samples * 32767).astype("<i2").tobytes())
    return path


def regular(count, labels=("low", "high")):
    """Events of two seconds, every twelve."""
    return [(labels[at % len(labels)], 5.3 + 12 * at, 7.3 + 12 * at) for at in range(count)]


def write_manifest(path, rows, header="path,label,start,end"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def annotated(folder, name, events, duration_s, seed=0):
    write_sound(folder / name, duration_s, events, seed)
    return [(name, *event) for event in events]
