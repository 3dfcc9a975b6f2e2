"""Real footage through the default encoders and the command line."""

import shutil

import numpy as np
import pandas as pd
from clips import truncate

from erc_graph.cli import main
from erc_graph.features import ContextEncoder, VoiceEncoder, extract_features
from erc_graph.io import read_corpus


def train_and_predict(data, folder):
    run, out = folder / "run", folder / "predictions.csv"
    assert main(["train", str(data), "--out", str(run), "--epochs", "3"]) == 0
    assert main(["predict", str(run), str(data), "--out", str(out)]) == 0
    predictions = pd.read_csv(out)
    assert predictions["Utterance_ID"].tolist() == list(range(11))
    probabilities = predictions.loc[:, "prediction":].iloc[:, 1:]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-3)


def missing_rows(data):
    vectors = extract_features(read_corpus(data)).vectors
    return {m: np.flatnonzero(np.isnan(rows).any(1)).tolist() for m, rows in vectors.items()}


def test_from_mp4_to_predictions(real_data, tmp_path, monkeypatch, capsys):
    clips = real_data / "meld_clips"
    assert main(["extract", str(clips)]) == 0
    # In the sixth clip the speaker has her back to the camera.
    assert missing_rows(clips) == {"text": [], "audio": [], "visual": [5]}
    monkeypatch.setattr(ContextEncoder, "extract", None)
    monkeypatch.setattr(VoiceEncoder, "_encode", None)
    train_and_predict(clips, tmp_path / "whole")

    damaged = tmp_path / "clips"
    damaged.mkdir()
    for path in clips.iterdir():
        shutil.copyfile(path, damaged / path.name)
    truncate(damaged / "dia29_utt2.mp4")
    (damaged / "dia29_utt7.mp4").unlink()
    capsys.readouterr()
    train_and_predict(damaged, tmp_path / "damaged")
    summary = capsys.readouterr().err
    assert "lack audio, the file is truncated" in summary
    assert "lack visual, no clip" in summary
    assert missing_rows(damaged) == {"text": [], "audio": [2, 7], "visual": [2, 5, 7]}
