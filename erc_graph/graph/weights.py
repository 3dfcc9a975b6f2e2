"""Equations 4 and 5 of MMGCN on dense blocks, for the builder and for every PyTorch route."""

import math

import torch
from torch import Tensor

# The slope of acos is 1 / sin. Flooring the sine keeps it finite for duplicate utterances.
MIN_SINE = 1e-3
MIN_NORM = 1e-12

# Past this cosine, float32 has too few digits left to give the angle.
NEARLY_PARALLEL = 0.999


def unit_vectors(x: Tensor) -> Tensor:
    """Rows scaled to length 1. A zero row stays zero, and so is at a right angle to all others."""
    norm = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
    return x * ((norm > MIN_NORM) / norm.clamp(min=MIN_NORM))


def angular_similarity(cosine: Tensor) -> Tensor:
    """`1 - acos(cosine) / pi`. Pass float64: near 1, acos halves the digits that are right."""
    fixed = cosine.detach()
    similarity = fixed.clamp(-1, 1).acos_().div_(-math.pi).add_(1)
    if not (cosine.requires_grad or torch.jit.is_tracing()):  # a trace serves both modes
        return similarity
    step = cosine - fixed  # zero, and yet the way for gradients, with the bounded slope
    return similarity + step * angular_slope(fixed + step / 2)


def angular_slope(cosine: Tensor) -> Tensor:
    """The derivative of `angular_similarity`."""
    return (1 - cosine.square()).clamp_(min=MIN_SINE**2).rsqrt_() / math.pi


def links_within(
    delay: Tensor, past: Tensor | int, future: Tensor | int, receives: Tensor, sends: Tensor
) -> Tensor:
    """Which pairs of one modality are linked, self-loops aside, as `[..., receivers, senders]`.

    `delay` is how many turns the receiver comes after the sender. `receives` and `sends` say which
    nodes are present.
    """
    in_window = (delay <= past) & (delay >= -future) & (delay != 0)
    return in_window & receives[..., :, None] & sends[..., None, :]


def links_across(present: Tensor) -> Tensor:
    """Which modalities of each utterance are linked, as `[utterances, modalities, modalities]`."""
    others = ~torch.eye(present.size(1), dtype=torch.bool, device=present.device)
    return present[:, :, None] & present[:, None] & others


def weights_across(unit: Tensor, present: Tensor, gamma: Tensor | float) -> Tensor:
    """Equation 5 for `[utterances, modalities, width]` unit vectors; zero off `links_across`."""
    return angular_similarity(unit @ unit.mT) * links_across(present) * gamma
