import pytest

from erc_graph.emotions import look_up, valences
from erc_graph.errors import InputError


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Mad", ("angry", -1, "anger")),
        ("fru", ("frustrated", -1, "anger")),
        ("Very Happy", ("very happy", 1, "joy")),
        ("not_satisfied", ("not satisfied", -1, "")),
        ("not angry", ("not angry", 0, "")),
        ("no emotion", ("neutral", 0, "neutral")),
        ("billing", None),
        ("fake happy", None),
    ],
)
def test_names_as_people_write_them(name, expected):
    assert look_up(name) == expected


def test_the_user_says_which_labels_are_bad():
    names = ["anger", "joy", "Escalated"]
    assert valences(names) == [-1, 1, 0]
    assert valences(names, "escalated") == [0, 1, -1]
    with pytest.raises(InputError, match="no label 'rage'"):
        valences(names, ["rage"])
