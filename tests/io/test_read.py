import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from corpus_files import spoken, write
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from erc_graph.errors import InputError
from erc_graph.io import read_corpus


def frame(**columns):
    length = len(next(iter(columns.values())))
    return pd.DataFrame({"text": list("abcdefgh"[:length])} | columns)


def test_reading_needs_no_torch():
    code = "import sys, erc_graph.io as io; io.read_corpus('sample'); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["10", "2", "1"], "cba"),
        ([10.0, 2.0, 1.5], "cba"),
        (["u10", "U2", "u1"], "cba"),
        ([f"{10**18 + i}" for i in (2, 0, 1)], "bca"),
        (["M000", "F000", "M001"], "abc"),
    ],
)
def test_turn_ids_order_a_dialogue_and_rows_stay_put(ids, expected):
    corpus = read_corpus(frame(turn=ids))
    assert spoken(corpus) == [list(expected)]
    assert corpus.table["text"].tolist() == ["a", "b", "c"]


def test_shuffled_rows_group_as_a_dict_does():
    rng = np.random.default_rng(0)
    rows = [(s, d, t) for s in ("train", "test") for d in range(12) for t in range(d + 1)]
    rows = [rows[i] for i in rng.permutation(len(rows))]
    expected = {}
    for row in rows:
        expected.setdefault(row[:2], []).append(row)
    table = pd.DataFrame(rows, columns=["split", "dialogue", "turn"]).assign(speaker="A")
    corpus = read_corpus(table.assign(text=list(map(str, rows))))
    assert spoken(corpus) == [list(map(str, sorted(turns))) for turns in expected.values()]


def test_ids_and_labels_from_a_float_column_are_whole():
    corpus = read_corpus(frame(dialogue=["1", "1.0", 1.0], label=[10.0, np.nan, 2.0]))
    assert corpus.label_names == ["2", "10"]
    assert spoken(corpus, "label") == [["10", "", "2"]]


def test_names_that_differ_in_case_or_spaces_are_one():
    names = ["Very Happy", " very  happy", "Very Happy", "Sad"]
    corpus = read_corpus(frame(label=names, speaker=names))
    assert corpus.label_names == ["Sad", "Very Happy"]
    assert corpus.turns["speaker"].tolist() == [*["Very Happy"] * 3, "Sad"]


@pytest.mark.parametrize("twice", [False, True])
def test_labels_map_onto_a_runs(tmp_path, twice):
    data = write(tmp_path / "a.csv", "text,label\na,JOY\n\nb,\nc,rage\nd,rage")
    data = read_corpus(data) if twice else data
    corpus = read_corpus(data, label_names=["Rage", "joy", "fear"])
    assert corpus.turns["label"].tolist() == ["joy", "", "Rage", "Rage"]
    assert corpus.label_names == ["Rage", "joy", "fear"]
    with pytest.raises(InputError, match=r"a\.csv, row 5: unknown label 'rage'"):
        read_corpus(data, label_names=["joy"])
    assert set(read_corpus(data, label_names=["joy"], labels=False).turns["label"]) == {""}


def test_a_mapping_names_other_columns_and_frees_ours():
    table = pd.DataFrame({"Scene": [1, 2], "Who": ["A", "B"], "Dialogue": ["x", "y"]})
    corpus = read_corpus(table, columns={"dialogue": "scene", "speaker": "Who", "text": "Dialogue"})
    assert spoken(corpus) == [["x"], ["y"]]


def test_turns_and_dialogues_as_lists():
    turns = [{"text": "a", "topic": 1}, {"Text": "b", "topic": 1}, {"text": "c", "topic": 2}]
    assert spoken(read_corpus(turns)) == [["a", "b", "c"]]
    assert spoken(read_corpus([turns[:2], turns[2:]])) == [["a", "b"], ["c"]]
    assert spoken(read_corpus(turns[0])) == [["a"]]


def test_a_frame_is_left_alone_and_its_named_index_is_a_column():
    table = frame(dialogue=[1, 2], speaker=["A", "B"]).set_index("dialogue")
    before = table.copy()
    assert spoken(read_corpus(table)) == [["a"], ["b"]]
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (frame(scene=[1, 1, 2]), {}, "no dialogue column; if it is one of scene"),
        (frame(turn=[0, 1, 0]), {}, "row 3: turn '0' occurs twice"),
        (frame(turn=[0, None]), {}, "row 2: the turn id is empty"),
        (frame(split=["train", "fold1"]), {}, "row 2: unknown split 'fold1'"),
        (frame(split=["train", ""]), {}, "row 2: the split is empty"),
        (frame(emotion=["a"], labels=["b"]), {}, "could be any of the columns emotion, labels"),
        (frame(a=[1]), {"columns": {"label": "mood"}}, "no column 'mood' for label"),
        (frame(a=[1]), {"columns": {"mood": "a"}}, "cannot map mood"),
        (frame(a=[1]), {"recording": "absent.wav"}, "no such recording"),
        (frame(a=[1]), {"iemocap_classes": 5}, "choose 4 or 6"),
        (frame(audio=["a.wav", "a.wav"]), {}, "row 2: .* serves several turns"),
        (frame(audio=["a.wav"], start=[2], end=[1]), {}, "row 1: the end time '1' is before"),
        (frame(audio=["a.wav"], start=["soon"], end=[1]), {}, "'soon' is not a time"),
        ([{"speaker": "A"}], {}, "no text, audio or video column"),
        ([], {}, "no utterances"),
        (None, {}, "None is not a turn"),
        ("absent.csv", {}, "no such file or folder"),
        ("iemocap", {}, "give the path of your copy"),
    ],
)
def test_ambiguous_or_wrong_input_is_refused(data, options, message):
    with pytest.raises(InputError, match=message):
        read_corpus(data, **options)


def test_media_paths_start_at_the_table_and_times_take_any_usual_form(tmp_path):
    rows = "video;start;end\nclips\\a.mp4;1,5;01:02.5\nclips/a.mp4;1:00:00,250;4E+03\n;;\nb.mp4;;"
    turns = read_corpus(write(tmp_path / "a.csv", rows), columns={"dialogue": ""}).turns
    assert turns["video"].tolist() == [*[f"{tmp_path}/clips/a.mp4"] * 2, f"{tmp_path}/b.mp4"]
    np.testing.assert_equal(
        turns[["start", "end"]].values, [[1.5, 62.5], [3600.25, 4e3], [np.nan] * 2]
    )


def test_episode_times_do_not_cut_a_clip_a_turn():
    table = frame(video=["a.mp4", "b.mp4"], StartTime=[100, 200], EndTime=[101, 201])
    assert "start" not in read_corpus(table).turns


def test_the_sample_is_seeded_and_needs_context(caplog):
    with caplog.at_level("INFO"):
        corpus = read_corpus("sample")
    assert "synthetic" in caplog.text
    np.testing.assert_equal(corpus.vectors, read_corpus("sample").vectors)
    assert {len(set(cast)) for cast in spoken(corpus, "speaker")} == {2, 3, 4}
    assert all(0 < np.isnan(v).all(1).mean() < 0.1 for v in corpus.vectors.values())

    words = CountVectorizer().fit_transform(corpus.turns["text"]).toarray()
    history = words.astype(float)
    for row in np.setdiff1d(np.arange(len(corpus)), corpus.ptr):
        history[row] += 0.5 * history[row - 1]
    labels, split = corpus.turns["label"], corpus.turns["split"].to_numpy()

    def accuracy(x):
        model = LogisticRegression(max_iter=500).fit(x[split == "train"], labels[split == "train"])
        return model.score(x[split == "val"], labels[split == "val"])

    assert accuracy(history) - 0.2 > accuracy(words) > 0.5
