"""Several layers of one kind, each on an input of its own, in one operation."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from .dense import Dropout, Linear
from .modules import has_hooks


def side_by_side(layers: Sequence[Any], x: Tensor) -> Tensor:
    """`stack([layer(rows) for layer, rows in zip(layers, x)])` for `[layers, rows, channels]`.

    Layers that have hooks, or that differ in more than their weights, are called one by one.
    """
    first, kinds = layers[0], {(type(each), each.training, each.extra_repr()) for each in layers}
    if len(kinds) == 1 and not any(map(has_hooks, layers)):
        kind = type(first)
        if kind is torch.nn.Sequential and len({*map(len, layers)}) == 1:
            for parts in zip(*layers, strict=True):
                x = side_by_side(parts, x)
            return x
        if kind in (Dropout, torch.nn.ReLU):
            return first(x)
        if kind in (Linear, torch.nn.LayerNorm) and first.bias is not None:
            weight = torch.stack([each.weight for each in layers])
            bias = torch.stack([each.bias for each in layers])[:, None]
            if kind is Linear:
                return ops.bmm(x, weight.mT) + bias
            return torch.addcmul(bias, F.layer_norm(x, x.shape[2:], eps=first.eps), weight[:, None])
    return torch.stack([layer(rows) for layer, rows in zip(layers, x, strict=True)])
