import numpy as np
import pandas as pd
import pytest
from toy import QUICK, toy_table

import erc_graph as eg

TABLE = toy_table(40, audio=True)
TURNS = [{"speaker": "Ann", "text": "it is wonderful"}, {"speaker": "Bo", "text": "it is furious"}]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    eg.train(TABLE, folder / "run", store=folder / "store", **QUICK)
    return folder / "run"


@pytest.fixture
def predictor(run):
    return eg.load(run, device="cpu")


def probabilities(predictions):
    return np.array([list(turn["probabilities"].values()) for turn in predictions])


def test_turns_may_lack_a_modality_and_that_is_said_once(predictor, caplog):
    for _ in range(2):
        predictions = predictor.predict(TURNS)
    assert [turn["label"] for turn in predictions] == ["joy", "anger"]
    assert list(predictions[0]["probabilities"]) == ["anger", "joy", "neutral"]
    np.testing.assert_allclose(probabilities(predictions).sum(1), 1, atol=1e-6)
    assert caplog.text.count("have no audio") == 1
    assert predictor.predict([]) == []


def test_a_table_may_lack_one_only_if_asked(predictor):
    with pytest.raises(eg.InputError, match="no turn has audio"):
        predictor.predict(pd.DataFrame(TURNS))
    assert predictor.predict(pd.DataFrame(TURNS), allow_missing=True) == predictor.predict(TURNS)


def test_several_dialogues_stay_apart(predictor):
    dialogues = [TURNS * 3, TURNS[:1], TURNS]
    for together, turns in zip(predictor.predict(dialogues), dialogues, strict=True):
        alone = predictor.predict(turns)
        np.testing.assert_allclose(probabilities(together), probabilities(alone), atol=1e-5)


def test_interleaved_rows_keep_their_order(predictor):
    mixed = TABLE.iloc[np.argsort(TABLE.groupby("dialogue").cumcount(), kind="stable")]
    table = predictor.predict_table(mixed.assign(label="not a class"))
    assert list(table["text"]) == list(mixed["text"])
    expected = probabilities(predictor.predict(TABLE))[mixed.index]
    np.testing.assert_allclose(table[["p_anger", "p_joy", "p_neutral"]], expected, atol=1e-5)


def test_evaluation_recalls_what_the_run_held_out(predictor):
    assert predictor.evaluate(TABLE) == {"split": "test"} | predictor.metrics["test"]
    assert predictor.evaluate(TABLE, split="val") == {"split": "val"} | predictor.metrics["val"]
    assert predictor.evaluate(TABLE, split="all")["utterances"] == len(TABLE)
    held_out = predictor.predict_table(TABLE, split="test")
    assert set(held_out["dialogue"]) == set(predictor.run.splits["test"].values())

    new = toy_table(5, seed=1, audio=True)
    scores = predictor.evaluate(pd.concat([TABLE, new]))
    assert (scores["split"], scores["utterances"]) == ("unseen", len(new) + len(held_out))


def test_scores_follow_their_definitions(predictor):
    table = toy_table(30, seed=2, splits=True, audio=True)
    table.loc[::3, "label"] = "JOY"
    scores, rows = predictor.evaluate(table), predictor.predict_table(table, split="test")
    counts = pd.crosstab(rows["label"].str.lower(), rows["prediction"]).to_numpy()
    f1 = 200 * counts.diagonal() / (counts.sum(0) + counts.sum(1))
    assert scores["confusion_matrix"] == counts.tolist()
    assert list(scores["per_class_f1"].values()) == pytest.approx(f1)
    assert scores["macro_f1"] == pytest.approx(f1.mean())
    assert scores["weighted_f1"] == pytest.approx(np.average(f1, weights=counts.sum(1)))
    assert scores["accuracy"] == pytest.approx(100 * counts.trace() / counts.sum())


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"label": "bliss"}, {}, "unknown label 'bliss'"),
        ({"label": ""}, {}, "no turn has a label"),
        ({"audio": [np.ones(5)] * len(TABLE)}, {}, "5 wide"),
        ({"dialogue": "new"}, {"split": "val"}, "no dialogue is in the val split"),
        ({}, {"split": "holdout"}, "unknown split"),
    ],
)
def test_evaluation_refuses(predictor, change, options, message):
    with pytest.raises(eg.InputError, match=message):
        predictor.evaluate(TABLE.assign(**change), **options)


def test_the_runs_column_names_apply_where_they_exist():
    table = toy_table()
    own = table.rename(columns={"text": "Body", "dialogue": "Ticket"})
    trained = eg.train(own, columns={"text": "Body", "dialogue": "Ticket"}, **QUICK)
    expected = trained.predict(table)
    assert trained.predict(own) == expected
    assert trained.predict(table.rename(columns={"dialogue": "Ticket"})) == expected
