import json
from pathlib import Path

import pandas as pd
import pytest
from corpus_files import spoken, write, zipped

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

CASES = Path(__file__).parent / "cases"
A, B = {"speaker": "A", "text": "hi"}, {"speaker": "B", "text": "yo"}
INSIDE = {
    "words": [{"text": "h", "speaker": "W", "start": 0}],
    "attachments": [{"text": "a file", "author": "C"}],
    "notes": [{"label": "x", "text": "h", "start": 0}],
    "segments": [{"text": "h"}],
}
LAYOUTS = {
    "lists inside turns": [A | INSIDE, B],
    "a summary beside the turns": {"text": "all", "author": "me", "label": "x", "turns": [A, B]},
    "people listed first": {"people": [{"role": "A"}], "meta": {"text": "x"}, "log": [A, B]},
    "a transcript beside the turns": {"text": "hi yo", "log": [A, B]},
    "notes listed first": {"notes": [{"text": "n"}], "items": [A, B]},
    "deep in wrappers": {"response": {"data": {"page": [{"log": [A, B]}]}}},
    "turns by id": {"u1": A, "u2": B},
    "turns under a text's key": {"content": [A, B]},
    "pandas split": json.loads(pd.DataFrame([A, B]).to_json(orient="split")),
    "pandas table": json.loads(pd.DataFrame([A, B]).to_json(orient="table")),
    "columns": {"speaker": ["A", "B"], "text": ["hi", "yo"]},
    "authors as objects": [
        {"author": {"id": 1, "name": "A"}, "content": "hi"},
        {"author": {"id": 2, "name": "B"}, "content": "yo"},
    ],
    "Teams": {
        "value": [
            {"from": {"user": {"displayName": t["speaker"]}}, "body": {"content": t["text"]}}
            for t in (A, B)
        ]
    },
    "wrapped messages": [{"update": i, "message": turn} for i, turn in enumerate([A, B])],
    "parts and pictures": [
        {"role": "A", "content": [{"type": "image_url"}, {"type": "text", "text": "hi"}]},
        {"role": "B", "content": ["y", {"type": "bold", "text": "o"}]},
    ],
    "ShareGPT": {"conversations": [{"from": "A", "value": "hi"}, {"from": "B", "value": "yo"}]},
}


def read(tmp_path, data, name="a.json", **options):
    return read_corpus(write(tmp_path / name, json.dumps(data)), **options)


def case(name):
    return json.loads((CASES / f"{name}.json").read_bytes())


def said(corpus):
    return [
        list(zip(*pair, strict=True))
        for pair in zip(spoken(corpus, "speaker"), spoken(corpus), strict=True)
    ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_turn_is_the_object_that_holds_the_utterance(tmp_path, layout):
    data = LAYOUTS[layout]
    for corpus in (
        read(tmp_path, data),
        read(tmp_path, data, "a.jsonl") if "turns" in data else read_corpus(data),
    ):
        assert said(corpus) == [[("A", "hi"), ("B", "yo")]]
        assert corpus.label_names == []


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        ([[A], [B]], ["1", "2"]),
        ({"x": [A], "y": [B]}, ["x", "y"]),
        ({"x": {"goal": 1, "log": [A]}, "y": {"goal": 2, "log": [B]}}, ["x", "y"]),
        ([{"session_id": 1, "messages": [A]}, {"session_id": 1, "messages": [B]}], ["1", "2"]),
        ({"train": [[A]], "test": [[B]]}, ["1-1", "2-1"]),
        ({"at": "noon", "messages": [A | {"ticket_id": 8}, B | {"ticket_id": 9}]}, ["8", "9"]),
    ],
)
def test_each_list_of_turns_is_a_dialogue(tmp_path, data, ids):
    assert spoken(read(tmp_path, data), "dialogue") == [[each] for each in ids]


def test_a_dialogues_own_label_is_not_its_turns(tmp_path):
    data = [{"dialogue": 1, "label": "escalated", "topic": "t", "turns": [A | {"label": "joy"}, B]}]
    corpus = read(tmp_path, data)
    assert (spoken(corpus, "label"), corpus.label_names) == ([["joy", ""]], ["joy"])
    assert corpus.table["topic"].tolist() == ["t", "t"]


def test_a_message_without_text_is_not_replaced_by_its_attachment(tmp_path):
    data = [A, {"speaker": "B", "files": [{"text": "a file"}]}]
    assert said(read(tmp_path, data)) == [[("A", "hi"), ("B", "")]]


def test_no_dialogue_is_dropped_in_silence(tmp_path):
    mute = [{"speaker": "B"}]
    for data in ([[A], mute], [{"turns": [A]}, {"turns": mute}]):
        assert said(read(tmp_path, data)) == [[("A", "hi")], [("B", "")]]
    with pytest.raises(InputError, match="row 2: 'yo' is not a turn"):
        read(tmp_path, [[A], ["yo"]])


def test_a_mapping_reaches_nested_keys(tmp_path):
    turns = [
        {"by": {"Nick": who}, "best": [{"said": text}], "meta": {"emotion": "joy", "room": room}}
        for who, text, room in [("A", "hi", 1), ("B", "yo", 1), ("A", "new", 2)]
    ]
    columns = {"speaker": "by.nick", "text": "best.0.said", "label": "meta.emotion"}
    columns["dialogue"] = "meta.room"
    lines = write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, turns)))
    for data in (turns, pd.DataFrame(turns), lines, {"export": turns}):
        corpus = read_corpus(data, columns=columns)
        assert said(corpus) == [[("A", "hi"), ("B", "yo")], [("A", "new")]]
        assert corpus.label_names == ["joy"]
    with pytest.raises(InputError, match=r"no column 'by\.name' for speaker"):
        read_corpus(turns, columns=columns | {"speaker": "by.name"})


def test_unlike_lists_are_ambiguous(tmp_path):
    with pytest.raises(InputError, match="any of a, b; keep one"):
        read(tmp_path, {"a": [A], "b": [{"role": "B", "content": "yo"}]})


def test_nesting_and_padding_are_limited(tmp_path):
    deep = [A]
    for _ in range(20):
        deep = [{"a": deep}]
    assert len(read(tmp_path, deep)) == 1
    for _ in range(180):
        deep = [{"a": deep}]
    with pytest.raises(InputError, match="nested more than 50 deep"):
        read(tmp_path, deep)
    with pytest.raises(InputError, match="5,000 rows by 5,002 columns, nearly all empty"):
        read(tmp_path, [A | {f"k{i}": 1} for i in range(5000)])


TIMES = [[0.5, 2.0], [2.4, 4.1], [4.5, 6.0], [6.3, 7.8]]
TEXTS = pd.read_csv(CASES / "deepgram.want.csv")["text"].tolist()


@pytest.mark.parametrize(
    ("name", "edit", "voices"),
    [
        ("whisperx_diarized", lambda d: None, 2),
        ("whisperx_diarized", lambda d: d["segments"][1].pop("speaker"), 2),
        ("whisperx_plain", lambda d: d.update(text="all of it"), 1),
        ("assemblyai", lambda d: None, 2),
        ("assemblyai", lambda d: d.update(utterances=None), 2),
        ("deepgram", lambda d: None, 2),
        ("deepgram", lambda d: d["results"].pop("utterances"), 2),
        ("aws_transcribe", lambda d: None, 2),
        ("aws_transcribe", lambda d: d["results"].pop("speaker_labels"), 1),
    ],
)
def test_speech_to_text_gives_speakers_and_seconds(tmp_path, name, edit, voices):
    edit(data := case(name))
    recording = write(tmp_path / "a.wav", "")
    for corpus in (read(tmp_path, data), read_corpus(data, recording=recording)):
        assert spoken(corpus) == [TEXTS]
        assert pd.factorize(corpus.turns["speaker"])[0].tolist() == [0, voices - 1] * 2
        assert corpus.turns[["start", "end"]].to_numpy().round(1).tolist() == TIMES
        assert set(corpus.turns["audio"]) == {str(recording)}


def test_the_channels_of_a_call_are_its_speakers(tmp_path):
    def channel(*words):
        words = [{"word": w, "start": t, "end": t + 0.4, "speaker": 0} for w, t in words]
        return {"alternatives": [{"transcript": "", "words": words}]}

    channels = [channel(("my", 0), ("kiln", 1), ("thanks", 5)), channel(("oh", 0.5), ("no", 1.5))]
    assert said(read(tmp_path, {"results": {"channels": channels}})) == [
        [("channel 0", "my kiln"), ("channel 1", "oh no"), ("channel 0", "thanks")]
    ]


@pytest.mark.parametrize(
    "data",
    [
        {"transcription": [{"offsets": {"from": 500, "to": 2000}, "text": " hi"}]},
        {"text": "hi", "chunks": [{"timestamp": [0.5, 2.0], "text": " hi"}]},
        {"text": "hi", "segments": [{"start": 0.5, "end": 2, "text": "hi", "tokens": [1]}]},
        [{"start": 500, "end": 2000, "text": "hi"}],
    ],
)
def test_other_layouts_of_whisper(tmp_path, data):
    turns = read(tmp_path, data, recording=write(tmp_path / "call.wav", "")).turns
    assert turns[["text", "start", "end"]].to_numpy().tolist() == [["hi", 0.5, 2]]


@pytest.mark.parametrize(
    ("rows", "seconds"),
    [("0\t2000\tThe kiln.\n2400\t4100\tOh no!", [2, 4.1]), ("0\t2\tThe kiln.\n3\t34\tOh", [2, 34])],
)
def test_whole_numbers_are_milliseconds_only_if_too_long_for_the_words(tmp_path, rows, seconds):
    write(tmp_path / "a.wav", "")
    corpus = read_corpus(write(tmp_path / "a.tsv", f"start\tend\ttext\n{rows}"))
    assert corpus.turns["end"].tolist() == seconds


def test_a_slack_workspace_as_an_archive_a_folder_and_a_day(tmp_path):
    day = [
        {"type": "message", "subtype": "channel_join", "user": "U1", "text": "joined", "ts": "1.0"},
        {"type": "message", "user": "U1", "text": "<@U2> 1 &lt; <http://a.invalid|2>", "ts": "2.0"},
        {"type": "message", "bot_id": "B1", "username": "ci", "text": "failed", "ts": "3.0"},
    ]
    users = [{"id": "U1", "real_name": "Ann"}, {"id": "U2", "name": "bo"}]
    files = {"users.json": users, "channels.json": [], "a/2024-05-01.json": day}
    files = {name: json.dumps(v) for name, v in (files | {"b/2024-05-01.json": day}).items()}
    for name, text in files.items():
        write(tmp_path / "export" / name, text)
    turns = [("Ann", "@bo 1 < 2"), ("ci", "failed")]
    assert said(read_corpus(write(tmp_path / "export.zip", zipped(files)))) == [turns] * 2
    assert said(read_corpus(tmp_path / "export")) == [turns] * 2
    assert said(read_corpus(tmp_path / "export/a/2024-05-01.json")) == [turns]


def test_a_telegram_account_without_its_notices(tmp_path):
    messages = case("telegram_chat")["messages"]
    notice = {"type": "service", "date_unixtime": "1", "actor": "Orla", "text": ""}
    spans = {"text_entities": [{"type": "plain", "text": "x"}]}
    chats = [
        {
            "name": n,
            "type": "personal_chat",
            "messages": [notice, messages[0] | spans, *messages[1:]],
        }
        for n in "ab"
    ]
    account = {"about": "x", "contacts": {"list": [{"first_name": "Bo"}]}, "chats": {"list": chats}}
    assert spoken(read(tmp_path, account)) == [TEXTS] * 2


def test_discords_table(tmp_path):
    rows = [
        "AuthorID,Author,Date,Content,Attachments,Reactions",
        '"2","bo","25-Mar-21 07:29 PM","yo","","x (1)"',
        '"1","ann","25-Mar-21 11:00 AM","hi","",""',
        '"1","ann","01-Apr-21 07:30 AM","bye","","x (1)"',
    ]
    corpus = read_corpus(write(tmp_path / "a.csv", "\n".join(rows)))
    assert said(corpus) == [[("ann", "hi"), ("bo", "yo"), ("ann", "bye")]]


def test_replies_to_a_post_that_is_absent_are_one_thread(tmp_path):
    rows = "tweet_id,author_id,text,in_response_to_tweet_id\n1,a,x,9.0\n2,b,y,\n3,c,z,9.0"
    assert spoken(read_corpus(write(tmp_path / "a.csv", rows)), "dialogue") == [["9", "9"], ["2"]]
