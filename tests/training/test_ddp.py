import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import torch
from encoders import save_text_encoder
from forks import forked, in_fork
from jobs import Heads, train_each
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.data.batches import epoch_batches, epoch_shards, owners
from erc_graph.devices import choose_device, launch

TABLE = toy_table(17, audio=True)  # 13 train, so the last batch of 4 leaves a shard empty
TABLE = TABLE.assign(label=TABLE["label"].mask(TABLE.index % 4 == 1, ""))
PLAIN = QUICK | {"epochs": 2, "learning_rate": 1e-3, "modality_dropout": 0.4, "progress": False}
PLAIN["model_options"] = QUICK["model_options"] | {"dropout": 0}


@contextmanager
def launched(launcher="torchrun"):
    """Yield the variables of two processes, and hold their meeting place as `torchrun` does."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    store = torch.distributed.TCPStore(
        "127.0.0.1", port, None, True, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    common = {
        "MASTER_PORT": str(port),
        "TORCHELASTIC_USE_AGENT_STORE": "True",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    if launcher == "torchrun":
        common |= {"MASTER_ADDR": "127.0.0.1", "WORLD_SIZE": "2"}
        yield [common | {"RANK": rank, "LOCAL_RANK": rank} for rank in "01"]
    else:
        common |= {"SLURM_STEP_NODELIST": "127.0.0.[1-2]", "SLURM_STEP_NUM_TASKS": "2"}
        common |= {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_LOCALID": "0"}
        yield [common | {"SLURM_PROCID": rank} for rank in "01"]
    del store


def train_on_two(runs, fault=None, launcher="torchrun", second_runs=None, noisy=False):
    with launched(launcher) as environments, ExitStack() as stack:
        outcomes = [
            stack.enter_context(forked(train_each, TABLE, own, fault, noisy, **environment))
            for own, environment in zip([runs, second_runs or runs], environments, strict=True)
        ]
        return [outcome() for outcome in outcomes]


def assert_close(actual, expected):
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            if not key.startswith(("active_topics", "seconds")):
                assert_close(actual[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, float | np.ndarray):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=2e-5)
    else:
        assert actual == expected


def test_two_processes_give_the_gradients_and_metrics_of_one(tmp_path):
    runs = [
        PLAIN | {"class_weights": True, "focal_gamma": 2, "average_epochs": 1, "gradient_clip": 1},
        PLAIN | {"topicdiff": {"dropout": 0, "diffusion": False}},
        PLAIN | {"model": Heads, "model_options": {}, "val_fraction": 0.05, "batch_size": 2},
        PLAIN | {"model": Heads, "model_options": {}, "patience": 1, "epochs": 50},
    ]
    runs[-1] |= {"tune_decisions": False}  # which would make every epoch tie
    runs[-1] |= {"learning_rate": 0.05, "extractors": {"text": {"kind": "hashing", "width": 1}}}
    alone = in_fork(train_each, TABLE, runs)
    first, second = train_on_two([runs[0] | {"out": tmp_path / "runs/run"}, *runs[1:]])
    np.testing.assert_equal(first, second)
    assert_close(first, alone)
    assert len(first[-1]["history"]) < 50
    assert eg.load(tmp_path / "runs/run").metrics == first[0]["metrics"]
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["run"]


def test_fine_tuning_under_srun_takes_the_same_steps(tmp_path):
    settings = {"finetune": save_text_encoder(tmp_path / "encoder"), "extractors": {}}
    # Our logits start at zero, where a bias's gradient can be pure rounding, which Adam amplifies.
    settings["paper"] = True
    runs = [PLAIN | settings | {"finetune_precision": "float32", "finetune_learning_rate": 1e-4}]
    first, _ = train_on_two(runs, launcher="srun")
    assert_close(first, in_fork(train_each, TABLE, runs))


def test_what_cannot_be_shared_is_refused_by_every_process():
    cogmen = PLAIN | {"model": "cogmen", "model_options": {}}
    runs = [cogmen, PLAIN | {"learning_rate": 1e30}, PLAIN, PLAIN | {"distributed": False}]
    others = [*runs[:2], *(run | {"seed": 1} for run in runs[2:])]
    first, second = train_on_two(runs, second_runs=others)
    assert first[:3] == second[:3]
    assert "batch normalisation" in first[0]
    assert "diverged in epoch 1" in first[1]
    assert "different data or settings" in first[2]
    assert first[3]["history"] != second[3]["history"]


@pytest.mark.parametrize("fault", ["raise", signal.SIGKILL, signal.SIGTERM])
def test_one_failure_stops_the_job_which_then_resumes(tmp_path, fault):
    settings = QUICK | {"epochs": 2, "checkpoint_seconds": 0, "out": tmp_path / "run"}
    first, second = train_on_two([settings], fault, noisy=True)
    assert "lost touch with the others" in first[0]
    assert second == (["a fault in one process"] if fault == "raise" else -fault)
    if fault == signal.SIGKILL:
        resumed, unbroken = train_on_two([settings, settings | {"out": None}], noisy=True)[0]
        assert 2 * len(resumed.pop("gradients")) == len(unbroken.pop("gradients"))
        np.testing.assert_equal(resumed, unbroken)


def test_a_refusal_in_the_first_process_frees_the_second(tmp_path):
    (tmp_path / "taken").write_text("mine")
    first, second = train_on_two([PLAIN | {"out": tmp_path / "taken"}])
    assert "is not a run" in first[0]
    assert "lost touch with the others" in second[0]


@pytest.mark.parametrize("size", [2, 3, 7])
def test_shards_add_up_to_the_batch_and_are_balanced(size):
    data = eg.training.prepare(TABLE, PLAIN)
    weigh = eg.training.FocalLoss().turn_weights
    shards = [epoch_shards(data, data.config, 0, rank, size, weigh) for rank in range(size)]
    idle = 0
    for batch, *parts in zip(epoch_batches(data, data.config, 0), *shards, strict=True):
        real = [part for part in parts if part.shard.by_turns]
        idle += size - len(real)
        assert sorted(torch.cat([part.y for part in real]).tolist()) == sorted(batch.y.tolist())
        for part in real:
            share = (part.y >= 0).sum() / (batch.y >= 0).sum()
            assert part.shard.by_labels == pytest.approx(size * share.item())
    assert idle

    everything = np.arange(17)
    lengths = data.dialogues.lengths(everything)
    loads = np.bincount(owners(data.dialogues, everything, size), lengths)
    assert np.ptp(loads) <= lengths.min() + 1


@pytest.mark.parametrize(
    ("variables", "terminal", "expected"),
    [
        ("SLURM_NTASKS=8 SLURM_PROCID=0", False, (0, 1, 0)),
        ("SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0", False, (0, 1, 0)),
        ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=0", True, (0, 1, 0)),
        ("SLURM_STEP_NUM_TASKS=8 SLURM_PROCID=5 SLURM_LOCALID=1", False, (5, 8, 1)),
        (
            "SLURM_STEP_NUM_TASKS=2 WORLD_SIZE=8 RANK=7 LOCAL_RANK=3",
            False,
            (7, 8, 3),
        ),
    ],
)
def test_only_several_tasks_count_as_a_launch(monkeypatch, variables, terminal, expected):
    for pair in variables.split():
        monkeypatch.setenv(*pair.split("="))
    monkeypatch.setattr("os.isatty", lambda _: terminal)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert launch() == expected
    assert choose_device("auto").index == (expected[2] if expected[1] > 1 else None)


@pytest.mark.parametrize(("stdin", "size"), [("terminal", 1), ("pipe", 4)])
def test_a_shell_of_srun_is_no_rank_but_a_step_started_from_it_is(monkeypatch, stdin, size):
    terminal = os.openpty()
    given = terminal[1] if stdin == "terminal" else subprocess.PIPE
    with subprocess.Popen(["sleep", "60"], stdin=given) as task:
        for name, value in {"STEP_NUM_TASKS": 4, "PTY_PORT": 45418, "TASK_PID": task.pid}.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        monkeypatch.setattr("os.isatty", lambda _: False)  # as under nohup
        found = launch()
        task.kill()
    for end in terminal:
        os.close(end)
    assert found.size == size


def test_a_launched_study_trains_each_run_in_one_process(tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr("erc_graph.training.ranks._store", None)
    monkeypatch.setattr("erc_graph.studies.report.write_report", lambda *_: None)
    eg.run_study("speaker", TABLE, tmp_path, QUICK, seeds=1, epochs=1)
    assert len(list(tmp_path.glob("runs/*.json"))) > 1
