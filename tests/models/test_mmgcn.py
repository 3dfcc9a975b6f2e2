import copy

import equations
import pytest
import torch
import torch.nn.functional as F
from equations import relative_error
from routes import needs_sparse
from torch_geometric.data import Batch, Data
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import erc_graph as eg
from erc_graph import ops

WIDTHS = {"text": 7, "audio": 3, "visual": 5}


def dialogue(length, widths=WIDTHS, **options):
    features = {name: torch.randn(length, width) for name, width in widths.items()}
    speakers, labels = torch.randint(3, (2, length))
    return eg.build_dialogue_graph(**features, speakers=speakers, labels=labels, **options)


def small_model(widths=WIDTHS, **options):
    return eg.MMGCN(widths, 3, hidden_channels=12, speaker_channels=4, **options).eval()


def by_the_equations(model, graph, window):
    """Equations 2 to 11 for one dialogue, with PyTorch's LSTM and dense matrices."""
    text = model.encoder["text"]
    lstm, weights = torch.nn.LSTM(7, 6, bidirectional=True).double(), {}
    for side, suffix in enumerate(["l0", "l0_reverse"]):
        weights[f"weight_ih_{suffix}"] = text.inputs[0].weight.chunk(2)[side]
        weights[f"bias_ih_{suffix}"] = text.inputs[0].bias.chunk(2)[side]
        weights[f"weight_hh_{suffix}"] = text.weights[0][side]
        weights[f"bias_hh_{suffix}"] = text.biases[0][side]
    encoded = [torch.func.functional_call(lstm, weights, graph.text.double())[0]]
    encoded += [model.encoder[name](graph[name].double()) for name in ("audio", "visual")]
    speaker = model.speaker.norm(model.speaker.weight[graph.speaker])
    h = torch.stack([torch.cat([each, speaker], 1) for each in encoded], 1)
    layers = [conv.weight for conv in model.gcn.convs]
    g = equations.deep_gcn(h, layers, graph.spec.gamma, window)
    return model.head(torch.cat([h.flatten(1), g.flatten(1)], 1))


@pytest.mark.parametrize(
    "backend", ["auto", "torch", pytest.param("torch_sparse", marks=needs_sparse)]
)
@pytest.mark.parametrize(("layers", "window"), [(0, None), (4, None), (4, (2, 0)), (64, None)])
def test_logits_and_gradients_follow_the_equations(layers, window, backend):
    graphs = [
        dialogue(n, gamma=gamma, window=window) for n, gamma in [(5, 0.7), (1, 0.7), (8, 0.2)]
    ]
    graphs[0].audio[1], graphs[0].speaker[1] = graphs[0].audio[0], graphs[0].speaker[0]
    graphs[2].visual[3] = 0
    batch, model = Batch.from_data_list(graphs), small_model(num_layers=layers)
    exact = copy.deepcopy(model).double()
    expected = torch.cat([by_the_equations(exact, graph, window) for graph in graphs])
    with ops.use_backend(backend):
        out = model(batch)
    assert out.aux_loss == 0
    assert relative_error(out.logits, expected) < 1e-5

    for logits in (out.logits, expected):
        F.cross_entropy(logits, batch.y).backward()
    for ours, theirs in zip(model.parameters(), exact.parameters(), strict=True):
        assert relative_error(ours.grad, theirs.grad) < 2e-4


def test_training_at_depth_on_degenerate_input_stays_finite():
    graph = eg.build_dialogue_graph(**{n: torch.zeros(6, w) for n, w in WIDTHS.items()})
    model = small_model(num_layers=64).train()
    model(graph).logits.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize("modalities", [("text", "audio", "visual"), ("text", "visual")])
def test_changed_edges_are_honoured(modalities):
    model = small_model({name: WIDTHS[name] for name in modalities})
    torch.manual_seed(1)
    batch = Batch.from_data_list([dialogue(6), dialogue(3)])
    torch.manual_seed(1)
    windowed = Batch.from_data_list([dialogue(n, window=(1, 0)) for n in (6, 3)])
    before = model(batch).logits

    source, target = batch.utterance_index[batch.edge_index]
    keep = (target - source == 0) | (target - source == 1)
    batch.edge_index, batch.edge_weight = batch.edge_index[:, keep], batch.edge_weight[keep]
    after = model(batch).logits
    torch.testing.assert_close(after, model(windowed).logits)
    assert not torch.allclose(after, before, atol=1e-4)

    batch.edge_weight = batch.edge_weight * 0.5
    with pytest.raises(eg.InputError, match="edge_weight was changed"):
        model(batch)


def test_changed_weights_are_refused_until_deleted():
    graph, model = dialogue(4), small_model()
    before = model(graph).logits
    graph.edge_weight[1] = 0
    with pytest.raises(eg.InputError, match="edge_weight was changed"):
        model(graph)
    del graph.edge_weight
    assert torch.equal(model(graph).logits, before)


def test_explainer_masks_reach_the_edges():
    graph, model = dialogue(4), small_model()
    plain = model(graph).logits
    mask = torch.ones(graph.num_edges, requires_grad=True)
    set_masks(model, mask, graph.edge_index, apply_sigmoid=False)
    masked = model(graph).logits
    clear_masks(model)
    torch.testing.assert_close(masked, plain)
    assert torch.autograd.grad(masked[0, 0], mask)[0].count_nonzero() > graph.num_edges / 2


def test_past_only_ignores_later_turns():
    model, graph = small_model(bidirectional=False), dialogue(9, window=(None, 0))
    features = {name: graph[name][:5] for name in WIDTHS}
    start = eg.build_dialogue_graph(**features, speakers=graph.speaker[:5], window=(None, 0))
    torch.testing.assert_close(model(graph).logits[:5], model(start).logits)


def test_any_number_of_speakers():
    graph = eg.build_dialogue_graph(text=torch.randn(200, 7), speakers=range(200))
    assert small_model({"text": 7})(graph).logits.isfinite().all()


def test_graphs_that_do_not_fit_are_refused():
    model = small_model()
    with pytest.raises(eg.InputError, match="needs audio, which the graph lacks"):
        model(dialogue(3, {"text": 7}))
    with pytest.raises(eg.InputError, match=r"needs text of shape \[3, 7\], got \[3, 8\]"):
        model(dialogue(3, WIDTHS | {"text": 8}))
    with pytest.raises(eg.InputError, match="build_dialogue_graph"):
        model(Data(x=torch.ones(3, 7)))


def test_works_in_float64():
    graph, model = dialogue(5), small_model()
    expected = model(graph).logits
    torch.testing.assert_close(model.double()(graph).logits.float(), expected)
