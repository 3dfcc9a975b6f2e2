"""The losses of training."""

import torch
import torch.nn.functional as F
from torch import Tensor

from erc_graph.constants import UNLABELLED
from erc_graph.nn.likelihoods import Likelihood


class FocalLoss(torch.nn.Module):
    r"""The focal loss of `Lin et al. <https://arxiv.org/abs/1708.02002>`_, over labelled turns.

    .. math:: -\sum_i w_{y_i} (1 - p_{y_i})^\gamma \log p_{y_i} \Big/ \sum_i w_{y_i}

    Args:
        gamma: How strongly easy turns are discounted; 0 gives cross-entropy.
        weight: A weight for each class, or `None` for equal weights.
    """

    weight: Tensor | None

    def __init__(self, gamma: float = 0.0, weight: Tensor | None = None) -> None:
        super().__init__()
        self.gamma = gamma
        self.register_buffer("weight", weight)

    def forward(self, logits: Tensor, y: Tensor) -> Tensor:
        """Logits `[turns, classes]` and labels `[turns]` give a scalar, 0 if none is labelled."""
        losses = F.cross_entropy(logits.float(), y, ignore_index=UNLABELLED, reduction="none")
        weights = self.turn_weights(y)
        return (_focused(losses, self.gamma) * weights).sum() / weights.sum().clamp(min=1e-12)

    def turn_weights(self, y: Tensor) -> Tensor:
        """What each turn counts for in the mean."""
        labelled = (y != UNLABELLED).float()
        return (
            labelled if self.weight is None else labelled * self.weight.to(y.device)[y.clamp(min=0)]
        )


class LikelihoodLoss(torch.nn.Module):
    """The sum over a turn's known outputs, averaged over labelled turns.

    Args:
        likelihood: What the outputs mean.
        gamma: As in `FocalLoss`.
        weight: A weight for each output, or `None` for equal weights.
    """

    weight: Tensor | None

    def __init__(
        self, likelihood: Likelihood, gamma: float = 0.0, weight: Tensor | None = None
    ) -> None:
        super().__init__()
        self.likelihood, self.gamma = likelihood, gamma
        self.register_buffer("weight", weight)

    def forward(self, logits: Tensor, y: Tensor) -> Tensor:
        wanted, known = self.likelihood.wanted(y, logits.size(1))
        losses = _focused(self.likelihood.losses(logits.float(), wanted), self.gamma) * known
        total = losses.sum() if self.weight is None else (losses * self.weight).sum()
        return total / self.turn_weights(y).sum().clamp(min=1)

    def turn_weights(self, y: Tensor) -> Tensor:
        return y.isfinite().any(1).float()


def _focused(losses: Tensor, gamma: float) -> Tensor:
    # The floor keeps the slope finite at p = 1 when gamma is below 1.
    return losses * (-torch.expm1(-losses)).clamp(min=1e-12) ** gamma if gamma else losses


def inverse_frequencies(y: Tensor, num_classes: int) -> Tensor:
    """Class weights of 1 / frequency; a class that never occurs counts as occurring once."""
    counts = torch.bincount(y[y != UNLABELLED], minlength=num_classes)
    return counts.sum() / counts.clamp(min=1)
