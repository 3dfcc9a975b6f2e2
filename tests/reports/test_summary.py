import numpy as np
import pandas as pd
import pytest
from toy import QUICK, WORDS, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.reports.conversations import Conversations
from erc_graph.reports.summary import summary_table
from erc_graph.targets import Classification

NAMES, VALENCE = list(WORDS), [-1, 1, 0]


def summary(**dialogues):
    """Each turn is its speaker and the first letter of its certain label."""
    rows = [(name, *turn) for name, turns in dialogues.items() for turn in turns.split()]
    corpus = eg.read_corpus(pd.DataFrame(rows, columns=["dialogue", "speaker", "text"]))
    probabilities = np.eye(3)[["ajn".index(row[2]) for row in rows]]
    return summary_table(Conversations(corpus, probabilities, Classification(NAMES)), VALENCE)


def test_the_worst_come_first_and_how_it_ended_counts_most():
    table = summary(calm="An Bn An", mended="Aa Bn Aa Aj", lone="Aa", soured="Bn Aj Aa Bn Aa")
    assert table["dialogue"].tolist() == [*["soured"] * 2, "lone", *["mended"] * 2, *["calm"] * 2]
    assert table.iloc[0].to_dict() == {
        "dialogue": "soured",
        "speaker": "A",
        "concern": round(100 * (2 + 3) / (1 + 2 + 3 + 1), 1),
        "turns": 3,
        "began": "joy",
        "ended": "anger",
        "turned_at": 3,
        "turned_to": "anger",
        "turning_text": "a",
        "share_anger": 0.6667,
        "share_joy": 0.3333,
        "share_neutral": 0,
    }


@pytest.mark.parametrize(
    ("labels", "turn"),
    [("nnnn", None), ("a", None), ("nnannaaaa", 6), ("aaannjjj", 4), ("nnnnannnn", None)],
)
def test_the_turn_where_it_turned(labels, turn):
    (found,) = summary(d=" ".join(f"A{label}" for label in labels))["turned_at"]
    assert found is pd.NA if turn is None else found == turn


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    eg.train(toy_table(), folder := tmp_path_factory.mktemp("summary") / "run", QUICK)
    return folder


def test_the_command_agrees_with_pandas_on_the_predictions(run, tmp_path):
    table = toy_table(seed=1).assign(turn=lambda t: t.groupby("dialogue").cumcount())
    table.sample(frac=1, random_state=0).to_csv(data := tmp_path / "a.csv", index=False)
    assert main(["summarize", str(run), str(data), "--out", str(tmp_path / "s.xlsx")]) == 0
    found = pd.read_excel(tmp_path / "s.xlsx").set_index(["dialogue", "speaker"])
    worst = found.groupby("dialogue", sort=False)["concern"].max()
    assert worst.is_monotonic_decreasing
    predicted = eg.load(run).predict_table(table).groupby(["dialogue", "speaker"])["prediction"]
    expected = predicted.agg(began="first", ended="last", turns="size")
    assert found.sort_index()[list(expected)].equals(expected)
    shares = predicted.value_counts(normalize=True).unstack(fill_value=0)
    np.testing.assert_allclose(found.sort_index().filter(like="share_"), shares, atol=1e-4)
    assert eg.summarize(run, table, bad="joy")["share_joy"].iat[0] > 0.6


def test_unknown_labels_must_be_told():
    table = toy_table().replace({"anger": "red", "joy": "green"})
    run = eg.train(table, config=QUICK)
    with pytest.raises(eg.InputError, match=r"none of the labels .* is known to be bad.*--bad"):
        eg.summarize(run, table)
    assert eg.summarize(run, table, bad=["red"])["share_red"].iat[0] > 0.6
