import pytest
import torch
from torch.testing import assert_close

from erc_graph import nn, ops
from erc_graph.nn import attention


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("squash", [False, True])
@pytest.mark.parametrize("limit", [2**22, 100], ids=["whole", "chunked"])
def test_matches_one_dialogue_at_a_time(squash, causal, limit, monkeypatch):
    monkeypatch.setattr(attention, "MAX_STORED_SCORES", limit)
    lengths = [1, 3, 40, *[1] * 30, 7, 2]
    inputs = torch.randn(3, sum(lengths), 2, 4, dtype=torch.float64, requires_grad=True)
    found = nn.dialogue_attention(*inputs, ops.Ragged(lengths), 0.5, squash, causal=causal)
    expected = []
    for query, key, value in inputs.split(lengths, 1):
        scores = 0.5 * torch.einsum("ihc,jhc->hij", query, key)
        later = torch.ones(len(query), len(query), dtype=torch.bool).triu(1) & causal
        weights = (scores.tanh() if squash else scores).masked_fill(later, -torch.inf).softmax(2)
        expected.append(torch.einsum("hij,jhc->ihc", weights, value))
    expected, direction = torch.cat(expected), torch.randn_like(found)
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(out, inputs, direction) for out in (found, expected)))


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("width", [1, 6, 70])
@pytest.mark.usefixtures("threads")
def test_the_kernel_agrees_with_pytorch_in_float64(causal, width):
    ragged = ops.Ragged([1, 3, 49, 130, 2])
    inputs = 2 * torch.randn(ragged.num_rows, 3, 2, width)
    direction, results = torch.randn(ragged.num_rows, 2, width), []
    for x in (inputs.clone().requires_grad_(), inputs.double().requires_grad_()):
        out = nn.dialogue_attention(*x.unbind(1), ragged, 0.4, causal=causal)
        results.append([out, *torch.autograd.grad(out, x, direction.to(x))])
    assert_close(*results, atol=2e-4, rtol=1e-4, check_dtype=False)


def test_the_kernel_drops_weights_independently_and_alike_in_both_passes():
    length, ragged = 100, ops.Ragged([100, 100])
    query, key = torch.randn(2, 2 * length, 2, length).mul(0.1).requires_grad_()
    value = torch.eye(length).repeat(2, 1)[:, None].repeat(1, 2, 1).requires_grad_()
    dropped = nn.dialogue_attention(query, key, value, ragged, dropout=0.3)  # which are the weights
    kept = dropped != 0
    assert kept.float().mean().item() == pytest.approx(0.7, abs=0.01)
    assert len(kept.flatten(0, 1).unique(dim=0)) == 4 * length

    parts = (x.unflatten(0, (2, -1)).transpose(1, 2) for x in (query, key, value, kept))
    q, k, v, mask = parts
    expected = (((q @ k.mT).softmax(3) * mask / 0.7) @ v).transpose(1, 2).flatten(0, 1)
    assert_close(dropped, expected)
    direction = torch.randn_like(dropped)
    assert_close(
        *(torch.autograd.grad(x, [query, key, value], direction) for x in (dropped, expected))
    )


@pytest.mark.parametrize("options", [{"squash": True}, {"dropout": 0.5, "causal": True}], ids=str)
def test_one_long_dialogue_costs_memory_linear_in_the_rows(options, monkeypatch):
    monkeypatch.setattr(attention, "MAX_STORED_SCORES", 2**14)
    ragged, saved = ops.Ragged([600] + [1] * 300), {}
    x = torch.randn(ragged.num_rows, 1, 4, requires_grad=True)

    def note(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        out = nn.dialogue_attention(x, x, x, ragged, **options)
    assert 0 < sum(saved.values()) < 20 * out.nbytes
