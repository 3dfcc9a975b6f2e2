"""PyTorch's tracers and PyG's explainer, on the layer and on MMGCN."""

import io

import pytest
import torch
from conversations import WIDTHS, dialogue, narrow_model
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer

import erc_graph as eg

pytestmark = pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:`torch.jit")


def compiled_whole(module, example, dynamic_shapes):
    torch.compiler.reset()
    return torch.compile(module, fullgraph=True, dynamic=True, backend="aot_eager")


def exported(module, example, dynamic_shapes):
    torch.export.save(
        torch.export.export(module, example, dynamic_shapes=dynamic_shapes), file := io.BytesIO()
    )
    file.seek(0)
    return torch.export.load(file).module()


def traced(module, example, dynamic_shapes):
    return torch.jit.trace(module, example)


with_every_tracer = pytest.mark.parametrize("tracer", [compiled_whole, exported, traced])


def layer_input(nodes, edges):
    return *torch.randn(2, nodes, 6), torch.randint(nodes, (2, edges)), torch.rand(edges) + 0.1


@with_every_tracer
@pytest.mark.parametrize("normalize", [True, False])
def test_the_layer_is_traced_for_any_graph(tracer, normalize):
    conv, nodes, edges = eg.nn.GCNIIConv(6, normalize=normalize), Dim.DYNAMIC, Dim.DYNAMIC
    shapes = ({0: nodes}, {0: nodes}, {1: edges}, {0: edges})
    program = tracer(conv, layer_input(5, 12), shapes)
    for given in (layer_input(5, 12), layer_input(9, 30)):
        assert_close(program(*given), conv(*given))


def as_tensors(graph):
    missing = {m: ~graph.present[:, [view]] for view, m in enumerate(WIDTHS)}
    return {m: graph[m].masked_fill(missing[m], torch.nan) for m in WIDTHS}, graph.speaker


@with_every_tracer
@pytest.mark.parametrize("window", [None, (3, 0)])
def test_mmgcn_is_traced_for_any_length(tracer, window):
    model, turns = narrow_model("mmgcn").eval(), {0: Dim("turns")}
    module = eg.models.Exportable(model, gamma=0.4, window=window)
    program = tracer(module, as_tensors(dialogue(6)), (dict.fromkeys(WIDTHS, turns), turns))
    for length in (6, 1, 23):
        graph = dialogue(length, missing=0.2, gamma=0.4, window=window)
        assert_close(program(*as_tensors(graph)), model(graph).logits)
        assert_close(module(*as_tensors(graph)), model(graph).logits)


@pytest.mark.parametrize("name", eg.list_models())
def test_no_model_is_traced_wrong(name):
    model = narrow_model(name).eval()
    try:
        program = torch.jit.trace(eg.models.Exportable(model), as_tensors(dialogue(6)))
    except eg.InputError as error:
        assert "no tracer follows" in str(error)
        assert name not in ("mmgcn", "bc-lstm", "deepgcn-early", "deepgcn-late", "deepgcn-gated")
        return
    graph = dialogue(11, speakers=4, missing=0.2)
    assert_close(program(*as_tensors(graph)), model(graph).logits)


class OnText(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model, self.graph = narrow_model("mmgcn").eval(), dialogue(5)

    def forward(self, text):
        graph = self.graph.clone()
        graph.text = text
        return self.model(graph).logits


@pytest.mark.parametrize(
    "tracer", [torch.jit.trace, torch.export.export, lambda m, x: make_fx(m)(*x)]
)
def test_tracing_through_a_graph_is_refused(tracer):
    with pytest.raises(eg.InputError, match="Exportable"):
        tracer(OnText(), (torch.randn(5, 7),))


def test_compiled_code_around_a_model_follows_its_input():
    module = OnText()
    compiled = torch.compile(module, backend="aot_eager")
    for text in torch.randn(2, 5, 7):
        assert_close(compiled(text), module(text))


@pytest.mark.parametrize("tracer", [torch.jit.trace, lambda m, x: make_fx(m)(x)])
def test_a_traced_kernel_layer_is_no_constant(tracer):
    layer, (example, other) = eg.nn.Linear(4, 3), torch.randn(2, 5, 4)
    assert_close(tracer(layer, example)(other), layer(other))


@pytest.mark.parametrize("widths", [WIDTHS, dict.fromkeys(WIDTHS, 4)], ids=["unequal", "equal"])
def test_the_explainer_finds_just_the_nodes_and_edges_that_reach_a_turn(widths):
    widths = {name: widths[name] for name in ("audio", "visual")}
    model, graph = (
        narrow_model("mmgcn", widths, num_layers=1).eval(),
        dialogue(6, widths=widths, window=(1, 0)),
    )
    module = eg.models.Explainable(model, graph)
    assert_close(module(graph.node_features(), graph.edge_index), model(graph).logits)

    task = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(module, GNNExplainer(epochs=3), "model", task, "object", "object")
    found = explainer(graph.node_features(), graph.edge_index, index=3)
    assert torch.equal(found.edge_mask > 0, graph.utterance_index[graph.edge_index[1]] == 3)
    # Turn 1 weighs in through the degree of turn 2.
    assert graph.utterance_index[found.node_mask[:, 0] > 0].tolist() == [1, 2, 3] * 2
    assert model.gcn.is_fusable and not model.training
