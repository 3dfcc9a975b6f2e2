"""The names of modalities, and the order that they come in."""

import re
from collections.abc import Iterable

from erc_graph.errors import InputError

MODALITIES = ("text", "audio", "visual")
"""Those that the library can extract. Any further one comes as vectors, under a name of its own."""

_OTHER_SPELLINGS = {name: name for name in MODALITIES} | {"video": "visual"}


def in_order(names: Iterable[str]) -> list[str]:
    """Text, audio and visual first, then further modalities as they are given."""
    given = list(dict.fromkeys(names))
    for name in given:
        if name in MODALITIES:
            continue
        if not (isinstance(name, str) and re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name)):
            raise InputError(f"{name!r} cannot name a modality; use letters, digits and _")
        if meant := _OTHER_SPELLINGS.get(name.lower()):
            raise InputError(f"{name!r} is not a modality; write {meant}")
    return [name for name in MODALITIES if name in given] + [
        name for name in given if name not in MODALITIES
    ]
