"""Audio features: a pretrained speech encoder, or openSMILE's functionals."""

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.extractor import Clip, ClipExtractor, import_extra
from erc_graph.features.media import SAMPLE_RATE, read_audio
from erc_graph.features.pretrained import PretrainedExtractor

DEFAULT_MODEL = "openai/whisper-base"

_LONGEST_PIECE = 30
_END = SAMPLE_RATE // 10

# Our name -> openSMILE's name and the number of features.
_FEATURE_SETS = {"is10": ("IS10", 1582), "egemaps": ("eGeMAPSv02", 88)}


class SpeechEncoder(PretrainedExtractor, ClipExtractor):
    """The mean over time of a speech model's last hidden state.

    Takes Whisper and the models that read waveforms (wav2vec 2.0, HuBERT, WavLM). A long clip
    is encoded 30 seconds at a time, or less if the model takes less, as AST does.

    Args:
        model: A Hugging Face name or a local folder.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
    """

    def __init__(
        self,
        model: str | Path = "openai/whisper-tiny",
        revision: str | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(model, revision, device)

    @property
    def width(self) -> int:
        return self.config.hidden_size

    def extract_clip(self, clip: Clip) -> np.ndarray:
        means, weights = [], []
        for piece in read_audio(clip, _LONGEST_PIECE):
            seconds = self._window_seconds
            for part in np.array_split(piece, math.ceil(len(piece) / (seconds * SAMPLE_RATE))):
                means.append((states := self._encode(part)).mean(0))
                # A model with a short window pads to it, so its states do not count the time.
                weights.append(len(states) if seconds == _LONGEST_PIECE else len(part))
        return np.average(means, axis=0, weights=weights).astype(np.float32)

    @cached_property
    def _window_seconds(self) -> int:
        """The longest sound whose end still reaches the model."""
        noise = np.random.default_rng(0).uniform(-0.5, 0.5, SAMPLE_RATE).astype(np.float32)
        self.check_repeatable(lambda: self._encode(noise).mean(0))
        for seconds in range(_LONGEST_PIECE, 1, -1):
            sound = np.tile(noise, seconds)
            other_end = np.concatenate([sound[:-_END], sound[: -_END - 1 : -1]])
            one, other = (
                self._processor(each, sampling_rate=SAMPLE_RATE)[self._encoder.main_input_name][0]
                for each in (sound, other_end)
            )
            if not np.allclose(one, other, atol=1e-3):
                return seconds
        return 1

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        import torch

        encoder = self._encoder
        batch = self._processor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        with torch.no_grad():
            states = encoder(**batch.to(self.device)).last_hidden_state[0]
        # Whisper pads every input to 30 s, which would drown a short turn in silence.
        padded = getattr(self._processor, "n_samples", len(samples))
        return states[: math.ceil(len(states) * len(samples) / padded)].cpu().numpy()

    @cached_property
    def _encoder(self) -> Any:
        return self.load_encoder(("input_values", "input_features"), "a speech")

    @cached_property
    def _processor(self) -> Any:
        return self.load("AutoFeatureExtractor")


class VoiceEncoder(SpeechEncoder):
    """The mean over time of each layer of a speech model, side by side.

    The lower layers keep how something was said, which the last has traded for the words. Whisper
    reads a clip at its own length, not padded to 30 seconds.

    Args:
        model: A Hugging Face name or a local folder, as for `SpeechEncoder`.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
    """

    def __init__(
        self, model: str | Path = DEFAULT_MODEL, revision: str | None = None, device: str = "cpu"
    ) -> None:
        super().__init__(model, revision, device)

    @property
    def width(self) -> int:
        return (self.config.num_hidden_layers + 1) * self.config.hidden_size

    def _encode(self, samples: np.ndarray) -> np.ndarray:
        import torch

        encoder, options = self._encoder, {"padding": "longest", "return_tensors": "pt"}
        batch = self._processor(samples, sampling_rate=SAMPLE_RATE, **options).to(self.device)
        with torch.no_grad():
            if self.config.model_type == "whisper":
                states = _whisper_states(encoder, batch["input_features"])
            else:
                states = encoder(**batch, output_hidden_states=True).hidden_states
        return torch.cat(list(states), 2)[0].cpu().numpy()


def _whisper_states(encoder: Any, spectrogram: Any) -> list[Any]:
    """Whisper's encoder step by step, since its own `forward` insists on 30 seconds."""
    from torch.nn.functional import gelu

    x = gelu(encoder.conv2(gelu(encoder.conv1(spectrogram)))).mT
    states = [x + encoder.embed_positions.weight[: x.size(1)]]
    for layer in encoder.layers:
        states.append(layer(states[-1], None))
    return [*states[:-1], encoder.layer_norm(states[-1])]


class OpenSmile(ClipExtractor):
    """openSMILE's statistics of a clip, averaged over pieces if it lasts more than a minute.

    openSMILE is free for research only, so it is the separate extra `opensmile`.

    Args:
        feature_set: `"is10"` (1582 values, as in the MMGCN paper) or `"egemaps"` (88).
    """

    def __init__(self, feature_set: str = "is10") -> None:
        self.feature_set = str(feature_set).lower()
        if self.feature_set not in _FEATURE_SETS:
            raise InputError(
                f"openSMILE has no feature set {feature_set!r}; use {' or '.join(_FEATURE_SETS)}"
            )

    @property
    def settings(self) -> dict[str, Any]:
        return {"feature_set": self.feature_set}

    @property
    def width(self) -> int:
        return _FEATURE_SETS[self.feature_set][1]

    def extract_clip(self, clip: Clip) -> np.ndarray:
        smile = self._smile
        pieces = ((self._measure(smile, p), len(p)) for p in read_audio(clip, seconds=60))
        rows, lengths = zip(*pieces, strict=True)
        return np.average(rows, axis=0, weights=lengths)

    @staticmethod
    def _measure(smile: Any, samples: np.ndarray) -> np.ndarray:
        # openSMILE casts to 16 bits, where a sample of 1.0 or more would wrap around.
        return smile(samples.clip(-1, 32767 / 32768), SAMPLE_RATE).ravel()

    @cached_property
    def _smile(self) -> Any:
        opensmile = import_extra("opensmile", "opensmile")
        feature_set = opensmile.FeatureSet[_FEATURE_SETS[self.feature_set][0]]
        return opensmile.Smile(feature_set, opensmile.FeatureLevel.Functionals)
