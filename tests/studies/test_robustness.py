import numpy as np
import pytest
from encoders import save_text_encoder
from sklearn.metrics import f1_score
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.studies.catalog.robustness import RATES, hidden_cells


@pytest.mark.parametrize("seed", range(5))
def test_the_missing_rate_is_gcnets(seed):
    present, before = np.ones((300, 3), bool), np.zeros((300, 3), bool)
    for rate in RATES:
        hidden = hidden_cells(present, rate, seed)
        left = (~hidden).sum(1)
        assert 1 - left.sum() / (300 * 3) == pytest.approx(min(rate, 2 / 3)) and left.min() >= 1
        assert np.ptp(hidden.mean(0)) < 0.12 and (hidden >= before).all()
        before = hidden
    present = np.random.default_rng(seed).random((300, 3)) < 0.6
    hidden = hidden_cells(present, 0.7, seed)
    assert not (hidden & ~present).any() and ((present & ~hidden).any(1) == present.any(1)).all()


@pytest.mark.parametrize("in_context", [False, True])
def test_its_scores_are_those_of_a_table_with_the_cells_emptied(tmp_path, trained, in_context):
    table, settings = toy_table(40, splits=True, audio=True), dict(QUICK)
    if in_context:
        settings["extractors"] = {"text": str(save_text_encoder(tmp_path / "encoder"))}
    found = eg.run_study("robustness", table, tmp_path, settings, seeds=1, variants="mmgcn-*")
    scores = found["robustness"].set_index("x")["test_weighted_f1"]
    assert len(trained) == 1 and scores[0.5] < scores[0]

    run, test = eg.train(table, config=settings), table[table["split"] == "test"]
    assert bool(run.context_encoder) == in_context
    for rate in (0.2, 0.5):
        text, audio = hidden_cells(np.ones((len(test), 2), bool), rate, 0).T
        sounds = [None if gone else x for x, gone in zip(test["audio"], audio, strict=True)]
        emptied = test.assign(text=test["text"].mask(text, ""), audio=sounds)
        guesses = run.predict_table(emptied)["prediction"]
        assert scores[rate] == pytest.approx(
            100 * f1_score(test["label"], guesses, average="weighted")
        )


def test_it_needs_two_modalities(tmp_path):
    with pytest.raises(eg.InputError, match="has only text"):
        eg.run_study("robustness", toy_table(), tmp_path, QUICK)
