"""Trained models: stored, loaded, predicting and streaming. Nothing here imports Lightning."""

from .predictor import Predictor, load
from .stream import Stream

__all__ = ["Predictor", "Stream", "load"]
