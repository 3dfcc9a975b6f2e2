import sys
import tracemalloc

import numpy as np
import pytest
from clips import FPS, RATE, av, pitch, tone, truncate, write_media

from erc_graph.errors import InputError
from erc_graph.features import Clip, Missing, read_audio, read_frames
from erc_graph.features.decoding import decoded

SCALE = np.concatenate([tone(hertz, 1) for hertz in (200, 400, 600, 800)])
FADE = [np.full((48, 64, 3), 6 * i, np.uint8) for i in range(4 * FPS)]


def sound(*clip):
    return np.concatenate(list(read_audio(Clip(*clip))))


def frame_numbers(*clip, **options):
    return [round(frame.mean() / 6) for frame in read_frames(Clip(*clip), **options)]


def test_samples_match_the_analytic_signal(tmp_path):
    path = write_media(tmp_path / "a.wav", tone(333, 3), codec="pcm_s16le")
    expected = tone(333, 3, rate=16_000)[20_000:36_000]
    np.testing.assert_allclose(sound(path, 1.25, 2.25), expected, atol=0.025)


def test_a_tag_in_a_legacy_encoding_stops_nothing(tmp_path):
    plain = write_media(tmp_path / "a.wav", SCALE, codec="pcm_s16le")
    (tagged := tmp_path / "caf%d.wav").write_bytes(plain.read_bytes().replace(b"Lavf", b"caf\xe9"))
    assert tagged.read_bytes() != plain.read_bytes()
    np.testing.assert_array_equal(sound(tagged), sound(plain))


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("mp4", "aac"),
        ("mkv", "aac"),
        ("ts", "aac"),
        ("mp3", "mp3"),
        ("flac", "flac"),
        ("ogg", "libopus"),
    ],
)
def test_a_span_is_cut_from_a_recording(tmp_path, suffix, codec):
    path = write_media(tmp_path / f"a.{suffix}", SCALE, codec=codec)
    for second in range(4):
        samples = sound(path, second + 0.1, second + 0.9)
        assert len(samples) == pytest.approx(12_800, abs=2)
        assert pitch(samples) == pytest.approx(200 * (second + 1), abs=2)


@pytest.mark.parametrize(("centre", "expected"), [(0.5, 500), (0, 200)])
def test_surround_sound_gives_its_centre_unless_that_is_silent(tmp_path, centre, expected):
    channels = np.stack([tone(200, 1)] * 6)
    channels[2] = centre * tone(500, 1)
    path = write_media(tmp_path / "a.mp4", channels, layout="5.1")
    assert pitch(sound(path)) == pytest.approx(expected, abs=2)


def test_stereo_keeps_a_speaker_on_either_side(tmp_path):
    channels = np.stack([0 * tone(300, 1), tone(300, 1)])
    path = write_media(tmp_path / "a.wav", channels, layout="stereo", codec="pcm_s16le")
    assert np.abs(sound(path)).max() == pytest.approx(0.15, abs=0.01)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_frames_are_evenly_spaced(tmp_path, suffix):
    path = write_media(tmp_path / f"a.{suffix}", frames=FADE)
    assert frame_numbers(path) == [2, 7, 12, 17, 22, 27, 32, 37]
    assert frame_numbers(path, 2.0, 3.0) == [22, 27]
    assert frame_numbers(path, 3.0, 9.0) == [32, 37]
    assert frame_numbers(path, 0.1, 3.1, limit=2) == [8, 23]
    assert frame_numbers(path, 1.01, 1.02) == [10]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_passing_over_pictures_changes_none_that_is_wanted(tmp_path, suffix):
    clip = Clip(write_media(tmp_path / f"a.{suffix}", frames=FADE, b_frames=3))

    def shown(at, times):
        pictures = list(decoded(clip, "video", times))
        return next(p for p in pictures if p.stop > at).frame.to_ndarray(), len(pictures)

    for at in np.random.default_rng(0).uniform(0, 3.9, 20).tolist():
        (picture, few), (expected, every) = shown(at, [at]), shown(at, ())
        assert np.array_equal(picture, expected)
    assert few < every or suffix == "avi"


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_phone_video_is_turned_upright(tmp_path, rotation, mirror):
    upright = np.zeros((64, 48, 3), np.uint8)
    upright[:16, :32] = 255
    stored = np.ascontiguousarray(np.rot90(upright[:, :: -1 if mirror else 1], -rotation // 90))
    path = write_media(tmp_path / "a.mp4", frames=[stored] * 4, rotation=rotation, mirror=mirror)
    np.testing.assert_allclose(next(read_frames(Clip(path))), upright, atol=8)


def test_a_five_minute_clip_takes_bounded_memory(tmp_path):
    long = tone(300, 305, rate=16_000)
    path = write_media(tmp_path / "a.wav", long, codec="pcm_s16le", rate=16_000)
    tracemalloc.start()
    sizes = [len(piece) for piece in read_audio(Clip(path), seconds=10)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [160_000] * 30 + [80_000]
    assert peak < long.nbytes / 3

    frames = [FADE[i * len(FADE) // (305 * FPS)] for i in range(305 * FPS)]
    path = write_media(tmp_path / "a.mp4", frames=frames)
    assert frame_numbers(path) == [2, 7, 12, 17, 22, 27, 32, 37]


@pytest.mark.parametrize("read", [read_audio, read_frames])
def test_defects_have_causes(tmp_path, read):
    def cause(*clip):
        with pytest.raises(Missing) as caught:
            list(read(Clip(*clip)))
        return str(caught.value)

    path = write_media(tmp_path / "a.mp4", SCALE, FADE)
    assert "zero length" in cause(path, 1.0, 1.0)
    assert "after the recording ends" in cause(path, 9.0, 10.0)
    assert "truncated" in cause(truncate(path))
    assert "truncated" in cause(truncate(write_media(path, SCALE, FADE, movflags="faststart")))
    path.write_bytes(b"")
    assert "truncated" in cause(path)
    other = {"frames": FADE} if read is read_audio else {"sound": SCALE}
    assert "track" in cause(write_media(path, **other))


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("wav", "pcm_s16le", {}),
        ("wav", "pcm_s16le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("aiff", "pcm_s16be", {}),
        ("caf", "pcm_s16le", {}),
        ("avi", "pcm_s16le", {}),
        ("mp3", "mp3", {}),
        ("mp3", "mp3", {"write_xing": "0"}),
        ("ogg", "libopus", {}),
        ("mkv", "aac", {}),
        ("webm", "libopus", {}),
        ("flv", "aac", {}),
        ("mp4", "aac", {"movflags": "faststart"}),
    ],
)
def test_a_cut_off_file_serves_only_the_turns_before_the_cut(tmp_path, suffix, codec, options):
    path = write_media(tmp_path / f"a.{suffix}", SCALE, codec=codec, **options)
    assert len(sound(path)) == pytest.approx(64_000, abs=1600)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    assert pitch(sound(path, 0.1, 0.9)) == pytest.approx(200, abs=2)
    for span in (), (1.5, 3.9), (3.5, 3.9):
        with pytest.raises(Missing, match="truncated"):
            sound(path, *span)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_file_that_was_written_to_a_pipe_is_whole(tmp_path, size):
    path = write_media(tmp_path / "a.wav", SCALE, codec="pcm_s16le")
    content = bytearray(path.read_bytes())
    for start in 4, content.index(b"data") + 4:
        content[start : start + 4] = size.to_bytes(4, "little")
    path.write_bytes(content)
    assert len(sound(path)) == 64_000


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [("aac", "aac", {}), ("mp3", "mp3", {"write_xing": "0", "id3v2_version": "0"})],
)
def test_a_length_that_is_estimated_from_the_bit_rate_is_not_trusted(
    tmp_path, suffix, codec, options
):
    def encoded(samples, bit_rate):
        path = tmp_path / f"a.{suffix}"
        return write_media(path, samples, codec=codec, bit_rate=bit_rate, **options).read_bytes()

    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 6 * RATE).astype("f")
    path = tmp_path / f"joined.{suffix}"
    path.write_bytes(encoded(noise, 128_000) + encoded(np.tile(SCALE, 3), 32_000))
    with av.open(str(path)) as container:
        assert container.duration < 17e6
    assert pitch(sound(path, 17.3, 17.9)) == pytest.approx(800, abs=2)
    with pytest.raises(Missing, match="after the recording ends"):
        sound(path, 19.0, 20.0)


def test_a_live_recording_is_sampled_over_all_of_its_length(tmp_path):
    slow = [frame for frame in FADE for _ in range(3)]
    path = write_media(tmp_path / "a.webm", frames=slow, video_codec="libvpx", live="1")
    assert frame_numbers(path) == pytest.approx([2, 7, 12, 17, 22, 27, 32, 37], abs=1)


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mpg", "mp2"), ("vob", "ac3"), ("wav", "adpcm_ima_wav")]
)
def test_late_turns_are_found_where_a_seek_is_inexact(tmp_path, suffix, codec):
    path = write_media(tmp_path / f"a.{suffix}", np.tile(SCALE, 4), codec=codec)
    if suffix == "wav":  # some writers state a default in place of the true bytes a second
        content = path.read_bytes()
        path.write_bytes(content[:28] + (16_000).to_bytes(4, "little") + content[32:])
    for second in range(16):
        samples = sound(path, second + 0.1, second + 0.9)
        assert len(samples) == pytest.approx(12_800, abs=2)
        assert pitch(samples) == pytest.approx(200 * (second % 4 + 1), abs=2)


def test_joined_recordings_play_one_after_the_other(tmp_path):
    parts = [
        write_media(tmp_path / f"{i}.ts", s) for i, s in enumerate([SCALE, SCALE[::-1].copy()])
    ]
    (path := tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    pitches = [pitch(sound(path, second + 0.2, second + 0.8)) for second in range(8)]
    assert pitches == pytest.approx([200, 400, 600, 800, 800, 600, 400, 200], abs=2)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_picture_stays_until_the_next(tmp_path, suffix):
    path = write_media(tmp_path / f"a.{suffix}", SCALE, FADE, numbers=[0, 1, 2, 3, 15, 30])
    assert frame_numbers(path, 0.6, 1.2) == [3]
    assert frame_numbers(path, 1.0, 2.0) == [3, 15]
    assert frame_numbers(path, 3.4, 3.8) == [30]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mpg"])
def test_frames_far_from_a_key_frame_are_found(tmp_path, suffix):
    slow = [frame for frame in FADE for _ in range(FPS)]
    path = write_media(tmp_path / f"a.{suffix}", frames=slow, keys=250)
    for second in 5, 20, 26, 39:
        assert frame_numbers(path, second + 0.3, second + 0.7) == [second]


def test_silence_and_blips_are_missing(tmp_path):
    path = write_media(tmp_path / "a.wav", 0 * SCALE, codec="pcm_s16le")
    with pytest.raises(Missing, match="silent"):
        sound(path)
    with pytest.raises(Missing, match="shorter"):
        sound(path, 1.0, 1.01)


def test_a_playlist_does_not_open_other_files(tmp_path):
    write_media(tmp_path / "other.mp4", SCALE)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(Missing, match="not media"):
        sound(tmp_path / "a.mp4")


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match=r'pip install "\.\[media\]"'):
        sound(tmp_path / "a.wav")
