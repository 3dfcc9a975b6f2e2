from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from equations import relative_error
from threadpoolctl import ThreadpoolController

from erc_graph import ops
from erc_graph.ops.numba import blas


@pytest.mark.parametrize("seed", range(20))
def test_linear_on_any_shape_and_stride(seed, threads):
    rng = np.random.default_rng(seed)
    rows, depth, width = (int(rng.choice([1, 2, 7, 16, 49, 65, 217, 600])) for _ in range(3))
    rows = 2500 if seed == 0 else rows
    layouts = [
        lambda m, n: torch.randn(m, n),
        lambda m, n: torch.randn(n, m).T,
        lambda m, n: torch.randn(2 * m, 3 * n)[::2, ::3],
        lambda m, n: torch.randn(1, n).expand(m, n),
    ]
    x, weight, probe = (
        layouts[rng.integers(4)](*shape) for shape in [(rows, depth), (width, depth), (rows, width)]
    )
    given = [t.requires_grad_() for t in (x, weight, torch.randn(width))][: 2 + seed % 2]
    exact = [t.detach().double().requires_grad_() for t in given]
    out, expected = ops.linear(*given), F.linear(*exact)
    assert relative_error(out, expected) < 1e-5
    ours = torch.autograd.grad(out, given, probe)
    for got, want in zip(ours, torch.autograd.grad(expected, exact, probe.double()), strict=True):
        assert relative_error(got, want) < 1e-5


@pytest.mark.parametrize("turned", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize(("rows", "depth", "width"), [(64, 65, 64), (131, 70, 67), (65, 99, 301)])
def test_blas_multiplies_each_layout(rows, depth, width, turned, threads):
    rng = np.random.default_rng(0)
    a, b = (
        np.array(rng.standard_normal(shape), np.float32, order="CF"[order])
        for shape, order in zip([(rows, depth), (depth, width)], turned, strict=True)
    )
    out = np.full((rows, width), np.nan, np.float32)
    assert blas.takes(out, a, b)
    blas.product_into(out, a, b)
    np.testing.assert_allclose(out, a.astype(float) @ b, atol=1e-4)


def test_overlapping_products_leave_blas_its_threads(monkeypatch):
    """The first to start is the first to end."""
    libraries, started = ThreadpoolController().select(user_api="blas"), [Event(), Event()]

    def multiply(sgemm, turn, *operands):
        started[turn].set()
        first.result(10) if turn else started[1].wait(10)

    monkeypatch.setattr(blas, "_loaded", lambda: (multiply, None, libraries))
    with libraries.limit(limits=2), ThreadPoolExecutor() as pool:
        first = pool.submit(blas.product_into, 0, None, None)
        started[0].wait(10)
        blas.product_into(1, None, None)
        assert {library["num_threads"] for library in libraries.info()} == {2}


@pytest.mark.parametrize("step", [1, 2])
def test_linear_of_an_encoders_size(step, threads):
    given = [torch.randn(shape)[..., ::step] for shape in [(70, 1100), (1000, 1100), 1000 * step]]
    assert relative_error(ops.linear(*given), F.linear(*(t.double() for t in given))) < 1e-5


def test_linear_reports_wrong_shapes_as_pytorch_does():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        ops.linear(torch.ones(2, 3), torch.ones(4, 5))
    with pytest.raises(RuntimeError):
        ops.linear(torch.ones(2, 3), torch.ones(4, 3), torch.ones(2))


def test_dropout_masks_are_fair_independent_and_seeded(threads):
    x = torch.ones(1000, 216, requires_grad=True)
    first, second = ops.dropout(x, 0.4), ops.dropout(x, 0.4)
    assert first.unique().tolist() == pytest.approx([0, 1 / 0.6])
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    for a, b in [(first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert (a * b).mean().item() == pytest.approx(1, abs=0.015)
    assert torch.equal(torch.autograd.grad(first.sum(), x)[0], first)
    torch.manual_seed(0)
    assert torch.equal(ops.dropout(x, 0.4), first)


def test_linear_has_second_derivatives():
    x, weight = torch.randn(5, 4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    results = []
    for linear in (ops.linear, F.linear):
        (slope,) = torch.autograd.grad(linear(x, weight).sin().sum(), x, create_graph=True)
        results.append(torch.autograd.grad(slope.square().sum(), (x, weight)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
