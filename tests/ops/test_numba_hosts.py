"""The CPU kernels inside other people's processes."""

import os
import subprocess
import sys

import pytest

PRODUCT = """
import torch

def check(_=None, rounds=1):
    from erc_graph import ops

    x, weight = torch.randn(300, 200), torch.randn(100, 200)
    for _ in range(rounds):
        torch.testing.assert_close(ops.linear(x, weight), x @ weight.T, atol=1e-3, rtol=1e-3)
    return 1
"""


def run(script, **variables):
    environment = os.environ | {"OMP_NUM_THREADS": "2"} | variables
    return subprocess.check_output(
        [sys.executable, "-c", PRODUCT + script], env=environment, text=True
    )


def test_two_threads_share_the_workqueue_layer():
    script = """
from concurrent.futures import ThreadPoolExecutor
print(sum(ThreadPoolExecutor(3).map(check, range(3), [100] * 3)))
"""
    assert run(script, NUMBA_THREADING_LAYER="workqueue") == "3\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("imported", ["import erc_graph.ops.numba", "import erc_graph.ops"])
def test_a_loaders_worker_survives_other_parallel_code(imported):
    script = f"""
import numba, numpy
{imported}
numba.njit(parallel=True)(lambda x: x.sum())(numpy.ones(100))
options = dict(num_workers=1, collate_fn=check, multiprocessing_context="fork")
print(sum(torch.utils.data.DataLoader(range(2), **options)))
"""
    assert run(script) == "2\n"


def test_a_model_runs_with_compilation_turned_off():
    script = """
import erc_graph as eg
model = eg.MMGCN({"text": 3}, 2, hidden_channels=4)
model(eg.build_dialogue_graph(text=torch.randn(3, 3))).logits.sum().backward()
print(check(), all(p.grad.isfinite().all() for p in model.parameters()))
"""
    assert run(script, NUMBA_DISABLE_JIT="1") == "1 True\n"


def test_each_kind_of_processor_has_a_cache_folder_of_its_own():
    script = "from erc_graph.ops.numba.launch import _cache_folder; print(_cache_folder())"
    processors = ("skylake", "znver3")
    assert (
        len({run(script, NUMBA_CPU_NAME=each, NUMBA_DISABLE_JIT="1") for each in processors}) == 2
    )
