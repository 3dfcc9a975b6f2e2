"""Which language a text is in, and which encoder can read it."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

log = logging.getLogger(__name__)

ENGLISH_ENCODER = "FacebookAI/roberta-base"
MULTILINGUAL_ENCODER = "FacebookAI/xlm-roberta-base"

# A turn is too short to tell, so neighbours are joined into passages of this many characters.
_PASSAGE, _PASSAGES = 200, 200
_LEAST_ASCII = 24
_ENGLISH_RULED_OUT = 1e-3
_FOREIGN_SHARE = 0.2
_ENGLISH_NAMES = re.compile(
    r"(distil)?(roberta-(base|large)|bert-(base|large)-(un)?cased)|all-(minilm|mpnet)-.*"
)


def languages(texts: Sequence[str], samples: int = _PASSAGES) -> list[str]:
    """The ISO codes of those that have a fifth of the text, the commonest first.

    If English is not alone but no other has so much, the next commonest stands for the others.
    """
    text = " ".join(texts)
    starts = range(0, len(text), max(_PASSAGE, len(text) // samples))
    passages = (text[start : start + _PASSAGE] for start in starts)
    guesses = [_guess(p) for p in passages if len(p) >= _LEAST_ASCII or not p.isascii()]
    counts = Counter(filter(None, guesses))
    least = _FOREIGN_SHARE * len(guesses)
    found = [code for code, count in counts.most_common() if count >= least]
    del counts["en"]
    if counts.total() >= max(least, 1) and not set(found) - {"en"}:
        found.append(counts.most_common(1)[0][0])
    return found


def default_encoder(
    texts: Sequence[str], english: str = ENGLISH_ENCODER, multilingual: str = MULTILINGUAL_ENCODER
) -> str:
    """The `english` encoder, unless a fifth of the text is in other languages."""
    found = languages(texts)
    name = multilingual if set(found) - {"en"} else english
    log.info("Language of the text: %s; reading it with %s", ", ".join(found) or "unclear", name)
    return name


def reads_only_english(encoder: str) -> bool:
    """Whether a hub name is that of a usual English encoder. Nothing is known of the others."""
    return bool(_ENGLISH_NAMES.fullmatch(encoder.rpartition("/")[2].lower()))


def _guess(passage: str) -> str | None:
    """Related languages share their probability, so what counts is whether it may be English."""
    ranked = dict(_identifier().rank(passage.encode(errors="replace")))
    best = next(iter(ranked))
    return best if best == "en" or ranked["en"] < _ENGLISH_RULED_OUT else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
