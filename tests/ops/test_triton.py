"""What the tests on every route leave out: compilation, wide inputs, and what only a GPU shows."""

import copy
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from equations import relative_error
from routes import needs_cuda, needs_interpreter
from torch_geometric.data import Batch

import erc_graph
from erc_graph import nn, ops

pytest.importorskip("triton")

import triton
from compile_kernels import SMALLEST_SHARED_MEMORY

from erc_graph.ops import triton as kernels
from erc_graph.ops.triton.launch import Kernel
from erc_graph.ops.triton.padding import Capacity, PaddedTopology

WIDTHS = {"text": 30, "audio": 17, "visual": 8}

anywhere = pytest.mark.parametrize(
    "device", [pytest.param("cpu", marks=needs_interpreter), pytest.param("cuda", marks=needs_cuda)]
)


def all_kernels():
    modules = [module for module in vars(kernels).values() if isinstance(module, type(kernels))]
    found = {k for module in modules for k in vars(module).values() if isinstance(k, Kernel)}
    return {f"{k.function.fn.__module__}.{k.function.__name__}": k for k in found}


def make_batch(lengths, device="cuda"):
    graphs = []
    for length in lengths:
        features = {name: torch.randn(length, width) for name, width in WIDTHS.items()}
        labels = features["audio"][:, :3].argmax(1)
        speakers = torch.randint(2, (length,)).tolist()
        graphs.append(erc_graph.build_dialogue_graph(**features, speakers=speakers, labels=labels))
    return Batch.from_data_list(graphs).to(device)


def make_topology(lengths, views, device, window=(10**6, 10**6)):
    past, future = (np.minimum(side, np.array(lengths) - 1) for side in window)
    present = torch.rand(sum(lengths), views, device=device) > 0.1
    gamma = np.linspace(0.3, 1, len(lengths))
    return ops.Topology(ops.Ragged(lengths, device), present, past, future, gamma)


def with_gradients(module, x, structure, backend):
    x = x.detach().requires_grad_()
    with ops.use_backend(backend):
        out = module(x, structure)
    # Squaring gives no gradient to outputs at the ReLU's kink.
    return out, *torch.autograd.grad(out.square().sum(), [x, *module.parameters()])


def assert_matches_float64(module, x, structure, tolerance=1e-4):
    expected = with_gradients(copy.deepcopy(module).double(), x.double(), structure, "torch")
    for got, want in zip(with_gradients(module, x, structure, "triton"), expected, strict=True):
        assert relative_error(got, want) < tolerance


def step(model, batch, backend="auto"):
    model.zero_grad()
    with ops.use_backend(backend):
        logits = model(batch).logits
    F.cross_entropy(logits, batch.y).backward()
    return logits, *(parameter.grad for parameter in model.parameters())


@pytest.mark.parametrize("capability", [80, 90])
def test_every_kernel_compiles(capability, tmp_path):
    script = Path(__file__).parents[1] / "compile_kernels.py"
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, script, str(capability)], env=environment)
    compiled = json.loads(printed)
    assert {each["kernel"] for each in compiled} == set(all_kernels())
    for each in compiled:
        assert each["bytes"] and each["shared"] <= SMALLEST_SHARED_MEMORY and not each["atomic"]


def test_a_launch_that_lacks_shared_memory_is_repeated_with_fewer_stages():
    tried = []

    def launch(*arguments, num_stages):
        tried.append(num_stages)
        if num_stages > fitting:
            raise triton.OutOfResources(104_448, 101_376, "shared memory")

    def nothing(x):
        pass

    kernel, fitting = Kernel(nothing, {"num_stages": 3}), 2
    kernel.function = {(1, 1, 1): launch}
    kernel((1, 1, 1), (torch.ones(1),), (), ())
    assert tried == [3, 2]
    fitting = 0
    with pytest.raises(triton.OutOfResources):
        kernel((1, 1, 1), (torch.ones(1),), (), ())


@anywhere
def test_more_channels_than_a_program_holds(device):
    gcn = nn.DeepGCN(261, 2, dropout=0).to(device)
    topology = make_topology([3, 2], 1, device)
    assert_matches_float64(gcn, torch.randn(5, 1, 261, device=device), topology)


@needs_cuda
@pytest.mark.parametrize(
    ("lengths", "views", "width", "window"),
    [
        ([110, 8, 49, 16, 17], 3, 216, (200, 200)),
        ([3000, 40], 2, 600, (70, 9)),
        ([2000], 3, 64, (2000, 0)),
    ],
)
def test_layers_at_full_size(lengths, views, width, window):
    gcn = nn.DeepGCN(width, 4, dropout=0).cuda()
    nodes = torch.randn(sum(lengths), views, width, device="cuda")
    # Among millions of ReLUs, a few round to the other side of zero.
    assert_matches_float64(gcn, nodes, make_topology(lengths, views, "cuda", window), 1e-3)


@needs_cuda
@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("hidden", [1, 100, 150, 512])
def test_recurrences_at_full_size(cell, hidden):
    rnn = nn.RaggedRNN(cell, 20, hidden).cuda()
    assert_matches_float64(rnn, torch.randn(411, 20).cuda(), ops.Ragged([300, 1, 110], "cuda"))


@anywhere
def test_a_padded_topology_serves_each_batch_that_it_loads(device):
    gcn, rnn = (
        nn.DeepGCN(4, 1, dropout=0).to(device),
        nn.RaggedRNN("gru", 4, 2, 1, False).to(device),
    )
    padded = PaddedTopology(
        Capacity(rows=32, sequences=3, length=32, views=1), torch.device(device)
    )
    for lengths in ([1, 17, 14], [2]):
        batch, rows = make_topology(lengths, 1, device, (3, 1)), sum(lengths)
        padded.load(batch)
        padded.topology.present[:rows] = batch.present
        x = torch.randn(32, 1, 4, device=device)
        with torch.no_grad(), ops.use_backend("triton"):
            got = gcn(x, padded.topology), rnn(x[:, 0], padded.topology.ragged)
        with ops.use_backend("torch"):
            expected = gcn(x[:rows], batch), rnn(x[:rows, 0], batch.ragged)
        assert int(padded.num_rows) == rows
        for ours, theirs in zip(got, expected, strict=True):
            assert ours.isfinite().all() and relative_error(ours[:rows], theirs) < 1e-5


@needs_cuda
def test_inputs_that_are_not_aligned():
    gcn, topology = nn.DeepGCN(32, 2, dropout=0).cuda(), make_topology([9], 3, "cuda")
    memory = torch.randn(9 * 3 * 32 + 1, device="cuda")
    for nodes in (memory[:-1], memory[1:], memory[:-1]):
        assert_matches_float64(gcn, nodes.view(9, 3, 32), topology)


@needs_cuda
def test_weights_left_on_the_cpu_are_refused():
    nodes, topology = torch.randn(4, 1, 8, device="cuda"), make_topology([4], 1, "cuda")
    with ops.use_backend("triton"), pytest.raises(RuntimeError, match="expected all tensors on"):
        nn.DeepGCN(8)(nodes, topology)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_device_that_is_not_current():
    gcn, topology = nn.DeepGCN(32, 2, dropout=0).to("cuda:1"), make_topology([9], 3, "cuda:1")
    assert_matches_float64(gcn, torch.randn(9, 3, 32, device="cuda:1"), topology)


@needs_cuda
@pytest.mark.parametrize("backend", ["auto", "triton"])
def test_a_seed_fixes_every_bit(backend):
    model, batch = erc_graph.MMGCN(WIDTHS, 3).cuda(), make_batch([60, 3, 110, 24])
    runs = []
    for _ in range(5):
        torch.manual_seed(1)
        runs.append(step(model, batch, backend))
    assert all(all(map(torch.equal, runs[0], run, strict=True)) for run in runs[1:])


@needs_cuda
@pytest.mark.parametrize("backend", ["auto", "triton"])
def test_new_lengths_neither_compile_nor_wait(backend, monkeypatch):
    model = erc_graph.MMGCN(WIDTHS, 3).cuda()
    step(model, make_batch([5, 9]), backend)
    batches = [make_batch(lengths) for lengths in ([1], [16, 32], [300, 7, 1])]
    for batch in batches:
        batch.edge_changes()  # a batch's listed edges are checked once, and that does wait
    for kernel in all_kernels().values():
        monkeypatch.setattr(kernel, "function", None)
    torch.cuda.set_sync_debug_mode("error")
    try:
        results = [step(model, batch, backend)[0] for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(logits.isfinite().all() for logits in results)


@needs_cuda
@pytest.mark.parametrize("backend", ["auto", "triton", "torch"])
def test_bfloat16_autocast_stays_close(backend):
    model, batch = erc_graph.MMGCN(WIDTHS, 3, dropout=0).cuda(), make_batch([60, 3, 24])
    exact = step(model, batch, "torch")
    model.zero_grad()
    with ops.use_backend(backend), torch.autocast("cuda", torch.bfloat16):
        logits = model(batch).logits
    F.cross_entropy(logits.float(), batch.y).backward()
    assert logits.dtype == torch.bfloat16
    assert relative_error(logits, exact[0]) < 0.02
    for parameter, expected in zip(model.parameters(), exact[1:], strict=True):
        assert relative_error(parameter.grad, expected) < 0.15


@needs_cuda
def test_trains_like_plain_pytorch():
    batches = [make_batch(torch.randint(1, 40, (6,)).tolist()) for _ in range(5)]
    first, losses = erc_graph.MMGCN(WIDTHS, 3, dropout=0).cuda(), {}
    for backend in ("auto", "torch"):
        model = copy.deepcopy(first)
        optimizer, losses[backend] = torch.optim.Adam(model.parameters(), 3e-4), []
        for batch in batches * 6:
            losses[backend].append(F.cross_entropy(step(model, batch, backend)[0], batch.y).item())
            optimizer.step()
    assert losses["auto"] == pytest.approx(losses["torch"], rel=5e-3)
    assert losses["auto"][-1] < 0.7 * losses["auto"][0]
