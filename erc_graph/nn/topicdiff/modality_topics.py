import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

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
        **topicdiff_options: Arguments of `TopicDiff`.
    """

    def __init__(
        self,
        channels: Mapping[str, int],
        modalities: Sequence[str] | None = None,
        **topicdiff_options: Any,
    ) -> None:
        super().__init__()
        self.options = self.spell_out(channels, {"modalities": modalities, **topicdiff_options})
        chosen = self.options["modalities"]
        if not chosen or not set(chosen) <= set(channels):
            raise InputError(
                f"TopicDiff: modalities is {chosen}; choose one or more of {list(channels)}."
            )
        if unknown := sorted(topicdiff_options.keys() - DEFAULTS.keys()):
            raise InputError(
                f"TopicDiff: no option {unknown[0]!r}; choose from "
                f"{', '.join(['modalities', *DEFAULTS])}."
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
        self, features: Mapping[str, Tensor], present: Tensor
    ) -> tuple[dict[str, Tensor], Tensor, dict[str, Tensor]]:
        """Return the enriched features, the loss, and each modality's KL and active topics.

        `features` are `[utterances, width]`; `present` is `[utterances, modalities]` in their
        order. A modality gets zero topics, and adds no loss, where it is absent.
        """
        masks = dict(zip(features, present.unbind(1), strict=True))
        enriched, losses, logs = dict(features), [], {}
        for names, model in zip(self.groups, self.models, strict=True):
            out = model(
                *(torch.stack([part[name] for name in names]) for part in (features, masks))
            )
            enriched.update(zip(names, out.features.unbind(), strict=True))
            losses.append(out.loss)
            for name, kl, active in zip(names, out.kl.detach(), out.active_topics, strict=True):
                logs[f"kl_{name}"], logs[f"active_topics_{name}"] = kl, active
        return enriched, sum(losses[1:], losses[0]), logs
