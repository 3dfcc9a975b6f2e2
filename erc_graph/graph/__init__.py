"""Dialogues as PyG graphs."""

from .build import batch_dialogues, build_dialogue_graph
from .data import DialogueGraph
from .edges import MAX_LISTED_EDGES
from .inputs import speaker_slots
from .kinds import EDGE_TYPES
from .spec import DialogueSpec

__all__ = [
    "EDGE_TYPES",
    "MAX_LISTED_EDGES",
    "DialogueGraph",
    "DialogueSpec",
    "batch_dialogues",
    "build_dialogue_graph",
    "speaker_slots",
]
