"""From no labels to a first model, and from that to the turns most worth labelling."""

from erc_graph.labelling.by_name import label
from erc_graph.labelling.suggestions import suggest

__all__ = ["label", "suggest"]
