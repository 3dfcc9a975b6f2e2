"""A small synthetic corpus that needs no network.

An emotion tends to last a few turns. About half of the turns state it, in words, sound and face;
the rest are replies such as "I see." whose emotion can only be told from the turns before.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..reader import Reader
from ..source import Source, located

logger = logging.getLogger(__name__)

_DIALOGUES = {"train": 280, "val": 60, "test": 60}
_WIDTHS = {"audio": 12, "visual": 8}
_SPEAKERS = ["Ann", "Bo", "Cleo", "Dev", "Eli", "Farah", "Gus", "Hana"]
_TOPICS = ["job", "flat", "trip", "exam", "party", "car", "report", "dinner", "concert", "garden"]
_STATEMENTS = {
    "neutral": [
        "The {} is on Tuesday.",
        "We can talk about the {} after lunch.",
        "Did you write down the details for the {}?",
        "I will check the schedule for the {}.",
        "There is a note about the {} on the desk.",
    ],
    "joy": [
        "I got the {}!",
        "I am so happy about the {}!",
        "Congratulations, the {} is wonderful!",
        "Great news, I love the {}!",
        "What an amazing {}, thank you!",
    ],
    "sadness": [
        "I lost the {}, and I feel awful.",
        "I am so sad about the {}.",
        "I really miss the old {}.",
        "Sorry, the {} is gone for good.",
        "Thinking of the {} makes me cry.",
    ],
    "anger": [
        "You ruined the {} again!",
        "I am furious about the {}!",
        "How dare you lie about the {}!",
        "I hate this stupid {}!",
        "Stop it, the {} is your fault and I am angry!",
    ],
}
_REPLIES = ["I see.", "Really?", "Well, there it is.", "Right.", "So that is that.", "Oh, the {}."]


def read_sample() -> Source:
    logger.info("sample is synthetic: its scores say nothing about real conversations")
    rng = np.random.default_rng(0)
    splits = [split for split, count in _DIALOGUES.items() for _ in range(count)]
    table = pd.DataFrame(
        [(number, *turn, split) for number, split in enumerate(splits) for turn in _dialogue(rng)],
        columns=["dialogue", "speaker", "text", "label", "stated", "split"],
    )
    classes = list(_STATEMENTS)
    emotion = pd.Index(classes).get_indexer(table["label"])
    stated = table.pop("stated").to_numpy()[:, None]
    source = Source(located(table, "sample"), "sample", classes)
    source.extractors["text"] = "hashing"  # so that it needs no network
    for modality, width in _WIDTHS.items():
        signal = 0.5 * rng.normal(size=(len(classes), width))[emotion] * stated
        vectors = (signal + rng.normal(size=signal.shape)).astype(np.float32)
        vectors[rng.random(len(vectors)) < 0.05] = np.nan
        source.vectors[modality] = vectors
    return source


def _dialogue(rng: np.random.Generator) -> Iterator[tuple[str, str, str, bool]]:
    def pick(options: list[str]) -> str:
        return options[rng.integers(len(options))]

    cast = rng.permutation(_SPEAKERS)[: rng.integers(2, 5)].tolist()
    topic, emotion, speaker = pick(_TOPICS), "", ""
    for turn in range(rng.integers(5, 12)):
        speaker = cast[turn] if turn < len(cast) else pick([n for n in cast if n != speaker])
        shifts = turn == 0 or rng.random() < 0.2
        emotion = pick(list(_STATEMENTS)) if shifts else emotion
        stated = shifts or rng.random() < 0.3
        template = pick(_STATEMENTS[emotion] if stated else _REPLIES)
        yield speaker, template.format(topic), emotion, stated


class SampleReader(Reader):
    corpus = "sample"

    def generate(self) -> Source:
        return read_sample()
