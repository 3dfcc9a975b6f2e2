import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor


@torch.no_grad()
def reverse_diffusion(
    score: Callable[[Tensor, float], Tensor],
    x: Tensor,
    levels: Sequence[float],
    stochastic: bool = True,
    noise: Callable[[Tensor], Tensor] = torch.randn_like,
) -> Tensor:
    """Solve the reverse-time SDE (equation 4) by ancestral sampling, from `x` at `levels[0]`.

    Without `stochastic` only the drift is followed, so the result is a function of `x`. With it,
    `noise` gives standard normal values like `x` for each step but the last.
    """
    for high, low in pairwise(levels):
        variance = high**2 - low**2
        x = x.add(score(x, high), alpha=variance)
        if stochastic and low > 0:
            x.add_(noise(x), alpha=math.sqrt(variance) * low / high)
    return x
