"""A BERT-like encoder as an ONNX graph that reads one window.

It is written out, since a fast run does this whenever it loads, and tracing takes many seconds.
"""

import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper
from torch.nn import LayerNorm, Linear

from ..window_reader import WindowReader
from .builder import Builder, Shape
from .quantization import Int8Products, evened_out, has_int8

# An encoder no wider than this loses little to rounding, and a sixth of its speed to `evened_out`.
_NARROW = 384
_ACTIVATIONS = {"gelu": ".BiasGelu", "gelu_new": ".FastGelu", "gelu_pytorch_tanh": ".FastGelu"}


def is_supported(config: Mapping[str, Any]) -> bool:
    """Whether there is a graph here for a model that `WindowReader` takes."""
    return _activation(config) in _ACTIVATIONS


def gains_by_int8(config: Mapping[str, Any], device: object) -> bool:
    return str(device) == "cpu" and is_supported(config) and has_int8()


def graph_version() -> bytes:
    """Changes with anything that shapes a graph."""
    sources = sorted(files(__package__).iterdir(), key=str)
    return hashlib.sha256(
        b"".join(each.read_bytes() for each in sources if each.is_file())
    ).digest()


def encoder_graph(
    reader: WindowReader, past_only: bool, layers: Sequence[int] = (), int8: bool = True
) -> bytes:
    """The graph that `portable.OnnxEncoder` runs. The arguments are those of `reader.read`."""
    graph, transformer = Builder(), reader.transformer
    tokens, positions = (graph.input(name, np.int64, ["new"]) for name in ("tokens", "positions"))
    samples = _samples(reader) if int8 and transformer.config.hidden_size > _NARROW else {}
    products = Int8Products(graph, tokens) if int8 else None
    writer = _Writer(graph, products, samples, transformer.config, past_only)
    states = [writer.embeddings(transformer, tokens, positions, reader.first_position)]
    for block in reader.blocks:
        states.append(writer.block(states[-1], block))
    about = {"tokenizer": reader.tokenizer.tokenizer.to_str(), "window": str(reader.tokenizer.size)}
    helper.set_model_props(graph.model, about)
    mean = graph("Mean", *(states[layer] for layer in layers or [-1]))
    return graph.finish({"states": (mean, ["new", transformer.config.hidden_size])} | writer.kept)


class _Writer:
    def __init__(
        self,
        graph: Builder,
        int8: Int8Products | None,
        samples: Mapping[Linear, np.ndarray],
        config: Any,
        past_only: bool,
    ) -> None:
        self.graph, self.int8, self.samples, self.config = graph, int8, samples, config
        self.mask = graph.input("mask", np.float32, ["new", "all"]) if past_only else ""
        self.kept: dict[str, tuple[str, Shape]] = {}

    def embeddings(self, transformer: Any, tokens: str, positions: str, first: int) -> str:
        graph, tables = self.graph, transformer.embeddings
        words, places = _array(tables.word_embeddings.weight), tables.position_embeddings.weight
        if hasattr(tables, "token_type_embeddings"):
            places = places + tables.token_type_embeddings.weight[0]
        x = graph("Gather", words.astype(np.float16) if self.int8 else words, tokens)
        x = graph("Cast", x, to=TensorProto.FLOAT)
        x = self.norm(tables.LayerNorm, x, graph("Gather", _array(places[first:]), positions))
        if hasattr(transformer, "embeddings_project"):
            return graph("Add", *self.linear(x, transformer.embeddings_project))
        return x

    def block(self, x: str, block: torch.nn.Module) -> str:
        query, key, value, out, up, down = _parts(block, Linear)
        first, second = _parts(block, LayerNorm)
        attended = self.attention(*self.linear(x, query, key, value))
        x = self.norm(first, x, *self.linear(attended, out))
        wide = self.graph(_ACTIVATIONS[_activation(vars(self.config))], *self.linear(x, up))
        return self.norm(second, x, *self.linear(wide, down))

    def attention(self, projected: str, bias: np.ndarray) -> str:
        graph, heads = self.graph, self.config.num_attention_heads
        size = self.config.hidden_size // heads
        every = graph("Reshape", graph("Add", projected, bias), [1, -1, 3 * heads, size])
        every = graph("Transpose", every, perm=[0, 2, 1, 3])
        query, key, value = graph.several(3, "Split", every, axis=1, num_outputs=3)
        if self.mask:
            key, value = (self.after_past(each, heads, size) for each in (key, value))
        scores = graph(".FusedMatMul", query, key, transB=1, alpha=size**-0.5)
        weights = graph("Softmax", graph("Add", scores, self.mask) if self.mask else scores)
        mixed = graph("Transpose", graph("MatMul", weights, value), perm=[0, 2, 1, 3])
        return graph("Reshape", mixed, [-1, heads * size])

    def after_past(self, new: str, heads: int, size: int) -> str:
        past = self.graph.input(f"past{len(self.kept)}", np.float32, [1, heads, "seen", size])
        joined = self.graph("Concat", past, new, axis=2)
        self.kept[f"kept{len(self.kept)}"] = joined, [1, heads, "all", size]
        return joined

    def linear(self, x: str, *layers: Linear) -> tuple[str, np.ndarray]:
        """The layers side by side, and their bias, which the next operator adds in passing."""
        weight = np.concatenate([_array(layer.weight) for layer in layers])
        bias = np.concatenate([_array(layer.bias) for layer in layers])
        if self.samples:
            x, weight, bias = evened_out(self.graph, x, weight, bias, self.samples[layers[0]])
        return self.int8(x, weight) if self.int8 else self.graph("MatMul", x, weight.T), bias

    def norm(self, layer: LayerNorm, skip: str, x: str, *bias: np.ndarray) -> str:
        graph, affine = self.graph, (_array(layer.weight), _array(layer.bias))
        total = graph("Add", skip, graph("Add", x, *bias) if bias else x)
        # ONNX Runtime's fused SkipLayerNormalization takes five times as long.
        return graph("LayerNormalization", total, *affine, epsilon=layer.eps)


def _samples(reader: WindowReader) -> dict[Linear, np.ndarray]:
    """What each linear layer is given in one made-up conversation, the same for all data."""
    lines = files(__package__).joinpath("sample.txt").read_text("utf-8").splitlines()
    samples: dict[Linear, np.ndarray] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda layer, x: samples.update({layer: _array(x[0][0])}))
        for layer in _parts(reader.transformer, Linear)
    ]
    try:
        with torch.no_grad():
            reader.read([next(reader.tokenizer.windows(lines, [len(lines)], False))], False)
    finally:
        for hook in hooks:
            hook.remove()
    return samples


def _activation(config: Mapping[str, Any]) -> str:
    return config.get("hidden_act") or config.get("activation", "gelu")


def _parts(module: torch.nn.Module, kind: type) -> list[Any]:
    """In the order in which they are used."""
    return [part for part in module.modules() if isinstance(part, kind)]


def _array(weight: torch.Tensor) -> np.ndarray:
    return weight.detach().float().cpu().numpy()
