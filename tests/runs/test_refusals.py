import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph import constants
from erc_graph.models import create_model, list_models, model_class

STORED, TABLE = Path(__file__).parents[1] / "stored", toy_table(audio=True)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED / "run-1", tmp_path / "run")


@pytest.fixture
def no_extraction(monkeypatch):
    monkeypatch.setattr(eg.features.HashingEncoder, "extract", None)


def edit(path, key, value):
    inner = document = json.loads(path.read_text())
    *parents, last = key.split(".")
    for name in parents:
        inner = inner[name]
    inner[last] = value
    path.write_text(json.dumps(document))


def test_no_output_replaces_a_file_of_any_run(run, tmp_path):
    before = {file: file.read_bytes() for file in run.iterdir()}
    (link := tmp_path / "link.html").symlink_to(run / "metrics.json")
    other = eg.load(STORED / "run-1")
    for out in [*before, link, run / "../run/config.json"]:
        for write in (
            lambda out: other.write_predictions(TABLE, out),
            lambda out: eg.write_report(other, TABLE, out),
            lambda out: eg.run_study("speaker", TABLE, out, QUICK),
        ):
            with pytest.raises(eg.InputError, match="a file of a run"):
                write(out)
    other.write_predictions(TABLE, run / "predictions.json")
    assert {file: file.read_bytes() for file in before} == before


def test_a_study_does_not_replace_its_input(tmp_path):
    toy_table().to_csv(table := tmp_path / "speaker.csv", index=False)
    with pytest.raises(eg.InputError, match="an input file"):
        eg.run_study("speaker", table, tmp_path, QUICK)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("part", ["model.head", "model.topics", "mean.audio", "gain.text"])
def test_a_run_with_a_value_that_is_no_number_is_refused(run, part, value):
    tensors = safetensors.torch.load((run / "model.safetensors").read_bytes())
    name = next(k for k, v in tensors.items() if k.startswith(part) and v.is_floating_point())
    tensors[name].view(-1)[0] = value
    safetensors.torch.save_file(tensors, run / "model.safetensors")
    with pytest.raises(eg.InputError, match="NaN or infinity"):
        eg.load(run)


def test_a_model_that_answers_nan_is_refused(run):
    predictor = eg.load(run)
    torch.nn.init.constant_(predictor.model.head[-1].weight, np.nan)
    with pytest.raises(eg.InputError, match="answers NaN"):
        predictor.predict(TABLE)


@pytest.mark.parametrize(
    ("file", "key", "value", "message"),
    [
        ("run-1/run", "temperature", np.nan, "temperature"),
        ("run-1/run", "temperature", 0, "temperature"),
        ("run-1/run", "offsets", [0, np.inf, 0], "offset"),
        ("run-1/run", "rewards", [1, 1], "rewards"),
        ("run-1/run", "costs", [0, np.nan, 0], "costs"),
        ("run-1/run", "label_names", [*map(str, range(501))], "501 classes"),
        ("run-1/run", "features.audio.width", 10**9, "1,000,000,000 wide"),
        ("run-1/run", "features.text.settings.width", 10**9, "1,000,000,000 wide"),
        ("run-1/config", "model_options.num_layers", 10**9, "num_layers is"),
        ("run-1/config", "topicdiff.num_steps", 10**9, "num_steps is"),
        ("finetuned-1/encoder", "config.num_hidden_layers", 10**9, "num_hidden_layers is"),
        ("finetuned-1/encoder", "layers", [1, 99], "no layers"),
        ("finetuned-1/encoder", "config.vocab_size", 10**10, "far more than the run holds"),
    ],
)
def test_a_stored_value_out_of_bounds_is_refused(tmp_path, file, key, value, message):
    folder, name = file.split("/")
    edit(shutil.copytree(STORED / folder, tmp_path / "run") / f"{name}.json", key, value)
    with pytest.raises(eg.InputError, match=message):
        eg.load(tmp_path / "run")


@pytest.mark.parametrize("model", list_models())
def test_every_count_among_a_models_options_has_a_limit(model):
    topics = eg.nn.ModalityTopics.spell_out(["text"], {})
    for options, nested in [(model_class(model).default_options(), False), (topics, True)]:
        for name in (name for name, value in options.items() if type(value) is int):
            given = {"topicdiff": {name: 10**9}} if nested else {name: 10**9}
            with pytest.raises(eg.InputError, match=f"{name} is 1,000,000,000, and the limit"):
                create_model(model, {"text": 8}, 2, **given)


def with_classes(count):
    table = toy_table(125)
    return table.assign(label=[f"c{row % count}" for row in range(len(table))])


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (with_classes(constants.MAX_CLASSES + 1), {}, "501 classes"),
        (TABLE, {"vectors": {"eeg": "wide.npy"}}, "eeg features are 32,769 wide"),
        (TABLE, {"extractors": {"text": {"kind": "hashing", "width": 32_769}}}, "32,769 wide"),
        (TABLE, {"model_options": {"num_layers": 257}}, "limit is 256"),
        (TABLE, {"model_options": {"num_layers": 256, "hidden_channels": 2048}}, "weights, and"),
    ],
)
def test_too_much_is_refused_before_extraction(
    no_extraction, tmp_path, monkeypatch, table, settings, message
):
    monkeypatch.chdir(tmp_path)
    np.save("wide.npy", np.ones((len(TABLE), constants.MAX_FEATURES + 1), np.float16))
    with pytest.raises(eg.InputError, match=message):
        eg.train(table, **QUICK | settings)


def test_the_most_classes_and_layers_train_and_load(tmp_path):
    options = QUICK["model_options"] | {"num_layers": constants.MAX_LAYERS}
    settings = QUICK | {"epochs": 1, "batch_size": 256, "model_options": options}
    eg.train(with_classes(constants.MAX_CLASSES), tmp_path / "run", settings)
    (turn,) = eg.load(tmp_path / "run").predict([{"speaker": "A", "text": "it is tuesday"}])
    assert len(turn["probabilities"]) == constants.MAX_CLASSES
