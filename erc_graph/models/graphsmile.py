"""GraphSmile: a graph between each two modalities, and sentiment as a second task."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import nn, ops
from ..constants import MAX_MEMORIES, UNLABELLED
from ..errors import InputError
from .base import DialogueModel, ModelOutput, TopicOptions
from .dialogues import Dialogues
from .mmgcn import stack_modalities
from .options import DECAYED, require_counts
from .registry import register


@register("graphsmile")
class GraphSmile(DialogueModel):
    """Li et al. 2025. In training, `aux_loss` has its tasks of sentiment and of sentiment shift.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width throughout.
        num_layers: The depth of each graph.
        window: How many `(past, future)` utterances of the other modality a node receives from.
        shift_turns: The length of the blocks within which each two turns are compared.
        sentiment_weight: The weight of the sentiment loss.
        shift_weight: The weight of the shift loss.
        dropout: Applied to the projected features, and to what each layer adds.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the encodings.
        sentiments: -1, 0 or 1 for each class. Training takes them from the classes' names. Without
            them there is no sentiment task, and any change of class is a shift.
        task: Only `classification` has the two further tasks.
        input_dropout: Applied to the features; ours.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 1e-4,
        "decoupled_weight_decay": True,
        "batch_size": 16,
        "epochs": 120,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": {
            "learning_rate": 7e-5,
            "epochs": 50,
            "model_options": {
                "hidden_channels": 384,
                "num_layers": 5,
                "window": [3, 3],
                "shift_turns": 3,
                "sentiment_weight": 0.5,
                "shift_weight": 0.2,
            },
        }
    }
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "model_options": presets["meld"]["model_options"]
        | {"hidden_channels": 128, "input_dropout": 0.5}
    }

    sentiments: Tensor | None

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 512,
        num_layers: int = 7,
        window: Sequence[int | None] = (17, 17),
        shift_turns: int = 19,
        sentiment_weight: float = 1.0,
        shift_weight: float = 0.7,
        dropout: float = 0.2,
        topicdiff: TopicOptions = False,
        sentiments: Sequence[int] | None = None,
        task: str = "classification",
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(
            1, hidden_channels=hidden_channels, num_layers=num_layers, shift_turns=shift_turns
        )
        if sentiments is not None and (
            len(sentiments) != num_classes or {*sentiments} - {-1, 0, 1}
        ):
            raise InputError(
                f"sentiments needs -1, 0 or 1 for each of {num_classes} classes, got {sentiments!r}"
            )
        if "text" in self.in_channels:
            self.text_norm = nn.FeatureNorm(self.in_channels["text"])
        self.projections = torch.nn.ModuleDict()
        for name, width in self.in_channels.items():
            self.projections[name] = torch.nn.Sequential(
                nn.Dropout(input_dropout),
                nn.Linear(width, hidden_channels),
                torch.nn.LeakyReLU(),
                nn.Dropout(dropout),
            )
        widths = self.add_topics(dict.fromkeys(self.in_channels, hidden_channels), topicdiff)
        width, self.graph = max(widths.values()), nn.WindowGraph(window)
        reach = [min(side, MAX_MEMORIES) for side in (self.graph.past, self.graph.future)]
        self.pairs = [list(pair) for pair in combinations(range(len(widths)), 2)] or [[0]]
        self.stacks = torch.nn.ModuleList(
            nn.BipartiteStack(width, num_layers, reach, dropout, len(pair)) for pair in self.pairs
        )
        self.merge, self.head = nn.Linear(width, width), nn.Linear(width, num_classes)

        self.shift_turns, has_classes = shift_turns, task == "classification"
        self.loss_weights = {"sentiment_loss": sentiment_weight, "shift_loss": shift_weight}
        self.shift_head = nn.Linear(width, 2) if has_classes else None
        self.sentiment_head = nn.Linear(width, 3) if has_classes and sentiments else None
        self.register_buffer(
            "sentiments", torch.tensor(sentiments) + 1 if sentiments else None, persistent=False
        )

    def parameter_groups(self) -> list[dict[str, Any]]:
        own, *topics = super().parameter_groups()
        return [own | {"amsgrad": True}, *topics]

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        features = dict(dialogues.features)
        if "text" in features:
            features["text"] = self.text_norm(features["text"], dialogues.has("text"))
        return {name: self.projections[name](x) for name, x in features.items()}

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor | ModelOutput:
        present, edges = dialogues.present, self.graph(dialogues.ragged)
        nodes = stack_modalities(features) * present[..., None]
        views = [
            stack(nodes[:, pair], present[:, pair], edges)
            for stack, pair in zip(self.stacks, self.pairs, strict=True)
        ]
        z = F.leaky_relu(self.merge(torch.cat(views, 1))).mean(1)
        if not self.training or dialogues.y is None or self.shift_head is None:
            return self.head(z)
        losses = self._sentiment_losses(z, dialogues.y, dialogues.ragged, self.shift_head)
        total = torch.stack([self.loss_weights[k] * loss for k, loss in losses.items()]).sum()
        return ModelOutput(self.head(z), total, {k: loss.detach() for k, loss in losses.items()})

    def _sentiment_losses(
        self, z: Tensor, y: Tensor, ragged: ops.Ragged, shift_head: torch.nn.Module
    ) -> dict[str, Tensor]:
        """Means over all turns; one without a label adds nothing."""
        losses, known = {}, y != UNLABELLED
        if self.sentiment_head is not None and self.sentiments is not None:
            y = self.sentiments[y.clamp(min=0)].where(known, UNLABELLED)
            each = F.cross_entropy(self.sentiment_head(z).float(), y, reduction="none")
            losses["sentiment_loss"] = each.mean()
        rows = torch.arange(len(z), device=z.device)
        first = rows - ragged.position % self.shift_turns
        block = first[:, None] + torch.arange(self.shift_turns, device=z.device)
        other = block.clamp(max=len(z) - 1)
        paired = (block < len(z)) & (first[other] == first[:, None]) & known[other] & known[:, None]
        # A linear map of two vectors side by side could not tell whether they differ.
        apart = (z[:, None] - z.index_select(0, other.flatten()).unflatten(0, other.shape)).abs()
        differs = (y[other] != y[:, None]).long()
        each = F.cross_entropy(shift_head(apart).float().mT, differs, reduction="none")
        shift = (each * paired).sum(1) / paired.sum(1).clamp(min=1)
        return losses | {"shift_loss": shift.mean()}
