"""SigLIP's two towers as graphs: from one picture, or from some texts' tokens, to embeddings."""

import numpy as np

from medsys_plugins.networks.graph import Graph
from medsys_plugins.networks.transformer import Affine, Stream

PICTURE, TEXT = 0, 1
SIZE, TOKENS, WIDTH = 224, 64, 768

_LAYERS, _PATCH, _HEADS, _EPSILON = 12, 16, 12, 1e-6


def build(graph: Graph, tower: int) -> None:
    graph.output(graph.op("LpNormalization", _text(graph) if tower == TEXT else _picture(graph)))


def _picture(graph: Graph) -> str:
    pixels = graph.input("pixels", np.uint8, [1, SIZE, SIZE, 3])
    planes = graph.standardise_pixels(pixels, (0.5,) * 3, (0.5,) * 3)
    weight, bias = (
        graph.tensor(f"vision_model.embeddings.patch_embedding.{n}") for n in ("weight", "bias")
    )
    patches = graph.op("Conv", planes, weight, bias, strides=[_PATCH, _PATCH])
    patches = graph.op("Transpose", graph.op("Reshape", patches, [1, WIDTH, -1]), perm=[0, 2, 1])
    tokens = _norm(graph, _encode(graph, "vision_model", patches), "vision_model.post_layernorm")
    return _attend(graph, tokens, "vision_model.head")


def _attend(graph: Graph, tokens: str, head: str) -> str:
    """Pool by one learned query. It is constant, so it folds into the keys' weights."""
    weights = np.split(graph.tensor(f"{head}.attention.in_proj_weight"), 3)
    biases = np.split(graph.tensor(f"{head}.attention.in_proj_bias"), 3)
    query = (weights[0] @ graph.tensor(f"{head}.probe").ravel() + biases[0]).reshape(_HEADS, -1)
    keys, values = (weight.reshape(_HEADS, -1, WIDTH) for weight in weights[1:])
    toward = np.einsum("hd,hdw->wh", query, keys) / np.sqrt(query.shape[1])
    shares = graph.op("Softmax", graph.op("MatMul", tokens, toward), axis=1)
    means = graph.op("MatMul", graph.op("Transpose", shares, perm=[0, 2, 1]), tokens)
    heads = graph.op(
        "MatMul", graph.op("Reshape", means, [_HEADS, 1, WIDTH]), values.swapaxes(1, 2)
    )
    pooled = graph.op("Add", graph.op("Reshape", heads, [1, WIDTH]), biases[2])
    pooled = _exact(graph, pooled, f"{head}.attention.out_proj")
    hidden = _exact(graph, _norm(graph, pooled, f"{head}.layernorm"), f"{head}.mlp.fc1")
    hidden = graph.op("Gelu", hidden, approximate="tanh")
    return graph.op("Add", pooled, _exact(graph, hidden, f"{head}.mlp.fc2"))


def _text(graph: Graph) -> str:
    ids = graph.input("ids", np.int64, ["texts", TOKENS])
    words = graph.op("Gather", graph.tensor("text_model.embeddings.token_embedding.weight"), ids)
    last = graph.op("Gather", _encode(graph, "text_model", words), TOKENS - 1, axis=1)
    return _exact(graph, _norm(graph, last, "text_model.final_layer_norm"), "text_model.head")


def _encode(graph: Graph, tower: str, tokens: str) -> str:
    tokens = graph.op("Add", tokens, graph.tensor(f"{tower}.embeddings.position_embedding.weight"))
    stream = Stream(graph, tokens, WIDTH, _EPSILON, gelu="tanh")
    for number in range(_LAYERS):
        layer = f"{tower}.encoder.layers.{number}"
        qkv = Affine.join(*(Affine.read(graph, f"{layer}.self_attn.{n}_proj") for n in "qkv"))
        stream.add_layer(
            qkv.after_norm(graph, f"{layer}.layer_norm1"),
            Affine.read(graph, f"{layer}.self_attn.out_proj"),
            Affine.read(graph, f"{layer}.mlp.fc1").after_norm(graph, f"{layer}.layer_norm2"),
            Affine.read(graph, f"{layer}.mlp.fc2"),
        )
    return stream.restore(stream.normalised())


def _norm(graph: Graph, value: str, name: str) -> str:
    gain, shift = graph.tensor(f"{name}.weight"), graph.tensor(f"{name}.bias")
    return graph.op("LayerNormalization", value, gain, shift, epsilon=_EPSILON)


def _exact(graph: Graph, value: str, name: str) -> str:
    layer = Affine.read(graph, name)
    return graph.op("Add", graph.op("MatMul", value, layer.weight), layer.bias)
