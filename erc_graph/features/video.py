"""Visual features: face crops from sampled frames, through a pretrained image encoder."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.extractor import Clip, ClipExtractor, Missing, import_extra, or_missing
from erc_graph.features.faces import main_face
from erc_graph.features.media import read_frames
from erc_graph.features.pretrained import PretrainedExtractor

DEFAULT_MODEL = "facebook/dinov2-small"

_SAMPLE = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


class FaceEncoder(PretrainedExtractor, ClipExtractor):
    """An image model's mean last hidden state over the main face of each sampled frame.

    Args:
        model: A Hugging Face name or a local folder.
        max_frames: Frames are sampled twice a second, or this many evenly over a longer clip.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
        fast: Search for faces roughly and then closely, and encode them in bfloat16 on a processor
            that has it. By default for the default model, whose error in that is measured.
    """

    batch_size = 32

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        max_frames: int = 8,
        revision: str | None = None,
        device: str = "cpu",
        fast: bool | None = None,
    ) -> None:
        super().__init__(model, revision, device)
        if not isinstance(max_frames, int) or max_frames < 1:
            raise InputError(f"max_frames must be a positive integer, got {max_frames!r}")
        self.max_frames = max_frames
        # A run of a subclass is given it again, and must find the settings that it recorded.
        is_default = self.name == DEFAULT_MODEL and type(self) is FaceEncoder
        self.fast = is_default if fast is None else bool(fast)

    @property
    def settings(self) -> dict[str, Any]:
        own = {"max_frames": self.max_frames} | ({"fast": True} if self.fast else {})
        return super().settings | own

    @cached_property
    def width(self) -> int:
        return self._encode(self._encoder, [_SAMPLE]).shape[1]

    def extract(self, inputs: Sequence[Clip]) -> list[np.ndarray | Missing]:
        """Threads decode clips and find faces while the model loads; then it has every core."""
        import torch

        if type(self).extract_clip is not FaceEncoder.extract_clip:
            return super().extract(inputs)
        shared = type(self).crop_face is not FaceEncoder.crop_face  # so it may hold one detector
        with ThreadPoolExecutor(1 if shared else torch.get_num_threads()) as pool:
            pending = pool.map(partial(or_missing, self._faces), inputs)
            encoder, found = self._encoder, list(pending)
        return [f if isinstance(f, Missing) else self._encode(encoder, f).mean(0) for f in found]

    def extract_clip(self, clip: Clip) -> np.ndarray:
        return self._encode(self._encoder, self._faces(clip)).mean(0)

    def crop_face(self, frame: np.ndarray) -> np.ndarray | None:
        """The most prominent face in an RGB frame. Override this to use another detector."""
        return main_face(frame, self.fast)

    def _faces(self, clip: Clip) -> list[np.ndarray]:
        crops = map(self.crop_face, read_frames(clip, limit=self.max_frames))
        if not (faces := [face.copy() for face in crops if face is not None]):  # frames are large
            raise Missing("no face is in view")
        return faces

    def _encode(self, encoder: Any, images: list[np.ndarray]) -> np.ndarray:
        import torch

        batch = self._processor(images, return_tensors="pt", input_data_format="channels_last")
        with torch.no_grad():
            pixels = batch["pixel_values"].to(self.device, encoder.dtype)
            states = encoder(pixel_values=pixels).last_hidden_state.float()
        # Not `pooler_output`, whose weights many checkpoints lack.
        pooled = states.mean((2, 3)) if states.dim() == 4 else states.mean(1)
        return pooled.cpu().numpy()

    @cached_property
    def _encoder(self) -> Any:
        from erc_graph.devices import has_bf16  # which imports PyTorch

        if hasattr(self.config, "mask_ratio"):  # a masked autoencoder would hide most patches
            self.config.mask_ratio = 0.0
        encoder = self.load_encoder("pixel_values", "an image")
        if self.fast and encoder.device.type == "cpu" and has_bf16(encoder.device):
            encoder.bfloat16()
        self.check_repeatable(lambda: self._encode(encoder, [_SAMPLE]))
        return encoder

    @cached_property
    def _processor(self) -> Any:
        import_extra("PIL", "media")
        return self.load(
            "AutoImageProcessor", backend="pil"
        )  # the same with or without torchvision
