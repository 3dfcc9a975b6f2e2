"""Writing an ONNX graph as nested calls."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = Sequence[int | str]

_OPSETS = {"": 21, "com.microsoft": 1}


class Builder:
    """`graph("Add", x, array)` adds a node and gives the name of its output."""

    def __init__(self) -> None:
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        self.model = onnx.ModelProto(ir_version=10, opset_import=opsets, producer_name="erc_graph")
        self.graph = self.model.graph
        self.graph.name = "erc_graph"

    def input(self, name: str, dtype: type, shape: Shape) -> str:
        self.graph.input.append(_value(name, dtype, shape))
        return name

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        """Inputs that are not names become constants. A leading dot marks ONNX Runtime's own."""
        outputs = [f"{operator}{len(self.graph.node)}.{index}" for index in range(count)]
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        domain = "com.microsoft" if operator.startswith(".") else ""
        self.graph.node.append(
            helper.make_node(operator.lstrip("."), names, outputs, domain=domain, **attributes)
        )
        return outputs

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def finish(self, outputs: Mapping[str, tuple[str, Shape]]) -> bytes:
        """The graph with these float32 outputs, each a value and its shape."""
        for name, (value, shape) in outputs.items():
            self.graph.node.append(helper.make_node("Identity", [value], [name]))
            self.graph.output.append(_value(name, np.float32, shape))
        return self.model.SerializeToString()


def _value(name: str, dtype: type, shape: Shape) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )
