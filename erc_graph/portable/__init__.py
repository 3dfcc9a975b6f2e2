"""Labelling text with onnxruntime, tokenizers and NumPy alone.

`erc-graph export` copies this package beside the model, so it imports nothing else of erc_graph.
"""

from .labeller import Labeller

__all__ = ["Labeller"]
