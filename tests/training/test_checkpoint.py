import random
import shutil
import signal

import numpy as np
import pytest
import torch
from encoders import save_text_encoder
from forks import in_fork
from jobs import outcome, train_until
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.training.task import Task

TABLE = toy_table(12, audio=True)
SETTINGS = QUICK | {"checkpoint_seconds": 0, "average_epochs": 1, "progress": False}
KILLED = -signal.SIGKILL


def stored(folder):
    return outcome(eg.load(folder, device="cpu"))


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """Trains into `run`, and stops in the epoch after those `finished`."""

    def train(finished, table=TABLE, **settings):
        def stop(task, _):
            if len(task.history) == finished:
                raise KeyboardInterrupt
            step(task, _)

        step = Task.on_before_optimizer_step
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Task, "on_before_optimizer_step", stop)
            eg.train(table, tmp_path / "run", **SETTINGS | settings)

    return train


def test_twenty_kills_at_random_moments_lose_nothing(tmp_path):
    def train(out, moment):
        cold = {"store": tmp_path / f"{out.parent.name}-store"}
        return in_fork(train_until, moment, "calls", TABLE, out, settings | cold)

    settings = SETTINGS | {"topicdiff": True, "epochs": 6}
    calls = train(tmp_path / "unbroken/run", None)
    expected, moments, kills = stored(tmp_path / "unbroken/run"), random.Random(0), 0
    while kills < 20:
        out = tmp_path / str(kills) / "run"
        while not out.exists():
            kills += train(out, moments.randrange(calls // 2)) == KILLED
            assert kills < 60, "no attempt has time for a whole run, so each must build on the last"
        np.testing.assert_equal(stored(out), expected)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_kill_at_any_change_to_the_disk_loses_nothing(tmp_path, overwrite):
    settings = SETTINGS | {"epochs": 1, "overwrite": overwrite}
    data, start = eg.training.prepare(TABLE, QUICK), tmp_path / "start"
    start.mkdir()
    if overwrite:
        eg.train(data, start / "run", seed=1, epochs=1)
        (start / "run/notes.txt").write_text("mine")

    def train(name, moment):
        out = shutil.copytree(start, tmp_path / name) / "run"
        return out, in_fork(train_until, moment, "disk", data, out, settings, **plain)

    plain = {"ERC_GRAPH_BACKEND": "torch"}  # spares each fork the loading of kernels
    unbroken, changes = train("unbroken", None)
    assert changes > 15
    for moment in range(changes):
        out, status = train(str(moment), moment)
        assert status == KILLED
        in_place = out.exists() and eg.load(out).config.seed == 0
        again = in_fork(train_until, None, "disk", data, out, settings, **plain)
        assert "holds a run" in str(again) if in_place and not overwrite else again > 0
        np.testing.assert_equal(stored(out), stored(unbroken))
        assert {p.name for p in out.iterdir()} == {p.name for p in unbroken.iterdir()}
        assert list(out.parent.iterdir()) == [out]


class Noisy(torch.nn.Module):
    def __init__(self, in_channels, num_classes):
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(in_channels["text"])
        self.linear = self.tied = torch.nn.Linear(in_channels["text"], num_classes)

    def forward(self, batch):
        noise = random.random() + np.random.rand() + torch.rand(()) if self.training else 0
        return self.linear(self.norm(batch.text) + noise)


@pytest.mark.parametrize("kind", ["default", "own model", "fine-tuning", "stops early"])
def test_only_the_remaining_epochs_are_trained(tmp_path, interrupted, caplog, kind):
    settings = {"model": Noisy, "model_options": {}} if kind == "own model" else {}
    if kind == "fine-tuning":
        settings = {"finetune": save_text_encoder(tmp_path / "encoder"), "extractors": {}}
    elif kind == "stops early":
        settings = {"patience": 3, "epochs": 50, "table": TABLE.assign(text=TABLE["dialogue"])}
        settings |= {"modalities": "text", "paper": True}  # ours would tie in every epoch
    interrupted(2, **settings)
    table = settings.pop("table", TABLE)
    with caplog.at_level("INFO", "erc_graph"):
        resumed = eg.train(table, tmp_path / "run", **SETTINGS | settings)
    assert "Resuming after epoch 2" in caplog.text
    assert len(resumed.history) < 50
    np.testing.assert_equal(outcome(resumed), outcome(eg.train(table, **SETTINGS | settings)))
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("change", ["settings", "data", "damage"])
def test_a_checkpoint_that_does_not_fit_is_not_used(tmp_path, interrupted, caplog, change):
    interrupted(2)
    (checkpoint,) = tmp_path.glob(".run.partial/checkpoints/*")
    settings = SETTINGS | ({"weight_decay": 0.1} if change == "settings" else {})
    table = TABLE.assign(audio=TABLE["audio"][::-1].tolist()) if change == "data" else TABLE
    if change == "damage":
        checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    trained = eg.train(table, tmp_path / "run", **settings)
    assert "starting anew" in caplog.text
    np.testing.assert_equal(outcome(trained), outcome(eg.train(table, **settings)))


def test_a_mistyped_command_spares_the_checkpoint_and_a_diverged_one_leaves_none(
    tmp_path, interrupted, monkeypatch
):
    interrupted(2)
    (checkpoint,) = tmp_path.glob(".run.partial/checkpoints/*")
    validate = Task._validate

    def then_diverge(task, loaders):
        monkeypatch.setattr("erc_graph.training.task.DIVERGED_LOSS", 0)
        return validate(task, loaders)

    monkeypatch.setattr(Task, "_validate", then_diverge)
    with pytest.raises(eg.InputError, match="diverged in epoch 2"):
        eg.train(TABLE, tmp_path / "run", **SETTINGS, seed=1)
    assert list(checkpoint.parent.iterdir()) == [checkpoint]


@pytest.mark.parametrize("seconds", [1e6, None])
def test_no_checkpoint_is_written_before_its_time(tmp_path, interrupted, seconds):
    interrupted(1, checkpoint_seconds=seconds)
    assert not list(tmp_path.glob(".*"))
