"""A flag laid over a run's `config.json` gives the run that the flag would have given at first."""

import json

import pytest
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.config import combine, resolve

STATED = {"learning_rate": 0.123, "seed": 4, "model_options": {"hidden_channels": 24}}
SWITCHES = [
    {"balanced": True},
    {"paper": True},
    {"past_only": True},
    {"finetune": "encoder"},
    {"model": "dialogue-rnn"},
    {"model": "mm-dfn", "balanced": True},
]
OFF = {"paper": False, "balanced": False, "past_only": False, "finetune": False, "model": "mmgcn"}


def resolved(*layers, corpus="meld", modalities=("text", "audio")):
    config = resolve(combine(*layers), modalities, corpus, 1000)
    return json.loads(config.model_dump_json())


@pytest.mark.parametrize("corpus", ["meld", ""])
@pytest.mark.parametrize("flags", SWITCHES, ids=str)
def test_a_switch_beats_a_stored_config_both_ways(flags, corpus):
    plain, switched = resolved(STATED, corpus=corpus), resolved(STATED, flags, corpus=corpus)
    assert resolved(plain, flags, corpus=corpus) == switched != plain
    assert resolved(switched, OFF, corpus=corpus) == plain
    assert resolved(switched, corpus=corpus) == resolved(switched, flags, corpus=corpus) == switched


def test_stored_settings_that_contradict_a_flag_give_way():
    stored = resolved({"window": (5, 5), "extractors": {"text": "hashing"}, "topicdiff": True})
    assert resolved(stored, {"past_only": True})["window"] == [5, 0]
    assert resolved(stored, {"finetune": True})["extractors"] == {}
    assert resolved(stored, {"modalities": "text"})["topicdiff"]["modalities"] == ["text"]
    assert (
        "num_layers"
        not in resolved(resolved({"model_options": {"num_layers": 9}}), {"model": "cmn"})[
            "model_options"
        ]
    )


def test_a_file_of_ones_own_still_beats_a_recipe():
    assert resolved({"epochs": 60}, {"finetune": True})["epochs"] == 60


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_table().to_csv("chat.csv")
    eg.train("chat.csv", "first", QUICK, epochs=1)
    assert (
        main(
            ["train", "chat.csv", "--out", "second", "--config", "first/config.json", "--balanced"]
        )
        == 0
    )
    config = eg.load("second").config
    assert (config.class_weights, config.monitor, config.epochs) == (True, "macro_f1", 1)
