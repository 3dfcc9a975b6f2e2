"""The Multimodal Transformer, with utterances as its steps."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby, permutations
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import PositionalEncoding

from .. import ops
from ..errors import InputError
from .attention import dialogue_attention
from .dense import Dropout, Linear
from .side_by_side import side_by_side


class MultimodalTransformer(torch.nn.Module):
    """MulT (Tsai et al. 2019): every modality attends to each other one, then to itself.

    Attention sees only the past, as published. A lone modality has only the self-attention.

    Args:
        in_channels: The width of each modality.
        channels: The width that each is projected to.
        num_layers: The depth of each cross-modal encoder; self-attention has at least 3 layers.
        heads: The number of attention heads.
        dropout: On residual branches, feed-forward units, and attention to text or to oneself.
        embedding_dropout: On the text features and on the input of every encoder.

    Shapes:
        `[utterances, width]` for each modality and an `ops.Ragged`, to
        `[utterances, out_channels]`.
    """

    def __init__(
        self,
        in_channels: Mapping[str, int],
        channels: int = 30,
        num_layers: int = 5,
        heads: int = 5,
        dropout: float = 0.1,
        embedding_dropout: float = 0.25,
    ) -> None:
        super().__init__()
        if heads < 1 or channels % heads or channels % 2:
            raise InputError(f"MulT needs an even width that {heads} heads divide, got {channels}")
        encoder = partial(
            CausalEncoder, heads=heads, dropout=dropout, embedding_dropout=embedding_dropout
        )
        width = max(len(in_channels) - 1, 1) * channels
        self.out_channels = len(in_channels) * width
        self.projections = torch.nn.ModuleDict()
        self.cross = torch.nn.ModuleDict()
        self.own = torch.nn.ModuleDict()
        for target, fan_in in in_channels.items():
            self.projections[target] = torch.nn.Sequential(
                Dropout(embedding_dropout * (target == "text")),
                Linear(fan_in, channels, bias=False),
            )
            for source in in_channels:
                if source != target:
                    rate = dropout * (source == "text")
                    self.cross[f"{source}_to_{target}"] = encoder(channels, num_layers, rate)
            self.own[target] = encoder(width, max(num_layers, 3), dropout)
        self.residual = torch.nn.Sequential(
            Linear(self.out_channels, self.out_channels),
            torch.nn.ReLU(),
            Linear(self.out_channels, self.out_channels),
        )

    def forward(self, features: Mapping[str, Tensor], ragged: ops.Ragged) -> Tensor:
        projected = {name: project(features[name]) for name, project in self.projections.items()}
        fused = cross_then_own(self.cross, self.own, projected, ragged)
        return fused + self.residual(fused)


class CrossModalAttention(torch.nn.Module):
    """MulT's encoders as CORECT has them: over the whole dialogue, without positions or dropout.

    Args:
        modalities: Their names.
        channels: The width of each.
        num_layers: The depth of each cross-modal encoder; self-attention has at least 3 layers.
        heads: The number of attention heads.

    Shapes:
        As in `MultimodalTransformer`.
    """

    def __init__(
        self, modalities: Sequence[str], channels: int, num_layers: int, heads: int
    ) -> None:
        super().__init__()
        if heads < 1 or channels % heads:
            raise InputError(f"attention needs a width that {heads} heads divide, got {channels}")
        width = max(len(modalities) - 1, 1) * channels
        self.out_channels = len(modalities) * width
        encoder = partial(Encoder, attention_dropout=0, heads=heads, dropout=0, embedding_dropout=0)
        self.cross, self.own = torch.nn.ModuleDict(), torch.nn.ModuleDict()
        for source, target in permutations(modalities, 2):
            self.cross[f"{source}_to_{target}"] = encoder(channels, num_layers)
        for name in modalities:
            self.own[name] = encoder(width, max(num_layers, 3))

    def forward(self, features: Mapping[str, Tensor], ragged: ops.Ragged) -> Tensor:
        return cross_then_own(self.cross, self.own, features, ragged)


def cross_then_own(
    cross: torch.nn.ModuleDict,
    own: torch.nn.ModuleDict,
    features: Mapping[str, Tensor],
    ragged: ops.Ragged,
) -> Tensor:
    x = torch.stack(list(features.values()))
    if pairs := list(permutations(features, 2)):  # by source, which sets their dropout
        encoders = [cross[f"{source}_to_{target}"] for source, target in pairs]
        sources, targets = (
            torch.stack([features[n] for n in side]) for side in zip(*pairs, strict=True)
        )
        crossed = dict(zip(pairs, _encode(encoders, ragged, targets, sources), strict=True))
        x = torch.stack(
            [torch.cat([crossed[p] for p in pairs if p[1] == name], 1) for name in features]
        )
    return _encode(list(own.values()), ragged, x).transpose(0, 1).flatten(1)


class Encoder(torch.nn.Module):
    """The layers of a pre-norm Transformer over its input, or over a source."""

    causal = False

    def __init__(
        self,
        channels: int,
        num_layers: int,
        attention_dropout: float,
        heads: int,
        dropout: float,
        embedding_dropout: float,
    ) -> None:
        super().__init__()
        self.positions = PositionalEncoding(channels) if self.causal else None
        self.dropout = Dropout(embedding_dropout)
        self.layers = torch.nn.ModuleList(
            _Layer(channels, heads, attention_dropout, dropout) for _ in range(num_layers)
        )
        self.norm = torch.nn.LayerNorm(channels)


class CausalEncoder(Encoder):
    """Knows positions, and sees only the past."""

    causal = True


class _Layer(torch.nn.Module):
    def __init__(self, channels: int, heads: int, attention_dropout: float, dropout: float) -> None:
        super().__init__()
        self.heads, self.attention_dropout = heads, attention_dropout
        self.norm = torch.nn.LayerNorm(channels)
        self.query = Linear(channels, channels)
        self.key_value = Linear(channels, 2 * channels)
        self.output = Linear(channels, channels)
        self.feed_forward = torch.nn.Sequential(
            torch.nn.LayerNorm(channels),
            Linear(channels, 4 * channels),
            torch.nn.ReLU(),
            Dropout(dropout),
            Linear(4 * channels, channels),
        )
        self.dropout = Dropout(dropout)


def _encode(encoders: list[Any], ragged: ops.Ragged, *inputs: Tensor) -> Tensor:
    """Encoders of one shape side by side, since each is too narrow to keep a processor busy.

    `inputs` are `[encoders, rows, channels]`: their own, and then any source.
    """
    causal, scale = encoders[0].causal, inputs[0].size(2) ** 0.5
    positions = encoders[0].positions(ragged.position) if causal else 0
    x, *source = (_each(encoders, "dropout", scale * each + positions) for each in inputs)
    for layers in zip(*(encoder.layers for encoder in encoders), strict=True):
        normed = _each(layers, "norm", x)
        keys = _each(layers, "key_value", _each(layers, "norm", *source) if source else normed)
        attended = _attend(layers, ragged, _each(layers, "query", normed), keys, causal)
        x = x + _each(layers, "dropout", _each(layers, "output", attended))
        x = x + _each(layers, "dropout", _each(layers, "feed_forward", x))
    return _each(encoders, "norm", x)


def _attend(
    layers: Sequence[_Layer], ragged: ops.Ragged, queries: Tensor, keys: Tensor, causal: bool
) -> Tensor:
    """Neighbours that drop out alike go together, as more dialogues."""
    heads, parts = layers[0].heads, []
    runs = [
        (rate, len(list(run)))
        for rate, run in groupby(each.attention_dropout * each.training for each in layers)
    ]
    counts = [count for _, count in runs]
    for (rate, count), query, both in zip(
        runs, queries.split(counts), keys.split(counts), strict=True
    ):
        query = query.flatten(0, 1).unflatten(1, (heads, -1))
        key, value = both.flatten(0, 1).unflatten(1, (2, heads, -1)).unbind(1)
        repeated = ops.Ragged(np.tile(ragged.lengths, count), ragged.device)
        scale = query.size(2) ** -0.5
        parts.append(
            dialogue_attention(query, key, value, repeated, scale, dropout=rate, causal=causal)
        )
    return torch.cat(parts).view_as(queries)


def _each(owners: Sequence[torch.nn.Module], name: str, x: Tensor) -> Tensor:
    return side_by_side([getattr(owner, name) for owner in owners], x)
