import numpy as np
import pytest
import torch
from scipy.special import softmax
from torchmetrics.functional.classification import multiclass_calibration_error
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.targets.calibration import BINS, calibration_error, fit_temperature


def drawn(scale, count=20_000):
    """Logits that are `scale` times too confident, and labels drawn from the true ones."""
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(count, 5))
    return (logits + rng.gumbel(size=logits.shape)).argmax(1), scale * logits


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_a_planted_temperature_is_recovered(scale):
    y, logits = drawn(scale)
    temperature = fit_temperature(y, logits)
    assert temperature == pytest.approx(scale, rel=0.03)
    assert calibration_error(y, softmax(logits / temperature, axis=1)) < 1.5


def test_the_error_agrees_with_torchmetrics():
    y, logits = drawn(1.7, 500)
    p = softmax(logits, axis=1)
    expected = multiclass_calibration_error(torch.tensor(p), torch.tensor(y), 5, BINS)
    assert calibration_error(y, p) == pytest.approx(100 * expected.item(), abs=1e-3)


def test_a_few_right_answers_give_no_certainty():
    logits = np.array([[2.0, 0.0]] * 4)
    confidence = softmax(logits / fit_temperature(np.zeros(4, int), logits), axis=1)[0, 0]
    assert confidence == pytest.approx(0.9, abs=1e-3)


def test_a_run_calibrates_on_validation_and_predicts_with_it(tmp_path):
    table = toy_table(40, splits=True)
    trained = eg.train(table, tmp_path / "run", **QUICK)
    calibration = trained.metrics["calibration"]
    loaded, test = eg.load(tmp_path / "run"), table[table["split"] == "test"]
    shown = np.array([list(turn["probabilities"].values()) for turn in loaded.predict(test)])
    y = np.array([loaded.label_names.index(label) for label in test["label"]])
    assert calibration_error(y, shown) == pytest.approx(calibration["test"]["after"], abs=1e-3)
    assert calibration["test"]["before"] != pytest.approx(calibration["test"]["after"], abs=1e-3)

    table.loc[test.index, "label"] = test["label"].iloc[::-1].to_numpy()
    assert eg.train(table, **QUICK).target.temperature == trained.target.temperature


def test_the_balanced_recipe_finds_a_rare_class_that_the_default_gives_up():
    rng = np.random.default_rng(0)
    rare = rng.random(3000) < 0.05
    turns = [
        {"dialogue": row // 10, "speaker": "A", "label": "rare" if is_rare else "usual"}
        for row, is_rare in enumerate(rare)
    ]
    vectors = {"audio": (rng.normal(size=(3000, 1)) + 1.2 * rare[:, None]).astype(np.float32)}
    corpus = eg.read_corpus(turns, vectors=vectors)
    data = eg.training.prepare(corpus, QUICK | {"extractors": {}}, test_fraction=0.3)
    plain, balanced = (eg.train(data, balanced=flag) for flag in (False, True))
    found = [run.metrics["test"]["per_class_f1"]["rare"] for run in (plain, balanced)]
    assert found[1] > found[0] + 5
    scores = [epoch["val_macro_f1"] for epoch in balanced.history]
    assert balanced.metrics["val"]["macro_f1"] == max(scores)
