"""A small writer of ONNX graphs, in which a value is its name."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_FUSED_DOMAIN = "com.microsoft"
# x86 processors without VNNI add pairs of byte products in 16 bits, which larger weights overflow.
_LARGEST_WEIGHT = 64


class Graph:
    """Collects operators over the published tensors, which `tensor(name)` reads one at a time."""

    def __init__(self, tensor: Callable[[str], np.ndarray], int8: bool) -> None:
        self.tensor = tensor
        self.int8 = int8
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED_DOMAIN, 1)]
        self._model = helper.make_model(
            helper.make_graph([], "network", [], []), opset_imports=opsets, ir_version=9
        )
        self._graph = self._model.graph

    def input(self, name: str, dtype: type, shape: list[int | str]) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, value: str) -> None:
        self._graph.output.append(
            helper.make_tensor_value_info(value, onnx.TensorProto.FLOAT, None)
        )

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add an operator, whose inputs are values or constants, and return its result."""
        return self.ops(1, kind, *inputs, **attributes)[0]

    def ops(self, results: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"{kind}_{len(self._graph.node)}_{number}" for number in range(results)]
        self._graph.node.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def fused(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Add one of onnxruntime's own operators."""
        return self.op(kind, *inputs, domain=_FUSED_DOMAIN, **attributes)

    def linear(self, value: str, weight: np.ndarray, bias: np.ndarray, peaky: bool = False) -> str:
        """Return `value @ weight + bias`.

        In int8, all rows of `value` share one range, unless it is `peaky`: an activation's output,
        of which a few rows may be far higher than the rest.
        """
        if not self.int8:
            return self.op("Add", self.op("MatMul", value, weight), bias)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = np.round(weight / scale).astype(np.int8)
        if not peaky:
            return self.fused("DynamicQuantizeMatMul", value, rounded, scale, "", bias)
        peaks = self.op("Max", self.op("ReduceMax", value, [-1]), 1.0)
        product = self.fused("DynamicQuantizeMatMul", self.op("Div", value, peaks), rounded, scale)
        return self.op("Add", self.op("Mul", product, peaks), bias)

    def standardise_pixels(
        self, pixels: str, mean: tuple[float, ...], std: tuple[float, ...]
    ) -> str:
        """Turn (n, height, width, 3) bytes into standardised (n, 3, height, width) floats."""
        planes = self.op("Transpose", pixels, perm=[0, 3, 1, 2])
        planes = self.op("Cast", planes, to=onnx.TensorProto.FLOAT)
        planes = self.op("Sub", planes, 255 * np.reshape(mean, (3, 1, 1)))
        return self.op("Mul", planes, 1 / (255 * np.reshape(std, (3, 1, 1))))

    def save(self, path: Path) -> None:
        path.write_bytes(self._model.SerializeToString())

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        if array.dtype.kind == "f":
            array = array.astype(np.float32, copy=False)
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
