"""Trained models: stored, loaded, predicting, streaming and exported, all without Lightning."""

from .exporting import export
from .predictor import Predictor, load
from .stream import Stream

__all__ = ["Predictor", "Stream", "export", "load"]
