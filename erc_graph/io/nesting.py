"""Where the turns are in nested lists and objects.

A turn is the object that holds the utterance, and nothing inside it is a turn.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from .cells import fold
from .columns import Columns, column_key, role_of
from .labels import SPLIT_NAMES
from .limits import check_nesting
from .source import listing

logger = logging.getLogger(__name__)

# Lists under these keys are turns, even beside a summary or the whole transcript. The earlier wins.
_TURNS = ["turns", "utterances", "messages", "dialogue", "dialog", "conversation", "conversations"]
# These are too, unless they are the pieces of, or the replies to, what one speaker said.
_PIECES = ["segments", "chunks", "lines", "sentences", "paragraphs", "transcript", "comments"]
_NEVER_TURNS = re.compile(
    r"words|wordsegments|tokens|chars|attachments|annotations|entities|spans|reactions|embeds"
    r"|participants|members|users|speakers|fields"
)
_SAID = {"text", "audio", "video", "visual"}
# The others describe the dialogue as a whole, as its label and its summary do.
_INHERITED = {"", "dialogue", "split", "speaker", "audio", "video"}


@dataclass
class Turns:
    """A list of turns, its position in the nesting, and the fields of the objects around it."""

    items: Sequence
    path: tuple = ()
    around: dict = field(default_factory=dict)


class Finder:
    def __init__(self, columns: Columns, where: Path | str) -> None:
        self.role, self.where = cache(partial(role_of, columns=columns)), where
        self.said = {"text"} if columns.get("text") else _SAID

    def find(self, value: Any) -> list[Turns]:
        """Where nothing says anything, as beside a file of vectors, other known keys will do."""
        found = list(self._within(value, 0))
        if not found:
            self.said = self.said | {"speaker", "turn", "label"}
            found = list(self._within(value, 0))
        return found

    def _within(self, value: Any, depth: int) -> Iterator[Turns]:
        check_nesting(depth, self.where)
        if isinstance(value, Mapping):
            if self._are_turns([value]):
                yield Turns([value])
            elif self._are_keyed_turns(value):
                yield Turns(list(value.values()))
            else:
                yield from self._within_object(value, depth)
        elif _lists_objects(value):
            if self._are_turns(value):
                yield Turns(value)
                return
            parts = [list(self._within(item, depth + 1)) for item in value]
            for number, (item, found) in enumerate(zip(value, parts, strict=True), 1):
                # Beside dialogues, a list is one even if no one speaks, and a word is a fault.
                if not found and item and not isinstance(item, Mapping) and any(parts):
                    found = [Turns(item if isinstance(item, list | tuple) else [item])]
                for turns in found:
                    yield Turns(turns.items, (number, *turns.path), turns.around)

    def _are_turns(self, items: Sequence) -> bool:
        """Decided for a whole list, since a message that is only a picture has no text."""
        objects = [item for item in items if isinstance(item, dict | Mapping)]
        keys = set().union(*objects)
        roles = {key: self.role(key) for key in keys}
        speaks = "speaker" in roles.values()
        for key in keys:
            values, name = (each.get(key) for each in objects), column_key(key)
            if name in _TURNS or (name in _PIECES and not speaks):
                if any(map(self._lists_turns, values)):
                    return False
            elif not (speaks or _NEVER_TURNS.fullmatch(name)) and any(
                map(self._are_spoken, values)
            ):
                return False
        said = [key for key, role in roles.items() if role in self.said]
        return any(not self._are_spoken(o[key]) for key in said for o in objects if key in o)

    def _lists_turns(self, value: Any) -> bool:
        if isinstance(value, Mapping):
            return any(isinstance(each, Mapping | list) for each in value.values())
        return _lists_objects(value)

    def _are_spoken(self, value: Any) -> bool:
        """Whether this lists turns that name their speakers, and not the spans of one text."""
        first = value[0] if isinstance(value, list | tuple) and value else None
        roles = {*map(self.role, first)} if isinstance(first, Mapping) else set()
        return "speaker" in roles and not roles.isdisjoint(self.said)

    def _are_keyed_turns(self, value: Mapping) -> bool:
        items = list(value.values())
        return (
            len(items) > 1 and all(isinstance(i, Mapping) for i in items) and self._are_turns(items)
        )

    def _within_object(self, value: Mapping, depth: int) -> Iterator[Turns]:
        inner = {
            key: found
            for key, each in value.items()
            if _is_nested(each)
            and not _NEVER_TURNS.fullmatch(column_key(key))
            and (found := list(self._within(each, depth + 1)) or _named_turns(key, each))
        }
        chosen = self._choose(value, inner)
        around = {
            key: each
            for key, each in value.items()
            if key not in inner and self.role(key) in _INHERITED and not _lists_objects(each)
        }
        are_splits = all(fold(str(key)) in SPLIT_NAMES for key in chosen)
        for number, key in enumerate(chosen, 1):
            own = {"split": key} if are_splits else {}
            place = (number,) if are_splits else (key,) if len(chosen) > 1 else ()
            for turns in inner[key]:
                yield Turns(turns.items, (*place, *turns.path), around | own | turns.around)

    def _choose(self, value: Mapping, inner: dict[Any, list[Turns]]) -> list:
        """The one key that lists the turns, or all if they are dialogues or splits."""
        if len(inner) < 2:
            return list(inner)
        named = [key for name in _TURNS + _PIECES for key in inner if column_key(key) == name]
        # A lone object with a text, such as the file's `metadata`, is no dialogue.
        keys = [key for key, found in inner.items() if found[0].items[0] is not value[key]]
        chosen = named[:1] or keys or list(inner)
        voiced = [key for key in chosen if "speaker" in map(self.role, _keys(inner[key]))]
        chosen = voiced or chosen
        if others := [key for key in inner if key not in chosen]:
            logger.debug("%s: read %s and not %s", self.where, listing(chosen), listing(others))
        said = {key: {k for k in _keys(inner[key]) if self.role(k) in self.said} for key in chosen}
        if not set.intersection(*({*map(column_key, each)} for each in said.values())):
            raise InputError(
                f"{self.where}: the turns could be those under any of {listing(chosen)}; "
                "keep one of them, or name it `turns`"
            )
        return chosen


def _named_turns(key: Any, value: Any) -> list[Turns]:
    """A list of that name holds turns even if none has a text."""
    return [Turns(value)] if column_key(key) in _TURNS[:3] and _lists_objects(value) else []


def _keys(found: list[Turns]) -> set:
    return set().union(*(item for item in found[0].items if isinstance(item, Mapping)))


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict | list | tuple | Mapping)


def _lists_objects(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(map(_is_nested, value))
