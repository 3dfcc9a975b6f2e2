import json
import shutil
from pathlib import Path

import pytest
from toy import QUICK, toy_table

import erc_graph as eg

HERE = Path(__file__).parent


def expected(name):
    return json.loads((HERE / f"expected-{name}.json").read_text())


def assert_predicts(predictor, turns, predictions):
    for now, then in zip(predictor.predict(turns), predictions, strict=True):
        assert now["label"] == then["label"]
        assert now["probabilities"] == pytest.approx(then["probabilities"], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("features", ["stored", "extracted"])
def test_a_run_and_a_store_of_format_1_still_predict_the_same(tmp_path, monkeypatch, features):
    if features == "stored":
        shutil.copytree(HERE / "store-1", tmp_path / "store")
        monkeypatch.setattr(eg.features.HashingEncoder, "extract", None)
    predictor = eg.load(HERE / "run-1", device="cpu", store=tmp_path / "store")
    assert predictor.model.topics is not None
    assert len({turn["label"] for turn in expected("1")["predictions"]}) > 1
    assert_predicts(predictor, **expected("1"))


def test_a_fine_tuned_run_of_format_1_still_predicts_the_same():
    assert_predicts(eg.load(HERE / "finetuned-1", device="cpu"), **expected("finetuned-1"))


def test_a_checkpoint_of_format_1_is_resumed(tmp_path, caplog):
    shutil.copytree(HERE / "checkpoint-1", tmp_path / ".run.partial/checkpoints")
    settings, losses = expected("resumed-1").values()
    with caplog.at_level("INFO", "erc_graph"):
        resumed = eg.train(toy_table(12, audio=True), tmp_path / "run", settings, paper=True)
    assert "Resuming after epoch 2" in caplog.text
    assert [record["loss"] for record in resumed.history][:9] == pytest.approx(losses[:9], rel=1e-3)


def test_the_runs_of_a_study_of_format_1_count_as_finished(tmp_path):
    out, table = shutil.copytree(HERE / "study-1", tmp_path / "out"), toy_table(12, audio=True)
    options = {"seeds": 1, "epochs": 1, "paper": True, "tables_only": True}
    found = eg.run_study("speaker,models", table, out, QUICK, **options)
    assert found["speaker"]["variant"].tolist() == ["speaker", "no-speaker"]
    assert found["models"]["variant"].tolist() == ["mmgcn", "cmn", "logistic-regression"]
    assert found["models"]["test_micro_f1_without_neutral"].notna().all()


def test_a_config_of_format_1_still_asks_for_the_papers_model():
    config = eg.train(toy_table(audio=True), config=HERE / "run-1/config.json", store=None).config
    assert config.paper and not (config.tune_decisions or config.model_options["direct"])
