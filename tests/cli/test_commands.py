import json
import subprocess
import sys

import pandas as pd
import pytest
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_table(splits=True).to_csv("chat.csv", index=False)
    (tmp_path / "quick.json").write_text(json.dumps(QUICK))


def erc_graph(line):
    try:
        return main(line.split())
    except SystemExit as stop:
        return stop.code


def imported_by(line):
    """The top-level modules that a command loads in a new process."""
    command = [sys.executable, "-X", "importtime", "-m", "erc_graph", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {row.rpartition("|")[2].strip().partition(".")[0] for row in log.splitlines()}


def test_train_evaluate_predict(capsys):
    pd.read_csv("chat.csv").rename(columns={"text": "Body"}).to_csv("chat.csv", index=False)
    flags = "--column text=Body --epochs 3 --set epochs=9 --set model_options.num_layers=2"
    assert erc_graph(f"train chat.csv --out run --config quick.json {flags}") == 0
    printed, run = capsys.readouterr(), eg.load("run")
    assert "Epoch 3: loss" in printed.err
    summaries = [f"{split}: {run.target.summary(run.metrics[split])}" for split in ("val", "test")]
    assert printed.out.splitlines() == summaries
    assert (run.config.epochs, run.config.batch_size) == (3, QUICK["batch_size"])
    assert (QUICK["model_options"] | {"num_layers": 2}).items() <= run.config.model_options.items()

    assert erc_graph("evaluate run chat.csv") == 0
    f1 = run.metrics["test"]["weighted_f1"]
    assert capsys.readouterr().out.startswith(f"test: weighted F1 {f1:.2f}")
    assert erc_graph("evaluate run chat.csv --split val --json") == 0
    assert json.loads(capsys.readouterr().out) == {"split": "val"} | run.metrics["val"]

    assert "lightning" not in imported_by("predict run chat.csv --out out.csv")
    written, given = pd.read_csv("out.csv"), pd.read_csv("chat.csv")
    assert list(written) == [*given, "prediction", "p_anger", "p_joy", "p_neutral"]
    assert list(written["prediction"]) == [turn["label"] for turn in run.predict("chat.csv")]

    assert erc_graph("predict run chat.csv --out chat.csv") == 1
    assert pd.read_csv("chat.csv").equals(given)


def test_a_quiet_study_still_prints_its_table(capsys, tmp_path):
    assert erc_graph("study speaker chat.csv --out out --config quick.json --seeds 1 -q") == 0
    assert capsys.readouterr().out == f"speaker:\n\n{(tmp_path / 'out/speaker.md').read_text()}\n"


def test_extract_fills_the_store_that_train_reads(capsys, monkeypatch):
    assert erc_graph("extract chat.csv --config quick.json --store store") == 0
    assert "32 wide" in capsys.readouterr().out
    monkeypatch.setattr(eg.features.HashingEncoder, "extract", None)
    assert erc_graph("train chat.csv --out run --config quick.json --store store") == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("train chat.csv", "--out"),
        ("train absent.csv --out run", "absent.csv"),
        ("train chat.csv --out chat.csv --overwrite", "not a run"),
        ("train chat.csv --out run --config absent.yaml", "absent.yaml: No such file"),
        ("train chat.csv --out run --epochs 0", "epochs"),
        ("train chat.csv --out run --set patience", "KEY=VALUE"),
        ("train chat.csv --out run --set window=[1,", "not valid YAML"),
        ("train chat.csv --out run --set overwrite=true", "unknown setting"),
        ("train chat.csv --out run --model bert", "mmgcn"),
        ("evaluate run chat.csv", "not a run"),
    ],
)
def test_faults_are_one_line(capsys, line, message):
    assert erc_graph(line) in (1, 2)
    (printed,) = capsys.readouterr().err.splitlines()
    assert printed.startswith("error: ")
    assert message in printed


def test_help_loads_nothing_heavy():
    loaded = imported_by("train --help")
    assert "argparse" in loaded
    assert not loaded & {"torch", "numpy", "pandas"}
