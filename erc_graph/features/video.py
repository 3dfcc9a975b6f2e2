"""Visual features: face crops from sampled frames, through a pretrained image encoder."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.extractor import Clip, ClipExtractor, Missing, import_extra
from erc_graph.features.media import read_frames
from erc_graph.features.pretrained import PretrainedExtractor

DEFAULT_MODEL = "facebook/dinov2-small"

_MARGIN = 0.2  # the detector's box leaves out the chin and forehead
_SAMPLE = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)


class FaceEncoder(PretrainedExtractor, ClipExtractor):
    """An image model's mean last hidden state over the main face of each sampled frame.

    Args:
        model: A Hugging Face name or a local folder.
        max_frames: Frames are sampled twice a second, or this many evenly over a longer clip.
        revision: A hub branch, tag or commit.
        device: Where the model runs.
    """

    def __init__(
        self,
        model: str | Path = DEFAULT_MODEL,
        max_frames: int = 8,
        revision: str | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(model, revision, device)
        if not isinstance(max_frames, int) or max_frames < 1:
            raise InputError(f"max_frames must be a positive integer, got {max_frames!r}")
        self.max_frames = max_frames

    @property
    def settings(self) -> dict[str, Any]:
        return {**super().settings, "max_frames": self.max_frames}

    @cached_property
    def width(self) -> int:
        return self._encode(self._encoder, [_SAMPLE]).shape[1]

    def extract_clip(self, clip: Clip) -> np.ndarray:
        crops = map(self.crop_face, read_frames(clip, limit=self.max_frames))
        if not (faces := [face for face in crops if face is not None]):
            raise Missing("no face is in view")
        return self._encode(self._encoder, faces).mean(axis=0)

    def crop_face(self, frame: np.ndarray) -> np.ndarray | None:
        """The most prominent face in an RGB frame. Override this to use another detector."""
        cv2 = import_extra("cv2", "media")
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        frontal, profile = self._detectors
        smallest = (min(grey.shape) // 12,) * 2
        # The profile detector knows only one side of the face.
        for detector, step in (frontal, 1), (profile, 1), (profile, -1):
            boxes, votes = detector.detectMultiScale2(grey[:, ::step], 1.15, 4, minSize=smallest)
            if len(boxes):
                # Size alone would prefer a doubtful collar to the face above it.
                _, (x, y, size, _) = max(zip(votes * boxes[:, 2], boxes.tolist(), strict=True))
                x = x if step == 1 else grey.shape[1] - x - size
                pad = round(_MARGIN * size)
                return frame[max(0, y - pad) : y + size + pad, max(0, x - pad) : x + size + pad]
        return None

    def _encode(self, encoder: Any, images: list[np.ndarray]) -> np.ndarray:
        import torch

        batch = self._processor(images, return_tensors="pt", input_data_format="channels_last")
        with torch.no_grad():
            states = encoder(pixel_values=batch["pixel_values"].to(self.device)).last_hidden_state
        # Not `pooler_output`, whose weights many checkpoints lack.
        pooled = states.mean((2, 3)) if states.dim() == 4 else states.mean(1)
        return pooled.cpu().numpy()

    @cached_property
    def _detectors(self) -> list[Any]:
        cv2 = import_extra("cv2", "media")
        names = ("haarcascade_frontalface_alt2.xml", "haarcascade_profileface.xml")
        return [cv2.CascadeClassifier(str(Path(cv2.data.haarcascades, name))) for name in names]

    @cached_property
    def _encoder(self) -> Any:
        if hasattr(self.config, "mask_ratio"):  # a masked autoencoder would hide most patches
            self.config.mask_ratio = 0.0
        encoder = self.load_encoder("pixel_values", "an image")
        self.check_repeatable(lambda: self._encode(encoder, [_SAMPLE]))
        return encoder

    @cached_property
    def _processor(self) -> Any:
        import_extra("PIL", "media")
        return self.load(
            "AutoImageProcessor", backend="pil"
        )  # the same with or without torchvision
