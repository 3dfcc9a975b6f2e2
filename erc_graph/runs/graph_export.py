"""All of a run that comes after its text encoder, as an ONNX graph for one dialogue."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from erc_graph.data.scaling import LIMIT
from erc_graph.errors import InputError
from erc_graph.logs import muted
from erc_graph.models import DialogueModel, Exportable, ModelOutput
from erc_graph.models.finetuned import FineTuned
from erc_graph.portable.encoder import open_session

if TYPE_CHECKING:
    from erc_graph.runs.predictor import Predictor

MODELS = ("mmgcn", "bc-lstm", "deepgcn-early", "deepgcn-late", "deepgcn-gated")

_INPUTS = ["text", "spoken", "speaker", "role"]


class AfterEncoder(torch.nn.Module):
    """From each turn's mean state to calibrated probabilities. Other modalities are missing."""

    def __init__(self, predictor: Predictor) -> None:
        super().__init__()
        config, model = predictor.config, predictor.model
        self.tuned = model if isinstance(model, FineTuned) else None
        model = self.tuned.model if self.tuned else model
        if config.model not in MODELS or not isinstance(model, DialogueModel):
            raise InputError(
                f"a run of the model {config.model} cannot be exported; "
                f"those of {', '.join(MODELS)} can"
            )
        self.model = Exportable(model, config.gamma, config.window)
        self.widths, self.temperature = (
            model.in_channels,
            predictor.require_classes("export").temperature,
        )
        self.num_roles = len(predictor.roles)
        if not self.tuned:
            self.mean, self.gain = map(torch.tensor, vars(predictor.run.scalers["text"]).values())

    def forward(self, text: Tensor, spoken: Tensor, speaker: Tensor, role: Tensor) -> Tensor:
        if self.tuned:
            text = self.tuned.encoder.normalize(text)
        else:
            text = ((text - self.mean) * self.gain).clamp(-LIMIT, LIMIT)
        features = {m: text.new_full((text.size(0), w), torch.nan) for m, w in self.widths.items()}
        features["text"] = text.where(spoken[:, None], torch.nan)
        logits = self.model(features, speaker, role)
        if self.tuned:
            logits = self.tuned.mixed(ModelOutput.of(logits), text).logits
        return (logits / self.temperature).softmax(1)

    def example(self, length: int) -> tuple[Tensor, ...]:
        random = np.random.default_rng(length)
        text = random.normal(size=(length, self.widths["text"])).astype(np.float32)
        speaker, role = (random.integers(n, size=length) for n in (3, self.num_roles + 1))
        return tuple(map(torch.from_numpy, (text, np.arange(length) % 7 != 5, speaker, role)))


@torch.no_grad()
def export_graph(module: AfterEncoder) -> bytes:
    """The graph, once it has given the module's answers at lengths that it was not traced at."""
    # The exporter's notes are about PyTorch's and ONNX's own workings.
    with muted("torch.onnx", "onnxscript", "onnx_ir"), warnings.catch_warnings(action="ignore"):
        program: Any = torch.onnx.export(
            module.eval(),
            module.example(100),  # more than one tile of rows, or the tracer would assume one
            input_names=_INPUTS,
            output_names=["probabilities"],
            dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}] * len(_INPUTS),
            custom_translation_table={torch.ops.aten.acos.default: _acos},
            verbose=False,
        )
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    ClearMetadataAndDocStringPass()(program.model)  # which holds the paths of source files
    session = open_session(graph := program.model_proto.SerializeToString())
    for length in (1, 45):
        inputs = dict(zip(_INPUTS, module.example(length), strict=True))
        (found,) = session.run(None, {i.name: inputs[i.name].numpy() for i in session.get_inputs()})
        if not np.allclose(found, module(**inputs), atol=1e-3):
            raise InputError(
                "the exported model would not give the run's answers, so none is written"
            )
    return graph


def _acos(x: Any) -> Any:
    """ONNX Runtime has it in float32 only."""
    import onnx
    import onnxscript

    op: Any = onnxscript.opset18
    return op.CastLike(op.Acos(op.Cast(x, to=onnx.TensorProto.FLOAT)), x)
