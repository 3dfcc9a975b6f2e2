"""A tiny synthetic table whose words give its labels away, and settings that learn it at once."""

import numpy as np
import pandas as pd

WORDS = {"anger": "furious", "joy": "wonderful", "neutral": "tuesday"}
QUICK = {
    "extractors": {"text": {"kind": "hashing", "width": 32}},
    "model_options": {"hidden_channels": 16, "speaker_channels": 4, "num_layers": 1},
    "learning_rate": 0.02,
    "batch_size": 4,
    "epochs": 4,
    "cross_validate": False,
    "device": "cpu",
}


def toy_table(dialogues=20, seed=0, splits=False, audio=False):
    random = np.random.default_rng(seed)
    rows = []
    for number in range(dialogues):
        for turn in range(random.integers(3, 8)):
            label = str(random.choice(list(WORDS)))
            row = {
                "dialogue": f"d{seed}-{number}",
                "speaker": "AB"[turn % 2],
                "text": f"it is {WORDS[label]}",
                "label": label,
            }
            if splits:
                row["split"] = ["train", "train", "train", "val", "test"][number % 5]
            if audio:
                row["audio"] = random.normal(list(WORDS).index(label), 1, 3)
            rows.append(row)
    return pd.DataFrame(rows)


def rated_table(dialogues):
    """Valence and arousal on a scale to 100, which the words give away to within 3."""
    table, random = toy_table(dialogues), np.random.default_rng(0)
    levels = np.array([[30, 80], [90, 70], [60, 20]])[
        pd.Index(WORDS).get_indexer(table.pop("label"))
    ]
    table[["valence", "arousal"]] = random.normal(levels, 3).round(1)
    return table


def several_labels_table(dialogues):
    """A third of the turns are surprised as well."""
    table = toy_table(dialogues)
    too = np.random.default_rng(0).random(len(table)) < 1 / 3
    table.loc[too, ["text", "label"]] += [" wow", ";surprise"]
    return table
