import codecs
import csv
import json

import numpy as np
import pytest
from corpus_files import as_csv, write
from openpyxl import load_workbook

from erc_graph.errors import InputError
from erc_graph.io import prediction_table, read_corpus, write_predictions

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "＝1"]
PLAIN = ["-1.5", "-2e-3", "007", "NA", "a\r=1", "é李"]
TEXTS = FORMULAS + PLAIN


@pytest.fixture
def result(tmp_path):
    rows = [["turn", "text", "=note"], *([-i, text, -i] for i, text in enumerate(TEXTS))]
    corpus = read_corpus(write(tmp_path / "in.csv", as_csv(rows)))
    return corpus, ["=x"] * len(TEXTS), np.tile([0.75, 0.25], (len(TEXTS), 1)), ["=x", "y"]


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_rows_keep_their_order_and_no_cell_is_a_formula(tmp_path, result, name, separator):
    write_predictions(*result, tmp_path / name)
    with (tmp_path / name).open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["turn", "text", "'=note", "prediction", "p_=x", "p_y"]
    assert [row[1] for row in rows] == [f"'{text}" for text in FORMULAS] + PLAIN
    assert rows[3][2:] == ["-3", "'=x", "0.75", "0.25"]


def test_a_workbook_holds_text_as_text(tmp_path, result):
    write_predictions(*result, tmp_path / "out.xlsx")
    sheet = load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n"}
    assert [cell.value for cell in sheet[2]] == ["0", "=1+1", "0", "=x", 0.75, 0.25]


def test_json_holds_text_unchanged(tmp_path, result):
    write_predictions(*result, tmp_path / "out.json")
    assert [row["text"] for row in json.loads((tmp_path / "out.json").read_bytes())] == TEXTS


def test_earlier_predictions_are_kept_under_other_names():
    corpus = read_corpus([{"text": "x", "Prediction": "old", "input_prediction": 1, "p_a": 0}])
    table = prediction_table(corpus, ["a"], np.ones((1, 1)), ["a"])
    assert table.iloc[0].to_dict() == {
        "text": "x",
        "input_input_Prediction": "old",
        "input_prediction": 1,
        "input_p_a": 0,
        "prediction": "a",
        "p_a": 1,
    }


def test_the_input_is_never_replaced(tmp_path, result):
    before = (tmp_path / "in.csv").read_bytes()
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(InputError, match="this is an input file"):
        write_predictions(*result, tmp_path / "link" / "in.csv")
    assert (tmp_path / "in.csv").read_bytes() == before


def test_a_failed_write_leaves_the_earlier_output(tmp_path):
    path = write(tmp_path / "out" / "a.xlsx", "earlier")
    with pytest.raises(InputError, match="cell cannot hold"):
        write_predictions(
            read_corpus([{"text": "x" * 40_000}]), ["a"], np.ones((1, 1)), ["a"], path
        )
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize(("text", "marked"), [("café", True), ("cafe", False)])
def test_excel_is_told_that_a_file_is_unicode(tmp_path, text, marked):
    corpus = read_corpus([{"text": text}])
    write_predictions(corpus, ["a"], np.ones((1, 1)), ["a"], tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(codecs.BOM_UTF8) == marked
    assert read_corpus(tmp_path / "a.csv").turns["text"].tolist() == [text]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".json", ".jsonl"])
def test_any_character_survives_each_format(tmp_path, suffix):
    texts = ["a\x1b[0mb", "a\r\nb", "_x000D_", "a\uffffb", "😢李", "a\x0bb"]
    turns = [{"text": text, "notes": ["cut \ud83d"]} for text in texts]
    corpus = read_corpus(write(tmp_path / "in.json", json.dumps(turns)))
    write_predictions(corpus, ["a"] * 6, np.ones((6, 1)), ["a"], path := tmp_path / f"a{suffix}")
    assert read_corpus(path).turns["text"].tolist() == texts
