"""Several labels a turn, and ratings, as people write them."""

import numpy as np
import pandas as pd
import pytest
from corpus_files import write

from erc_graph import InputError, read_corpus


def turns(**columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame({"dialogue": "d", "speaker": "A", "text": [*"abcdef"][:count], **columns})


def labels(table, task, **options):
    corpus = read_corpus(table, task=task, **options)
    return corpus.turns["label"].tolist(), corpus.label_names


SETS = ["fear, joy", "joy", "none", "fear", ""], ["fear", "joy"]


@pytest.mark.parametrize(
    "cells",
    [
        ["joy,fear", "joy", "none", "fear", ""],
        ["Joy; fear ", "joy", "None", "fear", "N/A"],
        ["fear|joy|joy", "joy", "[]", "fear", "?"],
        ["joy and fear", "joy", "none", "fear", None],
        ["joy fear", "joy", "none", "fear", ""],
        ["['joy', 'fear']", '["joy"]', "[]", "['fear']", ""],
        [["joy", "fear"], ("joy",), [], {"fear"}, None],
    ],
)
def test_a_list_of_labels_in_any_spelling(cells):
    found, names = labels(turns(label=cells), "multilabel")
    assert ([text.lower() for text in found], [name.lower() for name in names]) == SETS


@pytest.mark.parametrize(("yes", "no"), [(1, 0), ("TRUE", "false"), (True, False), ("yes", "No")])
def test_a_column_for_each_label(yes, no):
    table = turns(Fear=[yes, no, no, yes, None], joy=[yes, yes, no, "", ""])
    assert labels(table, "multilabel", label_names=["fear", "joy"]) == SETS
    assert labels(table, "multilabel", columns={"label": ["joy", "fear"]})[1] == ["joy", "Fear"]
    with pytest.raises(InputError, match="need --task"):
        read_corpus(table, columns={"label": "joy,fear"})


def test_rows_of_flags_and_lists_of_numbers_are_told_apart():
    flags = turns(label=[[1, 1], [0, 1], [0, 0], [1, 0], None])
    assert labels(flags, "multilabel", label_names=["fear", "joy"]) == SETS
    assert labels(turns(label=["0,1", "1", "10"]), "multilabel") == (
        ["0, 1", "1", "10"],
        ["0", "1", "10"],
    )


def test_a_listed_class_may_hold_a_separator():
    names = ["happy/excited", "sad"]
    table = turns(label=["happy/excited; sad", "Happy/Excited"])
    assert labels(table, "multilabel", label_names=names)[0] == ["happy/excited, sad", names[0]]
    flags = turns(**dict(zip(names, [[1, 1], [1, 0]], strict=True)))
    assert labels(flags, "multilabel", columns={"label": names})[1] == names


RATED = ["1.5, -2", "3, nan", ""]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Valence": [1.5, 3, None], "arousal": [-2, None, None], "emotion": [*"abc"]}, {}),
        ({"valence": ["1,5", " 3 ", "N/A"], "arousal": ["−2", "-999", ""]}, {}),
        ({"A": [-2, "", ""], "V": [1.5, 3, ""]}, {"columns": {"label": "V,A"}}),
        ({"A": [-2, "", ""], "V": [1.5, 3, ""]}, {"label_names": ["v", "a"]}),
        ({"label": [[1.5, -2], [3, None], None]}, {}),
        ({"label": ["[1.5, -2]", "3; nan", ""]}, {}),
        ({"label": ["1,5; -2", "3.0, nan", "-"]}, {}),
        ({"label": [{"v": 1.5, "a": -2}, {"v": 3}, None]}, {}),
    ],
)
def test_ratings_in_any_spelling(columns, options):
    assert labels(turns(**columns), "regression", **options)[0] == RATED


def test_a_scale_may_reach_the_marks_of_missing_values():
    assert labels(turns(label=[-100, -70, 20]), "regression") == (["-100", "-70", "20"], ["label"])


@pytest.mark.parametrize(
    ("task", "columns", "options", "message"),
    [
        ("regression", {"label": ["1", "high"]}, {}, "row 2: label is 'high'"),
        ("regression", {"label": ["1", "1e999"]}, {}, "row 2"),
        ("regression", {"label": ["1; 2", "3"]}, {}, "row 2: the label '3' is not 2 numbers"),
        ("regression", {"label": [{"v": 1}, 2]}, {}, "row 2: the label '2' does not name"),
        ("regression", {"label": [0, 1], "valence": [2, 3]}, {}, "could be 'label' or valence"),
        ("regression", {"label": [1, 2]}, {"label_names": ["v", "a"]}, "do not fit"),
        ("multilabel", {"a": [1, 2], "b": [0, 1]}, {"columns": {"label": "a,b"}}, "row 2: column"),
        ("multilabel", {"a": [1, "?"], "b": [0, 1]}, {"columns": {"label": "a,b"}}, "row 2: col"),
        ("multilabel", {"label": ["joy", "joy, awe"]}, {"label_names": ["joy"]}, "row 2: unknown"),
        ("ranking", {"label": [1]}, {}, "unknown task"),
    ],
)
def test_bad_labels_are_named(task, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(turns(**columns), task=task, **options)


def test_one_dimension_is_never_taken_for_another():
    table = turns(arousal=[1, 2], valence=[3, 4])
    assert labels(table, "regression") == (["3, 1", "4, 2"], ["valence", "arousal"])
    assert labels(table.drop(columns="valence"), "regression", label_names=["valence"])[0] == [
        "",
        "",
    ]


def test_a_corpus_keeps_its_task():
    corpus = read_corpus(turns(valence=[1, 2], arousal=[3, np.nan]), task="regression")
    assert labels(corpus, "regression", label_names=["arousal", "valence"])[0] == ["3, 1", "nan, 2"]
    with pytest.raises(InputError, match="read for regression"):
        read_corpus(corpus)


def test_goemotions_layout(tmp_path):
    write(tmp_path / "emotions.txt", "joy\nanger\nneutral\n")
    write(tmp_path / "train.tsv", '"""Wow"", he said"\t0,1\tab1\n\nok\t2\tab2\n')
    write(tmp_path / "dev.tsv", "grr\t1\tab3\r\n")
    corpus = read_corpus(tmp_path, task="multilabel")
    assert corpus.turns[["dialogue", "text", "label", "split"]].to_numpy().tolist() == [
        ["ab1", '"Wow", he said', "joy, anger", "train"],
        ["ab2", "ok", "neutral", "train"],
        ["ab3", "grr", "anger", "val"],
    ]
    with pytest.raises(InputError, match="--task multilabel"):
        read_corpus(tmp_path)
    write(tmp_path / "dev.tsv", "grr\t7\tab3\n")
    with pytest.raises(InputError, match=r"dev\.tsv, row 1: '7'"):
        read_corpus(tmp_path, task="multilabel")


def test_goemotions_as_published(real_data):
    corpus = read_corpus(real_data / "goemotions", task="multilabel")
    assert corpus.turns["split"].value_counts().tolist() == [43410, 5427, 5426]
    assert corpus.turns["label"].str.contains("joy").sum() == 21733
