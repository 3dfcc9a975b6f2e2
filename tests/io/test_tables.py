import csv
import json

import pandas as pd
import pytest
from corpus_files import as_csv, spoken, write
from hypothesis import given, settings
from hypothesis import strategies as st

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

HEADER = ["dialogue", "speaker", "text", "label"]
ROWS = [
    ["007", "Zoë", 'Well, "no"; really', "joy"],
    ["007", "NA", "null", "anger"],
    ["7", "李", "007", ""],
    ["7", "Bo", "two\nlines", "joy"],
]
TABLE = [HEADER, *ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LINES = "\n".join(map(json.dumps, RECORDS))

SAVED_AS = {
    "plain.csv": as_csv(TABLE),
    "bom.CSV": "\ufeff" + as_csv(TABLE, lineterminator="\n"),
    "semicolons.csv": as_csv(TABLE, delimiter=";"),
    "hint.csv": "sep=;\r\n" + as_csv(TABLE, delimiter=";"),
    "tabs.tsv": as_csv(TABLE, delimiter="\t"),
    "unicode.txt": as_csv(TABLE, delimiter="\t").encode("utf-16"),
    "title.csv": as_csv([["Dialogue", ""], ["Export, May"], [], *TABLE], delimiter=";"),
    "gaps.csv": as_csv([HEADER, [], ROWS[0], [""] * 4, *ROWS[1:], [" "]]),
    "margins.csv": as_csv([["", *row, ""] for row in TABLE]),
    "joined.csv": as_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "aliases.csv": as_csv([["Dialogue_ID", " SPEAKER", "Utterance", "emotion "], *ROWS]),
    "records.json": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"data": RECORDS}),
    "columns.json": pd.DataFrame(RECORDS).to_json(),
    "lines.jsonl": LINES.replace("\n", "\r\n\r\n"),
    "lines.json": LINES,
    "nested.json": json.dumps(
        [{"dialogue": "007", "turns": RECORDS[:2]}, {"dialogue": "7", "turns": RECORDS[2:]}]
    ),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_to_save_a_table_reads_alike(tmp_path, name):
    corpus = read_corpus(write(tmp_path / name, SAVED_AS[name]))
    assert corpus.turns[HEADER].to_numpy().tolist() == ROWS
    assert corpus.ptr.tolist() == [0, 2, 4]
    assert corpus.label_names == ["anger", "joy"]


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "I don’t know"),
        ("cp1252", "It costs £5"),
        ("cp1252", "Très bien, à bientôt"),
        ("cp1252", "¿Qué pasó? Mañana"),
        ("cp1250", "Příliš žluťoučký kůň"),
        ("cp1251", "Привет, как дела? Я очень рад тебя видеть, но мне пора идти домой."),
        ("gb18030", "我们今天下午去看电影，你也一起来吧。他说这个是不可能的。"),
        ("utf-16-le", "No mark here"),
        ("utf-32", "😢"),
    ],
)
def test_excels_own_encodings(tmp_path, encoding, text):
    path = write(tmp_path / "a.csv", as_csv([HEADER, [1, "Ann", text, "joy"]]).encode(encoding))
    assert spoken(read_corpus(path)) == [[text]]


@pytest.mark.parametrize("page", ["latin1", "cp1252"])
@pytest.mark.parametrize("text", ["It’s over…", "voilà", "😢", "Привет", "你好"])
def test_mojibake_is_mended_in_every_kind_of_input(tmp_path, text, page):
    broken = text.encode().decode(page, "ignore")
    if broken.encode(page) != text.encode():
        broken = text.encode().decode("latin1")
    for data in (
        write(tmp_path / "a.csv", f"speaker,text\nZoÃ«,{broken}"),
        write(tmp_path / "a.txt", f"ZoÃ«: {broken}"),
        write(tmp_path / "a.vtt", f"00:01.0 --> 00:02.0\nZoÃ«: {broken}"),
        [{"speaker": "ZoÃ«", "text": broken}],
    ):
        corpus = read_corpus(data)
        assert corpus.turns[["speaker", "text"]].to_numpy().tolist() == [["Zoë", text]]
        assert corpus.table["text"].tolist() == [text]


def test_sound_text_is_left_alone_and_half_an_emoji_is_replaced():
    texts = ["SÃO PAULO", "“É”", "não", "Всё", "&amp; ﬁ", "cut \ud83d"]
    assert spoken(read_corpus([{"text": t} for t in texts])) == [[*texts[:-1], "cut \ufffd"]]


def test_a_long_cell_a_lone_column_and_rows_without_their_empty_end(tmp_path):
    limit, long = csv.field_size_limit(), "word " * 40_000 + "end"
    assert spoken(read_corpus(write(tmp_path / "a.csv", f"text\n{long}\nyes, no"))) == [
        [long, "yes, no"]
    ]
    assert csv.field_size_limit() == limit
    path = write(tmp_path / "a.csv", "dialogue,speaker,text,label,note\n1,A,x\n1,B,y\n1,A,z,joy")
    assert spoken(read_corpus(path), "label") == [["", "", "joy"]]


def test_a_quote_in_unquoted_tsv_is_a_character(tmp_path):
    path = write(tmp_path / "a.tsv", 'speaker\ttext\nA\t"Hi" she said\nB\t"open\n')
    assert spoken(read_corpus(path)) == [['"Hi" she said', '"open']]
    write(path, 'speaker\ttext\nA\t"Two turns\nB\tof one quote"')
    assert spoken(read_corpus(path)) == [['"Two turns', 'of one quote"']]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "speaker,text\n\nA,yes, no", "row 3: 3 cells under 2"),
        ("a.csv", 'speaker,text\nA,"open\nB,next', "row 2: .*close each quoted cell"),
        ("a.csv", "dialogue,speaker,text\n1,A,broken\nline", "row 3: only 1 of 3 cells"),
        ("a.csv", "speaker,text,label\nA,hello\nthere,joy", "row 2: only 2 of 3 cells.*line break"),
        ("a.csv", "dialogue,speaker,text\n1,A,x\nTotal,,", "row 3: no speaker and no text"),
        ("a.csv", "dialogue,speaker,text\n1,A,x\n,B,y", "row 3: the dialogue is empty"),
        ("a.csv", "speaker,text,text\nA,x,y", "two columns are named 'text'"),
        ("a.csv", "1,A,hello", "no header"),
        ("a.csv", "speaker,text\n", "no utterances"),
        ("a.csv", "", "empty"),
        ("a.xlsx", "speaker,text", "not an xlsx workbook"),
        ("a.xls", "", "cannot read this kind of file"),
        ("a.jsonl", '{"text": "x"}\n\n{"text": ', "line 3: not valid JSON"),
        ("a.json", '["hello"]', "row 1: 'hello' is not a turn"),
        ("a.json", '[{"text": "x", "speaker": {"a": 1}}]', "row 1: .*such as speaker.a"),
        ("a.json", "{}", "no utterances"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_corpus(write(tmp_path / name, content))


def test_a_folder_with_a_file_a_split(tmp_path):
    write(tmp_path / "train.csv", "dialogue,speaker,text\n1,A,a")
    write(tmp_path / "dev.jsonl", '{"Dialogue_ID": 1, "Speaker": "A", "Utterance": "b"}')
    write(tmp_path / "test.csv", "dialogue,speaker,text\n1,A,c")
    write(tmp_path / "test_predictions.csv", "dialogue,speaker,text\n1,A,d")
    corpus = read_corpus(tmp_path)
    assert spoken(corpus) == [["a"], ["b"], ["c"]]
    assert spoken(corpus, "split") == [["train"], ["val"], ["test"]]


def test_a_folder_of_unrelated_tables_is_ambiguous(tmp_path):
    for name in ("a.csv", "b.csv"):
        write(tmp_path / name, as_csv(TABLE))
    with pytest.raises(InputError, match=r"holds a\.csv, b\.csv"):
        read_corpus(tmp_path)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab ,;|\t\"\n\r'é李=", max_size=8), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_the_csv_module(tmp_path_factory, texts, separator):
    rows = [["speaker", "text"], *(["A", text] for text in texts)]
    path = write(tmp_path_factory.mktemp("csv") / "a.csv", as_csv(rows, delimiter=separator))
    assert spoken(read_corpus(path)) == [[text.strip() for text in texts]]
