import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from encoders import save_text_encoder
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.portable import Labeller
from erc_graph.runs.graph_export import MODELS

ROOT = Path(__file__).parents[2]
TABLE = toy_table(20, splits=True, audio=True)
WITHOUT_THE_REST = """
import sys
class Only:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in "torch erc_graph pandas transformers onnx scipy".split():
            raise ImportError(name)
sys.meta_path.insert(0, Only())
"""


def conversation(length):
    rng = np.random.default_rng(length)
    speakers = ["A", " b", "Cy", "CY.", "Di", "", None, 3, 3.0]
    texts = ["it is furious", "tuesday", " wonderful ", "", "a [SEP] b", "long " * 12, "e\u0301", 7]
    turns = [
        {"speaker": speakers[rng.integers(len(speakers))], "text": texts[rng.integers(len(texts))]}
        for _ in range(length - 1)
    ]
    turns = [turn for turn in turns if turn["speaker"] or turn["text"]]
    return [{"speaker": "A", "text": "hi"}, *turns]


def numbers(predictions):
    return np.array([list(turn["probabilities"].values()) for turn in predictions])


def assert_labels_alike(run, folder, lengths=(1, 2, 32, 33, 150)):
    dialogues = [conversation(length) for length in lengths]
    for found, expected in zip(
        Labeller(folder).predict(dialogues), run.predict(dialogues), strict=True
    ):
        np.testing.assert_allclose(numbers(found), numbers(expected), atol=2e-3)
        assert (
            np.mean([a["label"] == b["label"] for a, b in zip(found, expected, strict=True)]) > 0.98
        )


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_text_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="module")
def exported(encoder, tmp_path_factory):
    """A run on text and audio, and its export."""
    folder = tmp_path_factory.mktemp("export")
    run = eg.train(TABLE, folder / "run", QUICK | {"extractors": {"text": encoder}})
    assert main(["export", str(folder / "run"), "--out", str(folder / "exported")]) == 0
    return run, folder / "exported"


def test_it_gives_the_runs_answers_at_any_length(exported):
    assert_labels_alike(*exported, lengths=(1, 2, 32, 33, 150, 2500))


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name, "model_options": {}} for name in MODELS[1:]),
        {"topicdiff": True, "window": (3, 0)},
    ],
    ids=str,
)
def test_every_model_that_is_said_to_export_does(encoder, settings, tmp_path):
    run = eg.train(TABLE, config=QUICK | {"extractors": {"text": encoder}, "epochs": 1} | settings)
    assert_labels_alike(run, eg.export(run, tmp_path / "out"))


@pytest.mark.parametrize("past_only", [False, True])
def test_a_fine_tuned_run_exports(encoder, past_only, tmp_path):
    run = eg.train(TABLE, finetune=encoder, epochs=1, past_only=past_only)
    assert_labels_alike(run, eg.export(run, tmp_path / "out"))


def test_a_fine_tuned_run_of_the_first_release_exports(tmp_path):
    run = eg.load(ROOT / "tests/stored/finetuned-1")
    labeller = Labeller(eg.export(ROOT / "tests/stored/finetuned-1", tmp_path / "out"))
    turns = [{"speaker": name, "text": "it is furious"} for name in ("Al", "Bo", "Al", "Zed")]
    np.testing.assert_allclose(
        numbers(labeller.predict(turns)), numbers(run.predict(turns)), atol=1e-3
    )


@pytest.mark.parametrize("page", ["exported/README.md", ROOT / "docs/export.md"])
def test_the_instructions_work_without_pytorch(exported, page):
    page = exported[1].parent / page
    code = re.search(r"```py\w*\n(.*?)```", page.read_text(), re.S)[1]
    where = exported[1] if page.name == "README.md" else exported[1].parent
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_REST + code], cwd=where)
    assert printed.count(b"'probabilities'") == 2


@pytest.mark.skipif("BARE_PYTHON" not in os.environ, reason="needs BARE_PYTHON, as in .ci/run")
def test_it_works_with_the_newest_libraries_and_no_others(exported):
    run, folder = exported
    code = "import json, labeller; turns = json.loads(input());"
    code += "print(json.dumps(labeller.Labeller('.').predict(turns)))"
    turns, python = conversation(60), [os.environ["BARE_PYTHON"], "-c", code]
    found = json.loads(
        subprocess.check_output(python, input=json.dumps(turns).encode(), cwd=folder)
    )
    np.testing.assert_allclose(numbers(found), numbers(run.predict(turns)), atol=2e-3)


def test_it_holds_no_path_of_the_machine_that_wrote_it(exported):
    for file in filter(Path.is_file, exported[1].rglob("*")):
        if file.suffix != ".pyc":
            assert str(ROOT).encode() not in file.read_bytes(), file


def test_dialogues_are_told_apart_and_odd_input_is_refused(exported):
    labeller, (one, other) = Labeller(exported[1]), map(conversation, (4, 6))
    keyed = [turn | {"dialogue": key} for key, d in (("x", one), ("y", other)) for turn in d]
    order = [0, len(one), *range(1, len(one)), *range(len(one) + 1, len(keyed))]
    apart = labeller.predict(one) + labeller.predict(other)
    assert labeller.predict([keyed[row] for row in order]) == [apart[row] for row in order]
    assert labeller.predict([]) == [] and labeller.predict([[], one]) == [[], apart[: len(one)]]
    assert labeller.predict([{"text": "it\x92s"}]) == labeller.predict([{"text": "it's"}])
    for wrong in ("hi", ["hi"], [{"body": "hi"}], [{"who": "A", "text": "hi"}], [{"text": ["a"]}]):
        with pytest.raises(ValueError, match=r"turn"):
            labeller.predict(wrong)
    with pytest.raises(ValueError, match="over 100,000 turns"):
        labeller.predict([{"text": "hi"}] * 100_001)


def test_the_example_serves_it(exported, monkeypatch):
    client = pytest.importorskip("fastapi.testclient").TestClient
    monkeypatch.setenv("EXPORT", str(exported[1]))
    monkeypatch.setattr(sys, "path", [*sys.path])
    server = client(runpy.run_path(str(ROOT / "examples/serving/app.py"))["app"])
    turns = [{"speaker": "A", "text": "it is furious"}, {"speaker": "B", "text": "tuesday"}]
    found = server.post("/labels", json=turns).json()
    np.testing.assert_allclose(numbers(found), numbers(exported[0].predict(turns)), atol=2e-3)
    for wrong in ([{"body": "hi"}], turns * 1001):
        assert server.post("/labels", json=wrong).status_code == 422


def test_nothing_is_replaced_unasked(exported, tmp_path, monkeypatch):
    run, folder = exported
    monkeypatch.setattr("erc_graph.runs.exporting.export_graph", lambda _: b"graph")
    for out, message in (folder, "--overwrite"), (folder.parent / "run", "is not an export"):
        with pytest.raises(eg.InputError, match=message):
            eg.export(run, out, overwrite=out != folder)
    (eg.export(run, tmp_path / "out") / "notes.txt").write_text("mine")
    assert (eg.export(run, tmp_path / "out", overwrite=True) / "notes.txt").read_text() == "mine"
    about = tmp_path / "out/labeller.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="later version"):
        Labeller(about.parent)


def test_a_run_that_cannot_export_is_refused_before_anything_is_written(encoder, tmp_path):
    other = {"model": "cmn", "model_options": {}, "extractors": {"text": encoder}}
    for settings, message in ({}, "reads text in its conversation"), (other, "cmn cannot"):
        with pytest.raises(eg.InputError, match=message):
            eg.export(eg.train(TABLE, config=QUICK | {"epochs": 1} | settings), tmp_path / "out")
    assert not (tmp_path / "out").exists()
