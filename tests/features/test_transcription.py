import shutil
import subprocess
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from clips import tone
from scipy.io import wavfile
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.features.speech_spans import speech_spans

RATE = 16_000
CALL = [
    (0, "Good morning. How can I help you today?"),
    (1, "Hello. I ordered a table on Tuesday."),
    (0, "Let me look at your order."),
    (1, "It is broken and I am furious."),
]


def recording(path, bursts, seconds=12, mixing=((1, 0), (0, 1)), noise=1e-3):
    sound = np.zeros((seconds * RATE, 2), np.float32)
    for start, end, channel in bursts:
        sound[round(start * RATE) : round(end * RATE), channel] = tone(200, end - start, RATE)
    sound = sound @ np.array(mixing) + noise * np.random.default_rng(0).normal(size=(len(sound), 1))
    wavfile.write(path, RATE, (32_000 * sound).astype(np.int16))
    return path


@pytest.mark.parametrize(
    ("mixing", "channels"),
    [
        (((1, 0), (0, 1)), [0, 1, 0]),
        (((1, 0.1), (0.1, 1)), [0, 1, 0]),
        (((1, 0), (0, 0.05)), [0, 1, 0]),
        (((1, 1), (1, 1)), [None] * 3),
        (((1, 0.7), (0.7, 1)), [None] * 3),
        (((1, 0), (1, 0)), [None] * 3),
    ],
)
def test_channels_are_speakers_only_if_each_has_its_own_voice(tmp_path, mixing, channels):
    bursts = [(1, 2, 0), (2.25, 3, 0), (4, 6, 1), (8, 11, 0), (7, 7.05, 1)]
    spans = sorted(speech_spans(recording(tmp_path / "a.wav", bursts, mixing=mixing)))
    assert [span.channel for span in spans] == channels
    np.testing.assert_allclose([span[:2] for span in spans], [(1, 3), (4, 6), (8, 11)], atol=0.25)


def test_speakers_who_talk_at_once_each_get_their_turn(tmp_path):
    spans = sorted(speech_spans(recording(tmp_path / "a.wav", [(1, 6, 0), (5, 9, 1)])))
    np.testing.assert_allclose(spans, [(1, 6, 0), (5, 9, 1)], atol=0.25)


def test_a_long_speech_is_cut_for_whisper_in_bounded_memory(tmp_path):
    path = recording(tmp_path / "a.wav", [(20, 295, 0)], seconds=300)
    tracemalloc.start()
    spans = speech_spans(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10
    assert max(span.end - span.start for span in spans) <= 30
    assert sum(span.end - span.start for span in spans) == pytest.approx(275, abs=0.5)


def test_what_is_no_speech_is_refused_before_any_model_loads(tmp_path):
    with pytest.raises(eg.InputError, match="no speech was heard"):
        eg.transcribe(recording(tmp_path / "a.wav", []), model="absent")
    (tmp_path / "b.mp3").write_text("words")
    with pytest.raises(eg.InputError, match=r"b\.mp3: .*damaged"):
        eg.transcribe(tmp_path / "b.mp3")
    with pytest.raises(eg.InputError, match="erc-graph transcribe"):
        eg.read_corpus(tmp_path / "a.wav")


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_a_two_channel_call_goes_to_a_summary_in_one_command(tmp_path, monkeypatch, hub):
    monkeypatch.chdir(tmp_path)
    parts = []
    for channel, text in CALL:
        voice = ["-v", ["en-us", "en-gb"][channel], "-s", "140"]
        subprocess.run(["espeak-ng", *voice, "-w", "turn.wav", text], check=True)
        rate, sound = wavfile.read("turn.wav")
        parts.append(np.outer(np.pad(sound, rate // 2), np.eye(2, dtype=np.int16)[channel]))
    wavfile.write("call.wav", rate, np.concatenate(parts))
    eg.train(toy_table(), "run", QUICK, extractors={"text": {"kind": "hashing", "width": 1024}})

    assert main(["summarize", "run", "call.wav", "--out", "summary.csv"]) == 0
    caller, agent = pd.read_csv("summary.csv").itertuples()
    assert (caller.dialogue, caller.speaker, agent.speaker) == ("call", "channel 2", "channel 1")
    assert (caller.began, caller.ended, caller.turned_at) == ("neutral", "anger", 4)
    assert "furious" in caller.turning_text

    assert main(["transcribe", "call.wav", "--out", "turns.csv", "--language", "en"]) == 0
    turns = eg.read_corpus("turns.csv", recording="call.wav").turns
    assert turns["speaker"].tolist() == ["channel 1", "channel 2"] * 2
    assert "help you" in turns["text"].iat[0]
    ends = np.cumsum([len(part) for part in parts]) / rate
    np.testing.assert_allclose(turns["end"], ends - 0.6, atol=0.4)
