"""A narrow encoder that the default run teaches."""

import numpy as np
import pytest
from encoders import save_text_encoder
from lightning.pytorch import Callback
from toy import QUICK, WORDS, rated_table, toy_table

import erc_graph as eg
from erc_graph.config import combine, resolve
from erc_graph.features import HashingEncoder
from erc_graph.portable import Labeller

TABLE = toy_table(30, splits=True)
CHAT = [{"speaker": "AB"[i % 2], "text": f"it is {w}"} for i, w in enumerate([*WORDS.values()] * 4)]


def numbers(predictions):
    return np.array([list(turn["probabilities"].values()) for turn in predictions])


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """A tiny student, and a bag of words to teach it."""
    monkeypatch.setattr("erc_graph.features.extract.default_encoder", lambda _: HashingEncoder(32))
    return {
        "fast": True,
        "finetune": save_text_encoder(tmp_path / "encoder"),
        "finetune_layers": 2,
        "finetune_learning_rate": 0.005,
        "learning_rate": 0.02,
        "model_options": QUICK["model_options"],
        "epochs": 12,
        "device": "cpu",
    }


def test_it_learns_and_answers_alike_when_loaded_streamed_and_exported(settings, tmp_path):
    run = eg.train(TABLE, tmp_path / "run", settings, past_only=True)
    assert run.metrics["test"]["weighted_f1"] > 80
    assert run.metrics["encoder"]["test"]["weighted_f1"] > 80  # which never saw a label
    assert run.history[-1]["imitation_loss"] < 0.8 * run.history[0]["imitation_loss"]

    loaded, expected = eg.load(tmp_path / "run"), numbers(run.predict(CHAT))
    assert loaded.model.encoder.int8 and len(loaded.model.encoder.reader.blocks) == 2
    assert loaded.evaluate(TABLE) == run.metrics["test"] | {"split": "test"}
    stream, labeller = loaded.stream(), Labeller(eg.export(loaded, tmp_path / "out"))
    for found in loaded.predict(CHAT), [*map(stream.predict, CHAT)], labeller.predict(CHAT):
        np.testing.assert_allclose(numbers(found), expected, atol=1e-3)

    further = eg.train(toy_table(5, seed=1), from_run=tmp_path / "run", epochs=1)
    assert further.config.fast and "teacher_loss" not in further.history[0]


def test_the_teacher_never_reads_the_test_split_and_labels_the_unlabelled(settings, monkeypatch):
    table = TABLE.assign(label=TABLE["label"].where(TABLE.index % 5 > 0, ""))
    table.loc[1, "text"] = ""
    table.loc[table["split"] == "test", "text"] += " secret"
    read, lessons, extract = [], [], HashingEncoder.extract
    monkeypatch.setattr(HashingEncoder, "extract", lambda e, x: read.extend(x) or extract(e, x))

    class Listen(Callback):
        def on_train_start(self, trainer, task):
            lessons.append(trainer.datamodule.data.dialogues.lesson)

    run = eg.train(table, config=settings, epochs=1, label_names=[*WORDS], callbacks=Listen())
    assert read and not any("secret" in text for text in read)
    assert np.isfinite(run.history[0]["imitation_loss"])
    (lesson,), is_train = lessons, (table["split"] == "train").to_numpy()
    assert not lesson[~is_train].any()
    spoken = is_train & (table["text"] != "")
    assert np.array([*WORDS])[lesson[spoken, :3].argmax(1)].tolist() == [*TABLE["label"][spoken]]


def test_the_default_encoders_teach_and_learn(hub):
    """The default teacher, unlike a bag of words, leans on a prior."""
    run = eg.train(TABLE, fast=True, epochs=3, device="cpu")
    assert run.metrics["encoder"]["test"]["weighted_f1"] > 80


def test_the_switch_comes_and_goes_over_a_runs_settings():
    plain, fast = (resolve(eg.Config(fast=on), ["text"], "meld", 1000) for on in (False, True))
    assert fast.finetune is True and fast.finetune_layers == 6
    assert resolve(combine(plain, {"fast": True}), ["text"], "meld", 1000) == fast
    assert resolve(combine(fast, {"fast": False}), ["text"], "meld", 1000) == plain
    assert not combine(eg.Config(fast=True), {"fast": False}).finetune
    assert resolve(eg.Config(fast=True), ["text"], "", 16).epochs > fast.epochs


def test_it_is_taught_ratings_too(settings):
    run = eg.train(rated_table(30), config=settings, task="regression")
    assert run.metrics["encoder"]["test"]["pearson"] > 0.7  # which never saw a rating
