import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from encoders import save_text_encoder
from sklearn.metrics import f1_score
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.config import recipes
from erc_graph.errors import InputError
from erc_graph.training import finetuning

TABLE = toy_table(30, splits=True, audio=True)
SETTINGS = {
    "model_options": QUICK["model_options"],
    "learning_rate": 0.02,
    "finetune_learning_rate": 0.003,
    "device": "cpu",
}
FROM_BLANK = SETTINGS | {"finetune_from_fit": False, "epochs": 3}  # whose heads are not yet perfect
CHAT = [
    {"speaker": "AB"[turn % 2], "text": f"it is {word}"}
    for turn, word in enumerate(["furious", "tuesday", "wonderful"] * 4)
]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A predictor and its run folder; the encoder that it started from is gone."""
    folder = tmp_path_factory.mktemp("finetuned")
    start = save_text_encoder(folder / "encoder")
    predictor = eg.train(
        TABLE, folder / "run", finetune=start, epochs=16, modalities="text", **SETTINGS
    )
    shutil.rmtree(start)
    return predictor, folder / "run"


def probabilities(predictor, turns):
    return np.array([list(turn["probabilities"].values()) for turn in predictor.predict(turns)])


def test_the_model_and_the_encoder_alone_both_learn(trained):
    predictor, run = trained
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["test"]["weighted_f1"] > 80
    assert metrics["encoder"]["test"]["weighted_f1"] > 80
    assert metrics["val"] | {"split": "val"} == predictor.evaluate(TABLE, split="val")


def test_the_encoder_score_is_that_of_its_head(encoder):
    predictor = eg.train(TABLE, finetune=encoder, **FROM_BLANK)
    test = TABLE[TABLE["split"] == "test"]
    lines = (test["speaker"] + ": " + test["text"]).tolist()
    states = predictor.model.encoder(lines, test.groupby("dialogue", sort=False).size().tolist())
    answers = np.array(predictor.label_names)[predictor.model.head(states).argmax(1)]
    expected = 100 * f1_score(test["label"], answers, average="weighted")
    assert predictor.metrics["encoder"]["test"]["weighted_f1"] == pytest.approx(expected)
    assert predictor.metrics["model"]["test"]["weighted_f1"] != pytest.approx(expected)


def test_the_mix_is_no_worse_on_validation_than_either_head(encoder, tmp_path):
    metrics = eg.train(TABLE, tmp_path / "run", finetune=encoder, **FROM_BLANK).metrics
    heads = [metrics[head]["val"]["weighted_f1"] for head in ("encoder", "model")]
    assert metrics["val"]["weighted_f1"] >= max(heads) > min(heads)
    loaded = eg.load(tmp_path / "run")
    assert loaded.model.model_share == metrics["model_share"]
    assert loaded.evaluate(TABLE) == metrics["test"] | {"split": "test"}


@pytest.mark.parametrize(("paper", "kept", "changing"), [(False, 5, "234"), (True, 6, "2345")])
def test_only_the_upper_layers_change(tmp_path, paper, kept, changing):
    encoder = save_text_encoder(tmp_path, num_hidden_layers=6)
    before = safetensors.torch.load_file(encoder / "model.safetensors")
    tuned = eg.train(TABLE, finetune=encoder, epochs=1, paper=paper, **SETTINGS).model
    after = tuned.encoder.transformer.state_dict()
    changed = {name for name, weight in after.items() if not torch.equal(weight, before[name])}
    assert {name.split(".")[2] for name in changed} == {*changing}
    assert len(tuned.encoder.transformer.encoder.layer) == kept


def test_it_starts_where_the_frozen_encoder_ends(encoder):
    """With no step that moves anything, both heads are the linear fit to the same layers."""
    table = TABLE.drop(columns="audio").assign(
        label=TABLE["label"].mask(TABLE.index % 5 == 0, "joy")
    )
    still = {"learning_rate": 1e-12, "epochs": 1, "model_options": {"num_layers": 0}}
    frozen = eg.train(
        table, extractors={"text": {"model": str(encoder), "layers": [1, 2]}}, **still
    )
    tuned = eg.train(
        table, finetune=encoder, finetune_learning_rate=1e-12, finetune_precision="float32", **still
    )
    assert tuned.model.encoder.layers == (1, 2)
    for share in (0, 1):
        tuned.model.model_share.fill_(share)
        np.testing.assert_allclose(
            probabilities(tuned, CHAT), probabilities(frozen, CHAT), atol=0.03
        )


def test_the_fit_knows_only_the_training_dialogues(encoder):
    def start(table):
        model = eg.train(table, finetune=encoder, epochs=1, **SETTINGS).model
        return [model.encoder.mean, model.encoder.gain, *model.model.direct.buffers()]

    other = TABLE.copy()
    other.loc[other["split"] != "train", ["text", "label"]] = ["no such word", "joy"]
    torch.testing.assert_close(start(other), start(TABLE), rtol=0, atol=0)


def test_the_run_needs_nothing_outside_it(trained):
    predictor, run = trained
    assert {file.suffix for file in run.iterdir()} == {".json", ".safetensors"}
    loaded = eg.load(run, device="cpu")
    np.testing.assert_array_equal(probabilities(loaded, CHAT), probabilities(predictor, CHAT))


def test_speaker_names_reach_the_encoder(trained):
    renamed = [turn | {"speaker": turn["speaker"] * 3} for turn in CHAT]
    assert not np.allclose(probabilities(trained[0], CHAT), probabilities(trained[0], renamed))


def test_the_graph_loss_reaches_the_encoder(trained):
    model = trained[0].model
    graph = eg.build_dialogue_graph(text=torch.zeros(2, 1))
    graph.lines = ["a: yes", "b: no"]
    weights = [weight for weight in model.encoder.parameters() if weight.requires_grad]
    assert torch.autograd.grad(model(graph).logits[0, 0], weights)[0].any()


@pytest.mark.parametrize("window", [(None, 0), (2, 0)])
def test_past_only_answers_ignore_later_turns(encoder, window):
    predictor = eg.train(TABLE, finetune=encoder, epochs=1, window=window, **SETTINGS)
    whole = probabilities(predictor, CHAT)
    for end in (1, 2, 7):
        np.testing.assert_allclose(probabilities(predictor, CHAT[:end]), whole[:end], atol=1e-6)


def test_the_learning_rate_rises_then_falls(encoder, monkeypatch):
    rates = []

    def record(task, *_):
        rates.append(task.trainer.optimizers[0].param_groups[-1]["lr"])

    monkeypatch.setattr(finetuning.FineTuningTask, "on_train_batch_end", record)
    eg.train(TABLE, finetune=encoder, epochs=2, batch_size=1, **SETTINGS)
    middles = (np.arange(36) + 0.5) / 36
    np.testing.assert_allclose(rates, np.interp(middles, [0, 0.08, 1], [0, 0.003, 0]))


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "bc-lstm", "model_options": {}, "finetune_precision": "float32"},
        {"topicdiff": True, "average_epochs": 1, "finetune_precision": "bf16"},
        {"precision": "bf16", "finetune_frozen_layers": 0},
    ],
)
def test_other_settings_combine_with_it(encoder, tmp_path, settings):
    table = TABLE.assign(text=TABLE["text"].mask(TABLE.index % 9 == 0, ""))
    predictor = eg.train(table, tmp_path / "run", finetune=encoder, epochs=1, **SETTINGS | settings)
    loaded = eg.load(tmp_path / "run", device="cpu")
    assert loaded.evaluate(table) == predictor.metrics["test"] | {"split": "test"}


def test_a_model_of_your_own(encoder):
    class Own(torch.nn.Linear):
        def __init__(self, in_channels, num_classes):
            super().__init__(in_channels["text"], num_classes)

        def forward(self, graph):
            return super().forward(graph.text)

    predictor = eg.train(TABLE, model=Own, finetune=encoder, epochs=1)
    assert predictor.model.model.in_features == 16
    assert len(predictor.predict(CHAT)) == len(CHAT)


def test_the_command_line(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.drop(columns="audio").to_csv("chat.csv", index=False)
    assert main(["train", "chat.csv", "--out", "run", "--finetune", str(encoder)]) == 0
    assert main(["predict", "run", "chat.csv", "--out", "labelled.csv"]) == 0
    assert len((tmp_path / "labelled.csv").read_text().splitlines()) == len(TABLE) + 1
    assert len(eg.load("run").history) == recipes.FROM_FIT["epochs"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"modalities": "audio"}, "add text"),
        ({"extractors": {"text": "hashing"}}, "drop the text extractor"),
        ({"finetune_frozen_layers": 3}, "2 layers of .* are used"),
        ({"finetune": "./nowhere"}, "no such encoder folder"),
    ],
)
def test_bad_settings_are_refused(encoder, settings, message):
    with pytest.raises(InputError, match=message):
        eg.train(TABLE, **{"finetune": encoder} | settings)


def test_unsuitable_encoders_and_data_are_refused(encoder, tmp_path):
    with pytest.raises(InputError, match="is a t5 model"):
        eg.train(TABLE, finetune=save_text_encoder(tmp_path, family="t5"))
    with pytest.raises(InputError, match="reads words"):
        eg.train(TABLE.assign(text=TABLE["audio"]), finetune=encoder)
    with pytest.raises(InputError, match="no turn has text"):
        eg.train(TABLE.drop(columns="text"), finetune=encoder)
    with pytest.raises(InputError, match="prepare it again"):
        eg.train(eg.training.prepare(TABLE, finetune=encoder), finetune=False)


@pytest.mark.parametrize("content", ["", "{}", '{"model": "m", "config": {"model_type": "t5"}}'])
def test_a_damaged_encoder_is_named(trained, tmp_path, content):
    run = shutil.copytree(trained[1], tmp_path / "run")
    (run / "encoder.json").write_text(content)
    with pytest.raises(InputError, match=r"encoder\.json.*damaged"):
        eg.load(run)
