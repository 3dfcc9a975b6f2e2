"""Finding the main face in a frame with OpenCV's cascades."""

import threading
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.features.extractor import import_extra

_MARGIN = 0.2  # the detector's box leaves out the chin and forehead
_COARSE = 1.5

_own = threading.local()  # a cascade cannot serve two threads
_importing = threading.Lock()

Found = list[tuple[int, tuple[int, int, int]]]
"""Each face's prominence, and its left, top and size."""


def main_face(frame: np.ndarray, coarse_first: bool) -> np.ndarray | None:
    """The most prominent face in an RGB frame.

    With `coarse_first`, only the places that a rough search proposes are searched closely.
    """
    cv2 = _opencv()
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    if not hasattr(_own, "cascades"):
        names = ("haarcascade_frontalface_alt2.xml", "haarcascade_profileface.xml")
        _own.cascades = [cv2.CascadeClassifier(str(Path(cv2.data.haarcascades, n))) for n in names]
    frontal, profile = _own.cascades
    search = _coarse_to_fine if coarse_first else _closely
    # The profile detector knows only one side of the face.
    for cascade, step in (frontal, 1), (profile, 1), (profile, -1):
        if found := search(cascade, grey[:, ::step], min(grey.shape) // 12):
            _, (x, y, size) = max(found)
            x = x if step == 1 else grey.shape[1] - x - size
            pad = round(_MARGIN * size)
            return frame[max(0, y - pad) : y + size + pad, max(0, x - pad) : x + size + pad]
    return None


def _opencv() -> Any:
    with _importing:  # it swaps its own module midway, so another thread would get half of it
        return import_extra("cv2", "media")


def _closely(cascade: Any, grey: np.ndarray, smallest: int, left: int = 0, top: int = 0) -> Found:
    boxes, votes = cascade.detectMultiScale2(grey, 1.15, 4, minSize=(smallest, smallest))
    # Size alone would prefer a doubtful collar to the face above it.
    return [
        (int(count * size), (int(left + x), int(top + y), int(size)))
        for (x, y, size, _), count in zip(boxes, votes, strict=True)
    ]


def _coarse_to_fine(cascade: Any, grey: np.ndarray, smallest: int) -> Found:
    cv2 = _opencv()
    shrink = np.clip(smallest / 20, 1, _COARSE)  # a cascade sees no face under 20 pixels
    small = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    hits = [list(box) for box in cascade.detectMultiScale(small, 1.3, 0)]
    found: Found = []
    for box in cv2.groupRectangles(2 * hits, 1, 0.4)[0]:  # twice, or a lone hit would be dropped
        x, y, size, _ = (int(value * shrink) for value in box)
        left, top, reach = max(x - size // 2, 0), max(y - size // 2, 0), size + size // 2
        near = grey[top : y + reach, left : x + reach]
        found += _closely(cascade, near, max(smallest, 2 * size // 3), left, top)
    return found
