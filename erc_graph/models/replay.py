"""A wrapper that replays a model as CUDA graphs: when a call may do so, and which one.

A small batch spends longer launching kernels than running them. A replay is one launch but runs no
Python, so anything that could observe or alter the model's Python takes the ordinary route.
"""

import threading
from typing import Any, Self
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn import Module

from .. import nn, ops
from ..graph import DialogueGraph
from ..nn.modules import has_hooks
from ..ops.backend import kernels_for
from .base import DialogueModel, ModelOutput
from .dialogues import Dialogues

MAX_ROWS, MAX_LENGTH = 4096, 512
"""Larger batches keep a GPU busy without help."""

MAX_CAPTURES = 32

# These treat dialogues separately and depend on nothing but their parameters and plain attributes.
_KNOWN_LAYERS = {
    nn.DeepGCN,
    nn.Dropout,
    nn.GCNIIConv,
    nn.Linear,
    nn.ModalityEncoder,
    nn.RaggedRNN,
    nn.SpeakerEmbedding,
    torch.nn.LayerNorm,
    torch.nn.ModuleList,
    torch.nn.ParameterList,
    torch.nn.ReLU,
    torch.nn.Sequential,
}
_PLAIN_TYPES = {bool, int, float, str}

_captures: WeakKeyDictionary[Module, dict] = WeakKeyDictionary()


class Replayed(Module):
    """Any model, replayed as CUDA graphs where that is possible and nobody could tell.

    `train` and `Predictor` apply it themselves. Recordings are freed when it is deleted or moved.
    """

    def __init__(self, model: Module) -> None:
        super().__init__()
        self.model, self.training = model, model.training

    def forward(self, graph: DialogueGraph) -> Any:
        model = self.model
        if not (
            isinstance(model, DialogueModel)
            and vars(type(model)).get("replayable")
            and next(model.parameters()).is_cuda
            and not (has_hooks(model) or "forward" in vars(model) or ops.is_tracing())
        ):
            return model(graph)
        dialogues = model.read(graph)
        replayed = _logits(model, dialogues, _captures.setdefault(self, {}))
        return model.run(dialogues) if replayed is None else ModelOutput.of(replayed)

    def _apply(self, *args: Any, **kwargs: Any) -> Self:
        super()._apply(*args, **kwargs)
        _forget_if_moved(self)
        return self


def _logits(model: Module, dialogues: Dialogues, captures: dict) -> Tensor | None:
    """The model's logits from a replay, or `None` if this call must take the ordinary route."""
    topology, features = dialogues.topology, list(dialogues.features.values())
    settings: list = [(x.dtype, x.device, x.size(1)) for x in features]
    parameters: list[Tensor] = []
    if not (
        ops.get_backend() == "auto"
        and isinstance(topology, ops.Topology)
        and not any(getattr(layer, "by_role", False) for layer in model.children())
        and 0 < topology.ragged.num_rows <= MAX_ROWS
        and topology.ragged.max_length <= MAX_LENGTH
        and all(kernels_for(x) and not x.requires_grad for x in features)
        # Checkpointing runs a training pass without gradients, and repeats it in another thread.
        and (torch.is_grad_enabled() or not model.training)
        # Between-process communication has threads of its own, which can break a capture.
        and not (torch.distributed.is_available() and torch.distributed.is_initialized())
        and _is_unobserved(dialogues.speaker)
        and _describe(model, settings, parameters)
        # Tied or substituted weights would get wrong gradients.
        and len({id(p) for p in parameters if type(p) is torch.nn.Parameter}) == len(parameters)
    ):
        return None

    from .capture import Capacity, Capture, Pool  # needs Triton

    trained = [p for p in parameters if p.requires_grad] if torch.is_grad_enabled() else []
    capacity = Capacity.holding(topology)
    key = (
        capacity,
        torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
        torch.backends.cuda.matmul.fp32_precision,
        torch.are_deterministic_algorithms_enabled(),
        *settings,
        *map(Tensor.data_ptr, parameters),
        *map(id, trained),
    )
    if (capture := captures.get(key)) is None:
        if len(captures) >= MAX_CAPTURES:
            return None
        pool = next(iter(captures.values())).pool if captures else Pool()
        capture = captures[key] = Capture(model, trained, dialogues, capacity, pool)
    return capture(dialogues, trained)


def _forget_if_moved(model: Replayed) -> None:
    """Free the model's graphs, which would keep its old weights on the GPU after `.cpu()`."""
    for capture in _captures.get(model, {}).values():
        addresses = [alias.data_ptr() for alias in capture.aliases.values()]
        if addresses != [parameter.data_ptr() for parameter in model.parameters()]:
            del _captures[model]
            return


def _is_unobserved(x: Tensor) -> bool:
    """Whether this is the main thread and stream, with no mode at work."""
    return not (
        threading.current_thread() is not threading.main_thread()
        or torch.cuda.current_stream(x.device).stream_id != 0
        or torch.is_anomaly_enabled()
        or torch.overrides.has_torch_function((x,))
        or torch._C._len_torch_dispatch_stack()
        or torch._C._autograd._top_saved_tensors_default_hooks(False)
    )


def _describe(module: Module, settings: list, parameters: list) -> bool:
    """List what a capture depends on; false if a layer is unknown, hooked or patched."""
    parameters += [p for p in module._parameters.values() if p is not None]
    if type(module) is nn.GCNIIConv:
        settings += [module.alpha, module.beta]
        return module.is_plain and "weight" in module._parameters
    attributes = vars(module).values()
    settings += [type(module), *[x for x in attributes if type(x) in _PLAIN_TYPES]]
    if any(map(callable, attributes)):
        return False
    for child in module._modules.values():
        if (
            child is None
            or type(child) not in _KNOWN_LAYERS
            or has_hooks(child)
            or not _describe(child, settings, parameters)
        ):
            return False
    return True
