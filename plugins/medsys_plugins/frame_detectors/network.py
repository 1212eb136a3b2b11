"""A small temporal convolutional network (Lea et al. 2017), and its training by AdamW.

Its weights are a list: an input layer, residual layers whose dilations double, and an output
layer. Each is a matrix whose last row is the bias. Inputs are (sequences, steps, length).
"""

from collections.abc import Sequence

import numpy as np

Weights = list[np.ndarray]

_PEAK_RATE, _WARM_UP, _WEIGHT_DECAY = 3e-3, 0.15, 0.05
_MOMENTUM, _SMOOTHING = 0.9, 0.999


def initial_weights(
    length: int, channels: int, layers: int, biases: np.ndarray, random: np.random.Generator
) -> Weights:
    def layer(inputs: int, outputs: int, taps: int = 1) -> np.ndarray:
        bound = (taps * inputs) ** -0.5
        return random.uniform(-bound, bound, (inputs + 1, taps * outputs)).astype(np.float32)

    hidden = [layer(channels, channels, taps=3) for _ in range(layers)]
    weights = [layer(length, channels), *hidden, layer(channels, len(biases))]
    weights[-1][-1] = biases
    return weights


def context_steps(weights: Weights) -> int:
    return 2 ** (len(weights) - 2) - 1


def forward(weights: Weights, inputs: np.ndarray, trace: list | None = None) -> np.ndarray:
    """Return the logits. `trace` gathers each layer's input and gate, for `backward`."""
    state = inputs
    for number, layer in enumerate(weights[:-1]):
        update = _affine(state, layer)
        if number:
            update = _gather_taps(update, 2 ** (number - 1))
        if trace is not None:
            trace.append((state, update > 0))
        np.maximum(update, 0, out=update)
        state = np.add(state, update, out=update) if number else update
    if trace is not None:
        trace.append((state, None))
    return _affine(state, weights[-1])


def backward(weights: Weights, trace: Sequence[tuple], slopes: np.ndarray) -> Weights:
    """Return the gradient by each layer, given the loss's slopes by the logits."""
    gradients = [_layer_gradient(trace[-1][0], slopes)]
    by_state = _product(slopes, weights[-1][:-1].T)
    for number in range(len(weights) - 2, 0, -1):
        inputs, gate = trace[number]
        by_taps = _scatter_taps(by_state * gate, 2 ** (number - 1))
        gradients.append(_layer_gradient(inputs, by_taps))
        by_state += _product(by_taps, weights[number][:-1].T)
    inputs, gate = trace[0]
    return [_layer_gradient(inputs, by_state * gate), *gradients[::-1]]


class AdamW:
    """Changes weights in place (Loshchilov and Hutter 2019), at a rate that rises and falls."""

    def __init__(self, weights: Weights, updates: int) -> None:
        self._values = np.concatenate([layer.ravel() for layer in weights])
        parts = np.split(self._values, np.cumsum([layer.size for layer in weights])[:-1])
        self.weights = [part.reshape(one.shape) for part, one in zip(parts, weights, strict=True)]
        self._mean, self._square = np.zeros((2, len(self._values)), np.float32)
        self._done, self._updates = 0, updates

    def update(self, gradients: Weights) -> None:
        gradient = np.concatenate([layer.ravel() for layer in gradients])
        self._done += 1
        phase = np.interp(self._done / (self._updates + 1), [0, _WARM_UP, 1], [0, 0.5, 1])
        rate = float(_PEAK_RATE * np.sin(np.pi * phase) ** 2)
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _SMOOTHING) * (gradient * gradient - self._square)
        spread = np.sqrt(self._square / (1 - _SMOOTHING**self._done)) + 1e-8
        self._values *= 1 - rate * _WEIGHT_DECAY
        self._values -= rate / (1 - _MOMENTUM**self._done) * self._mean / spread


def _product(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (values.reshape(-1, values.shape[2]) @ matrix).reshape(*values.shape[:2], -1)


def _affine(values: np.ndarray, layer: np.ndarray) -> np.ndarray:
    outputs = _product(values, layer[:-1])
    outputs += layer[-1]
    return outputs


def _layer_gradient(inputs: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    inputs, slopes = (one.reshape(-1, one.shape[2]) for one in (inputs, slopes))
    return np.vstack([inputs.T @ slopes, np.ones(len(slopes), slopes.dtype) @ slopes])


def _gather_taps(taps: np.ndarray, dilation: int) -> np.ndarray:
    """Add to each step what the steps `dilation` before and after it have computed for it."""
    channels = taps.shape[2] // 3
    total = taps[..., :channels].copy()
    total[:, dilation:] += taps[:, :-dilation, channels : 2 * channels]
    total[:, :-dilation] += taps[:, dilation:, 2 * channels :]
    return total


def _scatter_taps(slopes: np.ndarray, dilation: int) -> np.ndarray:
    channels = slopes.shape[2]
    taps = np.zeros((*slopes.shape[:2], 3 * channels), slopes.dtype)
    taps[..., :channels] = slopes
    taps[:, :-dilation, channels : 2 * channels] = slopes[:, dilation:]
    taps[:, dilation:, 2 * channels :] = slopes[:, :-dilation]
    return taps
