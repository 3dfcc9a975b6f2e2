"""A pretrained text encoder that reads whole dialogues and gives a vector a turn."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..ops.token_windows import TokenWindow
from ..ops.window_reader import WindowReader


class DialogueEncoder(torch.nn.Module):
    """Reads `<s>line</s>line</s>...` and returns the normalised mean of each line's states.

    Args:
        transformer: A Hugging Face model that `WindowReader` takes; it is changed in place.
        tokenizer: Its `tokenizers.Tokenizer`.
        frozen_layers: How many of the lowest layers stay as they are, as the embeddings do.

    Attributes:
        bf16: Whether products run in bfloat16.
    """

    def __init__(self, transformer: Any, tokenizer: Any, frozen_layers: int) -> None:
        super().__init__()
        self.transformer, self.reader = transformer, WindowReader(transformer, tokenizer)
        self.width, self.bf16 = transformer.config.hidden_size, False
        layers = next(m for m in transformer.modules() if isinstance(m, torch.nn.ModuleList))
        self.frozen = [transformer.embeddings, *layers[:frozen_layers]]
        transformer.requires_grad_(False)
        layers[frozen_layers:].requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.frozen:
            module.eval()
        return self

    def forward(
        self, lines: Sequence[str], lengths: Sequence[int], past_only: bool = False
    ) -> Tensor:
        """`[turns, width]` for the lines of consecutive dialogues of these `lengths`.

        With `past_only`, a turn attends to itself and to earlier turns alone.
        """
        total = torch.zeros(len(lines), self.width, device=self.transformer.device)
        passes = self.reader.passes(self._windows(lines, lengths, past_only))
        for index, windows in enumerate(passes):
            if index and torch.is_grad_enabled():  # memory stays that of two passes
                turns, states = checkpoint(self._read, windows, past_only, use_reentrant=False)
            else:
                turns, states = self._read(windows, past_only)
            total = total.index_add(0, turns, states)
        return F.layer_norm(total, [self.width])  # which also turns the sums into means

    def _windows(
        self, lines: Sequence[str], lengths: Sequence[int], past_only: bool
    ) -> Iterator[TokenWindow]:
        turns, row = self.reader.tokenize(lines), 0
        for length in lengths:
            for window in self.reader.windows(turns[row : row + length], past_only):
                yield window.after(row)
            row += length

    def _read(self, windows: list[TokenWindow], past_only: bool) -> tuple[Tensor, Tensor]:
        with torch.autocast(self.transformer.device.type, torch.bfloat16, enabled=self.bf16):
            return self.reader.read(windows, past_only)
