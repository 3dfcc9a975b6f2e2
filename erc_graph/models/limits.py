"""Sizes beyond which a model is refused before it is allocated."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import torch

from .. import constants
from ..errors import InputError

# The first pattern that fits an option's name gives its limit.
_OPTION_LIMITS = {
    "feedforward_channels": constants.MAX_FEEDFORWARD_CHANNELS,
    "*_channels": constants.MAX_CHANNELS,
    "num_topics": constants.MAX_CHANNELS,
    **dict.fromkeys(["*_layers", "*_turns", "hops", "num_steps"], constants.MAX_LAYERS),
    **dict.fromkeys(["*heads", "speaker_slots"], constants.MAX_HEADS),
    **dict.fromkeys(["num_bases", "history"], constants.MAX_MEMORIES),
}


def check_classes(count: int, place: str = "num_classes") -> None:
    if count > constants.MAX_CLASSES:
        raise InputError(
            f"{place}: {count:,} classes, and the limit is {constants.MAX_CLASSES:,}; merge rare "
            "ones, or name the column of classes with --column label=NAME"
        )


def check_widths(widths: Mapping[str, Any]) -> None:
    for name, width in widths.items():
        if isinstance(width, int | float) and width > constants.MAX_FEATURES:
            raise InputError(
                f"the {name} features are {width:,} wide, and the limit is "
                f"{constants.MAX_FEATURES:,}; give narrower ones"
            )


def check_options(options: Mapping[str, Any], owner: str) -> None:
    """Refuse too many layers or channels, also in a mapping such as TopicDiff's."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            check_options(value, name)
        limit = next((n for key, n in _OPTION_LIMITS.items() if fnmatchcase(name, key)), None)
        if limit and isinstance(value, int | float) and value > limit:
            raise InputError(f"{owner}: {name} is {value:,}, and the limit is {limit:,}; lower it")


def count_weights(build: Callable[[], torch.nn.Module]) -> int:
    """How many `build` would allocate. It allocates none, and draws no random number."""
    with torch.device("meta"), torch.random.fork_rng(devices=[]):
        weights = build().parameters()
    return sum(each.numel() for each in weights if not torch.nn.parameter.is_lazy(each))
