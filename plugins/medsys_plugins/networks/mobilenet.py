"""MobileNetV3-Large as a graph from a picture of any size to (1, rows, columns, 1000) logits."""

import numpy as np

from medsys_plugins.networks.catalogue import IMAGENET_MEAN, IMAGENET_STD
from medsys_plugins.networks.graph import Graph

# MobileNetV3-Large's stages: blocks, the first one's stride, activation, squeeze and excitation.
_STAGES = (
    (2, 2, "Relu", False),
    (3, 2, "Relu", True),
    (4, 2, "HardSwish", False),
    (2, 1, "HardSwish", True),
    (3, 2, "HardSwish", True),
)


def build(graph: Graph, window: int) -> None:
    """The classifier sees the mean of `window` x `window` cells where it saw the whole picture."""
    pixels = graph.input("pixels", np.uint8, [1, "height", "width", 3])
    value = graph.standardise_pixels(pixels, IMAGENET_MEAN, IMAGENET_STD)
    value = graph.op("HardSwish", _conv(graph, value, "conv_stem", "bn1", stride=2))
    inner = graph.op("Relu", _conv(graph, value, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
    value = graph.op("Add", value, _conv(graph, inner, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))

    for stage, (blocks, stride, activation, excited) in enumerate(_STAGES, start=1):
        for block in range(blocks):
            name = f"blocks.{stage}.{block}"
            inner = graph.op(activation, _conv(graph, value, f"{name}.conv_pw", f"{name}.bn1"))
            inner = _conv(graph, inner, f"{name}.conv_dw", f"{name}.bn2", 1 if block else stride)
            inner = graph.op(activation, inner)
            if excited:
                inner = _excite(graph, inner, f"{name}.se")
            inner = _conv(graph, inner, f"{name}.conv_pwl", f"{name}.bn3")
            value = graph.op("Add", value, inner) if block else inner

    value = graph.op("HardSwish", _conv(graph, value, "blocks.6.0.conv", "blocks.6.0.bn1"))
    value = graph.op("AveragePool", value, kernel_shape=[window] * 2, pads=[window // 2] * 4)
    value = graph.op("Transpose", value, perm=[0, 2, 3, 1])
    value = graph.op("HardSwish", _dense(graph, value, "conv_head"))
    graph.output(_dense(graph, value, "classifier"))


def _conv(graph: Graph, value: str, name: str, norm: str, stride: int = 1) -> str:
    """Add a convolution with its batch norm folded in."""
    weight = graph.tensor(f"{name}.weight")
    gain = graph.tensor(f"{norm}.weight") / np.sqrt(graph.tensor(f"{norm}.running_var") + 1e-5)
    bias = graph.tensor(f"{norm}.bias") - gain * graph.tensor(f"{norm}.running_mean")
    return graph.op(
        "Conv",
        value,
        weight * gain[:, None, None, None],
        bias,
        strides=[stride] * 2,
        pads=[weight.shape[2] // 2] * 4,
        group=len(weight) if name.endswith("_dw") else 1,
    )


def _pointwise(graph: Graph, value: str, name: str) -> str:
    return graph.op("Conv", value, graph.tensor(f"{name}.weight"), graph.tensor(f"{name}.bias"))


def _dense(graph: Graph, value: str, name: str) -> str:
    """Add a 1 x 1 convolution of channels-last cells, as a matrix product."""
    weight = graph.tensor(f"{name}.weight").squeeze().T
    return graph.linear(value, weight, graph.tensor(f"{name}.bias"), peaky=True)


def _excite(graph: Graph, value: str, name: str) -> str:
    gate = _pointwise(graph, graph.op("GlobalAveragePool", value), f"{name}.conv_reduce")
    gate = _pointwise(graph, graph.op("Relu", gate), f"{name}.conv_expand")
    return graph.op("Mul", value, graph.op("HardSigmoid", gate, alpha=1 / 6, beta=0.5))
