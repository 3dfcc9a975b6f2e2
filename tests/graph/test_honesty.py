"""Every way of reading a graph agrees, and a model honours or refuses every change to it."""

import copy

import pytest
import torch
import torch_geometric.transforms as T
from conversations import WIDTHS, collate, dialogue, narrow_model
from torch.testing import assert_close
from torch_geometric.loader import DataLoader
from toy import QUICK, toy_table

import erc_graph as eg

EQUAL = dict.fromkeys(WIDTHS, 4)
EDGE_KEYS = ("edge_index", "edge_weight", "edge_type")
READINGS = {
    "item": lambda graph, key: graph[key],
    "attribute": getattr,
    "store": lambda graph, key: graph.stores[0][key],
    "edge store": lambda graph, key: getattr(graph.edge_stores[0], key),
    "dict": lambda graph, key: graph.to_dict()[key],
    "iteration": lambda graph, key: dict(iter(graph))[key],
    "copy": lambda graph, key: graph.clone().to("cpu")[key],
}


def assert_readings_agree(graph, num_edges):
    for key in EDGE_KEYS:
        found = [read(graph, key) for read in READINGS.values()]
        assert all(each.size(-1) == num_edges and torch.equal(each, found[0]) for each in found)
    assert graph.num_edges == num_edges


def test_every_reading_of_a_long_dialogue_agrees():
    graphs = [dialogue(3), dialogue(580)]
    assert_readings_agree(graphs[1], 3 * 580 * 582)
    batch = next(iter(DataLoader(graphs, batch_size=2)))
    assert_readings_agree(batch, 3 * 580 * 582 + 3 * 3 * 5)
    assert torch.equal(batch[1].edge_index, graphs[1].edge_index)


def test_a_model_of_ones_own_gets_edges_by_every_reading(tmp_path):
    class Own(torch.nn.Linear):
        def __init__(self, in_channels, num_classes):
            super().__init__(in_channels["text"], num_classes)

        def forward(self, batch):
            assert_readings_agree(batch, sum(spec.length**2 for spec in batch.specs))
            return super().forward(batch.text)

    trained = eg.train(toy_table(6), model=Own, **QUICK | {"model_options": {}, "epochs": 1})
    assert len(trained.predict([{"text": "it is furious"}])) == 1


@pytest.mark.parametrize("length", [20, 580])
def test_a_transform_takes_effect_at_any_length(length):
    graph, model = dialogue(length), narrow_model("mmgcn").eval()
    changed = T.RemoveSelfLoops()(graph)
    assert changed.num_edges == graph.num_edges - graph.num_nodes
    assert not torch.allclose(model(changed).logits, model(graph).logits, atol=1e-6)


def test_a_graph_without_edges_says_so_on_every_read():
    graph, model = dialogue(2000), narrow_model("mmgcn", num_layers=0).eval()
    assert not set(EDGE_KEYS) & {*graph.keys(), *graph.to_dict()}
    reads = [lambda g: g.edge_index, lambda g: g["edge_weight"], lambda g: g.num_edges]
    for read in [*reads, T.RemoveSelfLoops(), T.AddSelfLoops(), T.ToUndirected()]:
        with pytest.raises(eg.InputError, match="list_edges"):
            read(graph)
    assert "text=[2000, 7]" in repr(graph)
    assert len(model(collate([graph.clone().to("cpu"), dialogue(3, edges=False)])).logits) == 2003
    for mixed in ([graph, dialogue(3)], [dialogue(3), graph]):
        with pytest.raises(eg.InputError, match="edges=False"):
            model(collate(mixed))


def test_edges_listed_later_are_those_listed_at_once():
    graph = dialogue(6, missing=0.3, window=(2, 1))
    given = {
        m: graph[m].masked_fill(~graph.present[:, [v]], torch.nan) for v, m in enumerate(WIDTHS)
    }
    late = eg.build_dialogue_graph(**given, window=(2, 1), edges=False).list_edges()
    assert all(torch.equal(late[key], graph[key]) for key in EDGE_KEYS)


def rebuilt(graph, x):
    parts = dict(zip(EQUAL, x.chunk(3), strict=True))
    return eg.build_dialogue_graph(**parts, speakers=graph.speaker)


@pytest.mark.parametrize("name", ["mmgcn", "bc-lstm"])
def test_a_change_to_x_is_honoured(name):
    graphs, model = [dialogue(n, widths=EQUAL) for n in (4, 2)], narrow_model(name, EQUAL).eval()
    changed = [T.NormalizeFeatures()(graph) for graph in graphs]
    expected = torch.cat([model(rebuilt(g, g.x)).logits for g in changed])
    assert_close(model(collate(changed)).logits, expected)
    assert not torch.allclose(model(collate(graphs)).logits, expected, atol=1e-5)

    graphs[0].x.numpy()[5] = 9
    assert_close(model(graphs[0]).logits, model(rebuilt(graphs[0], graphs[0].x)).logits)


def test_gradients_reach_x_or_a_modality_whichever_asks():
    model = narrow_model("mmgcn", EQUAL).eval()
    through_x = dialogue(4, widths=EQUAL)
    through_audio = through_x.clone()
    for graph, key in ((through_x, "x"), (through_audio, "audio")):
        graph[key].requires_grad_()
        model(graph).logits.sum().backward()
    assert_close(through_x.x.grad[4:8], through_audio.audio.grad)


def test_a_change_to_a_modality_is_honoured_unless_x_contradicts_it():
    graph, model = dialogue(4, widths=EQUAL), narrow_model("mmgcn", EQUAL).eval()
    graph.audio.neg_()
    assert_close(model(graph).logits, model(rebuilt(graph, graph.node_features())).logits)
    graph.x = graph.x + 1
    with pytest.raises(eg.InputError, match="x disagrees"):
        model(graph)


def swap_two_nodes(graph):
    graph.utterance_index[:2] = graph.utterance_index[:2].flip(0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g: g.edge_weight.numpy().put(5, 0.25), "edge_weight was changed"),
        (lambda g: g.update({"edge_weight": g.edge_weight.flip(0)}), "edge_weight was changed"),
        (lambda g: g.update({"edge_weight": g.edge_weight[1:]}), "edge_weight was changed"),
        (lambda g: g.edge_type.zero_(), "edge_type was changed"),
        (lambda g: delattr(g, "edge_index"), "edge_index was removed"),
        (swap_two_nodes, "renumbered"),
        (lambda g: g.update({"x": torch.ones(g.num_nodes, 2)}), "x disagrees"),
    ],
)
def test_what_cannot_be_honoured_is_refused(change, message):
    batch, model = collate([dialogue(3), dialogue(2)]), narrow_model("mmgcn")
    model(batch)
    change(batch)
    with pytest.raises(eg.InputError, match=message):
        model(batch)


def test_unequal_widths_have_node_features_that_give_the_weights():
    batch = collate([dialogue(3), dialogue(2)])
    x = batch.node_features()
    assert torch.equal(x[:9], torch.block_diag(batch.text[:3], batch.audio[:3], batch.visual[:3]))
    cosine = torch.cosine_similarity(*x.double()[batch.edge_index]).clamp(max=1)
    weight = (1 - cosine.acos() / torch.pi) * torch.where(batch.edge_type < 3, 1, 0.7)
    assert_close(batch.edge_weight, weight.float())

    projected = batch.node_features({name: batch[name][:, :2] for name in WIDTHS})
    assert torch.equal(projected[batch.node_type == 1], batch.audio[:, :2])
    assert torch.equal(batch.with_node_features(2 * x).visual, 2 * batch.visual)
    with pytest.raises(eg.InputError, match="columns of another modality"):
        batch.with_node_features(x + 1)


@pytest.mark.parametrize("widths", [WIDTHS, EQUAL, {"text": 3, "eeg": 2}, {"audio": 2}])
def test_to_heterogeneous_keeps_every_node_and_edge(widths):
    batch = collate([dialogue(n, widths=widths, window=(1, 0)) for n in (4, 2)])
    hetero = copy.copy(batch).to_heterogeneous()
    assert hetero.validate() and hetero.node_types == list(widths)
    assert all(torch.equal(hetero[name].x, batch[name]) for name in widths)
    found = {
        (source, target, *ends): weight
        for (source, _, target), store in hetero.edge_items()
        for ends, weight in zip(
            store.edge_index.T.tolist(), store.edge_weight.tolist(), strict=True
        )
    }
    names = [
        [batch.node_type_names[t] for t in ends] for ends in batch.node_type[batch.edge_index.T]
    ]
    rows = batch.utterance_index[batch.edge_index.T].tolist()
    keys = [(*kinds, *ends) for kinds, ends in zip(names, rows, strict=True)]
    assert found == dict(zip(keys, batch.edge_weight.tolist(), strict=True))
