"""A slow model that says how well a statement fits a turn."""

import copy
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from erc_graph.devices import has_bf16
from erc_graph.errors import InputError
from erc_graph.features.language import languages
from erc_graph.features.pretrained import PretrainedExtractor

ENGLISH_TEACHER = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
MULTILINGUAL_TEACHER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"

_TOKENS_A_BATCH = 2048
_TOKENS_A_TURN = 192  # of a longer turn, the start and the end are read
_QUESTION = 'Someone says: "{}"\n{} Is that right? Answer yes or no.'


def default_teacher(texts: Iterable[str]) -> str:
    """The English one, unless a fifth of the text is in other languages."""
    return ENGLISH_TEACHER if set(languages(list(texts))) <= {"en"} else MULTILINGUAL_TEACHER


class Teacher(PretrainedExtractor):
    """The log-odds that each statement is true of a turn, read alone.

    Args:
        model: An entailment model or an instruction model, by its Hugging Face name or as a folder.
        statements: Such as "The speaker is angry."
        device: Where the model runs.
    """

    batch_size = 128
    needs_care = False

    def __init__(self, model: str | Path, statements: Sequence[str], device: str = "cpu") -> None:
        super().__init__(model, None, device)
        self.statements, self._load = list(statements), cache(self._load_model)

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, "statements": self.statements}

    @property
    def width(self) -> int:
        return len(self.statements)

    def asking(self, statements: Iterable[str]) -> Self:
        """The same model, loaded at most once, with other statements."""
        other = copy.copy(self)
        other.statements = list(statements)
        return other

    def extract(self, inputs: Sequence[str]) -> np.ndarray:
        texts = [*map(self._shortened, inputs)]
        pairs = [(text, statement) for text in texts for statement in self.statements]
        encoded, scores = self._encode(pairs), np.empty(len(pairs), np.float32)
        waiting = sorted(range(len(pairs)), key=lambda i: -len(encoded[i]["input_ids"]))
        while waiting:
            count = max(1, _TOKENS_A_BATCH // len(encoded[waiting[0]]["input_ids"]))
            batch, waiting = waiting[:count], waiting[count:]
            # Few shapes, since the library of bfloat16 products compiles for each.
            padded = self._tokenizer.pad(
                [encoded[i] for i in batch], pad_to_multiple_of=4, return_tensors="pt"
            )
            with torch.no_grad():
                scores[batch] = self._log_odds(padded.to(self.device)).cpu().numpy()
        return scores.reshape(len(texts), -1)

    def _shortened(self, text: str) -> str:
        tokens = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        if len(tokens) <= _TOKENS_A_TURN:
            return text
        return self._tokenizer.decode(
            tokens[: _TOKENS_A_TURN // 2] + tokens[-_TOKENS_A_TURN // 2 :]
        )

    def _encode(self, pairs: list[tuple[str, str]]) -> list[dict[str, list[int]]]:
        tokenizer, plain = self._tokenizer, {"split_special_tokens": True}
        if self._entailment is not None:
            found = tokenizer(*map(list, zip(*pairs, strict=True)), truncation=True, **plain)
        elif tokenizer.chat_template:
            chats = [[{"role": "user", "content": _QUESTION.format(*pair)}] for pair in pairs]
            found = tokenizer.apply_chat_template(
                chats, add_generation_prompt=True, return_dict=True
            )
        else:
            found = tokenizer([_QUESTION.format(*pair) for pair in pairs], **plain)
        return [{key: rows[i] for key, rows in found.items()} for i in range(len(pairs))]

    def _log_odds(self, batch: Any) -> torch.Tensor:
        if self._entailment is not None:
            logits = self._load()(**batch).logits.float()
            others = [i for i in range(logits.size(1)) if i != self._entailment]
            return logits[:, self._entailment] - logits[:, others].logsumexp(1)
        batch = {key: batch[key] for key in ("input_ids", "attention_mask")}
        if self.config.is_encoder_decoder:
            start = torch.full_like(batch["input_ids"][:, :1], self.config.decoder_start_token_id)
            logits = self._load()(**batch, decoder_input_ids=start).logits[:, 0]
        else:
            ends, which = (batch["attention_mask"].sum(1) - 1).unique(return_inverse=True)
            logits = self._load()(**batch, logits_to_keep=ends).logits[
                torch.arange(len(which)), which
            ]
        yes, no = (
            logits[:, self._first_tokens(word)].float().logsumexp(1) for word in ("yes", "no")
        )
        return yes - no

    def _first_tokens(self, word: str) -> list[int]:
        spellings = self._tokenizer([word, word.title()], add_special_tokens=False)["input_ids"]
        return sorted({tokens[0] for tokens in spellings})

    @cached_property
    def _entailment(self) -> int | None:
        """Which output says so, if this is an entailment model."""
        names = self.config.id2label.items()
        return next((i for i, name in names if name.lower().startswith("entail")), None)

    def _load_model(self) -> Any:
        kinds = " ".join(self.config.architectures or ())
        if self._entailment is not None:
            kind = "SequenceClassification"
        elif "ConditionalGeneration" in kinds or "CausalLM" in kinds or "LMHead" in kinds:
            kind = "Seq2SeqLM" if self.config.is_encoder_decoder else "CausalLM"
        else:
            raise InputError(
                f"{self.name} is neither an entailment nor an instruction model; "
                f"name one such as {ENGLISH_TEACHER}"
            )
        model = self.for_inference(self.load_complete(f"AutoModelFor{kind}"))
        return model.bfloat16() if has_bf16(torch.device(self.device)) else model

    @cached_property
    def _tokenizer(self) -> Any:
        tokenizer = self.load("AutoTokenizer", padding_side="right")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer
