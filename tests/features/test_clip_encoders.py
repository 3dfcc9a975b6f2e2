import shutil

import numpy as np
import pytest
import transformers as hf
from clips import FPS, face_frame, tone, truncate, write_media
from encoders import save_image_encoder, save_speech_encoder
from extractors import corpus_of

from erc_graph.errors import InputError
from erc_graph.features import (
    Clip,
    FaceEncoder,
    FeatureReader,
    OpenSmile,
    SpeechEncoder,
    extract_features,
    inputs,
    read_frames,
)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        "text": "hashing",
        "audio": save_speech_encoder(tmp_path_factory.mktemp("speech"), "wav2vec2"),
        "visual": save_image_encoder(tmp_path_factory.mktemp("image")),
    }


def wav(path, samples):
    return Clip(write_media(path, samples, codec="pcm_f32le", rate=16_000))


@pytest.mark.parametrize(("family", "frames"), [("whisper", 1500 + 50), ("wav2vec2", 1499 + 49)])
def test_speech_is_the_mean_over_unpadded_frames(tmp_path, family, frames):
    folder = save_speech_encoder(tmp_path / "model", family)
    pieces = tone(200, 30, 16_000), tone(900, 1, 16_000)
    model = hf.AutoModel.from_pretrained(folder)
    model = model.encoder if family == "whisper" else model
    processor = hf.AutoFeatureExtractor.from_pretrained(folder)
    batches = [processor(piece, sampling_rate=16_000, return_tensors="pt") for piece in pieces]
    states = np.concatenate([model(**batch)[0][0].detach().numpy() for batch in batches])
    vector = SpeechEncoder(folder).extract_clip(wav(tmp_path / "a.wav", np.concatenate(pieces)))
    np.testing.assert_allclose(vector, states[:frames].mean(0), atol=1e-4)


@pytest.mark.parametrize(("ours", "theirs"), [("is10", "IS10"), ("egemaps", "eGeMAPSv02")])
def test_opensmile_matches_its_own_reader(tmp_path, ours, theirs):
    opensmile = pytest.importorskip("opensmile")
    clip = wav(tmp_path / "a.wav", tone(220, 1, 16_000))
    expected = opensmile.Smile(opensmile.FeatureSet[theirs]).process_file(str(clip.path))
    corpus = corpus_of([""], audio=[clip.path])
    vectors = extract_features(corpus, {"audio": f"opensmile:{ours}"}).vectors["audio"]
    np.testing.assert_allclose(vectors, expected.to_numpy(), rtol=1e-5)


def test_an_unknown_feature_set_is_refused():
    with pytest.raises(InputError, match="is10 or egemaps"):
        OpenSmile("is99")


def test_fast_faces_are_nearly_the_exact_ones_and_earlier_runs_keep_those(tmp_path, models):
    frames = [face_frame(60), face_frame(250), 0 * face_frame()]
    clips = [Clip(write_media(tmp_path / f"{i}.mp4", frames=[f] * 5)) for i, f in enumerate(frames)]
    fast, exact = (FaceEncoder(models["visual"], fast=on).extract(clips) for on in (True, False))
    assert str(fast[2]) == str(exact[2]) == "no face is in view"
    for found, expected in zip(fast[:2], exact, strict=False):
        assert np.corrcoef(found, expected)[0, 1] > 0.95
    sizes = [len(FaceEncoder(fast=on).crop_face(frames[1])) for on in (True, False)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.1)
    source = {"kind": "face-encoder", "settings": {"model": "facebook/dinov2-small"}, "width": 384}
    assert FaceEncoder().fast and not FeatureReader({"visual": source}).extractors["visual"].fast


def test_the_face_is_cropped_and_frames_without_one_are_skipped(tmp_path, models):
    encoder = FaceEncoder(models["visual"])
    for x in 60, 250:
        crop = encoder.crop_face(face_frame(x))
        assert 80 < len(crop) < 150
        assert crop[len(crop) // 2, crop.shape[1] // 2, 0] > 150

    clip = Clip(write_media(tmp_path / "a.mp4", frames=[face_frame()] * 5 + [0 * face_frame()] * 5))
    crop = encoder.crop_face(next(read_frames(clip)))
    pixels = hf.ViTImageProcessorPil.from_pretrained(models["visual"])(crop, return_tensors="pt")
    states = hf.ViTModel.from_pretrained(models["visual"])(**pixels).last_hidden_state
    np.testing.assert_allclose(encoder.extract_clip(clip), states[0].mean(0).detach(), atol=1e-5)


def test_defective_clips_are_listed_and_a_second_run_reads_only_the_store(
    tmp_path, models, monkeypatch
):
    faces, sound = [face_frame()] * FPS, tone(300, 1)
    videos = [
        write_media(tmp_path / "good.mp4", sound, faces),
        truncate(write_media(tmp_path / "cut.mp4", sound, faces)),
        "",
        write_media(tmp_path / "dark.mp4", sound, [0 * faces[0]] * FPS),
        write_media(tmp_path / "mute.mp4", None, faces),
        tmp_path / "gone.mp4",
    ]
    corpus = corpus_of("abcdef", video=videos)
    first = extract_features(corpus, models)
    for modality, rows in {"audio": [1, 2, 4, 5], "visual": [1, 2, 3, 5]}.items():
        assert np.flatnonzero(np.isnan(first.vectors[modality]).any(1)).tolist() == rows
        places = [problem.place for problem in first.problems if problem.modality == modality]
        assert places == [corpus.place(row) for row in rows]
    assert (corpus.place(3), "visual", "no face is in view") in first.problems

    for owner, name in (
        (SpeechEncoder, "extract"),
        (FaceEncoder, "extract"),
        (inputs, "file_digest"),
    ):
        monkeypatch.setattr(owner, name, None)
    again = FeatureReader(first.sources)(corpus)
    assert again.problems == first.problems
    np.testing.assert_equal(again.vectors, first.vectors)


def test_clips_are_keyed_by_content_and_span(tmp_path, models):
    def vectors(*paths, **spans):
        corpus = corpus_of([""] * len(paths), audio=paths, **spans)
        return extract_features(corpus, {"audio": models["audio"]}).vectors["audio"]

    sounds = tone(200, 1, 16_000), tone(900, 1, 16_000)
    low, high = (wav(tmp_path / f"{i}.wav", sound).path for i, sound in enumerate(sounds))
    both = wav(tmp_path / "both.wav", np.concatenate(sounds)).path
    apart = vectors(low, high)
    assert not np.allclose(*apart, atol=1e-3)
    np.testing.assert_allclose(vectors(both, both, start=[0, 1], end=[1, 2]), apart, atol=1e-5)
    shutil.copy(high, low)
    np.testing.assert_array_equal(vectors(low)[0], apart[1])


def test_a_modality_that_every_clip_lacks_is_an_error(tmp_path, models):
    corpus = corpus_of(["a"], video=[write_media(tmp_path / "a.mp4", tone(300, 1))])
    with pytest.raises(InputError, match=r"no turn has visual .*no video track"):
        extract_features(corpus, models)
    vectors = extract_features(corpus, models, allow_missing=True).vectors
    np.testing.assert_array_equal(vectors["visual"], np.full((1, 16), np.nan))
