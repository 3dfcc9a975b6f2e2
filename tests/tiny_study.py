"""Settings under which a run on `sample` takes a moment."""

from dataclasses import replace

from erc_graph.data import prepare

TINY = {
    "extractors": {"text": {"kind": "hashing", "width": 32}},
    "model_options": {"hidden_channels": 8},
    "learning_rate": 0.02,
    "batch_size": 32,
    "epochs": 1,
    "device": "cpu",
}


def small_sample(store, dialogues=16):
    """`sample`, cut down to a few dialogues in each split."""
    data = prepare("sample", TINY, store=store)
    return replace(data, splits={name: chosen[:dialogues] for name, chosen in data.splits.items()})
