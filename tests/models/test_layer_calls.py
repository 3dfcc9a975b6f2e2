"""Models propagate through their `GCNIIConv`s, and fuse them only where nobody could tell."""

import copy
from pathlib import Path

import pytest
import torch
from conversations import collate, dialogue, narrow_model
from routes import needs_sparse
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close
from torch_geometric.nn import GCN2Conv

import erc_graph as eg
from erc_graph import ops
from erc_graph.nn import GCNIIConv
from erc_graph.ops.blocks import BlockAdjacency

on_every_backend = pytest.mark.parametrize(
    "backend", ["auto", "torch", pytest.param("torch_sparse", marks=needs_sparse)]
)


@pytest.fixture
def batch():
    return collate([dialogue(5, missing=0.2, window=(3, 1)), dialogue(2), dialogue(7, gamma=0.2)])


def convs_of(model):
    return [layer for layer in model.modules() if isinstance(layer, GCNIIConv)]


def replaced(model, make):
    """A copy whose layers are `make(conv)`, with the same weights."""
    model = copy.deepcopy(model)
    for gcn in [part for part in model.modules() if isinstance(part, eg.nn.DeepGCN)]:
        for depth, conv in enumerate(gcn.convs):
            gcn.convs[depth] = new = make(conv.channels, 0.1, 0.5, depth + 1, normalize=False)
            next(new.parameters()).data.copy_(conv.weight)
    return model


@on_every_backend
@pytest.mark.parametrize("name", ["mmgcn", "deepgcn-early", "deepgcn-late"])
@pytest.mark.parametrize(
    "hook", ["forward", "propagate_forward", "message_and_aggregate_forward", "message_forward"]
)
def test_hooks_fire_once_a_layer_and_change_nothing(name, hook, backend, batch):
    model, calls = narrow_model(name).eval(), []
    expected = model(batch).logits
    for conv in convs_of(model):
        getattr(conv, f"register_{hook}_hook")(lambda layer, *_: calls.append(layer))
    with ops.use_backend(backend):
        assert_close(model(batch).logits, expected)
    assert calls == convs_of(model)


def test_the_layer_gets_the_blocks_and_the_fused_stack_draws_the_same_masks(batch, monkeypatch):
    def step():
        torch.manual_seed(1)
        logits = model(batch).logits
        return logits, torch.autograd.grad(logits.square().sum(), model.parameters())

    model, graphs, product = narrow_model("mmgcn"), [], GCNIIConv.message_and_aggregate
    assert model.gcn.is_fusable
    fused = step()

    def spy(conv, graph, x):
        graphs.append(graph)
        return product(conv, graph, x)

    monkeypatch.setattr(GCNIIConv, "message_and_aggregate", spy)
    assert_close(step(), fused)
    assert [type(graph) for graph in graphs] == [BlockAdjacency] * 2


def test_backward_and_global_hooks_fire(batch):
    model, calls = narrow_model("mmgcn"), []
    with torch.nn.modules.module.register_module_forward_hook(lambda m, *_: calls.append(m)):
        model(batch)
    assert set(convs_of(model)) <= set(calls)
    model.gcn.convs[1].register_full_backward_hook(lambda *_: calls.append("backward"))
    model(batch).logits.sum().backward()
    assert calls[-1] == "backward"


class NoMessages(GCNIIConv):
    def message(self, x_j, edge_weight):
        return 0 * x_j


class NoProduct(GCNIIConv):
    def message_and_aggregate(self, edge_index, x):
        return 0 * x


class NoInput(GCNIIConv):
    def forward(self, x, x0, edge_index, edge_weight=None):
        return super().forward(0 * x, x0, edge_index, edge_weight)


@on_every_backend
@pytest.mark.parametrize("name", ["mmgcn", "deepgcn-early"])
def test_subclasses_and_pygs_own_layer_take_effect(name, backend, batch):
    model = narrow_model(name).eval()
    with ops.use_backend(backend):
        first, *others = (
            replaced(model, c)(batch).logits for c in (NoMessages, NoProduct, NoInput)
        )
        assert_close(others, [first, first])
        assert not torch.allclose(first, model(batch).logits, atol=1e-4)
        assert_close(replaced(model, GCN2Conv)(batch).logits, model(batch).logits)


@pytest.mark.parametrize("alphas", [(0.6, 0.6), (0.1, 0.9)])
def test_a_layers_alpha_counts_on_every_route(alphas, batch):
    model = narrow_model("mmgcn").eval()
    before = model(batch).logits
    for conv, alpha in zip(model.gcn.convs, alphas, strict=True):
        conv.alpha = alpha
    with ops.use_backend("torch"):
        expected = model(batch).logits
    assert_close(model(batch).logits, expected)
    assert not torch.allclose(expected, before, atol=1e-4)


@pytest.mark.parametrize("way", ["prune", "parametrize"])
def test_pruned_and_parametrized_layers_train(way, batch):
    model = narrow_model("mmgcn").eval()
    plain, optimizer = copy.deepcopy(model), torch.optim.SGD(model.parameters(), 0.1)
    conv = model.gcn.convs[0]
    if way == "prune":
        prune.l1_unstructured(conv, "weight", 0.5)
    else:
        parametrize.register_parametrization(conv, "weight", torch.nn.Tanh())
    for _ in range(2):
        optimizer.zero_grad()
        model(batch).logits.sum().backward()
        optimizer.step()
    logits = model(batch).logits
    plain.load_state_dict(model.state_dict() | {"gcn.convs.0.weight": conv.weight}, strict=False)
    assert_close(plain(batch).logits, logits)


def test_a_model_replays_only_through_its_wrapper(batch):
    model = narrow_model("mmgcn").eval()
    assert torch.equal(eg.models.Replayed(model)(batch).logits, model(batch).logits)
    assert isinstance(
        eg.load(Path(__file__).parents[1] / "stored/run-1").network, eg.models.Replayed
    )
