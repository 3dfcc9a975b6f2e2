"""Plain versions of layers, on a model's weights, for checking it against its equations."""

import torch
from conversations import WIDTHS, collate, dialogue
from torch.func import functional_call
from torch.testing import assert_close
from torch_geometric.nn import RGCNConv


def check(model, reference, graphs=None):
    """`reference(x, speakers)` gives one dialogue's logits from its concatenated features."""
    model.double().eval()
    graphs = graphs or [dialogue(*shape) for shape in [(5, 2), (1, 1), (11, 4), (3, 1)]]
    for graph in graphs:
        graph.update({m: graph[m].double() for m in WIDTHS})
    found = model(collate(graphs)).logits
    expected = torch.cat(
        [reference(torch.cat([g[m] for m in WIDTHS], 1), g.speaker.tolist()) for g in graphs]
    )
    assert_close(found, expected)
    direction, parameters = torch.randn_like(found), dict(model.named_parameters())
    assert_close(
        *(
            torch.autograd.grad(logits, parameters, direction, materialize_grads=True)
            for logits in (found, expected)
        )
    )


def run_rnn(rnn, x):
    """A `RaggedRNN`'s weights in `torch.nn.LSTM` or `torch.nn.GRU`."""
    directions, weights = len(rnn.weights[0]), {}
    for depth, project in enumerate(rnn.inputs):
        for side, suffix in enumerate(["", "_reverse"][:directions]):
            weights |= {
                f"weight_ih_l{depth}{suffix}": project.weight.chunk(directions)[side],
                f"bias_ih_l{depth}{suffix}": project.bias.chunk(directions)[side],
                f"weight_hh_l{depth}{suffix}": rnn.weights[depth][side],
                f"bias_hh_l{depth}{suffix}": rnn.biases[depth][side],
            }
    stock = getattr(torch.nn, rnn.cell.upper())(
        x.size(1), rnn.hidden_channels, len(rnn.inputs), bidirectional=directions == 2
    )
    return functional_call(stock, weights, x)[0]


def run_by_speaker(rnn, x, speakers):
    rows = {}
    for speaker in set(speakers):
        turns = [t for t, name in enumerate(speakers) if name == speaker]
        rows.update(zip(turns, run_rnn(rnn, x[turns]), strict=True))
    return torch.stack([rows[t] for t in range(len(x))])


def lstm_cell(step, x, state):
    weights = step.gates.weight.split([x.size(-1), step.hidden_channels], 1)
    zero = x.new_zeros(len(x), step.hidden_channels)
    return torch.lstm_cell(x, state or (zero, zero), *weights, step.gates.bias, 0 * step.gates.bias)


def matching(attention, x, squash):
    scores = attention.query(x) @ x.T
    return (scores.tanh() if squash else scores).softmax(1) @ x


def senders(t, length, past, future):
    return list(range(max(t - past, 0), min(t + future + 1, length)))


def window_edges(length, past, future):
    return [(j, t) for t in range(length) for j in senders(t, length, past, future)]


def run_rgcn(conv, x, edges, relations):
    weights = {"weight": conv.weight.mT, "root": conv.root.weight.T, "bias": conv.root.bias}
    stock = RGCNConv(x.size(1), conv.root.out_features, conv.num_relations)
    return functional_call(stock, weights, (x, torch.tensor(edges).T, torch.tensor(relations)))


def run_transformer(layer, x):
    """A `RaggedTransformerLayer`'s weights in `torch.nn.TransformerEncoderLayer`."""
    hidden = layer.feed_forward[0].out_features
    stock = torch.nn.TransformerEncoderLayer(x.size(1), layer.heads, hidden, dropout=0.0)
    parts = {
        "self_attn.in_proj_": layer.project,
        "self_attn.out_proj.": layer.merge,
        "linear1.": layer.feed_forward[0],
        "linear2.": layer.feed_forward[3],
        "norm1.": layer.norms[0],
        "norm2.": layer.norms[1],
    }
    weights = {at + key: p for at in parts for key, p in parts[at].named_parameters()}
    return functional_call(stock, weights, x)
