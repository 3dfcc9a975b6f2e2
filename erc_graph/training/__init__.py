"""Training on Lightning."""

from erc_graph.data import extract, prepare
from erc_graph.targets import FocalLoss

from .pipeline import train

__all__ = ["FocalLoss", "extract", "prepare", "train"]
