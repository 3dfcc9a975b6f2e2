"""Faults of the machine: each ends in recovery or in one line, with earlier results intact."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from encoders import save_text_encoder
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.features import cached

resource = pytest.importorskip("resource")

TRAIN = "train chat.csv --out run --config quick.json --epochs 2 -q"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_table(40).to_csv("chat.csv", index=False)
    Path("quick.json").write_text(json.dumps(QUICK))
    assert main(TRAIN.split()) == 0


@contextmanager
def full_disk(room=4096):
    """No file can grow past `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def nothing_changes(folder="."):
    def content():
        return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

    before = content()
    yield
    assert content() == before


def error_line(capsys):
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    return line


@pytest.mark.parametrize(
    ("command", "place"),
    [
        (f"{TRAIN} --overwrite --seed 1", "run"),
        *((f"predict run chat.csv -q --out out.{x}", f"out.{x}") for x in ("csv", "json", "xlsx")),
        ("extract more.csv --config quick.json -q", "feature store"),
    ],
)
def test_a_full_disk_is_one_line(capsys, command, place):
    toy_table().assign(text="new words").to_csv("more.csv", index=False)
    for suffix in ("csv", "json", "xlsx"):
        Path(f"out.{suffix}").write_text("earlier")
    with nothing_changes(), full_disk():
        assert main(command.split()) == 1
    line = error_line(capsys)
    assert place in line
    assert "free space" in line
    assert main(command.split()) == 0


def test_training_goes_on_when_a_checkpoint_finds_no_room(caplog):
    with full_disk(2 * Path("run/model.safetensors").stat().st_size):
        eg.train("chat.csv", "again", "quick.json", epochs=2, checkpoint_seconds=0)
    assert "without a new checkpoint" in caplog.text
    assert eg.load("again").metrics == eg.load("run").metrics


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="space cannot be reserved here")
def test_mapped_features_reserve_their_space(monkeypatch, capsys):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cached, "MAX_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(os, "posix_fallocate", refuse)
    with nothing_changes():
        assert main(f"{TRAIN} --overwrite".split()) == 1
    assert "No space left" in error_line(capsys)


def test_a_truncated_encoder_is_one_line(capsys):
    weights = save_text_encoder(Path("encoder")) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    capsys.readouterr()
    command = "train chat.csv --out run --overwrite -q --extractor text=encoder"
    with nothing_changes("run"):
        assert main(command.split()) == 1
    assert "encoder: cannot load this model" in error_line(capsys)


def test_an_unreachable_hub_is_one_line():
    with socket.socket() as closed, nothing_changes():
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": "hub"}
        ended = subprocess.run(
            [sys.executable, "-m", "erc_graph", "extract", "chat.csv", "-q"],
            env=os.environ | hub | {"HF_HUB_OFFLINE": "0", "no_proxy": "*"},
            capture_output=True,
            text=True,
        )
    assert ended.returncode == 1
    (line,) = ended.stderr.splitlines()
    assert "hub cannot be reached" in line
