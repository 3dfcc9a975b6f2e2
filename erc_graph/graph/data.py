"""The `Data` class of a dialogue, or of a batch of them."""

import copy
from collections.abc import Mapping
from itertools import product
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.data.storage import GlobalStorage

from ..errors import InputError
from . import kinds
from .edges import list_edges
from .spec import DialogueSpec


class _Store(GlobalStorage):
    """PyG's transforms pass over a graph that has no edges. Every read goes through here."""

    def __getitem__(self, key: str) -> Any:
        if key in ("edge_index", "edge_weight", "edge_type") and "edge_index" not in set(self):
            raise InputError(
                "this graph holds no edge list, which the library's models do not need; call "
                "graph.list_edges() to read or change one, or build every graph of a batch with "
                "edges=False"
            )
        return super().__getitem__(key)

    @property
    def num_edges(self) -> int:
        return self["edge_index"].size(1)


class DialogueGraph(Data):
    """A graph from `build_dialogue_graph`, which documents the attributes.

    It holds what it shows. `as_built` keeps a copy of what the builder derived, by which a model
    knows whether `spec` still describes the graph.
    """

    as_built: dict[str, Tensor]

    def __init__(self, **attributes: Any) -> None:
        super().__init__()
        self.__dict__["_store"] = _Store(attributes, _parent=self)

    @property
    def specs(self) -> list[DialogueSpec]:
        """One for each dialogue, whether or not this is a batch."""
        spec = getattr(self, "spec", [])
        return spec if isinstance(spec, list) else [spec]

    @property
    def modalities(self) -> tuple[str, ...]:
        """Those that have nodes, in node order."""
        return self.specs[0].modalities if self.specs else ()

    @property
    def node_type_names(self) -> tuple[str, ...]:
        """What `node_type` indexes."""
        return kinds.node_type_names(self.modalities)

    @property
    def edge_type_names(self) -> tuple[str, ...]:
        """What `edge_type` indexes."""
        return kinds.edge_type_names(self.modalities)

    @property
    def node_slots(self) -> Tensor:
        """Each node's place among the cells of `present`, counted row by row."""
        types = self.node_type.new_tensor(kinds.node_types(self.modalities))
        return self.utterance_index * len(types) + torch.searchsorted(types, self.node_type)

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "utterance_index":
            return sum(spec.length for spec in self.specs)
        return 0 if key in self.modalities else super().__inc__(key, value, *args, **kwargs)

    def __cat_dim__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        # PyG would take a modality called `face` for a mesh.
        return 0 if key in self.modalities else super().__cat_dim__(key, value, *args, **kwargs)

    def list_edges(self) -> Self:
        """Add the edges to a graph that was built without them."""
        if "edge_index" not in self:
            features = [self[name] for name in self.modalities]
            edges = list_edges(self.specs, features, self.present)
            if hasattr(self, "to_data_list"):  # it could not be taken apart again
                raise InputError("call list_edges() on each graph, before they are batched")
            self.derive(**edges)
        return self

    def derive(self, **attributes: Tensor) -> None:
        """Set attributes that follow from the features and `spec`, and keep a copy of each."""
        self.update(attributes)
        copies = {key: value.detach().clone() for key, value in attributes.items()}
        self.as_built = self.pop("as_built") | copies  # last, so that collation meets edges first

    def is_changed(self, key: str) -> bool:
        """Whether an attribute is there, and is not the one that the builder derived."""
        return key in self and not _same(self[key], getattr(self, "as_built", {}).get(key))

    def current_features(self) -> dict[str, Tensor]:
        """`[utterances, width]` for each modality, taken from `x` if that is what was changed."""
        features = {name: self[name] for name in self.modalities}
        if self.x is None:
            return features
        watched = self.x.requires_grad and not any(x.requires_grad for x in features.values())
        if not (watched or self.is_changed("x")):
            return features
        stacked = self.node_features()
        if not (_same(stacked, self.as_built.get("x")) or _same(stacked, self.x)):
            raise InputError(
                f"x disagrees with {', '.join(features)}; `del graph.x` to use those, "
                "or use x through graph.with_node_features(graph.x)"
            )
        return self.with_node_features(self.x).current_features()

    def node_features(self, features: Mapping[str, Tensor] | None = None) -> Tensor:
        """`[nodes, width]`, in node order.

        Modalities of unequal widths each get columns of their own, with zeros in the others'.

        Args:
            features: `[utterances, width]` for each modality, such as your own projections to one
                width. (default: the graph's)
        """
        parts = [(features or self)[name] for name in self.modalities]
        columns = _columns(parts)
        padded = [
            F.pad(x, (own.start, columns[-1].stop - own.stop))
            for x, own in zip(parts, columns, strict=True)
        ]
        return torch.stack(padded, 1).flatten(0, 1)[self.node_slots]

    def with_node_features(self, x: Tensor) -> Self:
        """A copy that has no `x`, and whose modalities hold it: the inverse of `node_features`."""
        columns = _columns([self[name] for name in self.modalities])
        if x.shape != (shape := (self.num_nodes, columns[-1].stop)):
            raise InputError(
                f"x has shape {list(x.shape)}, but the graph's node_features() have {list(shape)}; "
                "to change a width, set graph.text or another modality and `del graph.x`"
            )
        nodes = x[self.node_slots.argsort()].unflatten(0, self.present.shape)
        parts = [nodes[:, view, own] for view, own in enumerate(columns)]
        if sum(part.count_nonzero() for part in parts) != x.count_nonzero():
            raise InputError("x has values in the columns of another modality than the node's own")
        graph = copy.copy(self)
        del graph.x
        return graph.update(dict(zip(self.modalities, parts, strict=True)))

    def to_heterogeneous(self, *args: Any, **kwargs: Any) -> HeteroData:
        """A node type for each modality, with the edge types `(source, "to", target)`.

        Each node type has `x`, `present`, `speaker`, `y` and, in a batch, `batch`.
        """
        if args or kwargs:  # the caller's own types
            return super().to_heterogeneous(*args, **kwargs)
        out, names = HeteroData(), self.modalities
        view = self.node_slots % len(names)
        for index, (name, x) in enumerate(self.current_features().items()):
            out[name].update({"x": x, "speaker": self.speaker, "y": self.y})
            out[name].present = self.present[:, index]
            out[name].batch = None if self.batch is None else self.batch[view == index]
        source_view, target_view = view[self.edge_index]
        for (a, source), (b, target) in product(enumerate(names), repeat=2):
            chosen, store = (source_view == a) & (target_view == b), out[source, "to", target]
            store.edge_index = self.utterance_index[self.edge_index[:, chosen]]
            for key in set(self.edge_attrs()) - {"edge_index", "edge_type"}:
                if len(self[key]) == len(chosen):  # some transforms leave attributes behind
                    store[key] = self[key][chosen]
        return out


def _same(a: Tensor, b: Tensor | None) -> bool:
    if b is None or a.shape != b.shape:
        return False
    if a.is_cpu and b.is_cpu and torch.bfloat16 not in (a.dtype, b.dtype):
        return bool((a.numpy(force=True) == b.numpy(force=True)).all())  # vectorised
    return torch.equal(a, b.to(a.device))


def _columns(parts: list[Tensor]) -> list[slice]:
    widths = [x.size(1) for x in parts]
    starts = [sum(widths[:view]) if len(set(widths)) > 1 else 0 for view in range(len(widths))]
    return [slice(start, start + width) for start, width in zip(starts, widths, strict=True)]


torch.serialization.add_safe_globals([DialogueGraph])
