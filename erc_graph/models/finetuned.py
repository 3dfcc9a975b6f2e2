"""Any model, with its text features made by an encoder that trains along with it."""

import copy
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import nn
from ..graph import DialogueGraph
from .base import ModelOutput, with_wanted_edges


@dataclass(kw_only=True)
class FineTunedOutput(ModelOutput):
    """The model's output, the logits of the encoder's own head, and the encoder's vectors."""

    encoder_logits: Tensor
    text: Tensor


class FineTuned(torch.nn.Module):
    """Encodes a batch whose `text` is a line a turn, and passes `model` the vectors.

    Args:
        encoder: Reads the dialogues.
        model: Takes text features of the encoder's width.
        num_classes: The number of labels.
        past_only: Hide later turns from the encoder.

    Attributes:
        model_share: The weight of `model` in the logits; the encoder's head has the rest. It is 1
            until training has ended.
    """

    model_share: Tensor
    reads_edges = False  # they can be weighed only once the text is encoded

    def __init__(
        self, encoder: nn.DialogueEncoder, model: torch.nn.Module, num_classes: int, past_only: bool
    ) -> None:
        super().__init__()
        self.encoder, self.model, self.past_only = encoder, model, past_only
        linear = nn.Linear(encoder.width, num_classes)
        torch.nn.init.zeros_(linear.weight)  # so that no noise reaches the encoder at first
        self.head = torch.nn.Sequential(nn.Dropout(0.1), linear)
        if encoder.layers and isinstance(direct := getattr(model, "direct", None), nn.DirectPath):
            direct.requires_grad_(False)  # it holds a fit, to which the encoder adapts
        self.register_buffer("model_share", torch.ones(()))

    def forward(self, graph: DialogueGraph) -> FineTunedOutput:
        lines, lengths = [*map(str, graph.text)], [spec.length for spec in graph.specs]
        text = self.encoder(lines, lengths, self.past_only)
        graph = copy.copy(graph)
        graph.text = text * graph.present[:, :1]
        out = ModelOutput.of(self.model(with_wanted_edges(graph, self.model)))
        return self.mixed(out, text)

    def mixed(self, out: ModelOutput, text: Tensor) -> FineTunedOutput:
        """The answer of both heads, given `model`'s and the encoder's vectors."""
        alone = self.head(text)
        logits = mix(out.logits, alone, self.model_share)
        return FineTunedOutput(logits, out.aux_loss, out.logs, encoder_logits=alone, text=text)


def mix(logits: Any, encoder_logits: Any, model_share: Any) -> Any:
    """The weighted mean of both heads' logits, for tensors or arrays."""
    return model_share * logits + (1 - model_share) * encoder_logits
