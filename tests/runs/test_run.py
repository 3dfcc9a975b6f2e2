import json

import pytest
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.runs import folder as run_module
from erc_graph.runs.destination import Destination


@pytest.fixture
def run(tmp_path):
    eg.train(toy_table(), tmp_path / "runs/run", **QUICK)
    return tmp_path / "runs/run"


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_whoever_may_read_a_run_may_read_its_weights(run):
    (plain := run.parent / "plain").touch()
    assert {path.stat().st_mode for path in content(run)} == {plain.stat().st_mode}


def test_a_run_is_saved_where_modes_cannot_be_set(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    monkeypatch.setattr("os.chmod", refuse)
    trained = eg.train(toy_table(), tmp_path / "run", **QUICK)
    assert eg.load(tmp_path / "run").metrics["test"] == trained.metrics["test"]


def test_the_stored_config_is_complete_and_repeats_the_run(run, tmp_path):
    config = json.loads((run / "config.json").read_text())
    assert config.keys() == eg.Config.model_fields.keys()
    assert config["model_options"]["alpha"] == 0.1
    again = tmp_path / "again"
    again.mkdir()
    eg.train(toy_table(), again, run / "config.json")
    assert (again / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()


def test_destinations_are_refused_before_the_data_is_read(run):
    before = content(run.parent)
    with pytest.raises(eg.InputError, match="--overwrite"):
        eg.train("absent.csv", run)
    for other in (run.parent, run / "config.json"):
        with pytest.raises(eg.InputError, match="is not a run"):
            eg.train("absent.csv", other, overwrite=True)
    with pytest.raises(eg.InputError, match="cannot be written"):
        eg.train("absent.csv", run / "config.json/run")
    assert content(run.parent) == before


def test_a_run_survives_a_failed_replacement(run, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    before = content(run.parent)
    with pytest.raises(eg.InputError, match="diverged"):
        eg.train(toy_table(), run, QUICK, overwrite=True, learning_rate=1e30)
    monkeypatch.setattr(run_module.Path, "write_text", full_disk)
    with pytest.raises(eg.InputError, match=r"run: cannot be written.*No space"):
        eg.train(toy_table(), run, QUICK, overwrite=True)
    assert content(run.parent) == before


def test_overwriting_keeps_the_users_own_files(run):
    (run / "notes.txt").write_text("mine")
    eg.train(toy_table(), run, QUICK, overwrite=True, seed=7)
    assert eg.load(run).config.seed == 7
    assert (run / "notes.txt").read_text() == "mine"
    assert list(run.parent.iterdir()) == [run]


def test_a_name_taken_during_training_loses_neither_run(run):
    other = run.rename(run.with_name("other"))
    with Destination(run, overwrite=False).held() as place:
        other.rename(run)
        with pytest.raises(eg.InputError, match="is kept in") as caught:
            place.publish(eg.train(toy_table(), seed=7, **QUICK).run)
    assert eg.load(run).config.seed == 0
    assert eg.load(str(caught.value).partition("is kept in ")[2]).config.seed == 7


def test_one_job_at_a_time_trains_into_a_folder(tmp_path):
    with Destination(tmp_path / "run", overwrite=False).held():
        for _ in range(2):  # a refusal leaves the lock as it was
            with pytest.raises(eg.InputError, match="another job is training there"):
                eg.train("absent.csv", tmp_path / "run", overwrite=True)
    assert not list(tmp_path.iterdir())


def test_damaged_and_newer_runs_are_refused_by_name(run):
    for path, data in content(run).items():
        path.write_bytes(data[: len(data) // 2])
        with pytest.raises(eg.InputError, match=path.name):
            eg.load(run)
        path.write_bytes(data)
    (run / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(eg.InputError, match=r"format version 99.*upgrade"):
        eg.load(run)
    with pytest.raises(eg.InputError, match="not a run"):
        eg.load(run.parent)
