"""A pretrained text encoder that reads whole dialogues and gives a vector a turn."""

from collections.abc import Sequence
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from ..ops.window_reader import WindowReader
from ..portable.encoder import OnnxEncoder
from ..portable.live import LiveText
from ..portable.windows import TokenWindow


class DialogueEncoder(torch.nn.Module):
    """Reads `<s>line</s>line</s>...` and returns the normalised mean of each line's states.

    Args:
        transformer: A Hugging Face model that `WindowReader` takes; it is changed in place.
        tokenizer: Its `tokenizers.Tokenizer`.
        frozen_layers: How many of the lowest layers stay as they are, as the embeddings do.
        layers: Those to average, whose result is then standardised. By default the last, as it is.

    Attributes:
        bf16: Whether products run in bfloat16.
        int8: Whether it predicts in int8, wherever the processor is faster in that.
    """

    mean: Tensor
    gain: Tensor

    def __init__(
        self, transformer: Any, tokenizer: Any, frozen_layers: int, layers: Sequence[int] = ()
    ) -> None:
        super().__init__()
        self.transformer, self.reader = transformer, WindowReader(transformer, tokenizer)
        self.width, self.bf16, self.int8 = transformer.config.hidden_size, False, False
        self.layers, blocks = tuple(layers), self.reader.blocks
        self.frozen = [transformer.embeddings, *blocks[:frozen_layers]]
        transformer.requires_grad_(False)
        blocks[frozen_layers:].requires_grad_(True)
        if layers:
            self.register_buffer("mean", torch.zeros(self.width))
            self.register_buffer("gain", torch.ones(self.width))
        self._quantized: dict[bool, OnnxEncoder] = {}
        self.register_load_state_dict_pre_hook(_forget_int8)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if mode:
            self._quantized.clear()
        for module in self.frozen:
            module.eval()
        return self

    def forward(
        self, lines: Sequence[str], lengths: Sequence[int], past_only: bool = False
    ) -> Tensor:
        """`[turns, width]` for the lines of consecutive dialogues of these `lengths`.

        With `past_only`, a turn attends to itself and to earlier turns alone.
        """
        windows = self.reader.tokenizer.windows(lines, lengths, past_only)
        if torch.is_grad_enabled():
            self._quantized.clear()
        elif not self.training and (int8 := self._in_int8(past_only)):
            means = int8.means(windows, range(len(lines)), torch.get_num_threads())
            return self.normalize(torch.from_numpy(means))
        total = torch.zeros(len(lines), self.width, device=self.transformer.device)
        for index, some in enumerate(self.reader.passes(windows)):
            if index and torch.is_grad_enabled():  # memory stays that of two passes
                turns, states = checkpoint(self._read, some, past_only, use_reentrant=False)
            else:
                turns, states = self._read(some, past_only)
            total = total.index_add(0, turns, states)
        return self.normalize(total)  # which also turns the sums into means

    def normalize(self, means: Tensor) -> Tensor:
        normed = F.layer_norm(means, [self.width])
        return (normed - self.mean) * self.gain if self.layers else normed

    def standardize(self, mean: Tensor, gain: Tensor) -> None:
        """From now on, take `mean` from each vector and multiply it by `gain`."""
        self.mean.copy_(mean)
        self.gain.copy_(gain)

    def live(self) -> LiveText:
        """The start of a conversation that is read a turn at a time. `normalize` what it gives."""
        return int8.live() if (int8 := self._in_int8(True)) else self.reader.live(self.layers)

    def _in_int8(self, past_only: bool) -> OnnxEncoder | None:
        """The weights are quantised on first use, and again after training or loading."""
        if not self.int8:
            return None
        from ..ops import onnx  # slow to import

        if not onnx.gains_by_int8(vars(self.transformer.config), self.transformer.device):
            return None
        if not self._quantized.get(past_only):
            self._quantized[past_only] = OnnxEncoder(
                onnx.encoder_graph(self.reader, past_only, self.layers)
            )
        return self._quantized[past_only]

    def _read(self, windows: list[TokenWindow], past_only: bool) -> tuple[Tensor, Tensor]:
        with torch.autocast(self.transformer.device.type, torch.bfloat16, enabled=self.bf16):
            return self.reader.read(windows, past_only, self.layers)


def _forget_int8(encoder: DialogueEncoder, *loading: Any) -> None:
    encoder._quantized.clear()
