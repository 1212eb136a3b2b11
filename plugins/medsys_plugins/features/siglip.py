"""Appearance, in one space with written descriptions."""

import shutil
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from medsys.contracts.features import Descriptors, FrameNeed, Frames, TextFeature
from medsys.contracts.parameters import NonNegative, Positive
from medsys.errors import UsageError
from medsys_plugins.features.stills import run_frames
from medsys_plugins.networks.catalogue import SIGLIP
from medsys_plugins.networks.feature import NetworkFeature
from medsys_plugins.networks.store import Network, download, stored

_PICTURE_TOWER, _TEXT_TOWER = 0, 1
_SIZE, _PATCH, _TOKENS, _END_OF_TEXT = 224, 16, 64, 1
_TEMPLATES = ("{}", "a photo of {}", "this is a photo of {}", "a video of {}")
_FOILS = (
    "something", "nothing", "an object", "a texture", "a blank screen", "noise", "darkness",
    "text", "a drawing", "a room", "an empty room", "a corridor", "a shop", "a street", "a yard",
    "a building", "a landscape", "a forest", "water", "the sky", "grass", "a plant", "an animal",
    "food", "furniture", "a vehicle", "a person", "a face", "people standing", "people walking",
    "people sitting", "a crowd",
)  # fmt: skip


@dataclass
class SiglipFeature(NetworkFeature[Frames], TextFeature[Frames]):
    """SigLIP's embedding of each frame, which descriptions can be compared with (Zhai et al. 2023).

    Frames are squeezed to 224 x 224; `still_levels` is as for `dinov2`. A text is embedded in a
    few phrasings, which are averaged. The text tower is loaded only for that.
    """

    keep = True
    length = 768
    sharpness = 117.3  # the published weights' own
    foils = _FOILS

    every_s: Positive = 1.0
    still_levels: NonNegative = 3.0
    int8: bool = True

    @property
    def need(self) -> FrameNeed:
        return FrameNeed(self.every_s, _SIZE, fit="square")

    @property
    def network(self) -> Network:
        return Network(SIGLIP, "siglip", (_PICTURE_TOWER,), self.int8)

    def describe(self, chunk: Frames) -> Descriptors:
        rows = run_frames(chunk.pixels, self.network, self.still_levels, _PATCH)
        return Descriptors(np.stack(list(rows)), chunk.times_s)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([_foils()[text] if text in _FOILS else _embed(text) for text in texts])


@cache
def _foils() -> dict[str, np.ndarray]:
    """They are embedded once on each machine."""

    def write(path: Any) -> None:
        with path.open("wb") as file:
            np.save(file, np.stack([_embed(text) for text in _FOILS]))

    version = zlib.crc32(repr((_FOILS, _TEMPLATES)).encode())
    path = stored(f"siglip-{SIGLIP.revision[:8]}-foils-{version:08x}.npy", write)
    return dict(zip(_FOILS, np.load(path), strict=True))


@lru_cache(maxsize=1024)
def _embed(text: str) -> np.ndarray:
    plain, *others = (_tokenizer().encode(template.format(text)).ids for template in _TEMPLATES)
    if len(plain) > _TOKENS:
        raise UsageError(
            f"the description {text[:40]!r}… has {len(plain)} tokens, and the network reads "
            f"{_TOKENS} (about 50 words); shorten it"
        )
    if len(plain) == 1:
        raise UsageError(f"the description {text!r} has no words")
    network = Network(SIGLIP, "siglip", (_TEXT_TOWER,), int8=False)
    fitting = [ids for ids in (plain, *others) if len(ids) <= _TOKENS]
    padded = np.array([ids + [_END_OF_TEXT] * (_TOKENS - len(ids)) for ids in fitting], np.int64)
    mean = network.run(ids=padded).mean(axis=0)
    return mean / np.linalg.norm(mean)


@cache
def _tokenizer() -> Any:
    from tokenizers import Tokenizer

    name = f"siglip-{SIGLIP.revision[:8]}-tokenizer.json"
    path = stored(name, lambda draft: shutil.copyfile(download(SIGLIP, "tokenizer.json"), draft))
    return Tokenizer.from_file(str(path)).compile()
