"""Short made-up sounds, of which no two are alike."""

import wave

import numpy as np

RATE_HZ = 22050
LOG_MEL = {
    "detectors": {
        "log-mel": {
            "feature": "log-mel",
            "encoder": {"name": "pool", "unit": True},
            "classifier": "kernel-ridge",
        }
    }
}


def write(path, samples, rate_hz=RATE_HZ):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate_hz, 0, "NONE", ""))
        file.writeframes((32767 * samples.clip(-1, 1)).astype("<i2"))
    return path


def hiss(seed, length_s=1.0, rate_hz=RATE_HZ, level=0.01):
    return np.random.default_rng([1, seed]).normal(0, level, round(length_s * rate_hz))


def sound(kind, seed, length_s=1.0, rate_hz=RATE_HZ, pitch_hz=900):
    """A beep, a rattle, a siren or a buzz, in hiss."""
    random = np.random.default_rng(seed)
    times_s = np.arange(round(length_s * rate_hz)) / rate_hz
    phases = 2 * np.pi * pitch_hz * random.uniform(0.8, 1.2) * times_s
    pulses = np.sin(2 * np.pi * (random.uniform(3, 6) * times_s + random.random())) > 0
    voices = {
        "beep": pulses * np.sin(phases),
        "rattle": pulses * random.normal(0, 0.5, len(times_s)),
        "siren": np.sin(2 * phases + 200 * np.sin(2 * np.pi * 3 * times_s)),
        "buzz": np.sign(np.sin(phases / 6)),
    }
    return random.uniform(0.1, 0.4) * voices[kind] + hiss(seed, length_s, rate_hz)


def write_examples(folder, kinds, count=12, first_seed=0, **how):
    for number, kind in enumerate(kinds):
        for seed in range(first_seed + 100 * number, first_seed + 100 * number + count):
            samples = sound(kind, seed, **how)
            write(folder / kind / f"{kind}_{seed:03}.wav", samples, how.get("rate_hz", RATE_HZ))
    return folder


def detected(rows):
    return {(row.path, row.event) for row in rows if row.detected}
