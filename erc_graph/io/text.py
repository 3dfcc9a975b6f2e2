"""Files as text and as JSON, with errors that name the place."""

import io
import json
import logging
import math
import re
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from typing import Any

import pandas as pd
from charset_normalizer import from_bytes

from ..errors import InputError
from .cells import mended

logger = logging.getLogger(__name__)

# Unicode, and the code pages that Excel saves in. Of two that fit alike, the earlier is likelier.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_32"),
    *(f"cp{page}" for page in (1252, 1251, 1250, 1253, 1254, 1255, 1256, 1257, 874)),
    *("gb18030", "cp950", "cp932", "cp949", "utf_16_le", "utf_16_be"),
]
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.I)


def read_text(path: Traversable) -> str:
    fits = from_bytes(
        path.read_bytes(), threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    ranked = sorted(fits, key=lambda fit: min(map(_ENCODINGS.index, fit.could_be_from_charset)))
    if not ranked:
        raise InputError(f"{path}: not text in a known encoding; save the file as UTF-8")
    # Valid UTF-8 is no accident, though any mojibake in it scores better as Japanese.
    best = min(ranked, key=lambda f: (f.encoding not in _ENCODINGS[:2] or "\0" in str(f), f))
    if not best.encoding.startswith(("ascii", "utf")):
        logger.warning(
            "%s: read as %s; if its letters are wrong, save it as UTF-8", path, best.encoding
        )
    return str(best)


def split_lines(text: str) -> list[str]:
    """Unlike `splitlines`, not at U+0085, which is part of much mojibake."""
    return re.split(r"\r*\n|\r", text)


def mended_lines(text: str) -> list[str]:
    """Mended before they are stripped, which could cut off half of a character."""
    return [line.strip() for line in mended(pd.Series(split_lines(text), dtype=object))]


def parse_json(text: str, path: Traversable, first_line: int = 1) -> Any:
    if "\\ud" in text or "\\uD" in text:  # an export that cuts a message may cut an emoji
        text = _SURROGATES.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"{path}, line {line}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: this JSON cannot be read: {error}") from None


def parse_json_lines(text: str, path: Traversable) -> Iterator[tuple[int, Any]]:
    lines = enumerate(io.StringIO(text, newline=None), 1)
    return ((n, parse_json(line.strip(), path, n)) for n, line in lines if line.strip())


def read_json(path: Traversable) -> Any:
    """One value, or the list of a value a line: `datasets` and pandas save those as `.json` too."""
    text = read_text(path)
    if re.match(r"\s*\{.*\}\s*\n\{", text):
        return [value for _, value in parse_json_lines(text, path)]
    return parse_json(text, path)
