"""From the labels that a user names to statements that a teacher can judge."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from erc_graph.emotions import USUAL_SEVEN, look_up
from erc_graph.errors import InputError
from erc_graph.io.cells import fold
from erc_graph.io.text import mended_lines, read_text

Labels = str | os.PathLike[str] | Sequence[str] | Mapping[str, str] | None

# The teacher reads each turn once for each.
MAX_LABELS = 40

_SENTENCE = re.compile(r"(the|this|they|s?he|someone|it|i|customer|user|speaker) .*|.*[.。]", re.I)
_ADJECTIVE = re.compile(r".*(ed|ful|ous|ic|ive|y|ent|ant|ish|less|ite|[^\x00-\x7f])", re.I)


def read_statements(labels: Labels) -> dict[str, str]:
    """Each label's statement. That of a neutral label is `""`: it holds where no other does."""
    described = _described(USUAL_SEVEN if labels is None else labels)
    names = [name for name, _ in described]
    if not all(names) or len(set(map(fold, names))) < max(len(names), 2):
        raise InputError(
            f"labels: {', '.join(names)!r:.80} is not two or more different names, nor a file of "
            "them; write them as frustrated,satisfied,neutral"
        )
    if len(names) > MAX_LABELS:
        raise InputError(f"labels: {len(names)} of them, and the limit is {MAX_LABELS}; merge some")
    rest = [n for n in names if (found := look_up(n)) and found.basic == "neutral"]
    rest += [name for name in names if fold(name) == "other"]
    return {name: "" if [name] == rest[:1] else _statement(name, text) for name, text in described}


def _described(labels: Labels) -> list[tuple[str, str]]:
    if isinstance(labels, Mapping):
        return [(str(name).strip(), (text or "").strip()) for name, text in labels.items()]
    if isinstance(labels, str | os.PathLike):
        if os.path.isfile(path := Path(labels).expanduser()):  # noqa: PTH113 (no error on long text)
            labels = [*filter(None, mended_lines(read_text(path)))]
        else:  # a description may hold commas, so with one they divide only before a `name:`
            has_text = re.search("[:=]", text := str(labels))
            labels = re.split(
                r"[;\n]" if ";" in text else r",(?=[^,:=]*[:=])" if has_text else ",", text
            )
    parts = ([*re.split("[:=]", str(each), maxsplit=1), ""] for each in labels or ())
    return [(name.strip(), text.strip()) for name, text, *_ in parts]


def _statement(name: str, description: str) -> str:
    if _SENTENCE.fullmatch(description):
        return description
    if phrase := description or getattr(look_up(name), "adjective", ""):
        return f"The speaker is {phrase}."
    words = name.replace("_", " ")
    return f"The speaker is {words}." if _ADJECTIVE.fullmatch(words) else f"This expresses {words}."
