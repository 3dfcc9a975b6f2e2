import json
import signal

import numpy as np
import pytest
import torch
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.training.task import Task


class Linear(torch.nn.Module):
    def __init__(self, in_channels, num_classes):
        super().__init__()
        self.linear = self.tied = torch.nn.Linear(in_channels["text"], num_classes)

    def forward(self, batch):
        return self.linear(batch.text)


OWN = QUICK | {"model": Linear, "model_options": {}}


def same_weights(a, b):
    pairs = zip(a.model.state_dict().values(), b.model.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"focal_gamma": 2, "class_weights": True, "gradient_clip": 1, "average_epochs": 1},
        {"precision": "bf16"},
        {"window": (2, 0)},
        {"topicdiff": True},
    ],
    ids=lambda settings: "-".join(settings) or "defaults",
)
def test_learns_and_reloads_exactly(tmp_path, settings):
    table = toy_table(40, splits=True, audio=True)
    trained = eg.train(table, tmp_path / "run", QUICK, epochs=8, **settings)
    assert trained.metrics["test"]["weighted_f1"] > 90
    assert ("kl_text" in trained.history[0]) == ("topicdiff" in settings)
    assert eg.load(tmp_path / "run", device="cpu").predict(table) == trained.predict(table)


def test_the_seed_alone_decides_and_the_callers_generator_is_untouched():
    table, state = toy_table(), torch.get_rng_state()
    data = eg.training.prepare(table, QUICK)
    first = eg.train(table, **QUICK)
    assert torch.equal(torch.get_rng_state(), state)
    assert not same_weights(first, eg.train(data, seed=1))
    torch.rand(3)
    assert same_weights(first, eg.train(data))


def test_the_test_split_has_no_influence():
    table = toy_table(splits=True, audio=True)
    changed, test = table.copy(), table["split"] == "test"
    changed.loc[test, ["label", "text"]] = ["joy", "other words"]
    changed["audio"] = [v + 50 * t for v, t in zip(table["audio"], test, strict=True)]
    a, b = eg.train(table, **QUICK), eg.train(changed, **QUICK)
    assert same_weights(a, b)
    assert a.metrics["val"] == b.metrics["val"]
    assert a.metrics["test"] != b.metrics["test"]


def test_stops_early_and_keeps_the_best_epoch(monkeypatch):
    table = toy_table()
    scores = iter([50, 50, 49, 40, 99, 10, 50])
    monkeypatch.setattr(Task, "_validate", lambda *_: {"val_weighted_f1": next(scores)})
    stopped = eg.train(table, config=QUICK, epochs=9, patience=2)
    assert (len(stopped.history), stopped.metrics["best_epoch"]) == (4, 2)
    assert next(scores) == 99
    second_epoch = eg.train(table, config=QUICK, epochs=2)
    assert same_weights(stopped, second_epoch)


def test_one_dialogue_trains_and_says_that_nothing_was_scored(tmp_path, caplog):
    table = toy_table(3).assign(dialogue="only")
    trained = eg.train(table, tmp_path / "run", **QUICK)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["val"], metrics["test"], metrics["best_epoch"]) == (None, None, 4)
    assert "no validation data" in metrics["notes"][0]
    assert "no test data" in caplog.text
    assert trained.evaluate(table)["split"] == "train"
    assert "This is training data" in caplog.text


def test_a_small_table_gets_small_batches_unless_told_otherwise():
    data = eg.training.prepare(toy_table(40), extractors=QUICK["extractors"])
    trained = eg.train(data, epochs=4, model_options={"num_layers": 1})
    assert trained.config.batch_size == 2
    assert trained.metrics["test"]["weighted_f1"] > 90
    assert eg.train(data, model=Linear, epochs=1, batch_size=16).config.batch_size == 16


def test_unlabelled_turns_are_not_scored():
    table = toy_table(splits=True)
    table.loc[::2, "label"] = ""
    scores = eg.train(table, **QUICK).metrics["test"]
    assert scores["utterances"] == ((table["split"] == "test") & (table["label"] != "")).sum()
    assert np.sum(scores["confusion_matrix"]) == scores["utterances"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 1e30}, "diverged in epoch 1.*lower learning_rate"),
        ({"model": "mmgnc"}, "unknown model"),
        ({"model_options": {"layers": 2}}, "no option 'layers'"),
        ({"model_options": {"hidden_channels": "wide"}}, "wide"),
        ({"device": "cuda:99"}, "not available"),
        ({"model": Linear({"text": 32}, 3)}, "class or function"),
        (OWN | {"model": lambda widths, classes: Linear(widths, 9)}, "expected logits of shape"),
    ],
)
def test_faults_leave_nothing_behind(tmp_path, settings, message):
    with pytest.raises(eg.InputError, match=message):
        eg.train(toy_table(), tmp_path / "runs/run", **QUICK | settings)
    assert not (tmp_path / "runs").exists()


def test_an_interrupt_stays_an_interrupt(tmp_path, monkeypatch):
    handler = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(Linear, "forward", lambda *_: signal.default_int_handler(0, None))
    with pytest.raises(KeyboardInterrupt):
        eg.train(toy_table(), tmp_path / "run", **OWN)
    assert signal.getsignal(signal.SIGINT) is handler
    assert not (tmp_path / "run").exists()


def test_own_module(tmp_path):
    table = toy_table()
    trained = eg.train(table, tmp_path / "run", **OWN)
    assert trained.metrics["test"]["weighted_f1"] > 90
    assert same_weights(trained, eg.load(tmp_path / "run", model=Linear, device="cpu"))
    with pytest.raises(eg.InputError, match="never its code"):
        eg.load(tmp_path / "run")


def test_prepared_data_serves_fewer_modalities_but_not_other_splits():
    table = toy_table(audio=True)
    data = eg.training.prepare(table, QUICK)
    direct = eg.train(table, modalities="audio", **QUICK)
    assert same_weights(eg.train(data, modalities=["audio"]), direct)
    for settings in ({"split_seed": 1}, {"modalities": "visual"}):
        with pytest.raises(eg.InputError, match="prepare it again"):
            eg.train(data, **settings)
