"""Speakers' names, and turns as an encoder reads them."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Line:
    """A turn as an encoder reads it. It is false, and so missing, if nothing was said.

    Only a role is named. For anyone else, a dash says that the speaker has changed.
    """

    role: str = ""
    text: str = ""
    new_speaker: bool = False

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        return f"{self.role}: {self.text}" if self.role else "- " * self.new_speaker + self.text


def dialogue_lines(
    speakers: Sequence[str], roles: Sequence[str], texts: Sequence[str]
) -> list[Line]:
    """The lines of one dialogue."""
    turns = zip(["", *speakers], speakers, roles, texts, strict=False)
    return [Line(role, text.strip(), now not in (before, "")) for before, now, role, text in turns]


def fold(name: str) -> str:
    """What is left of a name once case, spaces and a final full stop are ignored."""
    folded = re.sub(r"[\s\u200b\ufeff]", "", unicodedata.normalize("NFKC", name).casefold())
    return as_integer(tidy(folded.removesuffix(".") or folded))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip()


def as_integer(text: str) -> str:
    """3 for the `3.0` that a float column leaves in a CSV file. Any other text stays."""
    return text[:-2] if text.endswith((".0", ",0")) and text[:-2].lstrip("-").isdigit() else text
