import equations
import numpy as np
import pytest
import torch
from equations import relative_error
from routes import on_every_route

from erc_graph import nn, ops
from erc_graph.ops import tiled

# lengths, modalities, width, window, share of missing nodes
CASES = {
    "ragged": ([1, 7, 2, 19], 3, 24, None, 0),
    "one utterance": ([1], 3, 8, None, 0),
    "one node": ([1], 1, 5, None, 0),
    "odd width": ([5, 3], 2, 77, None, 0),
    "five modalities": ([4, 2], 5, 6, None, 0.2),
    "several tiles": ([3, 130], 1, 17, None, 0),
    "missing": ([6, 1, 9], 3, 12, None, 0.3),
    "window": ([12, 2], 3, 10, (3, 1), 0.1),
    "past only": ([11], 2, 10, (None, 0), 0),
    "band storage": ([4, 300], 1, 6, (2, 5), 0.1),
}


def make(lengths, count, width, window, missing, device="cpu"):
    present = torch.rand(sum(lengths), count) >= missing
    nodes = torch.randn(sum(lengths), count, width) * present[..., None]
    whole = np.array(lengths) - 1
    past, future = (whole if s is None else np.minimum(s, whole) for s in window or (None, None))
    ragged, gamma = ops.Ragged(lengths, device), np.full(len(lengths), 0.7)
    return nodes, ops.Topology(ragged, present.to(device), past, future, gamma)


def compare(gcn, nodes, topology, window, backend, tolerance=2e-5):
    """Check the output and every gradient against the dense equations."""
    lengths, device = topology.ragged.lengths.tolist(), topology.ragged.device
    exact = [t.detach().double().requires_grad_() for t in (nodes, *gcn.parameters())]
    dialogues = zip(exact[0].split(lengths), topology.present.cpu().split(lengths), strict=True)
    expected = torch.cat([equations.deep_gcn(x, exact[1:], 0.7, window, p) for x, p in dialogues])

    nodes = nodes.to(device).requires_grad_()
    with ops.use_backend(backend):
        out = gcn.to(device)(nodes, topology)
        with torch.no_grad():
            assert relative_error(gcn(nodes, topology), expected) < tolerance
    assert relative_error(out, expected) < tolerance

    # A ReLU at exactly zero has no one gradient, so zero nodes get none from above.
    probe = torch.randn(out.shape) * (expected.abs() > 1e-4)
    got = torch.autograd.grad(out, [nodes, *gcn.parameters()], probe.to(device))
    for ours, theirs in zip(got, torch.autograd.grad(expected, exact, probe.double()), strict=True):
        assert relative_error(ours, theirs) < 10 * tolerance


@on_every_route
@pytest.mark.parametrize("case", CASES)
def test_layers_and_gradients_follow_the_equations(case, backend, device):
    nodes, topology = make(*CASES[case], device)
    compare(nn.DeepGCN(nodes.size(2), 3, dropout=0), nodes, topology, CASES[case][3], backend)


@on_every_route
def test_duplicate_opposite_and_zero_vectors(backend, device):
    nodes, topology = make([6, 2], 3, 40, None, 0, device)
    nodes[1] = nodes[0]
    nodes[2] = -3 * nodes[0]
    nodes[3, 1] = nodes[3, 0]
    nodes[4, 2] = 0
    nodes[6:] = 0
    x = torch.randn(8, 3, 5)
    p = equations.renormalize(equations.adjacency(nodes[:6]))
    expected = (p @ x[:6].double().transpose(0, 1).flatten(0, 1)).view(3, 6, 5).transpose(0, 1)

    nodes = nodes.to(device).requires_grad_()
    with ops.use_backend(backend):
        out = ops.angular_adjacency(nodes, topology).propagate(x.to(device))
    assert relative_error(out[:6], expected) < 2e-6
    (grad,) = torch.autograd.grad(out.square().sum(), nodes)
    assert 0 < grad.abs().max() < 10


@on_every_route
@pytest.mark.parametrize("case", ["ragged", "window", "band storage"])
def test_propagating_other_features(case, backend, device):
    lengths, count, _, window, _ = CASES[case]
    nodes, topology = make(*CASES[case], device)
    x, probe = torch.randn(2, len(nodes), count, 9)
    exact = [t.double().requires_grad_() for t in (nodes, x)]
    parts = []
    for n, h, present in zip(*(t.split(lengths) for t in (*exact, topology.present)), strict=True):
        p = equations.renormalize(equations.adjacency(n, 0.7, window, present.cpu()))
        parts.append((p @ h.transpose(0, 1).flatten(0, 1)).view(count, -1, 9).transpose(0, 1))
    expected = torch.cat(parts)

    given = [t.to(device).requires_grad_() for t in (nodes, x)]
    with ops.use_backend(backend):
        out = ops.angular_adjacency(given[0], topology).propagate(given[1])
    assert relative_error(out, expected) < 1e-5
    ours = torch.autograd.grad(out, given, probe.to(device))
    for got, want in zip(ours, torch.autograd.grad(expected, exact, probe.double()), strict=True):
        assert relative_error(got, want) < 1e-4


@on_every_route
def test_dropout_gradient_matches_the_masks_it_drew(backend, device):
    nodes, topology = make([5, 9], 3, 16, None, 0, device)
    gcn = nn.DeepGCN(16, 2, dropout=0.4).to(device)
    nodes = nodes.to(device).requires_grad_()

    def loss(x):
        torch.manual_seed(1)
        with ops.use_backend(backend):
            return gcn(x, topology).double().square().sum()

    (grad,) = torch.autograd.grad(loss(nodes), nodes)
    step = 1e-2 * grad / grad.norm()
    with torch.no_grad():
        measured = (loss(nodes + step) - loss(nodes - step)) / 2
    assert float(measured) == pytest.approx(float((grad * step).sum()), rel=5e-3)


@on_every_route
def test_dropout_keeps_the_mean_and_draws_anew(backend, device):
    # Lone nodes, no residual and no weights: each layer is then dropout and nothing else.
    _, topology = make([1] * 4, 1, 1, None, 0, device)
    gcn = nn.DeepGCN(250, 2, alpha=0, eta=0, dropout=0.3).to(device)
    with ops.use_backend(backend):
        first, second = (gcn(torch.ones(4, 1, 250, device=device), topology) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.7**2])
    assert float((first > 0).float().mean()) == pytest.approx(0.49, abs=0.06)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_sixty_four_layers(backend):
    nodes, topology = make([9, 1, 4], 3, 16, None, 0)
    compare(nn.DeepGCN(16, 64, dropout=0), nodes, topology, None, backend, tolerance=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_random_shapes(seed, threads):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.choice([4, 30, 220]), rng.integers(1, 5)).tolist()
    window = tuple(rng.integers(0, 12, 2).tolist()) if seed % 2 else None
    width = int(rng.integers(3, 150))
    nodes, topology = make(lengths, int(rng.integers(1, 4)), width, window, 0.1)
    compare(nn.DeepGCN(width, 2, dropout=0), nodes, topology, window, "auto")


@pytest.mark.parametrize("case", CASES)
def test_the_route_of_long_sequences_follows_the_equations(case, monkeypatch):
    monkeypatch.setattr("erc_graph.ops.adjacency._MAX_PADDED_PAIRS", 0)
    for name, value in {"_TILE_ROWS": 11, "_TILE_COLUMNS": 17}.items():
        monkeypatch.setattr(tiled, name, value)
    test_layers_and_gradients_follow_the_equations(case, "torch", "cpu")
    test_duplicate_opposite_and_zero_vectors("torch", "cpu")


def test_long_sequences_store_no_pairs_unless_windowed():
    nodes, topology = make([2100], 1, 4, None, 0)
    adjacency = ops.angular_adjacency(nodes, topology)
    assert isinstance(adjacency, tiled.TiledAdjacency)
    expected = equations.renormalize(equations.adjacency(nodes)) @ nodes[:, 0].double()
    assert relative_error(adjacency.propagate(nodes)[:, 0], expected) < 1e-5

    short, long = (make([n], 3, 4, (5, 5), 0)[1].num_entries for n in (2000, 20000))
    assert long == 10 * short


def test_wrong_row_count_is_refused():
    nodes, topology = make([4, 3], 2, 5, None, 0)
    with pytest.raises(ValueError, match="expected features"):
        ops.angular_adjacency(nodes[:-1], topology)


def test_without_the_residual_layers_are_a_plain_gcn():
    nodes, topology = make([7], 1, 8, None, 0)
    gcn = nn.DeepGCN(8, 3, dropout=0, residual=False)
    p, h = equations.renormalize(equations.adjacency(nodes)), nodes[:, 0].double()
    for conv in gcn.convs:
        h = (p @ h @ conv.weight.double()).relu()
    assert relative_error(gcn(nodes, topology)[:, 0], h) < 1e-5
