"""Lightning's own callbacks and loggers, and the parts of training that are Lightning's."""

import ctypes

import lightning.pytorch as pl
import numpy as np
import pandas as pd
import pytest
import torch
from encoders import save_text_encoder
from jobs import outcome
from lightning.pytorch.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from toy import QUICK, toy_table

import erc_graph as eg

TABLE = toy_table()


def test_callbacks_and_a_logger_see_the_history_and_change_nothing(tmp_path):
    best = ModelCheckpoint(tmp_path / "best", monitor="val_weighted_f1", mode="max")
    logger = CSVLogger(tmp_path, version=0)
    callbacks = [best, LearningRateMonitor("epoch")]
    settings = QUICK | {"checkpoint_seconds": 0}
    trained = eg.train(TABLE, tmp_path / "run", settings, callbacks=callbacks, logger=logger)
    np.testing.assert_equal(outcome(trained), outcome(eg.train(TABLE, config=settings)))

    logged = pd.read_csv(f"{logger.log_dir}/metrics.csv").dropna(subset="loss")
    for key in ("loss", "val_weighted_f1", "val_macro_f1"):
        assert logged[key].tolist() == pytest.approx([r[key] for r in trained.history])
    assert "learning_rate: 0.02" in (tmp_path / "lightning_logs/version_0/hparams.yaml").read_text()
    assert float(best.best_model_score) == pytest.approx(trained.metrics["val"]["weighted_f1"])
    assert "state_dict" in torch.load(best.best_model_path, weights_only=True)


def test_a_callback_can_stop_training_and_nothing_is_written_unasked(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    stop = EarlyStopping("loss", stopping_threshold=100)
    assert len(eg.train(TABLE, config=QUICK, callbacks=stop).history) == 1
    assert not list((tmp_path / "here").iterdir())
    with pytest.raises(eg.InputError, match="callbacks must be"):
        eg.train(TABLE, config=QUICK, callbacks=[print])


class Counts(pl.Callback):
    def __init__(self, fails_at=None):
        self.epochs, self.fails_at = 0, fails_at

    def on_train_epoch_start(self, trainer, task):
        if trainer.current_epoch == self.fails_at:
            raise KeyboardInterrupt
        self.epochs += 1

    def state_dict(self):
        return {"epochs": self.epochs}

    def load_state_dict(self, state):
        self.epochs = state["epochs"]


def test_a_callbacks_state_is_resumed_with_the_run(tmp_path):
    settings = QUICK | {"checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        eg.train(TABLE, tmp_path / "run", settings, callbacks=[Counts(fails_at=3)])
    eg.train(TABLE, tmp_path / "run", settings, callbacks=[counts := Counts(fails_at=0)])
    assert counts.epochs == 4


@pytest.mark.parametrize("settings", [{"epochs": 2}, {"epochs": 50, "patience": 1}])
def test_a_run_killed_after_its_last_epoch_trains_no_further(tmp_path, monkeypatch, settings):
    table = TABLE.assign(text=TABLE["dialogue"])
    settings = QUICK | {"checkpoint_seconds": 0, "average_epochs": 1} | settings
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("erc_graph.training.pipeline.final_metrics", None)
        eg.train(table, tmp_path / "run", settings)
    resumed = eg.train(table, tmp_path / "run", settings, callbacks=[counts := Counts()])
    assert counts.epochs == 0
    np.testing.assert_equal(outcome(resumed), outcome(eg.train(table, config=settings)))


def test_the_average_is_a_plain_mean_at_first_and_then_forgets():
    class Records(pl.Callback):
        def on_train_batch_end(self, trainer, task, *_):
            weights.append(task.model.head[1].bias.detach().clone())

    weights, settings = [], {"batch_size": 2, "epochs": 3, "average_epochs": 1.5, "val_fraction": 0}
    trained = eg.train(TABLE, config=QUICK | settings, callbacks=[Records()])
    assert len(weights) == 27  # 9 steps an epoch, averaged after the 4th, 8th and 9th
    average, last = 0, 0
    for step in (9 * epoch + index for epoch in range(3) for index in (4, 8, 9)):
        share = (step - last) / min(step, 13.5)
        average, last = (1 - share) * average + share * weights[step - 1], step
    torch.testing.assert_close(trained.model.head[1].bias, average)


def test_fine_tuning_leaves_the_allocator_alone(tmp_path, monkeypatch):
    used, find = [], ctypes.CDLL.__getitem__
    monkeypatch.setattr(ctypes.CDLL, "__getitem__", lambda c, n: used.append(n) or find(c, n))
    encoder = save_text_encoder(tmp_path / "encoder")
    trained = eg.train(toy_table(5), **QUICK | {"extractors": {}, "epochs": 1}, finetune=encoder)
    assert not {"mallopt", "malloc_trim"} & set(used)
    assert trained.run.sources == {"text": {"kind": "lines"}} and not trained.run.scalers
