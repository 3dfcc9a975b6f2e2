"""Text that is read in its conversation, the choice of its encoder, and the voice's layers."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers as hf
from encoders import save_speech_encoder, save_text_encoder
from scipy.io import wavfile
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.features import Clip, ContextEncoder, VoiceEncoder, extract_features, read_audio
from erc_graph.features.context import Turn
from erc_graph.features.language import default_encoder, languages, reads_only_english

TURNS = [("a", "hi"), ("b", "no!"), ("b", "go"), ("a", "why?")]
SAID = {
    "en": "I really do not know what you are talking about, and I am getting tired of it.",
    "es": "No sé de qué me estás hablando, y ya estoy muy cansada de todo esto.",
    "de": "Ich weiß wirklich nicht, wovon du redest, und langsam habe ich genug davon.",
    "tr": "Neden bahsettiğini gerçekten bilmiyorum ve artık bundan çok sıkıldım.",
    "vi": "Tôi thật sự không biết bạn đang nói về điều gì, và tôi mệt mỏi lắm rồi.",
    "zh": "我真的不知道你在说什么，我已经受够了。",
}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("encoder"))


def vectors(encoder, *dialogues, **options):
    corpus = eg.read_corpus([[{"speaker": s, "text": t} for s, t in d] for d in dialogues])
    return extract_features(corpus, {"text": encoder}, **options).vectors["text"]


def test_a_turn_is_the_mean_of_its_own_tokens_in_the_whole_dialogue(encoder):
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(encoder),
        hf.AutoModel.from_pretrained(encoder),
    )
    lines = [tokenizer(f"{speaker}: {text}").input_ids[1:] for speaker, text in TURNS]
    ids = torch.tensor([[tokenizer.cls_token_id, *np.concatenate(lines)]])
    states = torch.cat(model(ids, output_hidden_states=True).hidden_states[1:3]).mean(0)
    expected = [part.mean(0).detach() for part in states[1:].split([*map(len, lines)])]
    beside_another = vectors(encoder, TURNS[::-1], TURNS)[4:]
    np.testing.assert_allclose(beside_another, torch.stack(expected), atol=1e-5)


def test_the_store_knows_a_turn_by_its_context(encoder, monkeypatch, tmp_path):
    whole, start = vectors(encoder, TURNS), vectors(encoder, TURNS[:2])
    assert abs(whole[:2] - start).max() > 1e-4
    past = vectors(encoder, TURNS * 9, past_only=True)
    np.testing.assert_allclose(
        past[:2], vectors(encoder, TURNS[:2], past_only=True, store=tmp_path), atol=1e-5
    )
    monkeypatch.setattr(ContextEncoder, "extract", None)
    assert np.array_equal(vectors(encoder, TURNS), whole)
    assert np.array_equal(vectors(encoder, (TURNS * 9)[:30], past_only=True), past[:30])


def test_a_dialogue_longer_than_a_call_is_read_alike(encoder, monkeypatch, tmp_path):
    turns = [*TURNS * 5, ("a", ""), ("b", "long " * 30), *TURNS]
    expected = vectors(encoder, turns)
    assert np.isnan(expected).all(1).nonzero()[0].tolist() == [20]
    monkeypatch.setattr(ContextEncoder, "batch_size", 3)
    np.testing.assert_allclose(vectors(encoder, turns, store=tmp_path), expected, atol=1e-5)


def test_turns_may_repeat_and_come_in_any_order(encoder):
    lines, order = [f"{speaker}: {text}" for speaker, text in TURNS], [2, 0, 2, 3, 0]
    found = ContextEncoder(encoder).extract([Turn(lines, position) for position in order])
    np.testing.assert_allclose(found, vectors(encoder, TURNS)[order], atol=1e-5)


def test_an_encoder_that_cannot_read_dialogues_reads_turns(tmp_path):
    corpus = eg.read_corpus([{"text": "hi"}])
    t5 = save_text_encoder(tmp_path / "t5", family="t5")
    assert extract_features(corpus, {"text": t5}).sources["text"]["kind"] == "text-encoder"
    with pytest.raises(eg.InputError, match="use the kind text-encoder"):
        extract_features(corpus, {"text": {"kind": "context-encoder", "model": t5}})


@pytest.mark.parametrize("prepared", [False, True])
def test_a_past_only_run_streams_what_it_predicts(encoder, prepared):
    settings = QUICK | {"extractors": {"text": str(encoder)}, "epochs": 2}
    data = eg.training.prepare(toy_table(), settings) if prepared else toy_table()
    run = eg.train(data, config=settings, past_only=True)
    assert run.run.sources["text"]["settings"]["past_only"]
    said = [
        ("A", "it is furious"),
        ("Zed", "no"),
        ("zed", ""),
        ("Al", "wonderful " * 9),
        ("b", "so"),
    ]
    turns, stream = [{"speaker": s, "text": text} for s, text in said * 3], run.stream()
    for turn, offline in zip(turns, run.predict(turns), strict=True):
        live = stream.predict(turn)
        assert live["probabilities"] == pytest.approx(offline["probabilities"], abs=1e-4)


def test_a_report_hides_a_turn_from_the_encoder_too(encoder, tmp_path, monkeypatch):
    run = eg.train(toy_table(), config=QUICK | {"extractors": {"text": str(encoder)}, "epochs": 1})
    read, extract = [], ContextEncoder.extract
    monkeypatch.setattr(
        ContextEncoder, "extract", lambda e, x: read.append(x[0].lines) or extract(e, x)
    )
    eg.write_report(run, pd.DataFrame(TURNS, columns=["speaker", "text"]), tmp_path / "page.html")
    assert {lines.index("") for lines in read if "" in lines} == {0, 1, 2, 3}


@pytest.mark.parametrize("code", SAID)
def test_the_language_chooses_the_encoder_and_is_logged(code, caplog):
    with caplog.at_level("INFO", "erc_graph"):
        chosen = default_encoder([SAID[code], "ok", "?"] * 20)
    assert reads_only_english(chosen) == (code == "en")
    assert f"Language of the text: {code}; reading it with {chosen}" in caplog.text


def test_a_few_foreign_turns_or_none_to_tell_by_leave_english():
    assert languages([SAID["en"]] * 40 + [SAID["es"]] * 3) == ["en"]
    assert languages(["ok", "Oh my God. Okay. Yeah, no, uh-huh."]) == languages([]) == []
    mixed = [SAID["en"]] * 30 + [SAID[code] for code in ("es", "de", "tr", "vi") for _ in range(6)]
    assert not reads_only_english(default_encoder(mixed))


def test_a_run_says_once_that_it_cannot_read_a_language(tmp_path, caplog):
    folder = save_text_encoder(tmp_path / "roberta-base")
    run = eg.train(toy_table(), config=QUICK | {"extractors": {"text": str(folder)}, "epochs": 1})
    for code in ("en", "de", "de"):
        run.predict([{"speaker": "A", "text": SAID[code]}])
    assert caplog.text.count("reads only English") == 1 and "'de'" in caplog.text


@pytest.mark.parametrize("family", ["whisper", "wav2vec2"])
def test_the_voice_is_every_layers_mean_at_the_clips_own_length(family, tmp_path):
    folder, noise = save_speech_encoder(tmp_path / "model", family), np.random.default_rng(0).normal
    for name, seconds in (("whole", 30), ("short", 0.11)):
        wavfile.write(
            tmp_path / f"{name}.wav", 16_000, noise(0, 3000, int(16_000 * seconds)).astype("i2")
        )
    voice, whole = VoiceEncoder(folder), Clip(tmp_path / "whole.wav")
    model = hf.AutoModel.from_pretrained(folder)
    batch = hf.AutoFeatureExtractor.from_pretrained(folder)(
        next(read_audio(whole)), sampling_rate=16_000, return_tensors="pt"
    )
    states = (model.get_encoder() if family == "whisper" else model)(
        **batch, output_hidden_states=True
    ).hidden_states
    found, short = voice.extract([whole, Clip(tmp_path / "short.wav")])
    np.testing.assert_allclose(found, torch.cat(states, 2)[0].mean(0).detach(), atol=1e-4)
    assert short.shape == (voice.width,) and np.isfinite(short).all()
