"""What the library knows of emotions from their English names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from erc_graph.errors import InputError

USUAL_SEVEN = ("neutral", "joy", "sadness", "anger", "surprise", "fear", "disgust")


class Emotion(NamedTuple):
    """A known name.

    Attributes:
        adjective: As in "The speaker is angry."
        valence: From -1, which is bad, to 1.
        basic: The one of `USUAL_SEVEN` that it is a kind of, or `""`.
    """

    adjective: str
    valence: float
    basic: str


# By valence and basic emotion: each adjective, and after it the other names for the same.
_NAMES = {
    (0.0, "neutral"): "neutral neu none emotionless",
    (0.0, "surprise"): "surprised surprise sur; amazed amazement; curious curiosity",
    (0.0, ""): "other; mixed",
    (-0.5, "surprise"): "confused confusion; shocked shock",
    (-0.5, "fear"): "nervous nervousness; worried worry concerned concern",
    (-0.5, ""): "bored boredom; embarrassed embarrassment; impatient impatience; sarcastic sarcasm",
    (-1.0, "anger"): "angry anger ang mad; furious fury rage; frustrated frustration fru; "
    "annoyed annoyance; irritated irritation; dissatisfied dissatisfaction unsatisfied; "
    "disapproving disapproval; hostile hostility; hateful hate; abusive abuse; rude",
    (-1.0, "disgust"): "disgusted disgust dis; contemptuous contempt",
    (-1.0, "fear"): "afraid fear fearful fea scared; terrified terror; anxious anxiety; "
    "stressed stress; panicked panic",
    (-1.0, "sadness"): "sad sadness; unhappy; disappointed disappointment; grieving grief; hurt; "
    "depressed depression; lonely loneliness; remorseful remorse; guilty guilt; ashamed shame",
    (-1.0, ""): "negative neg; upset; distressed distress; jealous jealousy; complaining complaint",
    (0.5, ""): "calm; peaceful peace; powerful; confident confidence; interested interest; "
    "trusting trust; caring; approving approval",
    (1.0, "joy"): "happy happiness hap joy joyful; excited excitement exc; delighted delight; "
    "satisfied satisfaction; pleased; glad; grateful gratitude thankful; relieved relief; "
    "amused amusement; loving love; proud pride; hopeful hope; optimistic optimism; "
    "admiring admiration; content contentment; positive pos",
}
_KNOWN = {
    name: Emotion(names.split()[0], *kind)
    for kind, listed in _NAMES.items()
    for names in listed.split(";")
    for name in names.split()
}
_DEGREES = {"very", "slightly", "somewhat", "strongly", "mildly", "extremely"}


@lru_cache(4096)
def look_up(name: str) -> Emotion | None:
    """Also `Very Happy`, `not_satisfied` and `no emotion`."""
    *before, last = re.findall(r"[^\W_]+", name.casefold()) or [""]
    if before == ["no"] and last == "emotion":
        return _KNOWN["neutral"]
    if not (found := _KNOWN.get(last)) or not {*before} <= {*_DEGREES, "not"}:
        return None
    adjective = " ".join([*before, found.adjective])
    if "not" in before:
        return Emotion(adjective, min(-found.valence, 0), "")
    return found._replace(adjective=adjective)


def neutral_classes(names: Sequence[str]) -> list[int]:
    """The places of those that stand for no emotion."""
    return [
        i for i, name in enumerate(names) if (found := look_up(name)) and found.basic == "neutral"
    ]


def valences(names: Sequence[str], bad: Sequence[str] | str | None = None) -> list[float]:
    """0 for an unknown name. If `bad` is given, those and no others are below 0."""
    known = [found.valence if (found := look_up(name)) else 0.0 for name in names]
    if bad is None:
        return known
    wanted = {name.strip().casefold() for name in (bad.split(",") if isinstance(bad, str) else bad)}
    if unknown := wanted - {name.casefold() for name in names}:
        raise InputError(f"bad: the run has no label {min(unknown)!r}; it has {', '.join(names)}")
    return [
        -1.0 if n.casefold() in wanted else max(v, 0) for n, v in zip(names, known, strict=True)
    ]
