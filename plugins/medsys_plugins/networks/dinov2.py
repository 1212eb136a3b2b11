"""DINOv2-small as a graph from one square picture to its class token and patch tokens."""

import numpy as np

from medsys_plugins.networks.catalogue import IMAGENET_MEAN, IMAGENET_STD
from medsys_plugins.networks.graph import Graph
from medsys_plugins.networks.transformer import Affine, Stream

_LAYERS, _WIDTH, _PATCH, _TRAINED_GRID = 12, 384, 14, 37


def build(graph: Graph, size: int, sparse: bool = False) -> None:
    """A `sparse` graph sees and gives only the tokens that its input `kept` lists."""
    tokens = _embed(graph, size)
    if sparse:
        tokens = graph.op("Gather", tokens, graph.input("kept", np.int64, ["tokens"]), axis=1)
    stream = Stream(graph, tokens, _WIDTH, epsilon=1e-6)
    for number in range(_LAYERS):
        layer = f"encoder.layer.{number}"
        qkv = [f"{layer}.attention.attention.{name}" for name in ("query", "key", "value")]
        gains = [graph.tensor(f"{layer}.layer_scale{step}.lambda1") for step in (1, 2)]
        stream.add_layer(
            Affine.join(*(Affine.read(graph, n) for n in qkv)).after_norm(graph, f"{layer}.norm1"),
            Affine.read(graph, f"{layer}.attention.output.dense").scaled(gains[0]),
            Affine.read(graph, f"{layer}.mlp.fc1").after_norm(graph, f"{layer}.norm2"),
            Affine.read(graph, f"{layer}.mlp.fc2").scaled(gains[1]),
        )
    tokens = graph.op("Mul", stream.restore(stream.normalised()), graph.tensor("layernorm.weight"))
    graph.output(graph.op("Add", tokens, graph.tensor("layernorm.bias")))


def _embed(graph: Graph, size: int) -> str:
    grid = size // _PATCH
    pixels = graph.input("pixels", np.uint8, [1, size, size, 3])
    planes = graph.standardise_pixels(pixels, IMAGENET_MEAN, IMAGENET_STD)
    projection = "embeddings.patch_embeddings.projection"
    weight, bias = graph.tensor(f"{projection}.weight"), graph.tensor(f"{projection}.bias")
    patches = graph.op("Conv", planes, weight, bias, strides=[_PATCH, _PATCH])

    positions = graph.tensor("embeddings.position_embeddings")
    trained = positions[0, 1:].T.reshape(1, _WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    resized = graph.op("Resize", trained, "", "", [1, _WIDTH, grid, grid], mode="cubic")
    patches = graph.op("Reshape", graph.op("Add", patches, resized), [1, _WIDTH, -1])
    patches = graph.op("Transpose", patches, perm=[0, 2, 1])
    first = graph.tensor("embeddings.cls_token") + positions[:, :1]
    return graph.op("Concat", first, patches, axis=1)
