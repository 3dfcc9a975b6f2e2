import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ... import ops
from ...errors import InputError
from .topicdiff import TopicDiff

DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(TopicDiff).parameters.items()
    if name not in ("in_channels", "num_groups")
}


class ModalityTopics(nn.Module):
    """One `TopicDiff` a modality, with the summed loss of the paper's equation 7.

    Modalities of equal width run as the groups of one module: they share calls, not weights.

    Args:
        channels: Width of each modality.
        modalities: Those that get topics; by default all. The others pass unchanged.
        pooled: Take the topics from the mean of a dialogue's turns, and give them to each turn.
        **topicdiff_options: Arguments of `TopicDiff`.
    """

    def __init__(
        self,
        channels: Mapping[str, int],
        modalities: Sequence[str] | None = None,
        pooled: bool = False,
        **topicdiff_options: Any,
    ) -> None:
        super().__init__()
        given = {"modalities": modalities, "pooled": pooled, **topicdiff_options}
        self.options = self.spell_out(channels, given)
        chosen = self.options["modalities"]
        if not chosen or not set(chosen) <= set(channels):
            raise InputError(
                f"TopicDiff: modalities is {chosen}; choose one or more of {list(channels)}."
            )
        if unknown := sorted(topicdiff_options.keys() - DEFAULTS.keys()):
            raise InputError(
                f"TopicDiff: no option {unknown[0]!r}; choose from "
                f"{', '.join(['modalities', 'pooled', *DEFAULTS])}."
            )
        self.out_channels = dict(channels)
        by_width: dict[int, list[str]] = {}
        for name, width in channels.items():
            if name in chosen:
                by_width.setdefault(width, []).append(name)
                self.out_channels[name] += self.options["num_topics"]
        self.groups = list(by_width.values())
        self.models = nn.ModuleList(
            TopicDiff(width, num_groups=len(names), **topicdiff_options)
            for width, names in by_width.items()
        )

    @staticmethod
    def spell_out(modalities: Iterable[str], options: Mapping[str, Any]) -> dict[str, Any]:
        """All the arguments after `channels`, for features of these modalities."""
        chosen = modalities if options.get("modalities") is None else options["modalities"]
        return {
            **DEFAULTS,
            "pooled": False,
            **options,
            "modalities": [chosen] if isinstance(chosen, str) else [*chosen],
        }

    def parameter_groups(self) -> list[dict[str, Any]]:
        """`TopicDiff.parameter_groups`, merged over the modalities."""
        each = [model.parameter_groups() for model in self.models]  # type: ignore[operator]
        return [
            alike[0] | {"params": [p for group in alike for p in group["params"]]}
            for alike in zip(*each, strict=True)
        ]

    def forward(
        self, features: Mapping[str, Tensor], present: Tensor, ragged: ops.Ragged | None = None
    ) -> tuple[dict[str, Tensor], Tensor, dict[str, Tensor]]:
        """Return the enriched features, the loss, and each modality's KL and active topics.

        `features` are `[utterances, width]`; `present` is `[utterances, modalities]` in their
        order. A modality gets zero topics, and adds no loss, where it is absent. `ragged` says
        which rows are pooled; by default all.
        """
        masks = dict(zip(features, present.unbind(1), strict=True))
        enriched, losses, logs = dict(features), [], {}
        for names, model in zip(self.groups, self.models, strict=True):
            x, mask = (torch.stack([part[name] for name in names]) for part in (features, masks))
            out = model(_means(x, mask, ragged) if self.options["pooled"] else x, mask)
            joined = torch.cat([x, out.topics], 2) if self.options["pooled"] else out.features
            enriched.update(zip(names, joined.unbind(), strict=True))
            losses.append(out.loss)
            for name, kl, active in zip(names, out.kl.detach(), out.active_topics, strict=True):
                logs[f"kl_{name}"], logs[f"active_topics_{name}"] = kl, active
        return enriched, sum(losses[1:], losses[0]), logs


def _means(x: Tensor, mask: Tensor, ragged: ops.Ragged | None) -> Tensor:
    """In place of each of `[groups, rows, channels]`, the mean of its sequence's unmasked rows."""
    mask = mask.T[..., None]
    if ragged is None:
        ragged = ops.Ragged([x.size(1)], x.device)
    counts = ragged.totals(mask.float()).clamp(min=1)
    totals = ragged.totals(x.transpose(0, 1).where(mask, 0).to(torch.result_type(x, counts)))
    return (totals / counts).to(x.dtype).transpose(0, 1)
