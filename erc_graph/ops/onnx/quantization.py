"""Linear layers in int8. Each token has a scale of its own, so none affects another's rounding."""

import math
from functools import cache

import numpy as np
from onnx import TensorProto
from scipy.linalg import hadamard

from ...portable.encoder import open_session
from .builder import Builder

_BLOCK = 16


@cache
def has_int8() -> bool:
    """Whether this processor multiplies whole bytes exactly, as those that do it fast do."""
    graph = Builder()
    found = graph.finish({"exact": (graph("Cast", _is_exact(graph), to=TensorProto.FLOAT), [])})
    return bool(open_session(found).run(None, {})[0])


def _is_exact(graph: Builder) -> str:
    """An x86 processor without VNNI adds pairs of products in 16 bits, and saturates."""
    row, column = np.full((4, 4), 255, np.uint8), np.full((4, 4), 127, np.int8)
    least = graph("ReduceMin", graph("MatMulInteger", row, column), keepdims=0)
    return graph("Equal", least, np.int32(4 * 255 * 127))


class Int8Products:
    """Adds quantised linear layers to a graph that has a row for each of `tokens`.

    Where whole bytes would saturate, the graph finds that out as it loads and uses 7 bits.
    """

    def __init__(self, graph: Builder, tokens: str) -> None:
        self.graph = graph
        middle = graph("Where", _is_exact(graph), np.float32(128), np.float32(64))
        self.step = graph("Reciprocal", graph("Sub", middle, np.float32(1)))
        self.zero = graph("Cast", middle, to=TensorProto.UINT8)
        self.zeros = graph("Expand", self.zero, graph("Shape", tokens))

    def __call__(self, x: str, weight: np.ndarray) -> str:
        """`x @ weight.T`."""
        graph, steps = self.graph, _floored(np.abs(weight).max(1), 0) / 127
        whole = np.rint(weight / steps[:, None]).astype(np.int8)
        largest = graph("Max", graph("ReduceMax", graph("Abs", x), [1]), np.float32(1e-20))
        scale = graph("Mul", largest, self.step)
        x = graph("QuantizeLinear", x, graph("Squeeze", scale, [1]), self.zeros, axis=0)
        x = graph(".MatMulIntegerToFloat", x, whole.T, np.float32(1), steps, self.zero)
        return graph("Mul", x, scale)


def evened_out(
    graph: Builder, x: str, weight: np.ndarray, bias: np.ndarray, sample: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray]:
    """The input, weight and bias of the same layer, made easier to round. `sample` is a usual `x`.

    A few of a transformer's channels are far larger than the rest, and would take all 8 bits. So
    each is centred and balanced against its weights, as in SmoothQuant, and then mixed with its
    neighbours by a Hadamard matrix, as in QuaRot.
    """
    width = weight.shape[1]
    block = math.gcd(width, _BLOCK)
    mixing = hadamard(block, np.float32) / np.float32(math.sqrt(block))
    mean, spread, size = sample.mean(0), sample.std(0), np.linalg.norm(weight, axis=0)
    gain = np.sqrt(_floored(size) / _floored(spread))
    x = graph("Reshape", graph("Mul", graph("Sub", x, mean), gain), [-1, block])
    x = graph("Reshape", graph("MatMul", x, mixing), [-1, width])
    mixed = (weight / gain).reshape(-1, block) @ mixing
    return x, mixed.reshape(weight.shape), bias + weight @ mean


def _floored(sizes: np.ndarray, share: float = 0.1) -> np.ndarray:
    """A channel that is silent in the sample need not be so elsewhere."""
    return np.maximum(sizes, share * np.median(sizes) + np.float32(1e-20))
