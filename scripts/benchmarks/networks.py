"""The built-in networks against their publishers' PyTorch code, from decoded input to descriptors.

There are no cases unless torch, transformers and timm are installed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from benchmarks.reading import read_chunks

import medsys
from medsys.contracts.features import CHUNK_S, Feature, FrameNeed, Frames, Sound, SoundNeed

Case = tuple[str, str, Callable[[], object], Callable[[], object]]


def cases(data: Path, large: bool) -> Iterator[Case]:
    if not all(map(find_spec, ("torch", "transformers", "timm"))):
        return
    import torch
    from benchmarks import publishers

    torch.set_num_threads(1)
    count = 16 if large else 1  # PyTorch gets them as one batch
    dinov2, bank, whisper = (
        medsys.create("feature", name) for name in ("dinov2", "object-bank", "whisper")
    )
    for name, feature, inputs, publisher in (
        ("DINOv2", dinov2, photos(data, count, dinov2.size), publishers.dinov2),
        (
            "object bank",
            bank,
            photos(data, count, bank.size),
            partial(publishers.object_bank, bank.window),
        ),
        ("Whisper", whisper, sounds(data, count), partial(publishers.whisper, whisper.model)),
    ):
        feature.prepare()
        for precision, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16)):
            ours, peer = partial(describe, feature, inputs), partial(publisher(dtype), inputs)
            yield f"{name}, {count} at once", f"PyTorch {precision}", ours, peer
    siglip, inputs = medsys.create("feature", "siglip"), photos(data, count, 224)
    ours, peer = partial(describe, siglip, inputs), partial(publishers.siglip()[0], inputs)
    yield f"SigLIP, {count} at once", "PyTorch fp32", ours, peer


def describe(feature: Feature, inputs: np.ndarray) -> np.ndarray:
    """Describe each picture, or each row of samples, as a file of its own."""
    need = feature.need
    chunks = (
        Sound(item, need.rate_hz, 0, 0, CHUNK_S)
        if isinstance(need, SoundNeed)
        else Frames(item[None], np.zeros(1), 0, CHUNK_S)
        for item in inputs
    )
    return np.vstack([feature.describe(chunk).values for chunk in chunks])


def photos(data: Path, count: int, size: int) -> np.ndarray:
    need = FrameNeed(1.0, size, fit="square")
    paths = _spread(data / "flowers17", "*/*.jpg", count)
    return np.vstack([next(read_chunks(path, [need]))[need].pixels for path in paths])


def sounds(data: Path, count: int) -> np.ndarray:
    """Return (count, 80000): 5 s of each at 16 kHz."""
    need = SoundNeed(16000)
    paths = _spread(data / "esc10", "*/*.ogg", count)
    return np.stack([np.resize(next(read_chunks(p, [need]))[need].samples, 80000) for p in paths])


def _spread(folder: Path, pattern: str, count: int) -> list[Path]:
    paths = sorted(folder.glob(pattern))
    return paths[:: len(paths) // count][:count]
