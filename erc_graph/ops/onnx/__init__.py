"""Text encoders as graphs for ONNX Runtime, in float32 or int8."""

from .transformer import encoder_graph, gains_by_int8, graph_version, is_supported

__all__ = ["encoder_graph", "gains_by_int8", "graph_version", "is_supported"]
