"""Text features from any Hugging Face encoder."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.constants import ENCODER_FAMILIES
from erc_graph.errors import InputError
from erc_graph.features.language import ENGLISH_ENCODER
from erc_graph.features.pretrained import PretrainedExtractor

# Chosen on MELD's dev split by benchmarks/text_encoders.py.
_DEFAULT_LAYERS = {ENGLISH_ENCODER: (5, 6, 7, 8)}
_MAX_WINDOW = 512
_TOKENS_A_BATCH = 1024
_PADDING_A_BATCH = 48  # more costs as much as another pass over the weights

MASKING_FAMILIES = (*ENCODER_FAMILIES, "albert", "deberta-v2", "gpt2", "modernbert", "mpnet", "t5")


class TextEncoder(PretrainedExtractor):
    """The mean over tokens of a transformer's hidden states, for a text that is read alone.

    A text longer than the model's window is split into several, and every token counts once.

    Args:
        model: A Hugging Face name or a local folder.
        layers: The layers to average, 0 being the embeddings and -1 the last. Layers above the
            highest are never loaded. By default 5 to 8 of the default model, else the last.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
    """

    batch_size = 1024

    def __init__(
        self,
        model: str | Path = ENGLISH_ENCODER,
        layers: Sequence[int] | None = None,
        revision: str | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(model, revision, device)
        if layers is None:
            layers = self.default_layers()
        if not (isinstance(layers, Sequence) and {type(layer) for layer in layers} == {int}):
            raise InputError(f"{self.name}: layers must be a list of integers, got {layers!r}")
        self.layers = sorted(set(layers))

    def default_layers(self) -> Sequence[int]:
        return _DEFAULT_LAYERS.get(self.name, (-1,))

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, "layers": self.layers}

    @property
    def has_known_family(self) -> bool:
        """Whether its attention is known, so that it can read a dialogue."""
        return self.outline.get("model_type") in ENCODER_FAMILIES

    @property
    def needs_care(self) -> bool:
        """Whatever mixes tokens without attention, as FNet and ConvBERT do, sees through a mask."""
        return self.outline.get("model_type") not in MASKING_FAMILIES

    @property
    def width(self) -> int:
        return self.outline.get("hidden_size") or self.config.hidden_size

    def extract(self, inputs: Sequence[str]) -> np.ndarray:
        return self.extract_layers(inputs).mean(axis=1)

    def extract_layers(self, texts: Sequence[str]) -> np.ndarray:
        """Each layer's mean on its own, as `[texts, layers, width]`."""
        return self._encode(self._encoder, texts)

    def _encode(self, encoder: Any, texts: Sequence[str]) -> np.ndarray:
        import torch

        texts = [text.encode(errors="replace").decode() for text in texts]  # JSON admits half emoji
        encoded = self.tokenizer(
            texts, truncation=True, max_length=self._window, return_overflowing_tokens=True
        )
        windows = [torch.tensor(ids) for ids in encoded["input_ids"]]
        owners = torch.tensor(encoded["overflow_to_sample_mapping"])
        lengths = torch.tensor([len(window) for window in windows])
        sums = torch.zeros(len(texts), len(self.layers), self.width)
        padding = 0 if self.needs_care else _PADDING_A_BATCH
        for batch in _batches_of_like_length(lengths.tolist(), padding):
            ids = torch.nn.utils.rnn.pad_sequence(
                [windows[i] for i in batch], True, self.tokenizer.pad_token_id or 0
            ).to(self.device)
            mask = (torch.arange(ids.size(1)) < lengths[batch, None]).to(self.device)
            with torch.no_grad():
                states = encoder(
                    input_ids=ids, attention_mask=mask.long(), output_hidden_states=True
                ).hidden_states
            pooled = [(states[layer] * mask[..., None]).sum(1) for layer in self.layers]
            sums.index_add_(0, owners[batch], torch.stack(pooled, 1).cpu())
        return (sums / torch.bincount(owners, lengths.float())[:, None, None]).numpy()

    @cached_property
    def _encoder(self) -> Any:
        config = self.config
        depth = getattr(config, "num_hidden_layers", 0)
        if not -depth - 1 <= self.layers[0] <= self.layers[-1] <= depth:
            raise InputError(f"{self.name} has layers 0 to {depth}, not all of {self.layers}")
        if self.layers[0] >= 0 and config.model_type in ("bert", "roberta", "xlm-roberta"):
            config.num_hidden_layers = max(1, self.layers[-1])  # no final norm, so states agree
        encoder = self.load_encoder("input_ids", "a text")
        if self.needs_care:  # long, since some draw numbers only past a certain length
            self.check_repeatable(lambda: self._encode(encoder, ["Is it so? " * 64]))
        return encoder

    @cached_property
    def tokenizer(self) -> Any:
        tokenizer = self.load("AutoTokenizer", split_special_tokens=True, truncation_side="right")
        # With no vocabulary file, transformers builds a tokenizer of special tokens alone.
        if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{self.name} has no tokenizer.json; save its tokenizer beside it")
        return tokenizer

    @cached_property
    def _window(self) -> int:
        # RoBERTa spends two positions on padding; T5 has no table of positions, XLNet says -1.
        positions = getattr(self.config, "max_position_embeddings", -1) - 2
        limit = min(self.tokenizer.model_max_length, _MAX_WINDOW)
        return min(limit, positions) if positions > 0 else limit


def _batches_of_like_length(lengths: Sequence[int], padding: int) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(order):
        longest = max(1, lengths[order[start]])
        batch = order[start : start + max(1, _TOKENS_A_BATCH // longest)]
        while len(batch) * longest - sum(lengths[i] for i in batch) > padding:
            batch.pop()
        yield batch
        start += len(batch)
