"""DAG-ERC, M3Net, GraphSmile, CORECT and SDT against their equations, as in `test_baselines`."""

import math
from itertools import combinations, permutations

import pytest
import torch
import torch.nn.functional as F
from conversations import WIDTHS, collate, dialogue, narrow_model
from references import check, run_rgcn, run_rnn, run_transformer, senders
from torch.testing import assert_close


def stirred(name, widths=WIDTHS, **options):
    """A model none of whose weights is still at a plain 0 or 1."""
    model = narrow_model(name, widths, **options)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def apart(x):
    return dict(zip(WIDTHS, x.split(list(WIDTHS.values()), 1), strict=True))


def embedded(embedding, speakers):
    return embedding.norm(embedding.weight)[speakers]


def attend(layer, target, source):
    """A layer's `query`, `key_value` and `output` in PyTorch's multi-head attention."""
    weight, bias = (
        torch.cat([getattr(part, name) for part in (layer.query, layer.key_value)])
        for name in ("weight", "bias")
    )
    inner = (target.size(1), layer.heads, weight, bias, None, None, False, 0.0)
    return F.multi_head_attention_forward(
        target, source, source, *inner, *layer.output.parameters()
    )[0]


@pytest.mark.parametrize("history", [2, 64])
def test_dag_erc_reads_back_to_the_speakers_last_turn(history):
    model = stirred("dag-erc", history=history)

    def run(layer, x, speakers):
        own = zip(layer.own.weight.chunk(2), layer.own.bias.chunk(2), strict=True)
        (x1, b1), (x2, b2) = own
        (m1, m2), (c1, c2), out = layer.weight.mT, layer.bias[:, 0], []
        for i, speaker in enumerate(speakers):
            first = max((j for j in range(i) if speakers[j] == speaker), default=0)
            m, before = torch.zeros_like(x[i]), range(max(first, i - history), i)
            if i:
                scores = torch.stack([layer.query(x[i]) @ out[j] for j in before]) / math.sqrt(8)
                for a, j in zip(scores.softmax(0), before, strict=True):
                    m = m + a * out[j] @ layer.relations[int(speakers[j] != speaker)]
            one = torch.gru_cell(x[i, None], m[None], x1, m1, b1, c1)
            out.append((one + torch.gru_cell(m[None], x[i, None], m2, x2, c2, b2))[0])
        return torch.stack(out)

    def reference(x, speakers):
        states = [model.project(x).relu()]
        for layer in model.layers:
            states.append(run(layer, states[-1], speakers))
        return model.head(torch.cat([*states, x], 1))

    check(model, reference)


def test_m3net_has_a_hypergraph_beside_frequency_filters():
    model = stirred("m3net")

    def reference(x, speakers):
        parts, length, norm = apart(x), len(x), model.text_norm
        parts["text"] = parts["text"] * norm.weight + norm.bias
        parts = {name: model.projections[name](each) for name, each in parts.items()}
        parts["text"] = run_rnn(model.context, parts["text"]) + embedded(model.speaker, speakers)
        nodes = wide = filtered = model.entry(torch.cat(list(parts.values())))
        modality, turn = torch.arange(len(nodes)) // length, torch.arange(len(nodes)) % length
        incidence = torch.cat([F.one_hot(modality), F.one_hot(turn)], 1).double()
        g = model.hypergraph.log_node_weight.exp()[modality]
        w = model.hypergraph.log_edge_weight.exp()[[0, 1, 2] + [3] * length]
        for bias in model.hypergraph.bias:
            z = incidence.T @ wide / (g @ incidence)[:, None]
            wide = F.leaky_relu(bias + incidence @ z / (incidence @ w)[:, None])
        linked = (modality[:, None] == modality) ^ (turn[:, None] == turn)
        for layer in model.filters:
            pairs = torch.cat(torch.broadcast_tensors(filtered[:, None], filtered[None]), 2)
            gates = (pairs @ layer.gate.weight.flatten() + layer.gate.bias.sum()).tanh()
            filtered = filtered + (gates * linked) @ filtered / (length + 1)
        return model.head(torch.cat(torch.cat([wide, filtered], 1).split(length), 1))

    check(model, reference)


def test_m3net_averages_its_text_layers():
    one, four = (narrow_model("m3net", {"text": 7 * n}, text_layers=n).eval() for n in (1, 4))
    four.load_state_dict({k: v for k, v in one.state_dict().items() if "text_norm" not in k}, False)
    layered = dialogue(5, widths={"text": 28})
    mean = layered.clone()
    del mean.x
    mean.text = layered.text.view(5, 4, 7).mean(1)
    assert_close(four(layered).logits, one(mean).logits)


def graphsmile_states(model, x):
    parts, length, norm = apart(x), len(x), model.text_norm
    parts["text"] = parts["text"] * norm.weight + norm.bias
    parts, views = [model.projections[name](each) for name, each in parts.items()], []
    for stack, (a, b) in zip(model.stacks, combinations(parts, 2), strict=True):
        weights, matrix = stack.log_weight.exp().view(-1, 2), x.new_zeros(2, length, 2, length)
        for side in (0, 1):
            for i in range(length):
                for j in senders(i, length, 1, 2):
                    matrix[side, i, 1 - side, j] = weights[j - i + 1, side]
        matrix = matrix.view(2 * length, -1)
        scale = matrix.sum(1).rsqrt()
        h = out = torch.cat([a, b])
        for conv, tap in zip(stack.convs, stack.taps, strict=True):
            h = conv((scale[:, None] * matrix * scale) @ h)
            out = out + F.leaky_relu(tap(h))
        views += out.split(length)
    return sum(F.leaky_relu(model.merge(view)) for view in views) / 6


def test_graphsmile_alternates_between_each_two_modalities():
    model = stirred("graphsmile", window=(1, 2))
    check(model, lambda x, _: model.head(graphsmile_states(model, x)))


@pytest.mark.parametrize("sentiments", [None, [1, 0, -1, -1]])
def test_graphsmile_learns_sentiment_and_its_shifts(sentiments):
    options = {"window": (1, 2), "dropout": 0.0, "shift_turns": 3, "sentiments": sentiments}
    model, graphs = (
        stirred("graphsmile", sentiment_weight=0.4, **options),
        [dialogue(7), dialogue(2)],
    )
    model.text_norm.eval()
    graphs[0].y[1], total = -100, 0
    for graph in graphs:
        z = graphsmile_states(model, torch.cat([graph[m] for m in WIDTHS], 1))
        known = {i: sentiments[y] + 1 if sentiments else y for i, y in enumerate(graph.y) if y >= 0}
        for i, own in known.items():
            block = [j for j in known if j // 3 == i // 3]
            differs = torch.tensor([int(known[j] != own) for j in block])
            total += 0.7 * F.cross_entropy(model.shift_head((z[i] - z[block]).abs()), differs)
            if sentiments:
                total += 0.4 * F.cross_entropy(model.sentiment_head(z[i]), torch.tensor(own))
    assert_close(model(collate(graphs)).aux_loss, total / 9)


def test_corect_has_a_relational_graph_beside_cross_modal_attention():
    model = stirred("corect", window=(1, 2), graph_heads=2)

    def encode(encoder, x, source=None):
        scale = math.sqrt(x.size(1))
        x = scale * x
        for layer in encoder.layers:
            x = x + attend(
                layer, layer.norm(x), layer.norm(x if source is None else scale * source)
            )
            x = x + layer.feed_forward(x)
        return encoder.norm(x)

    def reference(x, speakers):
        parts, length, edges, relations = apart(x), len(x), [], []
        for layer in model.context:
            parts["text"] = run_transformer(layer, parts["text"])
        who = embedded(model.speaker, speakers)
        parts = {name: model.projections[name](each) + who for name, each in parts.items()}
        for i in range(length):
            for m in range(3):
                for j in senders(i, length, 1, 2):
                    edges.append((m * length + j, m * length + i))
                    relations.append(3 * m + (j >= i) + (j > i))
            for number, (a, b) in enumerate(permutations(range(3), 2)):
                edges.append((a * length + i, b * length + i))
                relations.append(9 + number)
        h = run_rgcn(model.relational, torch.cat(list(parts.values())), edges, relations)
        views = list(F.leaky_relu(model.norm(model.conv(h, torch.tensor(edges).T))).split(length))
        for target, own in parts.items():
            crossed = [
                encode(model.attention.cross[f"{source}_to_{target}"], own, other)
                for source, other in parts.items()
                if source != target
            ]
            views.append(encode(model.attention.own[target], torch.cat(crossed, 1)))
        return model.head(torch.cat(views, 1))

    check(model, reference)


def sdt_logits(model, x, speakers):
    """The main head's, and each student's."""
    who = model.positions(torch.arange(len(x))) + embedded(model.speaker, speakers)
    parts, merged = {m: model.projections[m](each) + who for m, each in apart(x).items()}, []
    for target, own in parts.items():
        views = []
        for source, other in parts.items():
            block = model.blocks[f"{source}_to_{target}"]
            h = own + attend(block, own, other)
            h = h + block.feed_forward(h)
            views.append(block.gate(h).sigmoid() * h)
        merged.append(model.merges[target](torch.cat(views, 1)))
    shares = torch.stack([model.fusion(h) for h in merged]).softmax(0)
    students = [model.students[m](h) for m, h in zip(parts, merged, strict=True)]
    return model.head((shares * torch.stack(merged)).sum(0)), students


@pytest.mark.parametrize("learned_gates", [True, False])
def test_sdt_fuses_nine_gated_transformers(learned_gates):
    model = stirred("sdt", learned_gates=learned_gates)
    check(model, lambda x, speakers: sdt_logits(model, x, speakers)[0])


def test_sdt_distils_into_each_modality_and_back():
    model, graph = stirred("sdt", dropout=0.0, temperature=2.0), dialogue(6)
    main, students = sdt_logits(model, torch.cat([graph[m] for m in WIDTHS], 1), graph.speaker)
    expected = sum(
        F.cross_entropy(z, graph.y)
        + F.kl_div((z / 2).log_softmax(1), (main / 2).softmax(1), reduction="batchmean")
        for z in students
    )
    found = model(graph).aux_loss
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(loss, model.head.weight) for loss in (found, expected)))


@pytest.mark.parametrize("name", ["graphsmile", "sdt"])
def test_labels_reach_no_answer(name):
    model, graph = narrow_model(name).eval(), dialogue(6)
    before = model(graph)
    graph.y = (graph.y + 1) % 4
    assert torch.equal(model(graph).logits, before.logits) and not before.aux_loss


def test_sdt_takes_a_dialogue_past_512_turns():
    assert narrow_model("sdt")(dialogue(600, speakers=40)).logits.isfinite().all()
