import json
import subprocess
import sys
import threading
from dataclasses import replace

import pandas as pd
import pytest
from tiny_study import TINY

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.studies.results import Results


def plain(data, out, **settings):
    return eg.run_study("speaker", data, out, seeds=1, variants="speaker", **settings)


def test_studies_share_a_run_however_it_is_spelt(data, tmp_path, trained):
    plain(data, tmp_path, weight_decay=6, model_options={"num_layers": 4})
    names = ["topicdiff", "modalities", "models"]
    variants = "none,text+audio+visual,mmgcn"
    summaries = eg.run_study(names, data, tmp_path, seeds=1, variants=variants)
    assert [len(summary) for summary in summaries.values()] == [1, 1, 1]
    assert len(trained) == 1


@pytest.mark.parametrize("corpus", ["", "meld"])
def test_a_study_arrives_at_the_settings_that_train_does(data, tmp_path, trained, corpus):
    config = eg.Config(epochs=1, device="cpu", progress=False, model_options={"hidden_channels": 8})
    data = replace(data, config=config, corpus=replace(data.corpus, name=corpus))
    plain(data, tmp_path)
    spelt_out = {"model_options", "cross_validate"}  # studies keep to the one validation split
    expected = eg.train(data).config.model_dump(exclude=spelt_out)
    assert trained[0].config.model_dump(exclude=spelt_out) == expected


def test_changed_data_or_settings_reuse_nothing(data, tmp_path):
    def finished(data, **settings):
        return len(plain(data, tmp_path, tables_only=True, **settings)["speaker"])

    def edited(**fields):
        return replace(data, dialogues=replace(data.dialogues, **fields))

    plain(data, tmp_path)
    audio = data.dialogues.vectors["audio"].copy()
    audio[5] = 1
    assert finished(data)
    assert not finished(data, gamma=0.5)
    assert not finished(data, seed=1)
    assert not finished(data, model_options={"alpha": 0.2})
    assert not finished(edited(vectors=data.dialogues.vectors | {"audio": audio}))
    assert not finished(edited(y=data.dialogues.y[::-1]))
    assert not finished(replace(data, splits=data.splits | {"val": data.splits["val"][1:]}))


def test_a_damaged_record_is_trained_again_and_a_newer_one_refused(data, tmp_path, trained):
    plain(data, tmp_path)
    (record,) = tmp_path.glob("runs/*.json")
    record.write_text(record.read_text()[:40])
    plain(data, tmp_path)
    assert len(trained) == 2
    record.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(eg.InputError, match="format version 99"):
        plain(data, tmp_path)


def test_a_locked_run_is_passed_over_then_taken_over(data, tmp_path, trained, monkeypatch):
    plain(data, tmp_path)
    (record,) = tmp_path.glob("runs/*.json")
    record.unlink()
    trained.clear()
    held, others_done, write = threading.Event(), threading.Event(), Results.write

    def hold():
        with Results(tmp_path).lock(record.stem):
            held.set()
            others_done.wait(60)

    def write_and_tell(*arguments):
        write(*arguments)
        if len(trained) == 3:
            others_done.set()

    monkeypatch.setattr(Results, "write", write_and_tell)
    threading.Thread(target=hold).start()
    held.wait()
    eg.run_study("speaker", data, tmp_path, seeds=2)
    order = [(run.config.seed, not run.config.model_options["speaker_channels"]) for run in trained]
    assert order == [(0, True), (1, False), (1, True), (0, False)]


def test_killed_workers_leave_a_study_that_resumes_to_the_same_result(tmp_path, trained):
    (tmp_path / "tiny.json").write_text(json.dumps(TINY | {"batch_size": 140}))
    command = ["study", "speaker", "sample", "--config", str(tmp_path / "tiny.json"), "--out"]
    killed, unbroken = tmp_path / "killed", tmp_path / "unbroken"
    line = [sys.executable, "-m", "erc_graph", *command, killed, "--jobs", "2", "--seeds", "200"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        started = 0
        for message in process.stderr:
            if (started := started + ("val weighted F1" in message)) == 3:
                break
        process.kill()
        process.stderr.read()  # ends only once the workers have gone too
    records = [json.loads(path.read_text()) for path in killed.glob("runs/[!.]*.json")]
    assert 1 <= len(records) < 400

    seeds = max(record["settings"]["seed"] for record in records) + 2
    assert main([*command, str(killed), "--seeds", str(seeds)]) == 0
    assert len(trained) == 2 * seeds - len(records)
    assert main([*command, str(unbroken), "--seeds", str(seeds)]) == 0
    resumed, expected = (
        pd.read_csv(out / "speaker-runs.csv").drop(columns="device") for out in (killed, unbroken)
    )
    # Workers have fewer threads, which may round a turn or two the other way.
    pd.testing.assert_frame_equal(resumed, expected, atol=1)
