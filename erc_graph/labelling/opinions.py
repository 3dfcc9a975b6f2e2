"""A teacher's scores on one scale, whatever the teacher and the wording of the statements."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from erc_graph.errors import InputError
from erc_graph.features.cached import extract_cached
from erc_graph.io import Corpus
from erc_graph.labelling.teacher import Teacher

# In logits: how far a clear case lies above plain talk, where neutral gives way between them, and
# what an exclamation mark adds, which teachers pass over. Chosen on validation splits.
_CLEAR, _THRESHOLD, _EXCLAMATION = 14.0, 6.3, 5.0

# Some statements, such as that the speaker is surprised, seem half true of anything.
_PLAIN_TALK = """
Okay. | Yes. | No. | Right, I see. | Hello. | Oh, hi. | Well, maybe. | Hm, let me think. | Go ahead.
What time is it? | Where do you live? | Who is that? | Did you take the bus?
Do you want some tea? | How much does it cost? | What do you mean? | I don't know. | I think so.
I will call you tomorrow. | It is on the table. | She works at the bank. | We leave at nine.
I need to check something first. | Please wait a moment. | Could you send me the address?
The meeting was moved to Tuesday. | I went to the shop and then came home.
It takes about twenty minutes. | That one is not mine. | Let me have a look.
He said that he would be late. | You can pay by card or in cash.
"""
_CLEAR_CASES = {
    "The speaker is angry.": ["How dare you lie to me!", "I have had enough of this, get out."],
    "The speaker is happy.": ["That is wonderful, I love it!", "This is the best day of my life."],
    "The speaker is sad.": [
        "I miss her so much that I cry every night.",
        "I lost everything and I feel awful.",
    ],
    "The speaker is afraid.": ["Help, I am so scared!", "I am terrified of what he might do."],
}


class Opinions:
    """Logits over the labels for any texts. The teacher's own scores are kept in `store`.

    Args:
        model: The teacher, by its Hugging Face name or as a folder.
        statements: Each label's; `""` for the one that holds where no other does.
    """

    def __init__(self, model: str | Path, statements: Mapping[str, str], store: Path, device: str):
        self.store, self.asked = store, np.array([*map(bool, statements.values())])
        self.teacher = Teacher(model, [*filter(None, statements.values())], device)
        plain = [
            part.strip() for line in _PLAIN_TALK.strip().splitlines() for part in line.split("|")
        ]
        self.gain = _CLEAR / self._range(self.teacher.asking(_CLEAR_CASES), plain[::2])
        self.usual = scores_of(self.teacher, plain, self.store).mean(0)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        logits = np.zeros((len(texts), len(self.asked)), np.float32)
        exclaims = np.array([["!" in text or "！" in text] for text in texts])
        said = self.gain * (scores_of(self.teacher, texts, self.store) - self.usual)
        logits[:, self.asked] = said - _THRESHOLD + _EXCLAMATION * exclaims
        return logits

    def _range(self, teacher: Teacher, plain: list[str]) -> float:
        usual = scores_of(teacher, plain, self.store)
        cases = [
            scores_of(teacher, texts, self.store)[:, i]
            for i, texts in enumerate(_CLEAR_CASES.values())
        ]
        if not (found := np.mean(cases) - usual.mean()) > 2 * usual.std(0).mean():
            raise InputError(
                f"{teacher.name} cannot tell clear emotions from plain talk; name another"
            )
        return float(found)


def scores_of(teacher: Teacher, texts: Sequence[str], store: Path) -> np.ndarray:
    turns, rows = pd.DataFrame({"text": texts}), np.arange(len(texts))
    corpus = Corpus("", turns, turns, rows, np.array([0, len(rows)]), [])
    return extract_cached(corpus, "text", teacher, store, must_store=False)[0]
