"""Several labels a turn and ratings, from a file to predictions and the report."""

import json

import numpy as np
import pandas as pd
import pytest
from conversations import narrow_options
from encoders import save_text_encoder
from sklearn.metrics import f1_score, mean_absolute_error
from toy import QUICK, rated_table, several_labels_table

import erc_graph as eg
from erc_graph.cli import main

TABLES = {"regression": rated_table(40), "multilabel": several_labels_table(40)}
each_task = pytest.mark.parametrize("task", TABLES)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.json").write_text(json.dumps(QUICK))
    for task, table in TABLES.items():
        table.to_csv(f"{task}.csv", index=False)


def through_the_command_line(task):
    data = f"{task}.csv"
    assert main(["train", data, "--task", task, "--out", "run", "--config", "quick.json"]) == 0
    assert main(["predict", "run", data, "--out", "out.csv", "--split", "test"]) == 0
    assert main(["evaluate", "run", data]) == 0
    return pd.read_csv("out.csv"), eg.load("run")


def test_ratings_from_the_command_line(files, capsys):
    found, run = through_the_command_line("regression")
    assert list(found)[-2:] == ["prediction_valence", "prediction_arousal"]
    error = mean_absolute_error(found[["valence", "arousal"]], found.iloc[:, -2:])
    assert run.metrics["test"]["mae"] == pytest.approx(error, abs=1e-4)
    assert error < 4 and run.metrics["test"]["concordance"] > 0.9
    assert "Pearson" in capsys.readouterr().out
    (turn,) = run.predict([{"speaker": "A", "text": "it is wonderful"}])
    assert turn["label"] == [*turn["values"].values()] == pytest.approx([90, 70], abs=5)


def test_one_rating_is_a_number():
    run = eg.train(
        TABLES["regression"], config=QUICK, task="regression", columns={"label": "valence"}
    )
    turns = [{"speaker": "A", "text": "it is furious"}]
    assert run.predict(turns)[0]["label"] == pytest.approx(30, abs=5)
    assert run.predict_table(turns)["prediction"].tolist() == [run.predict(turns)[0]["label"]]


def test_several_labels_from_the_command_line(files):
    found, run = through_the_command_line("multilabel")
    true, given = found["label"].str.get_dummies(";"), found["prediction"].str.get_dummies(", ")
    assert run.metrics["test"]["macro_f1"] == pytest.approx(
        100 * f1_score(true, given, average="macro")
    )
    assert run.metrics["test"]["macro_f1"] > 95
    (turn,) = run.predict([{"speaker": "A", "text": "it is wonderful wow"}])
    assert turn["label"] == ["joy", "surprise"] and sum(turn["probabilities"].values()) > 1.5


@each_task
@pytest.mark.parametrize("labelled", [True, False])
def test_the_report_shows_the_tasks_scores_and_keeps_names_text(task, labelled, tmp_path):
    name = "<b>x"
    table = TABLES[task].rename(columns={"valence": name}).replace("joy", name, regex=True)
    columns = {"label": [name, "arousal"]} if task == "regression" else {}
    run = eg.train(table, config=QUICK, task=task, columns=columns, topicdiff=True)
    shown = table if labelled else table[["dialogue", "speaker", "text"]]
    page = eg.write_report(run, shown, tmp_path / "page.html").read_text("utf-8")
    assert name not in page and "&lt;b&gt;x" in page
    score = f"<dd>{run.metrics['test'][run.config.monitor]:.{run.target.digits}f}</dd>"
    assert (score in page) == labelled


@each_task
@pytest.mark.parametrize("model", ["dag-erc", "graphsmile", "sdt", "gcnet"])
def test_other_models_learn_them(task, model):
    options = narrow_options(model, hidden_channels=16, num_layers=1, dropout=0.1, input_dropout=0)
    settings = QUICK | {"model_options": options, "learning_rate": 0.01, "epochs": 8}
    scores = eg.train(TABLES[task], config=settings, task=task, model=model).metrics["val"]
    assert scores.get("pearson", 1) > 0.85 and scores.get("micro_f1", 100) > 75


@each_task
def test_few_labels_are_cross_validated_and_the_run_streams_and_goes_on(task, tmp_path):
    settings = QUICK | {"cross_validate": True, "epochs": 2, "task": task, "past_only": True}
    run = eg.train(TABLES[task], tmp_path / "run", settings)
    assert run.metrics["cross_validated"]
    turns, stream = TABLES[task].head(3)[["speaker", "text"]].to_dict("records"), run.stream()
    key = "values" if task == "regression" else "probabilities"
    for offline, turn in zip(run.predict(turns), turns, strict=True):
        assert stream.predict(turn)[key] == pytest.approx(offline[key], abs=1e-3)
    further = eg.train(
        TABLES[task].assign(text=lambda t: t["text"] + "!"), from_run=tmp_path / "run", epochs=1
    )
    assert further.config.task == task
    assert further.predict(turns)[0][key] == pytest.approx(
        run.predict(turns)[0][key], rel=0.1, abs=0.1
    )


@each_task
def test_an_encoder_is_fine_tuned_for_them(task, tmp_path):
    settings = {k: v for k, v in QUICK.items() if k != "extractors"} | {"epochs": 1}
    run = eg.train(TABLES[task], config=settings, task=task, finetune=save_text_encoder(tmp_path))
    assert np.isfinite(run.metrics["encoder"]["test"][run.config.monitor])


@each_task
def test_what_needs_one_class_a_turn_says_so(task, tmp_path):
    run = eg.train(table := TABLES[task], config=QUICK, task=task, epochs=1)
    for call in (eg.summarize, eg.suggest, lambda run, _: eg.export(run, tmp_path / "out")):
        with pytest.raises(eg.InputError, match=f"task is {task}"):
            call(run, table)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLES["regression"].assign(arousal=3), {}, "arousal does not vary"),
        (TABLES["regression"], {"monitor": "macro_f1"}, "regression has concordance"),
        (TABLES["regression"], {"balanced": True}, "regression has none"),
        (
            TABLES["multilabel"]
            .drop(columns="label")
            .assign(a=lambda t: t.index % 2, b=lambda t: t.index % 3 // 2),
            {"task": "multilabel"},
            "--column label=a,b",
        ),
    ],
)
def test_bad_requests_are_named(table, settings, message):
    with pytest.raises(eg.InputError, match=message):
        eg.train(table, config=QUICK | {"task": "regression"} | settings)
