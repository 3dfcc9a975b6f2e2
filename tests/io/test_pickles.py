import os
import pickle
from collections import OrderedDict, defaultdict

import numpy as np
import pytest
from corpus_files import spoken, write

import erc_graph as eg
from erc_graph.config import Config
from erc_graph.data import prepare
from erc_graph.errors import InputError
from erc_graph.io import read_corpus
from erc_graph.io.unpickle import load_plain

KEYS = {
    "iemocap": ["Ses01F_impro01", "Ses02M_script01_1", "Ses05F_impro01"],
    "meld": [1038, 1039, 1153],
    "m3ed": ["a_1", "b_1", "c_1"],
}
SPEAKERS = {"iemocap": ["M", "F"], "meld": [[1, 0, 0], [0, 1, 0]], "m3ed": ["A", "B"]}
LABELS = {"iemocap": ["angry", "excited"], "meld": ["sadness", "joy"], "m3ed": ["disgust", "anger"]}
WIDTHS = {"T": 5, "t": 5, "A": 4, "V": 3}


def fields(corpus, layout):
    keys = KEYS[corpus]
    values = {
        "ids": ["u0", "u1"],
        "speakers": SPEAKERS[corpus],
        "labels": [3, np.int64(4)],
        "sentiments": [2, 1],
        "sentences": ["café", "b"],
    }
    made = {name: dict.fromkeys(keys, value) for name, value in values.items()}
    for name, width in WIDTHS.items():
        made[name] = {
            k: [np.full(width, ord(name) + i + t / 2) for t in (0, 1)] for i, k in enumerate(keys)
        }
    made |= {"train": set(keys[:2]), "test": keys[2:], "none": None}
    made |= {"first": keys[:1], "valid": keys[1:2]}
    return [made[name] for name in f"ids speakers labels {layout}".split()]


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("iemocap", "T A V sentences train test"),
        ("meld", "T A V sentences train test sentiments"),
        ("meld", "T A V sentences train test none"),
        ("meld", "T A sentences train test sentiments"),
        ("iemocap", "T t t t A V sentences train test"),
        ("meld", "T t t t A V sentences train test none"),
        ("meld", "sentiments T t t t A V sentences train test sentiments"),
        ("m3ed", "T A V sentences first valid test"),
    ],
)
def test_every_layout(tmp_path, name, layout):
    corpus = read_corpus(write(tmp_path / "a.pkl", pickle.dumps(fields(name, layout))))
    assert corpus.name == name
    assert spoken(corpus, "label") == [LABELS[name]] * 3
    assert spoken(corpus) == [["café", "b"]] * 3
    assert all(first != second for first, second in spoken(corpus, "speaker"))
    middle = "train" if name == "iemocap" else "val"
    assert corpus.turns["split"].tolist()[::2] == ["train", middle, "test"]
    modalities = {"T": "text", "A": "audio", "V": "visual"}
    expected = {
        modality: np.tile(ord(code) + np.arange(6)[:, None] / 2, WIDTHS[code])
        for code, modality in modalities.items()
        if code in layout
    }
    np.testing.assert_equal(corpus.vectors, expected)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (4, [np.zeros(4)], "dialogue 'b_1': 1 audio vectors for 2 labels"),
        (4, [np.zeros(4), np.zeros(9)], "row 4: audio width '9', not 4"),
        (2, [0, 7], "row 4: m3ed has no label '7'"),
    ],
)
def test_a_faulty_dialogue_is_named(tmp_path, index, value, message):
    data = fields("m3ed", "T A V sentences first valid test")
    data[index]["b_1"] = value
    with pytest.raises(InputError, match=message):
        read_corpus(write(tmp_path / "a.pkl", pickle.dumps(data)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(fields("m3ed", "T A V sentences train valid test")), "both train and val"),
        (pickle.dumps({"a": 1}), "not a known layout"),
        (pickle.dumps(fields("m3ed", "T sentences train test")), "not a known layout"),
        (pickle.dumps(np.zeros(99))[:-50], "must be whole"),
        (pickle.dumps(np.zeros(2, "i4,O")), "array of type 'V"),
    ],
    ids=range(5),
)
def test_other_pickles_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write(tmp_path / "a.pkl", content))


def test_a_pickle_of_another_corpus_keeps_its_label_numbers(tmp_path):
    data = fields("meld", "T A V sentences test train")
    corpus = read_corpus(write(tmp_path / "a.pkl", pickle.dumps(data)))
    assert (corpus.name, corpus.label_names) == ("", ["3", "4"])


def read_fields(tmp_path, data, **options):
    return read_corpus(write(tmp_path / "a.pkl", pickle.dumps(data)), **options)


@pytest.mark.parametrize("name", ["iemocap", "meld"])
@pytest.mark.parametrize("held_out", ["valid test", "test valid"])
def test_three_splits_in_either_order_are_told_apart_and_named(tmp_path, caplog, name, held_out):
    corpus = read_fields(tmp_path, fields(name, f"T A V sentences first {held_out}"))
    assert corpus.turns["split"].tolist()[::2] == ["train", "val", "test"]
    assert f"the second (1 dialogues) is taken for {held_out[:3]}" in caplog.text


def test_continuous_labels_are_not_truncated(tmp_path):
    data = fields("iemocap", "T A V sentences train test")
    data[2] = {key: [0.6, np.float32(1.25)] for key in data[2]}
    with pytest.raises(InputError, match="continuous"):
        read_fields(tmp_path, data)
    assert read_fields(tmp_path, data, labels=False).table["label"].tolist() == [0.6, 1.25] * 3


def test_m3eds_zeros_are_missing_and_its_text_and_labels_are_read_as_any(tmp_path):
    data = fields("m3ed", "T A V sentences first valid test")
    data[2]["a_1"], data[5]["a_1"][1], data[6]["a_1"] = [-100, 0], np.zeros(3), ["It\x92s", "Ã©"]
    corpus = read_fields(tmp_path, data)
    assert np.isnan(corpus.vectors["visual"]).all(1).tolist() == [False, True, *[False] * 4]
    assert (spoken(corpus)[0], spoken(corpus, "label")[0]) == (["It’s", "é"], ["", "happy"])


def test_a_pickle_that_calls_a_function_is_refused(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="mkdir, which could run code"):
        read_corpus(write(tmp_path / "a.pkl", pickle.dumps([np.array([MakesFolder()])])))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("protocol", range(6))
def test_plain_values_load_as_pickle_loads_them(tmp_path, protocol):
    grid = np.arange(24.0).reshape(2, 3, 4)
    arrays = [grid, grid.T, grid.transpose(1, 0, 2), grid.astype(">i2"), np.zeros(0), grid > 3]
    others = [np.array(["é", "bc"]), np.array([[1], "a"], object), np.float32(1.5), np.str_("é")]
    data = [*arrays, *others, {1}, OrderedDict(a=1), defaultdict(list, a=[1])]
    loaded = load_plain(write(tmp_path / "a.pkl", pickle.dumps(data, protocol)))
    for ours, theirs in zip(loaded, data, strict=True):
        assert np.asarray(ours).tolist() == np.asarray(theirs).tolist()


def test_python_2_strings_and_arrays(tmp_path):
    # ["caf\xe9", np.array([1.5], "<f4")], spelt with Python 2's byte-string opcode U.
    content = (
        b"\x80\x02(U\x04caf\xe9cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b"
        b"\x87R(K\x01K\x01\x85cnumpy\ndtype\nU\x02f4K\x00K\x01\x87R(K\x03U\x01<NNNJ\xff\xff\xff\xff"
        b"J\xff\xff\xff\xffK\x00tb\x89U\x04\x00\x00\xc0?tbl."
    )
    text, array = load_plain(write(tmp_path / "a.pkl", content))
    assert (text, array.tolist()) == ("café", [1.5])


def test_a_pickle_gets_the_papers_model_unless_told_otherwise(tmp_path):
    content = pickle.dumps(fields("meld", "T A V sentences train test none"))
    data = prepare(write(tmp_path / "features.pkl", content))
    usual, ours = (data.resolve(Config(**given)) for given in ({}, {"paper": False}))
    assert (usual.paper, usual.focal_gamma, usual.model_options["direct"]) == (True, 2, False)
    assert (ours.focal_gamma, ours.model_options["direct"], ours.tune_decisions) == (0, True, True)


def test_m3net_gets_all_four_text_layers_and_other_models_the_first(tmp_path):
    layout = fields("meld", "T t t t A V sentences train test none")
    path, quick = write(tmp_path / "a.pkl", pickle.dumps(layout)), {"epochs": 1, "device": "cpu"}
    narrow = {"model_options": {"hidden_channels": 8}}
    data = prepare(path, quick | narrow)
    assert eg.train(data, model="sdt").model.in_channels["text"] == 5
    trained = eg.train(data, tmp_path / "run", model="m3net")
    assert (trained.model.in_channels["text"], trained.model.text_layers) == (20, 4)
    assert trained.run.scalers["text"].mean[::5].round().tolist() == [84, 116, 116, 116]
    assert eg.load(tmp_path / "run").predict(path, split="test") == trained.predict(
        path, split="test"
    )
    assert eg.train(data, model="m3net", model_options={"text_layers": 1}).model.text_layers == 1
    rows = eg.run_study("models", data, tmp_path / "out", seeds=1, variants="m3net,mmgcn")["models"]
    assert rows["test_weighted_f1"].notna().tolist() == [True, True]
