import re
import shlex

import numpy as np
import pandas as pd
import pytest
from corpus_files import spoken

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

MOMENTS = pd.to_datetime(
    ["2023-12-31 23:59", "2024-01-02 09:05", "2024-01-02 13:00", "2024-01-13 00:10"]
)
WRITTEN = {
    "datetimes": list(MOMENTS),
    "epoch": [moment.timestamp() for moment in MOMENTS],
    "epoch as text": [f"{moment.timestamp():.6f}" for moment in MOMENTS],
    "offsets": [
        "2024-01-01T12:00+09:00",
        "2024-01-01T04:00Z",
        "2024-01-01T00:00:00.1234567-05:00",
        "2024-01-02",
    ],
    "clocks": ["9:05 AM", "12:10 PM", "1:00 p. m.", "11:00 PM"],
    "offsets in a call": ["0:09", "9:50", "10:02", "1:00:05"],
    **{
        form: list(MOMENTS.strftime(form))
        for form in (
            "%Y-%m-%dT%H:%M:%SZ",
            "%d/%m/%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d.%m.%Y, %H:%M",
            "%a %b %d %H:%M:%S +0000 %Y",
            "%B %d, %Y %I:%M %p EST",
        )
    },
}


def table(texts, **columns):
    return pd.DataFrame({"dialogue": 1, "speaker": "A", "text": list(texts)} | columns)


def order(data, **columns):
    return " ".join(map("".join, spoken(read_corpus(data, columns=columns))))


def following_the_advice(data, **columns):
    with pytest.raises(InputError) as refusal:
        read_corpus(data, columns=columns)
    flag = re.search(r"--column (\w+=(?:'[^']*'|\S*?))[,;]?(?: |$)", str(refusal.value))[1]
    role, _, name = shlex.split(flag)[0].partition("=")
    return read_corpus(data, columns=columns | {role: name})


@pytest.mark.parametrize("form", WRITTEN)
@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 0, 3, 1]])
def test_times_give_the_order_however_they_are_written(form, rows):
    data = table("abcd", created_at=WRITTEN[form]).iloc[rows]
    assert order(data) == order(data, turn="created_at") == "abcd"
    assert order(data.rename(columns={"created_at": "when"}), time="when") == "abcd"
    assert order(data, turn="") == "".join(data["text"])


def test_shuffled_dialogues_sort_as_pandas_does():
    random = np.random.default_rng(0)
    data = table(map(str, range(300)), dialogue=random.integers(20, size=300))
    data["sent_at"] = pd.to_datetime(random.permutation(300), unit="h").astype(str)
    expected = [
        r.sort_values("sent_at")["text"].tolist() for _, r in data.groupby("dialogue", sort=False)
    ]
    assert spoken(read_corpus(data)) == expected


def test_turns_of_one_minute_follow_the_direction_of_the_rows():
    times = [f"2024-05-01 10:0{minute}" for minute in (0, 0, 1, 5, 5)]
    data = table("abcde", dialogue=[1, 1, 1, 2, 2], timestamp=times)
    assert order(data) == "abc de"
    assert order(data[::-1]) == "de abc"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"turn": [2, 1, 3], "timestamp": [1e9, 2e9, 3e9]}, "bac"),
        ({"turn": ["f3", "9c", "a1"], "timestamp": [3e9, 2e9, 1e9]}, "cba"),
        ({"timestamp": ["2024-05-02", "N/A", "2024-05-03"]}, "abc"),
        ({"timestamp": [None] * 3}, "abc"),
        ({"time": ["morning", "noon", "evening"]}, "abc"),
        ({"time": ["23:58", "23:59", "00:01"]}, "abc"),
        ({"time": ["12:58:00", "1:01:00", "1:02:00"]}, "abc"),
        (
            {"date": ["2024-05-02", "2024-05-01", "2024-05-01"], "time": ["8:00", "9:00", "7:00"]},
            "cba",
        ),
        ({"date": ["01/02/2024", "02/01/2024", "03/01/2024"]}, "abc"),
        ({"date": ["03/01/2024", "02/01/2024", "01/02/2024"]}, "cba"),
        ({"start": ["0:20", "0:01", "0:10"], "end": ["0:25", "0:05", "0:15"]}, "bca"),
        ({"start": [1.0, 0.2, 0.5], "end": [3, 4, 2]}, "abc"),
        ({"turn": ["1.10", "1.9", "1.1"]}, "cba"),
        ({"turn": ["1.9", "1.10", "2.1"]}, "abc"),
        ({"turn": ["0.5", "0.75", "0.8"]}, "abc"),
        ({"turn": ["12.3", "0.75", "0.8"]}, "bca"),
    ],
)
def test_what_decides_the_order(columns, expected):
    assert order(table("abc", **columns)) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"date": ["02/01/2024", "01/03/2024", "03/01/2024"]}, "day or the month first"),
        ({"timestamp": ["2024-05-02", "soon", "2024-05-01"]}, "row 2: 'soon' is not a time"),
        ({"time": [2.5, 0.8, 4.0]}, "a moment or a length"),
    ],
)
def test_an_unclear_time_is_refused_with_advice_that_works(columns, message):
    with pytest.raises(InputError, match=message):
        read_corpus(data := table("abc", **columns))
    assert len(following_the_advice(data)) == 3


def test_a_mapped_order_is_never_ignored_in_silence(caplog):
    with pytest.raises(InputError, match="'2024-13-45 10:00' is not a time"):
        order(table("ab", at=["2024-13-45 10:00", "2024-13-44 10:00"]), turn="at")
    order(table("ab", at=["f3", "9c"]), turn="at")
    assert "'at' are not numbers or times" in caplog.text


SCENES = table("abcdef", turn=[1, 2] * 3, Part=[1, 1, 1, 1, 2, 2], Scene=[1, 1, 2, 2, 1, 1])


@pytest.mark.parametrize("key", ["Part,scene", ["Part", "Scene"]])
def test_a_dialogue_key_of_several_columns(key):
    corpus = read_corpus(SCENES, columns={"dialogue": key})
    assert spoken(corpus, "dialogue") == [["1-1"] * 2, ["1-2"] * 2, ["2-1"] * 2]


@pytest.mark.parametrize("columns", [{}, {"dialogue": "Scene"}])
def test_the_advice_names_the_whole_key(columns):
    corpus = following_the_advice(SCENES.drop(columns="dialogue"), **columns)
    assert list(map("".join, spoken(corpus))) == ["ab", "cd", "ef"]


def test_the_advice_names_the_likely_column_and_no_measure():
    data = pd.DataFrame(
        {"text": list("abcd"), "confidence": [0.9, 0.9, 0.8, 0.8], "n": [0.5] * 3 + [1.5]}
    )
    assert spoken(read_corpus(data), "speaker") == [[""] * 4]
    data = data.assign(dialogue=[1, 1, 2, 2], topic=list("xxyy"), **{"Said by": list("ABAB")})
    assert spoken(following_the_advice(data), "speaker") == [["A", "B"]] * 2


def test_a_loose_name_is_not_trusted_against_the_values():
    data = table("abcd", dialogue=[1, 1, 2, 2]).drop(columns="speaker")
    assert set(read_corpus(data.assign(**{"from": [0.5, 1.5] * 2})).turns["speaker"]) == {""}
    data = data.assign(user_id=[7, 7, 8, 8], direction=["in", "out"] * 2)
    assert spoken(following_the_advice(data), "speaker") == [["in", "out"]] * 2
