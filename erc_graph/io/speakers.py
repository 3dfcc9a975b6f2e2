"""Telling a speaker's name at the start of a line from words that only look like one."""

import re
from collections import Counter
from collections.abc import Sequence

_ASIDE = r"\([^()]{0,60}\)|\[[^\[\]]{0,60}\]|（[^（）]{0,60}）"
# Not the colon of 10:30, of a link or of :)
_COLON = r"：|:(?!\d|//|[)(DPp](?:\s|$))"
_BEFORE_COLON = re.compile(
    rf"((?:{_ASIDE}|[^:：?!“”()\[\]（）。，？！\t]){{1,80}}?)\s?(?:{_COLON})\s*"
)
_IN_BRACKETS = re.compile(r"[(\[（【<]([^()\[\]（）【】<>]{1,40})[)\]）】>]\s*")
_NUMBERED = re.compile(r"(speaker|spk)[ _]?(\d+|[a-z?])", re.I)
_PARTICLE = re.compile(r"al|and|bin|d[aeiu]|de[lr]|el|l[ae]|of|the|v[ao]n|y")
_HEADING = re.compile(
    r"note|ps|listen|look|warning|remember|edit|update|example|so|well|ok(ay)?|title|date|time"
    r"|duration|topic|subject|location|source|attendees|participants|transcript|meeting",
    re.I,
)
_PROSE = re.compile(r"i|it|we|you|he|she|they|is|was|said|says|this|that|one|so|but", re.I)
_SOUNDS = re.compile(
    r"music|applau|laugh|sigh|cough|chuckl|gasp|groan|whisper|inaudible|crosstalk|silence|noise"
    r"|blank|sobb|crying|cheer|拍手|笑|^\d+:\d",
    re.I,
)


class Names:
    """The way one file names its speakers.

    "Listen: no" has the form of "Ann: no", and "(sobs) No" that of "(Ann) No", so each form counts
    only if it is the file's habit.

    Args:
        lines: Every line that could begin with a name.
        openings: Those that begin a cue, if the file has cues and so may name no one.
    """

    def __init__(self, lines: Sequence[str], openings: Sequence[str] | None = None) -> None:
        self.counts = Counter(found[0] for found in map(_before_colon, lines) if found)
        recurring = [
            name for name, count in self.counts.items() if count > 1 and self.is_name(name)
        ]
        named = [
            bool(found and self.is_name(found[0]) and not found[0].isupper())
            for found in map(_before_colon, openings or ())
        ]
        self.any_case = openings is None or any(named[:1]) or _most(named) or len(recurring) > 1
        self.in_brackets = _most([bool(_in_brackets(line)) for line in openings or lines])

    def split(self, line: str, opens: bool = True) -> tuple[str, str] | None:
        """The name and the text. A line that `opens` nothing may be the wrapped rest of another."""
        if (found := _before_colon(line)) and self.is_name(name := found[0]):
            is_expected = self.any_case and (opens or self.counts[name] > 1)
            if is_expected or name.isupper():
                return found
        found = _in_brackets(line)
        is_marked = found and (line[0] in "（【" or _NUMBERED.fullmatch(found[0]))
        return found if is_marked or (self.in_brackets and opens) else None

    def is_name(self, name: str) -> bool:
        words = re.sub(_ASIDE, " ", name).replace(",", " ").split() or [name]
        if len(words) == 1:
            return not _HEADING.fullmatch(words[0])
        if len(words) > 8 or name.count('"') % 2:
            return False
        if self.counts[name] > 2:
            return True
        if any(map(_PROSE.fullmatch, words)) and not name.istitle():
            return False
        is_capitalised = all(not word.islower() or _PARTICLE.fullmatch(word) for word in words)
        return is_capitalised or len(words) <= 2 or self.counts[name] > 1


def _most(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _before_colon(line: str) -> tuple[str, str] | None:
    if not (":" in line or "：" in line) or not (found := _BEFORE_COLON.match(line)):
        return None
    name = found[1].strip()
    bare = _IN_BRACKETS.fullmatch(name)
    return (bare[1] if bare else name, line[found.end() :]) if name else None


def _in_brackets(line: str) -> tuple[str, str] | None:
    found = _IN_BRACKETS.match(line)
    if not found or _SOUNDS.search(found[1]):
        return None
    return found[1].strip(), line[found.end() :]
