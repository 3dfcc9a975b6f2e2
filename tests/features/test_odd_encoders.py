"""Models that mask at random, read only so much, or see through an attention mask."""

import numpy as np
import pytest
import transformers as hf
from clips import face_frame, tone, write_media
from encoders import save_image_encoder, save_speech_encoder, save_text_encoder
from extractors import corpus_of

from erc_graph.errors import InputError
from erc_graph.features import (
    Clip,
    FaceEncoder,
    SpeechEncoder,
    TextEncoder,
    VoiceEncoder,
    extract_features,
    read_frames,
)
from erc_graph.features.registry import describe, identity
from erc_graph.features.store import Store, digest, file_digest

TEXTS = ["hi", "what do you mean?", "no!", "yes"]


def store_zeros(folder, extractor, key):
    path = folder / f"{identity(describe(extractor))}.sqlite"
    Store(path).put([(key, b"v" + bytes(4 * extractor.width))])


@pytest.mark.parametrize(
    "family", ["fnet", "convbert", "albert", "deberta-v2", "gpt2", "modernbert", "mpnet"]
)
def test_no_model_is_given_padding_that_it_sees(tmp_path, family):
    save_text_encoder(tmp_path, family=family)
    model, tokenizer = (c.from_pretrained(tmp_path) for c in (hf.AutoModel, hf.AutoTokenizer))
    states = [model(tokenizer(text, return_tensors="pt").input_ids)[0][0] for text in TEXTS]
    expected = [each.mean(0).detach().numpy() for each in states]
    np.testing.assert_allclose(TextEncoder(tmp_path).extract(TEXTS), expected, atol=1e-5)


@pytest.mark.parametrize(("family", "served"), [("fnet", False), ("mpnet", True)])
def test_vectors_stored_from_padded_batches_are_served_only_if_right(tmp_path, family, served):
    encoder = TextEncoder(save_text_encoder(tmp_path / "model", family=family))
    store_zeros(tmp_path, encoder, digest("hi"))
    vectors = extract_features(corpus_of(["hi"]), {"text": encoder}, store=tmp_path).vectors
    assert vectors["text"].any() != served


@pytest.mark.parametrize(
    ("family", "name", "options", "served"),
    [
        ("wav2vec2", "a.wav", {"codec": "pcm_s16le"}, True),
        ("wav2vec2", "a.mp4", {"frames": [face_frame()] * 10}, True),
        ("wav2vec2", "a.mp4", {"frames": [face_frame()] * 10, "mirror": True}, False),
        ("wav2vec2", "a.mp4", {"frames": [face_frame()] * 10, "numbers": [0, 1, 2, 9]}, False),
        ("wav2vec2", "a.mpg", {"codec": "mp2"}, False),
        ("ast", "a.wav", {"codec": "pcm_s16le"}, False),
    ],
)
@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_the_first_releases_clips_are_served_only_if_right(tmp_path, family, name, options, served):
    encoder = VoiceEncoder(save_speech_encoder(tmp_path / "model", family))
    path = write_media(tmp_path / name, tone(300, 1), **options)
    store_zeros(tmp_path, encoder, digest("audio", file_digest(path).hex(), 0.0, None))
    corpus = corpus_of([""], audio=[path])
    vectors = extract_features(corpus, {"audio": encoder}, store=tmp_path).vectors
    assert vectors["audio"].any() != served


def test_a_model_that_draws_random_numbers_is_refused(tmp_path):
    hashing = {"attn_layers": ["lsh"], "lsh_attn_chunk_length": 2, "num_buckets": 4}
    shape = {"axial_pos_embds": False, "attention_head_size": 8, "initializer_range": 1.0}
    save_text_encoder(tmp_path, family="reformer", **hashing, **shape, max_position_embeddings=34)
    with pytest.raises(InputError, match="draws random numbers"):
        TextEncoder(tmp_path).extract(TEXTS)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    folder = save_image_encoder(tmp_path / "model", "vit_mae")
    clip, encoder = (
        Clip(write_media(tmp_path / "a.mp4", frames=[face_frame()])),
        FaceEncoder(folder),
    )
    crop = encoder.crop_face(next(read_frames(clip)))
    pixels = hf.ViTImageProcessorPil.from_pretrained(folder)(crop, return_tensors="pt")
    states = hf.ViTMAEModel.from_pretrained(folder, mask_ratio=0.0)(**pixels).last_hidden_state[0]
    assert len(states) == 1 + 4
    np.testing.assert_allclose(encoder.extract_clip(clip), states.mean(0).detach(), atol=1e-5)


def test_a_model_of_whole_videos_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot encode a turn on its own"):
        _ = FaceEncoder(save_image_encoder(tmp_path, "videomae")).width


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("kind", [SpeechEncoder, VoiceEncoder])
def test_sound_past_a_models_window_is_heard(tmp_path, kind):
    encoder = kind(save_speech_encoder(tmp_path / "model", "ast"))
    samples = np.concatenate([tone(200, 3, 16_000), tone(900, 1, 16_000)])
    path = write_media(tmp_path / "a.wav", samples, codec="pcm_f32le", rate=16_000)
    first, last = (encoder.extract_clip(Clip(path, *span)) for span in [(0, 2), (2, 4)])
    assert not np.allclose(first, last, atol=1e-2)
    np.testing.assert_allclose(encoder.extract_clip(Clip(path)), (first + last) / 2, atol=1e-5)
