"""What a table's times say about the files that it names."""

import numpy as np
import pandas as pd
import pytest
from clips import tone, truncate, write_media
from corpus_files import MELD_HEADER, as_csv, write

from erc_graph.errors import InputError
from erc_graph.features import ClipExtractor, extract_features, inputs, read_audio
from erc_graph.io import read_corpus

SPELLINGS = [("start", "end"), ("start_time", "end_time"), ("StartTime", "EndTime")]


class Seconds(ClipExtractor):
    width = 1

    def extract_clip(self, clip):
        return np.array([sum(map(len, read_audio(clip))) / 16_000])


def heard(corpus):
    features = extract_features(corpus, {"audio": Seconds()}, modalities=["audio"])
    return features.vectors["audio"][:, 0].astype(float).round(1).tolist()


def sounds(folder, *lengths):
    return [
        str(write_media(folder / f"{i}.wav", tone(300, length), codec="pcm_s16le"))
        for i, length in enumerate(lengths)
    ]


def table(**columns):
    return pd.DataFrame({"dialogue": "d", "speaker": "A", "text": "Hi", **columns})


def meld(folder, name, clips, lengths):
    """A table whose rows last `lengths`, and clips by name and length."""
    rows = [
        [
            i,
            "Hi",
            "Ann",
            "joy",
            "positive",
            0,
            i,
            1,
            1,
            f"0:0{i + 1}:00,000",
            f"0:0{i + 1}:0{n},000",
        ]
        for i, n in enumerate(lengths)
    ]
    path = write(folder / name, as_csv([[*MELD_HEADER.split(","), "StartTime", "EndTime"], *rows]))
    for clip, length in clips.items():
        (folder / clip).parent.mkdir(exist_ok=True)
        write_media(folder / clip, tone(300, length, 8000), rate=8000)
    return path


@pytest.mark.parametrize(("start", "end"), SPELLINGS)
@pytest.mark.parametrize("starts", [[1, 3], [0, 0]])
def test_times_cut_files_that_hold_them(tmp_path, start, end, starts):
    times = {start: starts, end: [starts[0] + 1, starts[1] + 2]}
    assert heard(read_corpus(table(audio=sounds(tmp_path, 6, 6), **times))) == [1, 2]


@pytest.mark.parametrize(("start", "end"), SPELLINGS)
@pytest.mark.parametrize("starts", [[100, 200], [0, 1]])
def test_an_episodes_times_cut_no_clip(tmp_path, start, end, starts):
    times = {start: starts, end: [starts[0] + 1, starts[1] + 2]}
    rows = table(audio=sounds(tmp_path, 1, 2), **times)
    assert heard(read_corpus(rows)) == [1, 2]
    assert heard(read_corpus(pd.concat([rows, rows]))) == [1, 2, 1, 2]


def test_an_episodes_milliseconds_do_not_contradict_its_clips(tmp_path):
    times = {"start_time": [5000, 9000, 12_000], "end_time": [6000, 11_000, 13_000]}
    corpus = read_corpus(table(audio=sounds(tmp_path, 1, 2, 3), **times))
    np.testing.assert_equal(heard(corpus), [1, 2, np.nan])


def test_clips_of_sound_may_lie_beside_one_video(tmp_path):
    video = write_media(tmp_path / "all.mp4", tone(300, 9))
    rows = table(audio=[*sounds(tmp_path, 1, 2), ""], video=video, start=[2, 4, 7], end=[3, 6, 8.5])
    assert heard(read_corpus(rows)) == [1, 2, 1.5]


@pytest.mark.parametrize("named", [True, False])
def test_a_turn_without_times_has_no_part_of_a_recording(tmp_path, caplog, named):
    (path,) = sounds(tmp_path, 6)
    rows = table(start_time=[0, None, 3], end_time=[1, None, 5])
    corpus = read_corpus(rows.assign(audio=path)) if named else read_corpus(rows, recording=path)
    assert "no start and end, and so no part of the recording, in row 2" in caplog.text
    np.testing.assert_equal(heard(corpus), [1, np.nan, 2])


def test_a_recording_with_no_time_filled_in_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"row 2: .* serves several turns"):
        read_corpus(table(start=["", ""], end=["", ""]), recording=sounds(tmp_path, 1)[0])


@pytest.mark.parametrize("columns", [{}, {"audio": ""}])
def test_times_without_media_are_no_error(columns):
    rows = table(start=["2024-05-01 10:00", "2024-05-01 10:01"], end=[3, None], **columns)
    assert "start" not in read_corpus(rows).turns


def test_the_dates_of_voice_messages_cut_nothing(tmp_path):
    dates = ["2024-05-01 10:00", "2024-05-01 10:01"]
    rows = table(audio=sounds(tmp_path, 1, 2), start_time=dates, end_time=dates)
    assert heard(read_corpus(rows)) == [1, 2]


def test_a_clip_that_contradicts_its_row_is_reported(tmp_path, monkeypatch):
    clips = {"dia0_utt0.mp4": 2, "dia0_utt1.mp4": 130, "dia0_utt2.mp4": 1}
    corpus = read_corpus(meld(tmp_path, "a.csv", clips, [2, 3, 1]))
    assert np.isnan(heard(corpus)).tolist() == [False, True, False]
    monkeypatch.setattr(inputs, "media_length", None)  # the store remembers
    (problem,) = extract_features(corpus, {"audio": Seconds()}, modalities=["audio"]).problems
    assert problem.place.endswith("a.csv, row 3")
    assert "contradicts" in problem.cause


def test_shifted_clips_are_all_named_and_the_advice_works(tmp_path):
    clips = {"dia0_utt0.mp4": 3, "dia0_utt1.mp4": 1, "dia0_utt2.mp4": 2}
    path = meld(tmp_path, "a.csv", clips, [2, 3, 1])
    with pytest.raises(InputError, match=r"row 2; .*row 3; .*row 4: .*contradicts.*--column end="):
        heard(read_corpus(path))
    assert heard(read_corpus(path, columns={"end": ""})) == pytest.approx([3, 1, 2], abs=0.2)


def test_meld_takes_the_copy_that_matches_the_row(tmp_path, caplog):
    folder, copy = "output_repeated_splits_test", "final_videos_test"
    lengths = {
        "dia0_utt0": 5,
        f"{copy}dia0_utt0": 2,
        "dia0_utt1": 3,
        f"{copy}dia0_utt1": 1,
        f"{copy}dia0_utt2": 1,
        "dia0_utt3": 4,
        f"{copy}dia0_utt3": 4,
    }
    clips = {f"{folder}/{name}.mp4": length for name, length in lengths.items()}
    path = meld(tmp_path, "test_sent_emo.csv", clips, [2, 3, 1, 4])
    truncate(tmp_path / folder / "dia0_utt3.mp4")
    right = [f"{copy}dia0_utt0", "dia0_utt1", f"{copy}dia0_utt2", f"{copy}dia0_utt3"]
    turns = read_corpus(path).turns
    assert turns["video"].tolist() == [str(tmp_path / folder / f"{name}.mp4") for name in right]
    assert "no clip" not in caplog.text
    assert "no row" not in caplog.text
