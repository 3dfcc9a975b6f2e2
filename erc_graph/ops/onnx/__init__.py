"""Text encoders as graphs for ONNX Runtime, in float32 or int8."""

from .quantization import has_int8
from .transformer import encoder_graph, is_supported

__all__ = ["encoder_graph", "has_int8", "is_supported"]
