"""What this library adds to MMGCN: the direct path, the typed relations and roles."""

import copy
import math

import pytest
import torch
from conversations import NUM_CLASSES, WIDTHS, collate, dialogue, narrow_model
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

import erc_graph as eg
from erc_graph.nn.direct import LinearFit
from erc_graph.nn.speaker_relations import DECAYS, REACH

OURS = {"direct": True, "relations": True, "num_roles": 2}


def shaken(**options):
    """A model in which the parts that start at zero count too."""
    model = narrow_model("mmgcn", **OURS | options).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return model


@pytest.mark.parametrize("window", [None, (3, 0)])
def test_relations_match_a_loop_over_pairs(window):
    model, graphs = shaken(), [dialogue(n, missing=0.5, window=window) for n in (40, 1, 5)]
    layer, batch = model.relations, collate(graphs)
    p = torch.rand(46, NUM_CLASSES)
    expected = []
    for graph, own in zip(graphs, p.split([40, 1, 5]), strict=True):
        past, future = window or (REACH, REACH)
        for i in range(len(own)):
            near = [
                j
                for j in range(max(i - past, 0), min(i + future + 1, len(own)))
                if (graph.present[i] & graph.present[j]).any()
            ]
            means = []
            for same in (True, False):
                for side in (-1, 1):
                    kind = [
                        j
                        for j in near
                        if (j - i) * side > 0 and (graph.speaker[j] == graph.speaker[i]) == same
                    ]
                    for decay in DECAYS:
                        weight = torch.tensor([math.exp(-(abs(j - i) - 1) / decay) for j in kind])
                        means.append(weight @ own[kind] / (weight.sum() + 0.5))
            expected.append(
                layer.weight @ torch.cat(means) + layer.inertia[:, 0] @ torch.stack(means)
            )
    band = model.read(batch).topology.band(REACH)
    assert_close(layer(p, batch.speaker, band), torch.stack(expected))


def test_it_starts_at_the_linear_fit_and_trains_on_held_out_logits():
    model, graph = narrow_model("mmgcn", **OURS, input_dropout=0.5), dialogue(6)
    fit = LinearFit(torch.randn(4, NUM_CLASSES, sum(WIDTHS.values())), torch.randn(4, NUM_CLASSES))
    model.direct.fix(fit)
    graph.fold = torch.tensor([0, 0, 1, 2, 2, 1])
    each = (
        torch.einsum("nw,fcw->nfc", torch.cat([graph[m] for m in WIDTHS], 1), fit.weight) + fit.bias
    )
    assert_close(model(graph).logits, each[range(6), graph.fold])
    assert_close(model.eval()(graph).logits, each[:, -1])
    model.reset_parameters()
    assert not model.train()(graph).logits.any() and model.direct.weight.requires_grad


@pytest.mark.parametrize("name", ["mmgcn", "deepgcn-early", "deepgcn-late"])
def test_only_roles_and_sameness_of_speakers_count(name):
    model = shaken() if name == "mmgcn" else narrow_model(name, num_roles=2).eval()
    features = {modality: torch.randn(80, width) for modality, width in WIDTHS.items()}
    names = [*(f"guest {i}" for i in range(38)), "agent", "boss"] * 2
    graph = eg.build_dialogue_graph(**features, speakers=names, roles=["boss", "agent"])
    assert graph.role[37:40].tolist() == [0, 2, 1]
    renumbered, swapped = copy.copy(graph), copy.copy(graph)
    renumbered.speaker, swapped.role = 32 * torch.randperm(40)[graph.speaker], graph.role.flip(0)
    assert_close(model(renumbered).logits, model(graph).logits)
    assert not torch.allclose(model(swapped).logits, model(graph).logits, atol=1e-4)


def test_changed_edges_and_an_explainers_mask_reach_the_relations():
    model, graph = shaken(), dialogue(7, missing=0.2)
    source, target = graph.utterance_index[graph.edge_index]
    keep = (target - source == 0) | (target - source == 1)
    cut = copy.copy(graph)
    cut.edge_index, cut.edge_weight = graph.edge_index[:, keep], None
    given = {
        m: graph[m].masked_fill(~graph.present[:, [v]], torch.nan) for v, m in enumerate(WIDTHS)
    }
    windowed = eg.build_dialogue_graph(**given, speakers=graph.speaker, window=(1, 0))
    assert_close(model(cut).logits, model(windowed).logits)

    model.head[-1].weight.data.zero_()  # a mask does not renormalise the deep layers' weights
    set_masks(model, keep.float(), graph.edge_index, apply_sigmoid=False)
    masked = model(graph).logits
    clear_masks(model)
    assert_close(masked, model(windowed).logits)


def test_it_exports_for_any_length():
    def tensors(graph):
        return {m: graph[m] for m in WIDTHS}, graph.speaker, graph.role

    model, turns = shaken(), {0: torch.export.Dim("turns")}
    shapes = dict.fromkeys(WIDTHS, turns), turns, turns
    module, example = eg.models.Exportable(model), tensors(dialogue(5, roles=[1, 2]))
    program = torch.export.export(module, example, dynamic_shapes=shapes).module()
    for graph in (dialogue(n, roles=[1, 2]) for n in (1, 70)):
        assert_close(program(*tensors(graph)), model(graph).logits, atol=1e-4, rtol=1e-4)
