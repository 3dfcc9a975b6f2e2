"""Each baseline against its equations, written as plain loops over one dialogue.

References use PyTorch's and PyG's own layers with the model's weights. Outputs and every
parameter's gradient must agree, in float64.
"""

import math

import pytest
import torch
import torch.nn.functional as F
from conversations import WIDTHS, dialogue, narrow_model
from references import (
    check,
    lstm_cell,
    matching,
    run_by_speaker,
    run_rgcn,
    run_rnn,
    run_transformer,
    senders,
    window_edges,
)
from torch.testing import assert_close

import erc_graph as eg


def test_bc_lstm_is_a_bilstm_with_squashed_attention():
    model = narrow_model("bc-lstm", attention=True)
    check(
        model, lambda x, _: model.head(matching(model.attention, run_rnn(model.context, x), True))
    )


def memory_reference(model, refine):
    """Encodes each utterance's history on its own, from a zero state."""

    def reference(x, speakers):
        logits = []
        for t in range(len(x)):
            query, before = model.query(x[t]).tanh(), slice(max(t - model.history, 0), t)
            own = torch.tensor([name == speakers[t] for name in speakers[before]], dtype=torch.bool)
            sides = [x.new_zeros(len(own), len(query)) for _ in range(2)]
            for side, gru, turns in zip(sides, model.sides, (own, ~own), strict=True):
                if turns.any():
                    side[turns] = run_rnn(gru, x[before][turns]).tanh()
            query = refine(query, sides, own[:, None]) if t else query.tanh().tanh().tanh()
            logits.append(model.head(query))
        return torch.stack(logits)

    return reference


def test_cmn_reads_a_memory_for_each_side():
    model = narrow_model("cmn", history=4)

    def refine(query, sides, own):
        whole = [run_rnn(gru, side) for gru, side in zip(model.memories, sides, strict=True)]
        zeroed = [whole[0] * own, whole[1] * ~own]
        for keys in (whole, zeroed, zeroed):
            reads = [(keys[side] @ query).tanh().softmax(0) @ zeroed[side] for side in range(2)]
            query = (query + sum(reads)).tanh()
        return query

    check(model, memory_reference(model, refine))


def test_icon_rewrites_one_memory_at_every_hop():
    model = narrow_model("icon", history=4)

    def refine(query, sides, _):
        memory, (first, later) = sum(sides), model.memories
        for gru in (first, later, later):
            memory = run_rnn(gru, memory)
            query = (query + (memory @ query).tanh().softmax(0) @ memory).tanh()
        return query

    check(model, memory_reference(model, refine))


@pytest.mark.parametrize("name", ["cmn", "icon"])
def test_memory_networks_see_only_their_history(name):
    graph = dialogue(9)
    graph.text.requires_grad_()
    narrow_model(name, history=3).eval()(graph).logits[5].sum().backward()
    assert graph.text.grad.any(1).nonzero().flatten().tolist() == [2, 3, 4, 5]


def test_dialogue_rnn_tracks_each_party_in_both_directions():
    model = narrow_model("dialogue-rnn")
    parties, width = model.parties, model.parties.channels

    def gru(direction, which, u, other, state):
        own = parties.inputs.weight.view(2, 2, 3 * width, -1)[direction, which]
        weight, bias = parties.weight[direction, which].mT, parties.bias[direction, which, :, 0]
        joined = torch.cat([own, weight[0]], 1)
        return torch.gru_cell(torch.cat([u, other])[None], state[None], joined, weight[1], *bias)[0]

    def one_way(direction, x, speakers):
        zero = x.new_zeros(width)
        party, history, outputs = dict.fromkeys(speakers, zero), [], []
        for u, name in zip(x, speakers, strict=True):
            context = zero
            if history:
                earlier = torch.stack(history)
                context = (earlier @ parties.query(u).chunk(2)[direction]).softmax(0) @ earlier
            history.append(gru(direction, 0, u, party[name], history[-1] if history else zero))
            party[name] = gru(direction, 1, u, context, party[name])
            outputs.append(party[name])
        return run_rnn(model.emotions[direction], torch.stack(outputs))

    def reference(x, speakers):
        both = [one_way(0, x, speakers), one_way(1, x.flip(0), speakers[::-1]).flip(0)]
        return model.head(matching(model.attention, torch.cat(both, 1), False))

    check(model, reference)


def test_dialogue_gcn_weighs_typed_edges_within_an_uneven_window():
    model = narrow_model("dialogue-gcn", window=(3, 1), speaker_slots=4, attention=True)
    conv = model.relational

    def reference(x, speakers):
        g, rows = run_rnn(model.context, x), []
        for t in range(len(x)):
            near, row = senders(t, len(x), 3, 1), conv.root(g[t])
            for j, weight in zip(near, (model.edge_key(g[near]) @ g[t]).softmax(0), strict=True):
                mixture = conv.mixture.view(4, 4, 2, -1)[speakers[j], speakers[t], int(j < t)]
                row = row + weight * torch.einsum("b,boi,i->o", mixture, conv.weight, g[j])
            rows.append(row)
        h = torch.stack(rows)
        summed = torch.stack([h[senders(t, len(x), 3, 1)].sum(0) for t in range(len(x))])
        h = model.conv.lin_root(h) + model.conv.lin_rel(summed)
        return model.head(matching(model.attention, torch.cat([g, h], 1), True))

    check(model, reference)


@pytest.mark.parametrize("turns", [(3, 2), (2, 0)])
def test_dialogue_crn_reasons_over_both_contexts(turns):
    model = narrow_model("dialogue-crn", situation_turns=turns[0], speaker_turns=turns[1])

    def reason(reasoning, context, count):
        clue, state = model.query(context), None
        for _ in range(count):
            state = lstm_cell(reasoning.step, clue, state)
            clue = torch.cat([state[0], (state[0] @ context.T).softmax(1) @ context], 1)
        return clue

    def reference(x, speakers):
        own = reason(
            model.speaker_reasoning, run_by_speaker(model.speaker.rnn, x, speakers), turns[1]
        )
        shared = reason(model.situation_reasoning, run_rnn(model.situation, x), turns[0])
        return model.head[-1](torch.cat([own, shared], 1).relu())

    check(model, reference)


def test_cogmen_is_a_transformer_then_two_graph_layers():
    model = narrow_model("cogmen", window=(1, 2), speaker_slots=4, graph_heads=2)
    assert model.context[0].heads == 7

    def reference(x, speakers):
        for layer in model.context:
            x = run_transformer(layer, x)
        edges = window_edges(len(x), 1, 2)
        relations = [8 * speakers[j] + 2 * speakers[t] + (j < t) for j, t in edges]
        h = run_rgcn(model.relational, model.project(x), edges, relations)
        return model.head(F.leaky_relu(model.norm(model.conv(h, torch.tensor(edges).T))))

    check(model, reference)


def test_mm_dfn_gates_each_graph_layer():
    factors = (1.5, 0.5, 0.0)
    model = narrow_model("mm-dfn", num_layers=3, speaker_weights=factors)

    def reference(x, speakers):
        length, nodes = len(x), []
        for name, part, factor in zip(WIDTHS, x.split([*WIDTHS.values()], 1), factors, strict=True):
            z = model.projections[name](part)
            context = run_rnn(model.context, z) if name == "text" else z
            nodes.append(context + factor * run_by_speaker(model.speaker.rnn, z, speakers))
        nodes = torch.cat(nodes)
        links = torch.eye(len(nodes), dtype=x.dtype)
        for i in range(len(nodes)):
            for j in range(len(nodes)):
                same_modality, same_turn = i // length == j // length, i % length == j % length
                if same_modality != same_turn:
                    angle = F.cosine_similarity(nodes[i], nodes[j], 0).acos()
                    links[i, j] = (1 - angle / math.pi) * (0.7 if same_turn else 1)
        scale = links.sum(1).rsqrt()
        h = initial = model.entry(nodes).relu()
        state = None
        for k, layer in enumerate(model.layers, 1):
            state = lstm_cell(model.gate, h, state)
            m, theta = (scale[:, None] * links * scale) @ state[0], math.log(0.5 / k + 1)
            y = theta * layer(torch.cat([m, initial], 1)) + (1 - theta) * (0.8 * m + 0.2 * initial)
            h = h + y.relu()
        return model.head(torch.cat(torch.cat([nodes, h], 1).chunk(3), 1).relu())

    check(model, reference)


def gcnet_states(model, x, speakers):
    x, edges = run_rnn(model.context, x), window_edges(len(x), 2, 1)
    order = [0 if j < t else 1 if j == t else 2 for j, t in edges]
    pairs = [4 * speakers[j] + speakers[t] for j, t in edges]
    total = 0
    for branch, relations in ((model.temporal, order), (model.speaker, pairs)):
        h = branch.conv(run_rgcn(branch.relational, x, edges, relations), torch.tensor(edges).T)
        total = total + branch.output(run_rnn(branch.context, torch.cat([x, h], 1))).relu()
    return total


def test_gcnet_sums_a_temporal_and_a_speaker_branch():
    model = narrow_model("gcnet", window=(2, 1), speaker_slots=4)
    check(model, lambda x, speakers: model.head(gcnet_states(model, x, speakers)))


def test_gcnet_rebuilds_what_it_hides():
    model = narrow_model("gcnet", window=(2, 1), speaker_slots=4, dropout=0.0, missing_rate=0.5)
    graph = dialogue(12, missing=0.2)
    torch.manual_seed(1)
    hidden = model.draw_hidden(graph.present)
    torch.manual_seed(1)
    out = model(graph)

    shown = torch.cat([graph[name] * ~hidden[:, [m]] for m, name in enumerate(WIDTHS)], 1)
    rebuilt = model.decoder(gcnet_states(model, shown, graph.speaker.tolist()))
    truth, rebuilt = [graph[name] for name in WIDTHS], rebuilt.split([*WIDTHS.values()], 1)
    errors = [F.mse_loss(rebuilt[m][t], truth[m][t]) for t, m in hidden.nonzero().tolist()]
    assert_close(out.aux_loss, sum(errors) / 12)
    assert model.eval()(graph).aux_loss == 0


def test_gcnet_topics_do_not_give_a_hidden_modality_away():
    model, graph = narrow_model("gcnet", topicdiff=True), dialogue(4)
    model.draw_hidden = lambda present: torch.tensor([[False, True, False]] * 4)
    graph.audio.requires_grad_()
    model(graph).logits.sum().backward()
    assert not graph.audio.grad.any()


@pytest.mark.parametrize(("rate", "share"), [(0.0, 0.0), (0.3, 0.3), (0.9, 2 / 3)])
def test_gcnet_hides_its_share_and_never_a_whole_turn(rate, share):
    model = narrow_model("gcnet", missing_rate=rate)
    complete = torch.ones(20_000, 3, dtype=torch.bool)
    assert_close(
        model.draw_hidden(complete).float().mean(0), torch.full([3], share), atol=0.015, rtol=0
    )
    present = torch.rand(2000, 3) < 0.5
    hidden = model.draw_hidden(present)
    assert not (hidden & ~present).any()
    assert torch.equal((present & ~hidden).any(1), present.any(1))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bc-lstm", {"num_layers": 0}),
        ("cmn", {"history": 0}),
        ("icon", {"hops": 1.5}),
        ("dialogue-rnn", {"state_channels": -1}),
        ("dialogue-gcn", {"window": 10}),
        ("dialogue-crn", {"speaker_turns": -1}),
        ("cogmen", {"speaker_slots": 1}),
        ("mm-dfn", {"speaker_weights": [1, 2]}),
        ("gcnet", {"missing_rate": 1}),
        ("dag-erc", {"history": 0}),
        ("m3net", {"text_layers": 2}),
        ("graphsmile", {"sentiments": [1, 0]}),
        ("corect", {"graph_heads": 0}),
        ("sdt", {"temperature": 0}),
    ],
)
def test_bad_options_are_named(name, options):
    with pytest.raises(eg.InputError, match=next(iter(options))):
        narrow_model(name, **options)
