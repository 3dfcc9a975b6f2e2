import hashlib
import json

import numpy as np
import pytest
from corpus_files import dailydialog_archive, dailydialog_members, spoken, write, write_meld

from erc_graph.errors import InputError
from erc_graph.io import read_corpus
from erc_graph.io.readers import corpus_reader


def split_sizes(corpus):
    return [(corpus.turns["split"] == split).sum() for split in ("train", "val", "test")]


def test_real_meld(real_data):
    corpus = read_corpus(real_data / "meld")
    assert (corpus.name, split_sizes(corpus)) == ("meld", [9989, 1109, 2610])
    assert (len(corpus.ptr) - 1, (np.diff(corpus.ptr) == 1).sum()) == (1432, 88)
    missing = {modality: np.isnan(v).all(1).sum() for modality, v in corpus.vectors.items()}
    assert missing == {"audio": 2, "visual": 379 + 1 + 89}
    assert np.nanmax(corpus.vectors["visual"]) > 100

    lines = (real_data / "meld" / "visual" / "test.txt").read_text().splitlines()
    rows = {key: values for key, *values in map(str.split, lines)}
    last = corpus.table.iloc[-1]
    expected = np.float32(rows[f"dia{last['Dialogue_ID']}_utt{last['Utterance_ID']}"])
    np.testing.assert_allclose(corpus.vectors["visual"][-1], expected, rtol=1e-6)


def test_real_meld_clips(real_data):
    turns = read_corpus(real_data / "meld_clips").turns
    assert turns["video"].tolist() == [
        f"{real_data}/meld_clips/dia29_utt{i}.mp4" for i in range(11)
    ]


def test_real_emorynlp_in_both_layouts(real_data):
    corpus = read_corpus(real_data / "emorynlp")
    assert (corpus.name, split_sizes(corpus)) == ("emorynlp", [9934, 1344, 1328])
    official = read_corpus(real_data / "emorynlp" / "emotion-detection-dev.json")
    flat = read_corpus(real_data / "emorynlp" / "dev_data.json")
    for column in ("speaker", "text", "label"):
        assert spoken(official, column) == spoken(flat, column)


def test_checksums_are_those_of_the_real_files(real_data):
    held = [*real_data.glob("meld/*.csv"), *real_data.glob("emorynlp/emotion-*.json")]
    assert len(held) == 4
    for file in held:
        assert (
            hashlib.sha256(file.read_bytes()).hexdigest()
            == corpus_reader(file.parent.name).checksums[file.name]
        )


def test_meld_joins_clips_and_features_within_each_split(tmp_path, caplog):
    write_meld(tmp_path)
    clips = ["train_splits/dia0_utt0.mp4", "dev/dev_splits_complete/dia0_utt2.mp4"]
    for name in [*clips, "train_splits/dia9_utt9.mp4", "train_splits/._dia0_utt2.mp4"]:
        write(tmp_path / name, "")
    for value, split in enumerate(["train", "dev", "test"], 1):
        write(tmp_path / "visual" / f"{split}.txt", f"dia1_utt0 {value} nan\ndia0_utt0 0 0")
    corpus = read_corpus(tmp_path)
    first, second = (str(tmp_path / clip) for clip in clips)
    assert corpus.turns["video"].tolist() == [first, "", "", "", second, "", "", "", ""]
    assert corpus.turns["audio"].equals(corpus.turns["video"])
    assert "start" not in corpus.turns
    assert "no clip for dia0_utt2, dia1_utt0" in caplog.text
    assert "no row for the clips dia9_utt9" in caplog.text
    expected = np.full((9, 2), np.nan)
    expected[2::3, 0] = 1, 2, 3
    np.testing.assert_equal(corpus.vectors["visual"], expected)
    assert spoken(corpus)[::2] == [[f"It’s {split}", "No"] for split in ("train", "dev", "test")]

    write(tmp_path / "visual" / "test.txt", "dia1_utt0 1 2 3")
    with pytest.raises(InputError, match="train 2, val 2, test 3"):
        read_corpus(tmp_path)


def test_meld_sentiments(tmp_path):
    corpus = read_corpus(write_meld(tmp_path), columns={"label": "Sentiment"})
    assert corpus.label_names == ["negative", "neutral", "positive"]


@pytest.mark.parametrize("unpacked", [False, True])
def test_dailydialog(tmp_path, unpacked):
    if unpacked:
        for part in ("train", "validation", "test"):
            for name, text in dailydialog_members(part).items():
                write(tmp_path / name, text)
    else:
        write(tmp_path / "ijcnlp_dailydialog.zip", dailydialog_archive())
    corpus = read_corpus(tmp_path)
    assert (corpus.name, split_sizes(corpus)) == ("dailydialog", [4, 4, 4])
    assert spoken(corpus)[2:4] == [["Hi .", "validation !", "Bye"], ["Oh"]]
    assert spoken(corpus, "speaker")[0] == ["A", "B", "A"]
    assert spoken(corpus, "label")[:2] == [["neutral", "happiness", "neutral"], ["surprise"]]


def test_dailydialog_with_too_few_emotions(tmp_path):
    with pytest.raises(InputError, match=r"dialogues_train\.txt, row 1: 3 turns need"):
        read_corpus(write(tmp_path / "a.zip", dailydialog_archive(emotions="0 4\n6")))


def test_iemocap_four_and_six_way(tmp_path):
    turns = [("F000", 1, "exc"), ("F001", 10, "xxx"), ("M000", 2, "fru"), ("M001", 11, "neu")]
    for number in (1, 5):
        session, name = tmp_path / f"Session{number}", f"Ses0{number}F_impro01"
        ratings = [
            f"[{t}.0000 - {t}.5000]\t{name}_{key}\t{code}\t[2.5, 2.5, 2.5]\nC-E2:\tNeutral;\t()\n"
            for key, t, code in turns
        ]
        texts = [f"{name}_{key} [{t:03}.0000-{t:03}.5000]: at {t}" for key, t, _ in turns]
        write(session / f"dialog/EmoEvaluation/{name}.txt", "\n".join(["% header", *ratings]))
        write(session / f"dialog/EmoEvaluation/._{name}.txt", b"\0\5")
        write(session / f"dialog/transcriptions/{name}.txt", "\r\n".join([*texts, "M: Hm."]))
        clip = write(session / f"sentences/wav/{name}/{name}_M000.wav", "")
    six = read_corpus(tmp_path)
    assert (six.name, split_sizes(six)) == ("iemocap", [4, 0, 4])
    assert spoken(six)[1] == ["at 1", "at 2", "at 10", "at 11"]
    assert spoken(six, "speaker")[1] == ["F", "M", "F", "M"]
    assert spoken(six, "label")[1] == ["excited", "frustrated", "", "neutral"]
    assert spoken(six, "audio")[1] == ["", str(clip), "", ""]
    assert "start" not in six.turns
    four = read_corpus(tmp_path, iemocap_classes=4)
    assert four.label_names == ["happy", "sad", "neutral", "angry"]
    assert spoken(four, "label")[1] == ["happy", "", "", "neutral"]
    assert read_corpus(tmp_path, label_names=four.label_names).turns.equals(four.turns)
    rated = read_corpus(tmp_path, task="regression")
    assert rated.label_names == ["valence", "arousal", "dominance"]
    assert set(rated.turns["label"]) == {"2.5, 2.5, 2.5"}
    assert set(six.table["session"]) == {"Session1", "Session5"} and "valence" not in six.table


@pytest.fixture
def m3ed(tmp_path):
    rng = np.random.default_rng(0)
    turn = {"Text": "你好", "Speaker": "A", "EmoAnnotation": {"final_main_emo": "Happy"}}
    annotation = {
        f"s{s}": {
            f"s{s}_{d}": {"Dialog": {f"s{s}_{d}_{t}": turn for t in range(rng.integers(2, 6))}}
            for d in range(rng.integers(14, 22))
        }
        for s in range(56)
    }
    return write(tmp_path / "annotation.json", json.dumps(annotation))


def test_m3ed_official_split(m3ed):
    for split, numbers in {"train": range(2, 56), "val": [1], "test": [0]}.items():
        names = "\n".join(f"s{number}" for number in numbers)
        write(m3ed.parent / "splitInfo" / f"movie_list_{split}.txt", names)
    corpus = read_corpus(m3ed.parent)
    assert (corpus.name, corpus.label_names[0], set(corpus.turns["label"])) == (
        "m3ed",
        "happy",
        {"happy"},
    )
    series = corpus.table.groupby(corpus.turns["split"])["series"].agg(set)
    assert (series["test"], series["val"], len(series["train"])) == ({"s0"}, {"s1"}, 54)


def test_m3ed_split_with_every_series_in_train(m3ed):
    corpus = read_corpus(m3ed, m3ed_split="within-series")
    series = corpus.table.groupby(corpus.turns["split"])["series"].nunique()
    assert series.to_dict() == {"train": 56, "val": 10, "test": 20}
    np.testing.assert_allclose(
        np.divide(split_sizes(corpus), len(corpus)), [0.7, 0.1, 0.2], atol=0.005
    )
    assert corpus.turns.groupby("dialogue")["split"].nunique().max() == 1
