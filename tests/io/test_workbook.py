import datetime
import re
from zipfile import ZipFile

import pytest
from corpus_files import spoken, write, zipped
from openpyxl import Workbook
from openpyxl.styles import Font

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

HEADER = ["dialogue", "speaker", "text", "label"]
MAY = [HEADER, [1, "Zoë", "007", "joy"], [1, "NA", "two\nlines", None]]


def workbook(path, edit=lambda book: None, **sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(path)
    return path


def as_excel_saves(path, **cells):
    """Put XML in place of cells, since openpyxl cannot save a formula's value."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    xml = members[part := "xl/worksheets/sheet2.xml"].decode()
    for address, (kind, formula, value) in cells.items():
        cell = f'<c r="{address}" t="{kind}"><f>{formula}</f><v>{value}</v></c>'
        xml = re.sub(f'<c r="{address}".*?</c>', cell, xml)
    return write(path, zipped(members | {part: xml}))


def test_the_sheet_that_holds_turns_is_found(tmp_path):
    legend = [["label", "meaning"], ["text", "what was said"]]
    path = workbook(tmp_path / "a.xlsx", notes=legend, data=[["Title"], [], *MAY])
    corpus = read_corpus(path)
    assert corpus.turns[HEADER].to_numpy().tolist() == [
        ["1", "Zoë", "007", "joy"],
        ["1", "NA", "two\nlines", ""],
    ]
    assert corpus.table["dialogue"].map(repr).tolist() == ["1", "1"]
    assert corpus.place(0) == f"{path}, row 4"


def test_every_sheet_with_turns_is_read(tmp_path):
    path, june = tmp_path / "a.xlsx", [["Utterance", "Dialogue_ID", "Speaker"], ["x", 2, "A"]]
    corpus = read_corpus(workbook(path, May=MAY, June=june, July=[HEADER]))
    assert spoken(corpus) == [["007", "two\nlines"], ["x"]]
    assert corpus.place(2) == f"{path}, row 2 of sheet 'June'"
    corpus = read_corpus(workbook(path, Train=MAY, Dev=MAY))
    assert spoken(corpus, "split") == [["train"] * 2, ["val"] * 2]
    call = [row[1:] for row in MAY]
    assert spoken(read_corpus(workbook(path, a=call, b=call)), "dialogue") == [["a"] * 2, ["b"] * 2]


def test_sheets_that_share_ids_are_refused_with_advice_that_works(tmp_path):
    with pytest.raises(InputError, match=r"sheets a, b all hold turns.*hide"):
        read_corpus(workbook(tmp_path / "a.xlsx", a=MAY, b=MAY))

    def hide(book):
        book["b"].sheet_state = "hidden"

    assert len(read_corpus(workbook(tmp_path / "a.xlsx", hide, a=MAY, b=MAY))) == 2


def test_merged_cells_fill_their_rows_and_make_no_turn(tmp_path):
    def merge(book):
        for cells in ("A1:D1", "A3:A6", "B3:B5", "C4:C5", "D3:D5"):
            book["a"].merge_cells(cells)

    rows = [["Calls"], HEADER, [1, "A", "x", "joy"], [None, None, "y"], [], [None, "B", "z"]]
    corpus = read_corpus(workbook(tmp_path / "a.xlsx", merge, a=rows))
    assert corpus.turns[HEADER].to_numpy().tolist() == [
        ["1", "A", "x", "joy"],
        ["1", "A", "y", "joy"],
        ["1", "B", "z", ""],
    ]


def test_text_that_was_taken_for_a_formula_or_number_stays_text(tmp_path):
    rows = [HEADER, [1, "A", "=) hi"], [1.0, "B", 42], [1, "A", "#N/A"], [1, "B", "a_x000D_\nb"]]
    path = workbook(tmp_path / "a.xlsx", a=[*rows, [1, "A", "?"]])
    as_excel_saves(path, C6=("e", "-not good", "#NAME?"))
    assert spoken(read_corpus(path)) == [["=) hi", "42", "#N/A", "a\r\nb", "-not good"]]


def test_a_formula_stands_for_its_value_even_an_empty_one(tmp_path, caplog):
    path = as_excel_saves(
        workbook(tmp_path / "a.xlsx", a=[HEADER, *[[1, "A", "x", "?"]] * 4]),
        D2=("str", "LOWER(E2)", "joy"),
        D3=("str", "LOWER(E3)", ""),
        D4=("e", "VLOOKUP(E4,F:G,2)", "#N/A"),
        D5=("e", "GUESS(C5)", "#NAME?"),
        C5=("e", "Gone!A1", "#REF!"),
    )
    corpus = read_corpus(path)
    assert spoken(corpus, "label") == [["joy", "", "", ""]]
    assert spoken(corpus) == [["x", "x", "x", ""]]
    assert "D4, C5, D5" in caplog.text


def test_dates_and_times_in_cells_give_the_order(tmp_path):
    day, clock = datetime.date, datetime.time
    rows = [[day(2024, 5, 2), clock(8), "c"], [day(2024, 5, 1), clock(9), "a"]]
    rows = [["Date", "Time", "text"], *rows, [day(2024, 5, 1), clock(23), "b"]]
    assert spoken(read_corpus(workbook(tmp_path / "a.xlsx", a=rows))) == [["a", "b", "c"]]


def test_styles_do_not_count_towards_the_size_and_values_do(tmp_path):
    def style(book):
        book["a"]["XFD1048576"].font = Font(bold=True)

    def stray(book):
        book["a"]["XFD1048576"] = "x"

    assert len(read_corpus(workbook(tmp_path / "a.xlsx", style, a=MAY))) == 2
    with pytest.raises(InputError, match=r"row 1,048,576 and column 16,384.*limit is 20,000,000"):
        read_corpus(workbook(tmp_path / "a.xlsx", stray, a=MAY))
