"""SDT: a Transformer for each two modalities, gated fusion, and self-distillation."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric.nn import PositionalEncoding

from .. import nn, ops
from ..errors import InputError
from .base import DialogueModel, ModelOutput, TopicOptions
from .dialogues import Dialogues
from .options import DECAYED, require_counts
from .registry import register


@register("sdt")
class SDT(DialogueModel):
    """Ma et al. 2024. In training, `aux_loss` has the losses of each modality's student.

    Args:
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        hidden_channels: The width throughout.
        heads: The number of attention heads.
        learned_gates: If false, a Transformer's output is gated by itself.
        temperature: Divides the logits in distillation.
        dropout: Applied throughout the Transformers, and before each student's output.
        topicdiff: True, or arguments of `nn.ModalityTopics`, to append topics to the features.
        num_roles: If given, speakers are embedded by the graph's `role`, not by their slot.
        task: What the outputs mean, and so the students' losses.
        input_dropout: Applied to the features; ours.
    """

    training_defaults: ClassVar[dict[str, Any]] = {
        "learning_rate": 1e-4,
        "weight_decay": 1e-5,
        "batch_size": 16,
        "class_weights": True,
        "epochs": 150,
        "patience": None,
    }
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "meld": {
            "learning_rate": 5e-6,
            "batch_size": 8,
            "class_weights": False,
            "epochs": 50,
            "model_options": {"temperature": 8.0, "learned_gates": False},
        }
    }
    recipe: ClassVar[dict[str, Any]] = DECAYED | {
        "model_options": {"hidden_channels": 128, "temperature": 8.0, "input_dropout": 0.5}
    }

    def __init__(
        self,
        in_channels: Mapping[str, int],
        num_classes: int,
        hidden_channels: int = 1024,
        heads: int = 8,
        learned_gates: bool = True,
        temperature: float = 1.0,
        dropout: float = 0.5,
        topicdiff: TopicOptions = False,
        num_roles: int | None = None,
        task: str = "classification",
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, num_classes)
        require_counts(1, hidden_channels=hidden_channels, heads=heads)
        if hidden_channels % heads or hidden_channels % 2 or not temperature > 0:
            raise InputError(
                f"SDT needs an even width that {heads} heads divide and a temperature above 0, "
                f"got {hidden_channels} and {temperature}"
            )
        widths, hidden = self.add_topics(self.in_channels, topicdiff), hidden_channels
        self.temperature, self.likelihood = temperature, nn.likelihood(task)
        self.input_dropout = nn.Dropout(input_dropout)
        self.projections, self.blocks = torch.nn.ModuleDict(), torch.nn.ModuleDict()
        self.merges, self.students = torch.nn.ModuleDict(), torch.nn.ModuleDict()
        for name, width in widths.items():
            self.projections[name] = nn.Linear(width, hidden, bias=False)
            for source in widths:
                self.blocks[f"{source}_to_{name}"] = _Block(hidden, heads, dropout, learned_gates)
            self.merges[name] = nn.Linear(len(widths) * hidden, hidden)
            self.students[name] = torch.nn.Sequential(
                torch.nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, num_classes)
            )
        self.positions = PositionalEncoding(hidden)
        self.speaker = nn.SpeakerEmbedding(hidden, num_roles=num_roles)
        self.fusion, self.head = (
            nn.Linear(hidden, hidden, bias=False),
            nn.Linear(hidden, num_classes),
        )

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor | ModelOutput:
        ragged = dialogues.ragged
        who = self.positions(ragged.position) + self.speaker.vectors(
            dialogues.speaker, dialogues.role
        )
        x = {m: self.projections[m](self.input_dropout(each)) + who for m, each in features.items()}
        merged = {}
        for name, merge in self.merges.items():
            views = [self.blocks[f"{source}_to_{name}"](x[name], x[source], ragged) for source in x]
            merged[name] = merge(torch.cat(views, 1))
        stacked = torch.stack(list(merged.values()), 1)
        logits = self.head((self.fusion(stacked).softmax(1) * stacked).sum(1))
        if not self.training or dialogues.y is None:
            return logits
        students = torch.stack([self.students[name](h) for name, h in merged.items()], 1)
        losses = self._student_losses(logits[:, None], students, dialogues.y)
        means = {k: (loss.sum(2) * dialogues.present).sum(1).mean() for k, loss in losses.items()}
        total = torch.stack(list(means.values())).sum()
        return ModelOutput(logits, total, {name: loss.detach() for name, loss in means.items()})

    def _student_losses(self, teacher: Tensor, students: Tensor, y: Tensor) -> dict[str, Tensor]:
        """`[utterances, modalities, classes]`. As published, the teacher learns from them too."""
        dtype, losses = self.head.weight.dtype, self.likelihood.losses
        wanted, known = (each[:, None] for each in self.likelihood.wanted(y, self.num_classes))
        teacher, softened = (each.to(dtype) / self.temperature for each in (teacher, students))
        taught = self.likelihood.expected(teacher)
        return {
            "student_loss": losses(students.to(dtype), wanted) * known,
            "distillation_loss": losses(softened, taught) - losses(teacher, taught),
        }


class _Block(torch.nn.Module):
    """One Transformer layer from a source to a target, and its gate."""

    def __init__(self, channels: int, heads: int, dropout: float, learned_gate: bool) -> None:
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.query, self.key_value = (
            nn.Linear(channels, channels),
            nn.Linear(channels, 2 * channels),
        )
        self.output = nn.Linear(channels, channels)
        self.feed_forward = torch.nn.Sequential(
            torch.nn.LayerNorm(channels),
            nn.Linear(channels, channels),
            torch.nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(channels, channels),
        )
        self.gate = (
            nn.Linear(channels, channels, bias=False) if learned_gate else torch.nn.Identity()
        )

    def forward(self, target: Tensor, source: Tensor, ragged: ops.Ragged) -> Tensor:
        x = self.dropout(target)
        source = x if source is target else self.dropout(source)
        query = self.query(x).unflatten(1, (self.heads, -1))
        key, value = self.key_value(source).unflatten(1, (2, self.heads, -1)).unbind(1)
        scale, rate = query.size(2) ** -0.5, self.dropout.p * self.training
        attended = nn.dialogue_attention(query, key, value, ragged, scale, dropout=rate)
        x = x + self.dropout(self.output(attended.flatten(1)))
        x = x + self.dropout(self.feed_forward(x))
        return self.gate(x).sigmoid() * x
