"""Small files in the structure of real exports, each with its right reading beside it."""

from pathlib import Path

import pandas as pd
import pytest
from corpus_files import spoken

from erc_graph.io import read_corpus

CASES = sorted(p for p in (Path(__file__).parent / "cases").iterdir() if ".want" not in p.suffixes)


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.name)
def test_an_export_reads_right_with_no_option(path):
    want = pd.read_csv(path.with_suffix(".want.csv"), dtype=str, keep_default_na=False)
    dialogues = [rows for _, rows in want.groupby("dialogue", sort=False)]
    corpus = read_corpus(path)
    assert spoken(corpus) == [rows["text"].tolist() for rows in dialogues]
    assert spoken(corpus, "speaker") == [rows["speaker"].tolist() for rows in dialogues]
