"""Models and studies of the user's own, and every setting of `train` in a study."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
import torch
from encoders import save_text_encoder
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.models import registry

EXAMPLE = Path(__file__).parents[2] / "examples/registered_model.py"
ONCE = {"seeds": 1, "epochs": 1}


@pytest.mark.parametrize(
    ("name", "variants", "rows"),
    [
        ("depth", "*-0,*-2", ["neighbours-0", "neighbours-2"]),
        ("fusion", "neighbours", ["neighbours"]),
        ("modalities", "text,audio", ["text", "audio"]),
        ("models", "neighbours,cmn", ["cmn", "neighbours"]),
        ("robustness", "neighbours-0.3", [f"neighbours-{n / 10:g}" for n in range(8)]),
        ("search", None, ["start", "trial-1"]),
        ("speaker", None, ["speaker", "no-speaker"]),
        ("topic-density", "topicdiff-3", ["topicdiff-3"]),
        ("topicdiff", "none,pooled", ["none", "pooled"]),
    ],
)
def test_a_registered_module_is_in_every_study(data, tmp_path, trained, name, variants, rows):
    runpy.run_path(str(EXAMPLE))
    options = {"model": "neighbours", "variants": variants, "trials": 1, "group": "speaker"}
    summary = eg.run_study(name, data, tmp_path, **ONCE, **options)[name]
    assert summary["variant"].tolist() == rows and summary["val_weighted_f1"].notna().all()
    assert "neighbours" in {run.config.model for run in trained}


def linear(scale=1.0):
    class Local(torch.nn.Linear):
        def __init__(self, in_channels, num_classes, activation=torch.tanh):
            super().__init__(in_channels["text"], num_classes)

        def forward(self, batch):
            return scale * super().forward(batch.text)

    return Local


def test_workers_get_a_class_that_they_cannot_import(data, tmp_path):
    eg.register_model("Local", linear())
    options = {"model": "local", "model_options": {}, "variants": "local", "seeds": 2}
    apart, together = (
        eg.run_study("models", data, tmp_path / str(jobs), jobs=jobs, **options)["models"]
        for jobs in (2, 1)
    )
    assert apart["test_weighted_f1"][0] == pytest.approx(together["test_weighted_f1"][0])


def test_an_edited_model_trains_afresh(data, tmp_path, trained):
    for number, edit in enumerate(["", "# a comment", "x = x * 2"]):
        code = EXAMPLE.read_text().replace(
            "        return self.head", f"        {edit}\n        return self.head"
        )
        (path := tmp_path / f"model{number}.py").write_text(code)
        runpy.run_path(str(path))
        eg.run_study("models", data, tmp_path, variants="neighbours", **ONCE)
        assert len(trained) == [1, 1, 2][number]


def test_a_registered_run_loads_once_it_is_registered_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    toy_table().to_csv("t.csv", index=False)
    own = ["--register", str(EXAMPLE)]
    flags = ["--model", "neighbours", "--topicdiff", "--extractor", "text=hashing", "--epochs", "1"]
    assert main(["train", "t.csv", "--out", "run", *flags, "--set", "cross_validate=no", *own]) == 0
    del registry._MODELS["neighbours"]
    assert main(["predict", "run", "t.csv", "--out", "out.csv"]) == 1
    assert "--register FILE" in capsys.readouterr().err
    assert main(["predict", "run", "t.csv", "--out", "out.csv", *own]) == 0
    run = eg.load("run")
    assert run.config.learning_rate == 1e-3 and "kl_text" in run.history[0]


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("MMGCN", linear(), "one of the library's"),
        ("a b", linear(), "cannot name"),
        ("mine", torch.nn.Linear(1, 1), "an instance"),
    ],
)
def test_bad_registrations_are_named(name, model, message):
    with pytest.raises(eg.InputError, match=message):
        eg.register_model(name, model)


def test_any_named_settings_are_a_study_from_python_or_a_file(tmp_path, monkeypatch, trained):
    monkeypatch.chdir(tmp_path)
    toy_table(audio=False).to_csv("t.csv", index=False)
    variants = {
        "usual": {},
        "Narrow text": {"extractors": {"text": {"width": 4}}},
        "other": {"model": "dag-erc", "learning_rate": 3e-3},
    }
    found = eg.run_study("mine", "t.csv", "out", QUICK, variants=variants, **ONCE)["mine"]
    assert found["reference"].fillna("").tolist() == ["", "usual", "usual"]
    assert [run.in_channels["text"] for run in trained] == [32, 4, 32]
    assert trained[2].config.learning_rate == 3e-3

    Path("quick.yaml").write_text(str(QUICK))
    Path("Again.yml").write_text(
        "usual:\nNarrow text: {extractors: {text: {width: 4}}}\n"
        "other:\n  model: dag-erc\n  learning_rate: 3e-3\n"
    )
    flags = ["--out", "out", "--config", "quick.yaml", "--seeds", "1", "--epochs", "1"]
    assert main(["study", "Again.yml", "t.csv", *flags, "--reference", "other"]) == 0
    again = pd.read_csv("out/Again.csv")
    assert again["val_weighted_f1"].tolist() == pytest.approx(found["val_weighted_f1"], abs=1e-3)
    assert len(trained) == 3 and again["reference"][0] == "other"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- a", "maps each variant's name"),
        ("a: 3", "needs a mapping"),
        ("off: {}", "put quotes"),
        ("a: {epoch: 3}", "variant 'a': unknown setting 'epoch'"),
        ("a: {seed: 3}", "the same for a whole study"),
        ("a: {model_options: {layers: 3}}", "a: mmgcn has no option 'layers'"),
        ("a: !!python/object/apply:print [1]", "not valid YAML"),
    ],
)
def test_bad_study_files_are_named(data, tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(eg.InputError, match=message):
        eg.run_study(tmp_path / "mine.yaml", data, tmp_path)


def test_depth_and_speaker_take_another_model(data, tmp_path, trained):
    found = eg.run_study("depth", data, tmp_path, model="mm-dfn", variants="*-1,*-16", **ONCE)
    assert found["depth"]["reference"].tolist()[0] == "mm-dfn-16"
    assert [run.config.model_options["num_layers"] for run in trained] == [1, 16]
    eg.run_study("speaker", data, tmp_path, model="dag-erc", **ONCE)
    assert [run.dialogues.speaker.any() for run in trained[2:]] == [True, False]


def test_models_that_cannot_follow_the_settings_are_left_out_and_named(data, tmp_path):
    rows = eg.run_study("models", data, tmp_path, past_only=True, variants="dag-erc", **ONCE)
    assert rows["models"]["variant"].tolist() == ["dag-erc"]
    assert "do not suit bc-lstm" in (tmp_path / "models.md").read_text("utf-8")


def test_rows_without_an_encoder_to_train_get_frozen_features(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(eg.features.extract, "default_encoder", lambda texts: "hashing")
    settings = {k: v for k, v in QUICK.items() if k != "extractors"} | ONCE
    table = toy_table(audio=True).assign(audio=lambda t: [[n % 2] for n in t.index])
    settings["finetune"] = save_text_encoder(tmp_path / "encoder")
    found = eg.run_study(
        "modalities,models", table, tmp_path, variants="text,audio,log*", **settings
    )
    assert [bool(run.config.finetune) for run in trained] == [True, False]
    assert found["models"]["test_weighted_f1"].tolist() == [100]
