"""What a run predicts: its labels, loss, scores and decoding, in one object."""

from .classification import Classification
from .loss import FocalLoss

__all__ = ["Classification", "FocalLoss"]
