import numpy as np
import pytest

from erc_graph.errors import InputError
from erc_graph.io import read_corpus


def read(labels, /, **options):
    return read_corpus([{"text": "x", "label": label} for label in labels], **options)


def test_placeholders_are_unlabelled_turns_and_are_counted(caplog):
    marks = [
        "xxx",
        "N/A",
        "n.a.",
        "NA",
        "-",
        "—",
        "?",
        "nan",
        "#N/A",
        "NULL",
        "-100",
        -100.0,
        -1,
        "TBD",
    ]
    with caplog.at_level("INFO"):
        corpus = read(["joy", "anger", *marks])
    assert corpus.turns["label"].tolist() == ["joy", "anger", *[""] * len(marks)]
    assert f"{len(marks)} turns are unlabelled" in caplog.text
    assert read(marks, label_names=["joy", "anger"]).turns["label"].tolist() == [""] * len(marks)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([-1, 0, 1], ["0", "1", "-1"]),
        ([-2, -1, 0, 1, 2], ["0", "1", "2", "-1", "-2"]),
        ([-1, 0, 1, 2], ["0", "1", "2"]),
        (["+", "-"], ["+", "-"]),
        (["None", "joy"], ["joy", "None"]),
        (["None", "joy", "neutral"], ["joy", "neutral"]),
        (["happy/excited", "sad", "very sad"], ["happy/excited", "sad", "very sad"]),
        ([0, 0.5, 1], ["0", "0.5", "1"]),
        (range(28), list(map(str, range(28)))),
    ],
)
def test_what_is_a_class_depends_on_its_company(labels, classes):
    assert sorted(read(labels).label_names) == sorted(classes)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0.37, 0.81, 0.37], "continuous"),
        (["0,37", "0,81", "-0,2"], "continuous"),
        (np.random.default_rng(0).integers(101, size=40), "continuous"),
        (range(101), "continuous"),
        (["joy", "joy, surprise"], "row 2: .*several labels"),
        (["joy|fear", "fear|anger", "anger|joy"], "several labels"),
        (["['joy', 'fear']", "['joy']", "['fear']"], "several labels"),
        (["joy", "fear", "joy fear"], "row 3: .*several labels"),
        (["2", "3", "2,3"], "row 3: .*several labels"),
    ],
)
def test_scores_and_lists_are_not_classes_unless_named(labels, message):
    with pytest.raises(InputError, match=message):
        read(labels)
    names = sorted(set(map(str, labels)))
    assert read(labels, label_names=names).turns["label"].tolist() == list(map(str, labels))
    assert len(read(labels, labels=False)) == len(labels)


def test_a_placeholder_that_is_named_is_a_class():
    assert read(["NA", "-"], label_names=["NA", "EU"]).turns["label"].tolist() == ["NA", ""]
