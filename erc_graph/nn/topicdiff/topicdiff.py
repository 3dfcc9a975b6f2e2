from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...errors import InputError
from ..modules import reset_children
from .grouped_mlp import GroupedMLP
from .sampler import reverse_diffusion
from .schedule import NoiseSchedule
from .score import ScoreNetwork, score_matching_loss
from .standardizer import RunningStandardizer

ACTIVE_VARIANCE = 0.01
EVALUATION_DRAWS = 8


class TopicOutput(NamedTuple):
    """What `TopicDiff` returns. The loss's parts are means over the unmasked rows."""

    features: Tensor
    """`[..., in_channels + num_topics]`: the input, then the topics."""
    topics: Tensor
    """`[..., num_topics]`, zero on masked rows."""
    loss: Tensor
    """`alpha * reconstruction + beta * kl + score`; add it to the task's loss."""
    reconstruction: Tensor
    """Squared error on the standardised input, summed over channels (equation 5)."""
    kl: Tensor
    """Divergence from the prior in nats (equation 6). Near zero, the topics carry nothing."""
    score: Tensor
    """Denoising score matching; zero without the diffusion block."""
    active_topics: Tensor
    """How many topics have a posterior mean whose variance over the rows exceeds 0.01."""


class TopicDiff(nn.Module):
    """A neural topic model with a diffusion block, from "TopicDiff: A Topic-enriched Diffusion
    Approach for Multimodal Conversational Emotion Detection" (https://arxiv.org/abs/2403.04789).

    An inference network draws a latent from each row, the diffusion block perturbs and denoises
    it, and a generative network rebuilds the row from the result. In evaluation the topics are
    the mean over eight fixed draws of that same noise, so they depend on their row alone.

    Args:
        in_channels: Width of the input, which may have any scale.
        num_topics: Width of the latent.
        hidden_channels: Hidden width of the inference and generative networks.
        score_channels: Hidden width of the score network.
        dropout: Dropout in the inference network.
        alpha: Weight of the reconstruction loss.
        beta: Weight of the KL loss.
        diffusion: `False` leaves out the diffusion block, the paper's ablation.
        sigma_min: Least noise that the score network learns.
        sigma_max: Greatest noise, and the level from which latents are denoised.
        num_steps: Steps of the sampler.
        detach_input: Send no gradient to the input through the topics or their loss. Summed over
            channels, that loss would otherwise drown the task's in the host's encoder.
        vae_lr: Learning rate of the inference and generative networks in `parameter_groups`.
        score_lr: Learning rate of the score network there.
        weight_decay: Weight decay of both groups.
        num_groups: Run this many independent modules at the cost in calls of one. The input is
            then `[num_groups, ..., in_channels]` and each part of the loss `[num_groups]`.
    """

    noise: Tensor

    def __init__(
        self,
        in_channels: int,
        num_topics: int = 20,
        *,
        hidden_channels: int = 48,
        score_channels: int = 32,
        dropout: float = 0.25,
        alpha: float = 0.5,
        beta: float = 0.5,
        diffusion: bool = True,
        sigma_min: float = 0.05,
        sigma_max: float = 0.5,
        num_steps: int = 2,
        detach_input: bool = True,
        vae_lr: float = 1e-4,
        score_lr: float = 1e-5,
        weight_decay: float = 1e-4,
        num_groups: int | None = None,
    ) -> None:
        super().__init__()
        groups = 1 if num_groups is None else num_groups
        _check_sizes(
            in_channels=in_channels,
            num_topics=num_topics,
            hidden_channels=hidden_channels,
            score_channels=score_channels,
            num_steps=num_steps,
            num_groups=groups,
        )
        self.in_channels, self.num_topics, self.num_groups = in_channels, num_topics, num_groups
        self.out_channels = in_channels + num_topics
        self.alpha, self.beta, self.detach_input = alpha, beta, detach_input
        self.vae_lr, self.score_lr, self.weight_decay = vae_lr, score_lr, weight_decay
        self.schedule = NoiseSchedule(sigma_min, sigma_max)
        self.levels = self.schedule.levels(num_steps)
        self.standardizer = RunningStandardizer(in_channels, groups)
        self.inference = GroupedMLP([in_channels, hidden_channels, 2 * num_topics], groups, dropout)
        self.generative = GroupedMLP([num_topics, hidden_channels, in_channels], groups)
        self.score = ScoreNetwork(num_topics, score_channels, groups) if diffusion else None
        self.register_buffer("noise", _fixed_noise(len(self.levels), num_topics))
        self.register_load_state_dict_pre_hook(_keep_earlier_answers)

    def reset_parameters(self) -> None:
        reset_children(self)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The paper's optimiser groups: the VAE, then the score network if there is one."""
        groups = [([*self.inference.parameters(), *self.generative.parameters()], self.vae_lr)]
        if self.score is not None:
            groups.append((list(self.score.parameters()), self.score_lr))
        return [{"params": p, "lr": lr, "weight_decay": self.weight_decay} for p, lr in groups]

    def forward(self, x: Tensor, mask: Tensor | None = None) -> TopicOutput:
        """`x` is `[..., in_channels]`. Rows where `mask` (`[...]`) is false may hold anything."""
        self._check_shapes(x, mask)
        rows = (x.detach() if self.detach_input else x).to(self.standardizer.mean.dtype)
        rows = rows.reshape(self.num_groups or 1, -1, self.in_channels)
        shape = (*rows.shape[:2], 1)
        mask = x.new_ones(shape, dtype=torch.bool) if mask is None else mask.bool().reshape(shape)
        # The networks are too small to gain from half precision, and the statistics would suffer.
        with torch.autocast(x.device.type, enabled=False):
            topics, parts = self._topics_and_parts(rows, mask)
        if self.num_groups is None:
            parts = [part[0] for part in parts]
        reconstruction, kl, score, _ = parts
        loss = score.add(reconstruction, alpha=self.alpha).add(kl, alpha=self.beta).sum()
        topics = topics.view(*x.shape[:-1], self.num_topics).to(x.dtype)
        return TopicOutput(torch.cat([x, topics], -1), topics, loss, *parts)

    def _topics_and_parts(self, x: Tensor, mask: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = self.standardizer(x, mask)
        mean, log_variance = self.inference(x).chunk(2, -1)
        topics, score = self._sample(mean, (0.5 * log_variance).exp())

        # A target that passed gradients would teach the host to make its features constant.
        reconstruction = F.mse_loss(self.generative(topics), x.detach(), reduction="none").sum(-1)
        kl = 0.5 * torch.addcmul(log_variance.expm1() - log_variance, mean, mean).sum(-1)
        rows = mask.sum(1, keepdim=True, dtype=x.dtype)
        weight = loss_weight = mask.mT / rows.clamp(min=1)
        if self.training and (pool := self.standardizer.pool):
            # The shards' losses, weighted by their lengths, then average to the whole batch's.
            length = torch.full_like(rows, mask.size(1))
            loss_weight = mask.mT * pool(length) / (pool(rows).clamp(min=1) * length)
        parts = (loss_weight * torch.stack([reconstruction, kl, score], 1)).sum(-1).unbind(1)
        with torch.no_grad():
            spread = weight.bmm((mean - weight.bmm(mean)).square_())
            active = (spread > ACTIVE_VARIANCE).sum((1, 2), dtype=x.dtype)
        return topics * mask, [*parts, active]

    def _sample(self, mean: Tensor, deviation: Tensor) -> tuple[Tensor, Tensor]:
        """The topics, and a score loss a row."""
        if self.training:
            return self._diffuse(mean, deviation, self._noise)
        draws = iter(self.noise)

        def fixed(like: Tensor) -> Tensor:
            return next(draws).expand(*mean.shape[:2], -1, -1).flatten(1, 2)

        centre, spread = (x.repeat_interleave(EVALUATION_DRAWS, 1) for x in (mean, deviation))
        each = self._diffuse(centre, spread, fixed)
        topics, loss = (x.unflatten(1, (-1, EVALUATION_DRAWS)).mean(2) for x in each)
        return topics, loss

    def _diffuse(
        self, mean: Tensor, deviation: Tensor, draw: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Draws a latent, and passes it through the topic-enriched diffusion block."""
        latent = torch.addcmul(mean, deviation, draw(mean))
        if self.score is None:
            return latent, latent.new_zeros(latent.shape[:-1])
        clean, noise = latent.detach(), draw(latent)
        perturbed = clean.add(noise, alpha=self.levels[0])
        denoised = reverse_diffusion(self.score, perturbed, self.levels, noise=draw)
        time = clean.new_empty(*clean.shape[:-1], 1)
        sigma = self.schedule.sigma(time.uniform_() if self.training else time.fill_(0.5))
        loss = score_matching_loss(self.score, clean, sigma, noise)
        # Gradients pass straight through the sampler: only score matching trains the score.
        return latent + denoised.sub_(clean), loss

    def _noise(self, like: Tensor) -> Tensor:
        return like.new_empty(like.shape).normal_()

    def _check_shapes(self, x: Tensor, mask: Tensor | None) -> None:
        if x.shape[-1:] != (self.in_channels,) or not x.is_floating_point():
            raise InputError(
                f"TopicDiff: the input is {x.dtype} of shape {list(x.shape)}; "
                f"give floating-point features of shape [..., {self.in_channels}]."
            )
        if self.num_groups is not None and x.shape[:-1][:1] != (self.num_groups,):
            raise InputError(
                f"TopicDiff: the input has shape {list(x.shape)}; "
                f"put the {self.num_groups} groups on its first axis."
            )
        if mask is not None and mask.shape != x.shape[:-1]:
            raise InputError(
                f"TopicDiff: the mask has shape {list(mask.shape)}; "
                f"give one flag a row, shape {list(x.shape[:-1])}."
            )

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, num_topics={self.num_topics}, "
            f"diffusion={self.score is not None})"
        )


def _fixed_noise(uses: int, width: int) -> Tensor:
    """`[uses, draws, width]`. Opposite pairs cancel wherever the block is linear."""
    generator = torch.Generator().manual_seed(0)
    half = torch.randn(uses, EVALUATION_DRAWS // 2, width, generator=generator, device="cpu")
    return torch.cat([half, -half], 1).to(torch.get_default_device())


def _keep_earlier_answers(module: TopicDiff, weights: dict, prefix: str, *_: Any) -> None:
    """Weights of format 1 were validated and scored without noise."""
    weights.setdefault(f"{prefix}noise", torch.zeros_like(module.noise))


def _check_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"TopicDiff: {name} is {size!r}; give a whole number of at least 1.")
