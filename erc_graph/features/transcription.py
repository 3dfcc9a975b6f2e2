"""A recording as a table of turns, by Whisper."""

import logging
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from erc_graph.errors import InputError
from erc_graph.features.extractor import Clip, Missing
from erc_graph.features.media import SAMPLE_RATE, read_audio, read_channels
from erc_graph.features.pretrained import Pretrained, quiet_transformers
from erc_graph.features.speech_spans import Span, speech_spans
from erc_graph.io.media import KINDS
from erc_graph.io.writing import check_path, write_table

log = logging.getLogger(__name__)

DEFAULT_MODEL = "openai/whisper-base"

_BATCH = 8
_TOKENS_A_SECOND = 12  # twice a fast talker's, which cuts short a model that repeats itself


def transcribe(
    recording: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
    language: str | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """A row for each stretch of speech: `dialogue`, `speaker`, `start`, `end` and `text`.

    The two channels of a call are its speakers. In any other recording, `speaker` is empty.

    Args:
        recording: An audio or video file, of any length.
        out: A csv, tsv, xlsx, json or jsonl file to write the table to.
        model: A Whisper model, by its Hugging Face name or as a folder; by default whisper-base.
        language: Such as `de` or `german`; by default that of the longest turns.
        device: `cpu`, `cuda` or `cuda:N`; by default CUDA if there is one.
    """
    from erc_graph.devices import choose_device  # which imports PyTorch

    if not (path := Path(recording).expanduser()).is_file():
        raise InputError(f"{path}: no such recording")
    target = check_path(out, [path]) if out else None
    try:
        spans = speech_spans(path)
    except Missing as cause:
        raise InputError(f"{path}: {cause}") from None
    whisper = Whisper(os.fspath(model or DEFAULT_MODEL), None, str(choose_device(device)))
    heard = whisper.transcribe(path, spans, language) if spans else {}
    turns = [
        (path.stem, "" if span.channel is None else f"channel {span.channel + 1}", *span[:2], text)
        for span, text in sorted(heard.items(), key=lambda item: item[0].start)
        if any(map(str.isalnum, text))
    ]
    if not turns:
        raise InputError(f"{path}: no speech was heard in it")
    table = pd.DataFrame(turns, columns=["dialogue", "speaker", "start", "end", "text"])
    if spans[0].channel is None:
        log.warning("%s has no channel for each speaker, so its turns are not told apart", path)
    if target:
        write_table(table, target, "turns")
        log.info("Wrote %d turns to %s", len(table), target)
    return table


def transcribed(data: Any, device: str) -> tuple[Any, dict[str, Path]]:
    """A recording's turns and the `recording` argument for them. Any other data stays as it is."""
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in KINDS:
        return transcribe(data, device=device), {"recording": Path(data)}
    return data, {}


class Whisper(Pretrained):
    def transcribe(self, path: Path, spans: list[Span], language: str | None) -> dict[Span, str]:
        """Turns of like length are decoded together, and the longest give the language."""
        import torch

        spans, heard = sorted(spans, key=lambda span: span.start - span.end), dict[Span, str]()
        options: dict[str, Any] = {}
        with tqdm(total=len(spans), desc="Transcribing", unit="turn", delay=1) as progress:
            for batch in (spans[i : i + _BATCH] for i in range(0, len(spans), _BATCH)):
                sounds = [_sound(path, span) for span in batch]
                inputs = self._processor(sounds, sampling_rate=SAMPLE_RATE, return_tensors="pt")
                spectra = inputs["input_features"].to(self.device)
                most = 8 + math.ceil(_TOKENS_A_SECOND * (batch[0].end - batch[0].start))
                with torch.no_grad(), quiet_transformers():
                    options = options or self._options(spectra, language)
                    tokens = self._model.generate(spectra, max_new_tokens=most, **options)
                texts = self._processor.batch_decode(tokens, skip_special_tokens=True)
                heard |= dict(zip(batch, map(str.strip, texts), strict=True))
                progress.update(len(batch))
        return heard

    def _options(self, spectra: Any, language: str | None) -> dict[str, Any]:
        from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

        # Whisper's own rule for sound in which nothing is said.
        options = {"no_speech_threshold": 0.6, "logprob_threshold": -1.0, "temperature": 0.0}
        if not getattr(self._model.generation_config, "is_multilingual", False):
            return options
        if language is None:
            language = self._processor.decode(self._model.detect_language(spectra).mode().values)
            log.info("Language of the speech: %s", language := language.strip("<|>"))
        if language.lower() not in {*LANGUAGES, *TO_LANGUAGE_CODE}:
            raise InputError(f"Whisper knows no language {language!r}; give a code such as de")
        return options | {"language": language.lower(), "task": "transcribe"}

    @cached_property
    def _model(self) -> Any:
        if self.config.model_type != "whisper":
            raise InputError(
                f"{self.name} is not a Whisper model; name one such as {DEFAULT_MODEL}"
            )
        return self.for_inference(self.load_complete("AutoModelForSpeechSeq2Seq", "sdpa"))

    @cached_property
    def _processor(self) -> Any:
        return self.load("AutoProcessor")


def _sound(path: Path, span: Span) -> np.ndarray:
    clip = Clip(path, span.start, span.end)
    if span.channel is None:
        return np.concatenate([*read_audio(clip)])
    return np.concatenate([b[:, span.channel % b.shape[1]] for b, _ in read_channels(clip)])
