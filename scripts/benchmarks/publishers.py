"""The publishers' own PyTorch networks, giving the same descriptors as the built-in features.

Needs torch, transformers and timm, which medsys itself never imports.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from medsys_plugins.networks import catalogue
from medsys_plugins.networks.store import download

Describe = Callable[[np.ndarray], np.ndarray]


def dinov2(dtype: torch.dtype = torch.float32) -> Describe:
    """Return a function from pictures (n, size, size, 3) to class token and mean patch."""
    from transformers import Dinov2Model

    model = _load(Dinov2Model, catalogue.DINOV2, dtype)

    @torch.inference_mode()
    def describe(pixels: np.ndarray) -> np.ndarray:
        tokens = model(_planes(pixels).to(dtype)).last_hidden_state.float()
        return torch.hstack([tokens[:, 0], tokens[:, 1:].mean(1)]).numpy()

    return describe


def siglip() -> tuple[Describe, Callable[[str], np.ndarray]]:
    """Return functions from pictures, and from a text, to embeddings of length one."""
    from transformers import AutoTokenizer, SiglipModel

    weights = catalogue.SIGLIP
    model = _load(SiglipModel, weights, torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(weights.repo, revision=weights.revision)

    @torch.inference_mode()
    def describe(pixels: np.ndarray) -> np.ndarray:
        planes = (torch.tensor(pixels) / 127.5 - 1).movedim(3, 1)
        return torch.nn.functional.normalize(model.vision_model(planes).pooler_output).numpy()

    @torch.inference_mode()
    def read(text: str) -> np.ndarray:
        ids = tokenizer([text], padding="max_length", max_length=64, return_tensors="pt").input_ids
        return torch.nn.functional.normalize(model.text_model(ids).pooler_output)[0].numpy()

    return describe, read


def object_bank(window: int, dtype: torch.dtype = torch.float32) -> Describe:
    """Return a function from pictures to the weighted maxima of 1 + 4 + 16 regions."""
    import timm
    from safetensors.torch import load_file
    from torch.nn import functional

    model = timm.create_model("mobilenetv3_large_100").eval()
    model.load_state_dict(load_file(download(catalogue.MOBILENET, "model.safetensors")))
    model.to(dtype, memory_format=torch.channels_last)

    @torch.inference_mode()
    def describe(pixels: np.ndarray) -> np.ndarray:
        cells = model.forward_features(_planes(pixels).to(dtype))
        cells = functional.avg_pool2d(cells, window, 1, window // 2, count_include_pad=False)
        logits = model.classifier(model.act2(model.conv_head(cells)).movedim(1, 3)).movedim(3, 1)
        levels = [functional.adaptive_max_pool2d(logits.float(), n) / n for n in (1, 2, 4)]
        return torch.hstack([level.movedim(1, 3).flatten(1) for level in levels]).numpy()

    return describe


def whisper(size: str, dtype: torch.dtype = torch.float32) -> Describe:
    """Return a function from windows (n, 80000) of 16 kHz sound to each half second's layers."""
    from transformers import WhisperFeatureExtractor, WhisperModel

    weights = catalogue.WHISPER[size]
    extractor = WhisperFeatureExtractor.from_pretrained(weights.repo, revision=weights.revision)
    encoder = _load(WhisperModel, weights, dtype).encoder
    # The encoder insists on 30 s, so cut its table of positions to 5 s.
    encoder.config.max_source_positions = 250
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(
        encoder.embed_positions.weight[:250]
    )
    layers: list[torch.Tensor] = []
    for layer in encoder.layers:
        layer.register_forward_hook(lambda _module, _inputs, tokens: layers.append(tokens))

    @torch.inference_mode()
    def describe(windows: np.ndarray) -> np.ndarray:
        mel = extractor(list(windows), sampling_rate=16000, max_length=80000, return_tensors="pt")
        layers.clear()
        encoder(mel.input_features.to(dtype))
        tokens = torch.cat([torch.layer_norm(each.float(), each.shape[2:]) for each in layers], 2)
        return tokens.reshape(-1, 25, tokens.shape[2]).mean(1).numpy()

    return describe


def _load(cls: Any, weights: catalogue.Weights, dtype: torch.dtype) -> Any:
    """Load with PyTorch's own operators; by default, others may be fetched from the hub."""
    return cls.from_pretrained(
        weights.repo, revision=weights.revision, dtype=dtype, use_kernels=False
    )


def _planes(pixels: np.ndarray) -> torch.Tensor:
    mean, std = torch.tensor(catalogue.IMAGENET_MEAN), torch.tensor(catalogue.IMAGENET_STD)
    return ((torch.tensor(pixels) / 255 - mean) / std).movedim(3, 1)
