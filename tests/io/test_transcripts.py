import pytest
from corpus_files import spoken, write

from erc_graph.errors import InputError
from erc_graph.io import read_corpus

NAMES = [
    "Ann",
    "Smith, John",
    "Maria Diaz (she/her)",
    "Dr. Jan van der Berg [Sales]",
    "Ann's iPhone",
    "customer service",
    "Анна Ли",
    "美緒",
    "राहुल शर्मा",
    "محمد علي",
    "+44 7700 900123",
    "🙂",
    "You",
]
FORMS = {
    "plain": "{name}: {text}",
    "apart": "{name}: {text}\n",
    "heading": "{name}:\n{text}\n",
    "full width": "{name}：{text}",
    "stamp": "[00:00:0{n}] {name}: {text}",
    "time after the name": "{name} (00:0{n}): {text}",
    "Otter": "{name}  1:00:0{n}  \n{text}\n",
    "Zoom chat": "10:00:0{n}\t{name}:\t{text}",
    "Zoom chat with a recipient": "10:00:0{n} From {name} to Everyone:\n\t{text}",
    "WhatsApp": "01/30/19, 8:0{n}\u202fPM - {name}: {text}",
    "WhatsApp on an iPhone": "[30.01.19, 20:49:0{n}] {name}: {text}",
    "cues": "{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{name}: {text}\n",
}


def turns(tmp_path, text, name="a.txt"):
    corpus = read_corpus(write(tmp_path / name, text))
    return list(zip(*spoken(corpus, "speaker"), *spoken(corpus), strict=True))


def cues(*texts):
    return "".join(f"00:0{n}.000 --> 00:0{n}.900\n{text}\n\n" for n, text in enumerate(texts))


@pytest.mark.parametrize("form", FORMS)
def test_any_name_in_any_form(tmp_path, form):
    for name in NAMES:
        expected = [
            ("Bo", "Hi, see you at 10:30"),
            (name, "One thing: text, message"),
            ("Bo", ":)"),
        ]
        lines = [FORMS[form].format(name=s, text=t, n=n) for n, (s, t) in enumerate(expected)]
        assert turns(tmp_path, "\r\n".join(lines)) == expected


def test_titles_are_skipped_and_wrapped_lines_are_joined(tmp_path):
    text = "Ann: Well\nthe thing is: no\nhttps://a.invalid\nBo: Ok\n10:30 then"
    assert turns(tmp_path, f"Transcript\nDate: 1 May\n\n{text}") == [
        ("Ann", "Well\nthe thing is: no\nhttps://a.invalid"),
        ("Bo", "Ok\n10:30 then"),
    ]


def test_whatsapps_own_lines_are_no_turns(tmp_path):
    lines = [
        "1/2/24, 10:00 - Messages are end-to-end encrypted.",
        '1/2/24, 10:00 - Ann changed the subject to "Kiln: day 2"',
        "1/2/24, 10:01 - Ann: He wrote\nBo: no",
        "1/2/24, 10:02 - Bo: <Media omitted>",
        "\u200e[1/2/24, 10:02:30] Bo: \u200eimage omitted",
        "1/2/24, 10:03 - Bo: ok",
    ]
    assert turns(tmp_path, "\n".join(lines)) == [("Ann", "He wrote\nBo: no"), ("Bo", "ok")]


def test_whispers_console_output_has_times(tmp_path):
    write(tmp_path / "a.wav", "")
    text = "[00:00.000 --> 00:02.000]  Hi\n[00:02.000 --> 00:03.500]  Bye"
    corpus = read_corpus(write(tmp_path / "a.txt", text))
    assert corpus.turns[["text", "end"]].to_numpy().tolist() == [["Hi", 2], ["Bye", 3.5]]


def test_a_table_is_not_taken_for_a_transcript(tmp_path):
    assert turns(tmp_path, "speaker,text\nA,Ann: hi\nB,Ann: no") == [
        ("A", "Ann: hi"),
        ("B", "Ann: no"),
    ]
    with pytest.raises(InputError, match="`text` will do"):
        turns(tmp_path, "Well, hello\nBye")
    assert turns(tmp_path, "text\nWell, hello\nBye") == [("", "Well, hello"), ("", "Bye")]


@pytest.mark.parametrize(
    "marked", ["- Coming?\n- No.", "-Coming? -No.", "Coming?\n– No.", "&gt;&gt; Coming? >> No."]
)
def test_two_speakers_without_names_in_one_cue(tmp_path, marked):
    assert turns(tmp_path, cues(marked, "-5 degrees - brr"), "a.srt") == [
        ("Unnamed 1", "Coming?"),
        ("Unnamed 2", "No."),
        ("Unnamed 2", "-5 degrees - brr"),
    ]


def test_a_cue_without_a_name_continues_the_last_speaker(tmp_path):
    texts = ["Ann Lee: Hi", "So the plan is: go", "Bo: No", "(laughs) Note: no", "Ann Lee: Ok"]
    assert turns(tmp_path, cues(*texts), "a.vtt") == [
        ("Ann Lee", "Hi"),
        ("Ann Lee", texts[1]),
        ("Bo", "No"),
        ("Bo", texts[3]),
        ("Ann Lee", "Ok"),
    ]


def test_sounds_in_brackets_are_no_speakers(tmp_path):
    texts = ["[Music] la la", "(sighs) Fine", "[Applause]"]
    assert turns(tmp_path, cues(*texts), "a.srt") == [("", text) for text in texts]


def test_rolling_captions_lose_their_repeats_and_people_keep_theirs(tmp_path):
    rolled = turns(tmp_path, cues("a", "a\nb", "a\nb\nc", "b\nc\nc", "c\nc\nd"), "a.srt")
    assert [text for _, text in rolled] == list("abccd")
    assert turns(tmp_path, cues("No.", "No.", "No."), "a.srt") == [("", "No.")] * 3


def test_a_comment_is_skipped_and_a_cue_that_begins_with_note_is_not(tmp_path):
    text = "WEBVTT\n\n" + cues("NOTE THE TIME\n\nNOTE a comment", "Ok")
    assert turns(tmp_path, text, "a.vtt") == [("", "NOTE THE TIME"), ("", "Ok")]
