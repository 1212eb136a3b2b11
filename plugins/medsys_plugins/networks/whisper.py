"""Whisper's encoder as a graph from a log-mel spectrogram of any length to every layer's tokens."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from medsys_plugins.networks.graph import Graph
from medsys_plugins.networks.transformer import Affine, Stream

_LAYERS_BY_WIDTH = {384: 4, 512: 6}


def build(graph: Graph, layer: int = 0) -> None:
    """The output is (layers, groups, width): tokens averaged by each row of `pooling`.

    Given `layer`, counted from 1, the graph ends there and gives its tokens, (1, tokens, width).
    """
    mel = graph.input("mel", np.float32, [1, 80, "frames"])
    if layer:
        stream = next(islice(_layers(graph, mel), layer - 1, None))
        graph.output(stream.restore(stream.normalised()))
        return
    pooling, pooled = graph.input("pooling", np.float32, ["groups", "tokens"]), []
    for stream in _layers(graph, mel):
        pooled.append(graph.op("MatMul", pooling, stream.normalised()))
    graph.output(stream.restore(graph.op("Concat", *pooled, axis=0)))


def _layers(graph: Graph, value: str) -> Iterator[Stream]:
    """Add one layer after another, and yield the tokens after each."""
    for name, stride in (("model.encoder.conv1", 1), ("model.encoder.conv2", 2)):
        weight, bias = graph.tensor(f"{name}.weight"), graph.tensor(f"{name}.bias")
        value = graph.op(
            "Gelu", graph.op("Conv", value, weight, bias, pads=[1, 1], strides=[stride])
        )
    positions = graph.tensor("model.encoder.embed_positions.weight")
    width = positions.shape[1]
    used = graph.op("Slice", positions, [0], graph.op("Shape", value, start=2))
    tokens = graph.op("Add", graph.op("Transpose", value, perm=[0, 2, 1]), used)

    stream = Stream(graph, tokens, width, epsilon=1e-5)
    for number in range(_LAYERS_BY_WIDTH[width]):
        layer = f"model.encoder.layers.{number}"
        qkv = [Affine.read(graph, f"{layer}.self_attn.{n}_proj", has_bias=n != "k") for n in "qkv"]
        stream.add_layer(
            Affine.join(*qkv).after_norm(graph, f"{layer}.self_attn_layer_norm"),
            Affine.read(graph, f"{layer}.self_attn.out_proj"),
            Affine.read(graph, f"{layer}.fc1").after_norm(graph, f"{layer}.final_layer_norm"),
            Affine.read(graph, f"{layer}.fc2"),
        )
        yield stream
