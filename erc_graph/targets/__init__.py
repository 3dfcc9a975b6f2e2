"""What a run predicts: its labels, loss, scores and decoding, in one object."""

from .base import Prediction, Target
from .classification import Classification
from .loss import FocalLoss
from .multilabel import MultiLabel
from .regression import Regression

TARGETS: dict[str, type[Target]] = {
    kind.task: kind for kind in (Classification, MultiLabel, Regression)
}

__all__ = [
    "TARGETS",
    "Classification",
    "FocalLoss",
    "MultiLabel",
    "Prediction",
    "Regression",
    "Target",
]
