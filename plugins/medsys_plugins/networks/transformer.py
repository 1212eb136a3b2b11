"""The pre-norm transformer layer that the built-in networks share, arranged for 8-bit products."""

from dataclasses import dataclass

import numpy as np

from medsys_plugins.networks.graph import Graph

_HEAD_WIDTH = 64


@dataclass(frozen=True)
class Affine:
    """The map `x @ weight + bias`."""

    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def read(cls, graph: Graph, name: str, has_bias: bool = True) -> "Affine":
        weight = graph.tensor(f"{name}.weight").T
        bias = graph.tensor(f"{name}.bias") if has_bias else np.zeros_like(weight[0])
        return cls(weight, bias)

    @classmethod
    def join(cls, *parts: "Affine") -> "Affine":
        return cls(np.hstack([p.weight for p in parts]), np.hstack([p.bias for p in parts]))

    def after_norm(self, graph: Graph, name: str) -> "Affine":
        """Absorb the gain and shift of the layer norm that comes before."""
        gain, shift = graph.tensor(f"{name}.weight"), graph.tensor(f"{name}.bias")
        return Affine(gain[:, None] * self.weight, shift @ self.weight + self.bias)

    def scaled(self, gain: np.ndarray) -> "Affine":
        return Affine(self.weight * gain, self.bias * gain)


class Stream:
    """The tokens that pass from layer to layer, held in a rotated basis.

    A few channels of these networks are far larger than the rest, which wastes most of an 8-bit
    range. An orthogonal change of basis spreads them evenly and folds into the weights, so it
    costs nothing (Ashkboos et al. 2024, QuaRot). Ours leaves the direction of all ones in place,
    and so commutes with a layer norm that has no gain.
    """

    def __init__(
        self, graph: Graph, tokens: str, width: int, epsilon: float, gelu: str = "none"
    ) -> None:
        self._graph, self._width, self._epsilon = graph, width, epsilon
        self._gelu = {} if gelu == "none" else {"approximate": gelu}
        self._basis = _mixing_basis(width)
        self._tokens = graph.op("MatMul", tokens, self._basis)

    def add_layer(self, qkv: Affine, merge: Affine, expand: Affine, contract: Affine) -> None:
        graph = self._graph
        parts = graph.ops(3, "Split", self._read(qkv), axis=2, num_outputs=3)
        heads = self._width // _HEAD_WIDTH
        self._write(graph.fused("MultiHeadAttention", *parts, num_heads=heads), merge)
        self._write(graph.op("Gelu", self._read(expand), **self._gelu), contract, peaky=True)

    def normalised(self) -> str:
        """Return the tokens with mean 0 and variance 1, in the stream's basis."""
        ones = np.ones(self._width)
        return self._graph.op("LayerNormalization", self._tokens, ones, epsilon=self._epsilon)

    def restore(self, tokens: str) -> str:
        """Return tokens, or means of them, in the publisher's basis."""
        return self._graph.op("MatMul", tokens, self._basis.T)

    def _read(self, layer: Affine) -> str:
        return self._graph.linear(self.normalised(), self._basis.T @ layer.weight, layer.bias)

    def _write(self, value: str, layer: Affine, peaky: bool = False) -> None:
        weight, bias = layer.weight @ self._basis, layer.bias @ self._basis
        update = self._graph.linear(value, weight, bias, peaky)
        self._tokens = self._graph.op("Add", self._tokens, update)


def _mixing_basis(width: int) -> np.ndarray:
    """Return a fixed, dense, orthogonal matrix that maps the vector of ones to itself."""
    first, second = np.random.RandomState(0).standard_normal((2, width, width))  # a frozen stream
    first[:, 0] = second[:, 0] = 1
    bases = [q * np.sign(np.diag(r)) for q, r in map(np.linalg.qr, (first, second))]
    return (bases[0] @ bases[1].T).astype(np.float32)
