"""From conversations to batches: splitting, scaling and cutting."""

from .dialogues import DialogueSet
from .preparation import PreparedData, extract, prepare

__all__ = ["DialogueSet", "PreparedData", "extract", "prepare"]
