import io
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from corpus_files import write, zipped

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

NAN = np.nan
TURNS = [{"id": f"u{i}", "text": "x"} for i in (1, 2, 3)]
EXPECTED = np.array([[1.5, -2], [NAN, NAN], [3, NAN]], dtype=np.float32)


def audio(given, turns=TURNS):
    vectors = read_corpus(turns, vectors={"audio": given}).vectors["audio"]
    rows = vectors[np.arange(vectors.shape[0])]
    assert rows.dtype == np.float32
    return rows


def test_cells_may_hold_vectors():
    cells = [torch.tensor([1.5, -2], requires_grad=True), None, [3, None]]
    corpus = read_corpus([{"text": "x", "audio": cell} for cell in cells])
    np.testing.assert_equal(corpus.vectors["audio"], EXPECTED)
    assert list(corpus.table) == ["text"]
    assert "audio" not in corpus.turns


@pytest.mark.parametrize(
    ("cell", "message"),
    [([1], "width '1', and earlier ones 2"), ("a.wav", "not a list"), ([1, np.inf], "infinite")],
)
def test_a_bad_cell_is_named(cell, message):
    with pytest.raises(InputError, match=f"row 2: the audio vector .*{message}"):
        read_corpus([{"audio": [1, 2]}, {"audio": cell}])


def test_an_npy_file_stays_on_disk(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.zeros((3, 1000)))
    vectors = read_corpus(TURNS, vectors={"audio": path}).vectors["audio"]
    np.load(path, mmap_mode="r+")[1, :2] = 7, 8
    assert vectors[np.array([1])][0, :3].tolist() == [7, 8, 0]
    assert len(pickle.dumps(vectors)) < 1000
    np.load(path, mmap_mode="r+")[2, 0] = np.inf
    with pytest.raises(InputError, match=r"a\.npy, row 3: an infinite value"):
        vectors[np.array([2, 0])]


def test_an_array_that_the_user_mapped_gives_float32(tmp_path):
    np.save(tmp_path / "a.npy", EXPECTED.astype(np.float16))
    np.testing.assert_equal(audio(np.load(tmp_path / "a.npy", mmap_mode="r")), EXPECTED)


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": EXPECTED},
        {"keys": ["u3", "u1", "u9"], "x": [[3, NAN], [1.5, -2], [0, 0]]},
        {"u3": [3, NAN], "u1": [1.5, -2]},
    ],
)
def test_npz_layouts(tmp_path, arrays):
    np.savez(tmp_path / "a.npz", **arrays)
    np.testing.assert_equal(audio(tmp_path / "a.npz"), EXPECTED)


@pytest.mark.parametrize(
    "text",
    [
        "id,a,b\nu3,3,\nu1,1.5,-2",
        "\ufeffPitch;;\r\n\r\nID;a;b\r\nu3;3;NA\r\n;;\r\nu1;1,5;-2\r\n",
        "u3 3 nan\nu1  1.5 -2e0",
        "u3 3 nan\nu1 1,5 -2",
        "file\ta\tb\nclips/u3.wav\t3\t\nu1.WAV\t1.5\t-2",
        ",a,b,id,label\n0,3,,u3,1\n1,1.5,-2,u1,0",
        "id,0,1\nu3,3,\nu1,1.5,-2",
    ],
)
def test_keyed_tables(tmp_path, text, caplog):
    with caplog.at_level("INFO"):
        np.testing.assert_equal(audio(write(tmp_path / "a.csv", text)), EXPECTED)
    assert "vectors for 2 of 3 turns; none for u2" in caplog.text


def test_keys_that_restart_need_the_split(tmp_path):
    turns = [{"split": s, "dialogue": 0, "turn": 0, "text": "x"} for s in ("train", "dev")]
    table = pd.DataFrame(
        {"Utterance_ID": 0, "Dialogue_ID": 0, "split": ["valid", "train"], "a": [2, 1]}
    )
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert audio(tmp_path / "a.xlsx", turns).tolist() == [[1], [2]]
    with pytest.raises(InputError, match=r"row 2: the key 'dia0_utt0' .* fits several turns"):
        audio(write(tmp_path / "a.txt", "dia0_utt0 1 2"), turns)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u1,1,2\nu2,1", "row 2: '2' cells, but 3"),
        ("u1,1,2\nu1,3,4", "row 2: the key 'u1' occurs twice"),
        ("id,a\nu1,high", "row 2: 'high' in column 'a' is not a plain number"),
        ("id,a\nu1,1e99", "row 2: .* too large"),
        ("x1,1,2", "no key .* matches a turn"),
    ],
)
def test_bad_keyed_tables(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        audio(write(tmp_path / "a.csv", text))


def test_bad_arrays(tmp_path):
    with pytest.raises(InputError, match="2 vectors for 3 utterances"):
        audio(np.zeros((2, 4)))
    with pytest.raises(InputError, match=r"shape \[3\]"):
        audio(np.zeros(3))
    np.save(tmp_path / "a.npy", np.array([[{}]] * 3), allow_pickle=True)
    with pytest.raises(InputError, match="pickled objects"):
        audio(tmp_path / "a.npy")


def test_a_frame_is_read_as_its_csv_file_is():
    frame = pd.DataFrame({"id": ["u3", "u1"], "a": [3, 1.5], "b": [NAN, -2], "label": [0, 1]})
    for keyed in (frame, frame.set_index("id"), frame.set_index("id").rename_axis(None)):
        np.testing.assert_equal(audio(keyed), EXPECTED)
    in_order = pd.DataFrame(EXPECTED, [7, 3, 5], ["a", "b"])
    np.testing.assert_equal(audio(in_order), EXPECTED)
    for given, names in [(in_order, ["a", "b"]), (pd.DataFrame(EXPECTED), [])]:
        assert read_corpus(TURNS, vectors={"audio": given}).vector_names == {"audio": names}


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("first", [0, 1])
def test_pandas_index_counts_rows_and_is_not_an_id(tmp_path, header, first):
    turns = [{"id": i + first, "text": "x"} for i in range(3)]
    pd.DataFrame({"a": [5, 6, 7]}).iloc[[2, 0, 1]].to_csv(tmp_path / "a.csv", header=header)
    assert audio(tmp_path / "a.csv", turns).tolist() == [[5], [6], [7]]


def test_a_nameless_column_that_fits_neither_rows_nor_ids_is_refused(tmp_path):
    turns = [{"id": i, "text": "x"} for i in (1, 2, 3)]
    with pytest.raises(InputError, match="first column has no name"):
        audio(write(tmp_path / "a.csv", ",a\n1,5\n2,6"), turns)
    np.testing.assert_equal(
        audio(write(tmp_path / "a.csv", "id,a\n1,5\n2,6"), turns), [[5], [6], [NAN]]
    )


@pytest.mark.parametrize("keys", [range(2), range(90, 190)])
def test_a_join_that_covers_almost_nothing_is_refused(keys):
    turns, frame = [{"id": i, "text": "x"} for i in range(100)], pd.DataFrame({"id": keys, "a": 1})
    with pytest.raises(InputError, match=r"match only \d+ of 100 turns"):
        audio(frame, turns)
    assert np.isnan(audio(frame.set_index("id").reindex(range(100)), turns)).sum() >= 90


def test_an_array_is_not_allocated_on_its_own_claim(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(claim := io.BytesIO(), header)
    with pytest.raises(InputError, match=r"claims the shape \[1000000, 1000000\]"):
        audio(write(tmp_path / "a.npz", zipped({"x.npy": claim.getvalue()})))
    with pytest.raises(InputError, match="damaged"):
        audio(write(tmp_path / "a.npy", claim.getvalue()))
    with pytest.raises(InputError, match="limit in memory is 2,147,483,648"):
        read_corpus([{"audio": np.zeros(10**6)}, *[{"audio": None}] * 3000])
