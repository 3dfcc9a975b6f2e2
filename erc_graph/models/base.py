"""What every model shares: its input, its output and TopicDiff."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import torch
from torch import Tensor

from .. import ops
from ..errors import InputError
from ..graph import DialogueGraph
from ..graph.build import fits_unasked
from ..graph.inputs import check_names
from ..nn import DeepGCN, ModalityTopics
from ..nn.modules import reset_children
from .dialogues import Dialogues
from .limits import check_classes, check_widths

TopicOptions = bool | Mapping[str, Any]


@dataclass
class ModelOutput:
    """Logits `[utterances, classes]`, a scalar to add to the loss, and scalars worth logging."""

    logits: Tensor
    aux_loss: Tensor
    logs: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def of(cls, result: Tensor | Self) -> Self:
        """Bare logits as an output with no loss of its own; anything else as it is."""
        return cls(result, result.new_zeros(())) if isinstance(result, Tensor) else result


class DialogueModel(torch.nn.Module):
    """The base of all models: `encode` each modality, append topics if asked, then `classify`.

    A subclass's constructor starts with `in_channels` and `num_classes`, and calls `add_topics`
    with the widths that its `encode` returns. Its other arguments are its options, along with its
    base class's if it passes on `**options`.
    """

    training_defaults: ClassVar[dict[str, Any]] = {}
    """The published training settings, under the names that `Config` has for them."""

    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """The settings that differ on a known corpus, by its name."""

    recipe: ClassVar[dict[str, Any]] = {}
    """Settings of ours that replace both, unless `paper` is set. Subclasses do not inherit it."""

    follows_window: ClassVar[bool] = False
    """Whether the graph's window shapes the model. If not, a windowed graph is refused."""

    follows_edges: ClassVar[bool] = False
    """Whether the model honours a changed `edge_index`. If not, it is refused."""

    past_only_options: ClassVar[dict[str, Any] | None] = None
    """The options under which no later turn affects an answer, given a window with no future."""

    depth_option: ClassVar[str] = "num_layers"
    """The option that the depth study varies."""

    replayable: ClassVar[bool] = False
    """Whether CUDA graphs may run the model on padded batches. Subclasses do not inherit it."""

    def __init__(self, in_channels: Mapping[str, int], num_classes: int) -> None:
        super().__init__()
        if not (isinstance(in_channels, Mapping) and in_channels and min(in_channels.values()) > 0):
            raise InputError(
                f"in_channels must map modalities to their widths, got {in_channels!r}"
            )
        if num_classes < 1:
            raise InputError(f"num_classes must be at least 1, got {num_classes}")
        check_classes(num_classes)
        check_widths(in_channels)
        self.in_channels = {name: in_channels[name] for name in check_names(in_channels)}
        self.num_classes = num_classes
        self.topics: ModalityTopics | None = None

    @classmethod
    def default_options(cls) -> dict[str, Any]:
        """The constructor's arguments after the first two."""
        return options_of(cls)

    @property
    def reads_edges(self) -> bool:
        """Whether training must list a batch's edges: only for a `forward` of one's own."""
        return type(self).forward is not DialogueModel.forward

    def reset_parameters(self) -> None:
        """Draw every weight anew, and forget running statistics."""
        reset_children(self)

    def add_topics(self, channels: Mapping[str, int], topicdiff: TopicOptions) -> dict[str, int]:
        """Set up TopicDiff over encodings of these widths; return the widths `classify` gets."""
        if topicdiff is False or topicdiff is None:
            return dict(channels)
        self.topics = ModalityTopics(dict(channels), **({} if topicdiff is True else topicdiff))
        return self.topics.out_channels

    def encode(self, dialogues: Dialogues) -> dict[str, Tensor]:
        """`[utterances, width]` for each modality. Models that fuse early keep the raw features."""
        return dialogues.features

    def classify(self, features: dict[str, Tensor], dialogues: Dialogues) -> Tensor | ModelOutput:
        """The logits, or a whole `ModelOutput` if the model has a loss of its own."""
        raise NotImplementedError

    # Shapes change with every batch, and the kernels are compiled already.
    @torch.compiler.disable
    def forward(self, graph: DialogueGraph) -> ModelOutput:
        """Label every utterance of a graph from `build_dialogue_graph`, or of a batch of them."""
        return self.run(self.read(graph))

    def read(self, graph: DialogueGraph) -> Dialogues:
        """Check a graph against what this model can follow."""
        if ops.is_tracing():
            raise InputError(
                "a tracer would take this graph's shape for that of every input; "
                "trace or export eg.models.Exportable(model)"
            )
        # An explainer knows edges by their place in the graph's own list.
        listed = self.follows_edges and (
            ops.get_backend() == "torch_sparse"
            or any(part.is_explained for part in self.children() if isinstance(part, DeepGCN))
        )
        dialogues = Dialogues.from_graph(graph, self.in_channels, list_edges=listed)
        topology, name = dialogues.topology, type(self).__name__
        if isinstance(topology, ops.EdgeList):
            if not self.follows_edges:
                raise InputError(f"{name} cannot follow a changed edge_index; mmgcn can")
        elif not self.follows_window:
            whole = dialogues.ragged.lengths - 1
            if (topology.past < whole).any() or (topology.future < whole).any():
                raise InputError(f"{name} cannot follow the graph's window; build it without one")
        return dialogues.as_type(next(self.parameters()).dtype)

    def run(self, dialogues: Dialogues) -> ModelOutput:
        """The model's work on what `read` gave."""
        features = self.encode(dialogues)
        if self.topics is None:
            return ModelOutput.of(self.classify(features, dialogues))
        features, loss, logs = self.topics(features, dialogues.present, dialogues.ragged)
        out = ModelOutput.of(self.classify(features, dialogues))
        return ModelOutput(out.logits, out.aux_loss + loss, out.logs | logs)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Groups for an optimiser. TopicDiff's carry their own learning rate and weight decay."""
        groups = [] if self.topics is None else self.topics.parameter_groups()
        taken = {id(parameter) for group in groups for parameter in group["params"]}
        return [{"params": [p for p in self.parameters() if id(p) not in taken]}, *groups]


def options_of(factory: Callable[..., torch.nn.Module]) -> dict[str, Any]:
    """The arguments after the first two, with those of a base class that `**options` go on to."""
    callables, skipped = [factory], 2
    if isinstance(factory, type):
        callables = [vars(base)["__init__"] for base in factory.mro() if "__init__" in vars(base)]
        skipped = 3
    options: dict[str, Any] = {}
    for each in callables:
        arguments = list(inspect.signature(each).parameters.values())[skipped:]
        named = {a.name: a.default for a in arguments if a.kind != a.VAR_KEYWORD}
        options = named | options
        if len(named) == len(arguments):
            break
    return options


def groups_of(model: Any) -> list[dict[str, Any]]:
    """A model's `parameter_groups()`, or else one group of all its parameters."""
    if hasattr(model, "parameter_groups"):
        return list(model.parameter_groups())
    return [{"params": list(model.parameters())}]


def with_wanted_edges(graph: DialogueGraph, model: torch.nn.Module) -> DialogueGraph:
    """List a graph's edges for a model of the user's, unless it sets `reads_edges = False`."""
    return (
        graph.list_edges() if getattr(model, "reads_edges", True) and fits_unasked(graph) else graph
    )
