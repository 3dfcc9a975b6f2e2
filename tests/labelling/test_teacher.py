import numpy as np
import pytest
import torch
import transformers as hf
from encoders import save_text_encoder

from erc_graph.errors import InputError
from erc_graph.labelling.opinions import Opinions
from erc_graph.labelling.statements import read_statements
from erc_graph.labelling.teacher import (
    ENGLISH_TEACHER,
    MULTILINGUAL_TEACHER,
    Teacher,
    default_teacher,
)

TEXTS, STATEMENTS = ["hi", "what do you mean?"], ["a b.", "so sad."]


@pytest.fixture(autouse=True)
def _in_float32(monkeypatch):
    monkeypatch.setattr("erc_graph.labelling.teacher.has_bf16", lambda device: False)


def save(folder, family, kind, **settings):
    save_text_encoder(folder, family=family, initializer_range=0.5, **settings)
    config = hf.AutoConfig.from_pretrained(folder)
    kind.from_config(config).save_pretrained(folder)
    return kind.from_pretrained(folder), hf.AutoTokenizer.from_pretrained(folder)


def test_an_entailment_model_gives_what_the_pipeline_of_transformers_does(tmp_path):
    names = {"id2label": {0: "neutral", 1: "ENTAILMENT", 2: "contradiction"}}
    model, tokenizer = save(tmp_path, "bert", hf.AutoModelForSequenceClassification, **names)
    classify = hf.pipeline("text-classification", model=model, tokenizer=tokenizer, top_k=None)
    found = [classify({"text": t, "text_pair": s}) for t in TEXTS for s in STATEMENTS]
    expected = [next(c["score"] for c in each if c["label"] == "ENTAILMENT") for each in found]
    scores = torch.from_numpy(Teacher(tmp_path, STATEMENTS).extract(TEXTS))
    np.testing.assert_allclose(scores.sigmoid().flatten(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "kind", "settings"),
    [
        ("t5", hf.AutoModelForSeq2SeqLM, {"decoder_start_token_id": 0}),
        ("gpt2", hf.AutoModelForCausalLM, {"max_position_embeddings": 128}),
    ],
)
def test_an_instruction_model_gives_the_odds_of_yes_as_its_next_word(
    tmp_path, family, kind, settings
):
    model, tokenizer = save(tmp_path, family, kind, **settings)
    yes, no = tokenizer.convert_tokens_to_ids(["y", "n"])
    expected = []
    for text, statement in [(t, s) for t in TEXTS for s in STATEMENTS]:
        asked = f'Someone says: "{text}"\n{statement} Is that right? Answer yes or no.'
        ids = tokenizer(asked, return_tensors="pt").input_ids
        out = model.generate(
            ids, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        )
        expected.append((out.logits[0][0, yes] - out.logits[0][0, no]).item())
    np.testing.assert_allclose(
        Teacher(tmp_path, STATEMENTS).extract(TEXTS).flatten(), expected, atol=1e-4
    )


def test_a_model_that_cannot_teach_is_refused(tmp_path):
    with pytest.raises(InputError, match="neither an entailment nor an instruction model"):
        Teacher(save_text_encoder(tmp_path / "plain"), STATEMENTS).extract(TEXTS)
    names = {"id2label": {0: "entailment", 1: "other"}, "max_position_embeddings": 128}
    save(tmp_path / "random", "bert", hf.AutoModelForSequenceClassification, **names)
    with pytest.raises(InputError, match="cannot tell clear emotions from plain talk"):
        Opinions(tmp_path / "random", read_statements(None), tmp_path, "cpu")


def test_other_languages_get_a_multilingual_teacher():
    assert (
        default_teacher(["I waited for three weeks and nobody called me back."]) == ENGLISH_TEACHER
    )
    assert (
        default_teacher(["Llevo tres días esperando y nadie me responde."]) == MULTILINGUAL_TEACHER
    )


@pytest.mark.parametrize(
    "labels",
    [
        "Anger, neutral: nothing, much,late: waiting, and cross,lost=The customer is lost.",
        "Anger; neutral; late: waiting, and cross; lost: The customer is lost.",
        ["Anger", "neutral", "late: waiting, and cross", "lost: The customer is lost."],
        {
            "Anger": "",
            "neutral": None,
            "late": "waiting, and cross",
            "lost": "The customer is lost.",
        },
        "labels.txt",
    ],
)
def test_labels_with_a_line_of_description(tmp_path, monkeypatch, labels):
    monkeypatch.chdir(tmp_path)
    lines = "Anger\r\n\r\nneutral\r\nlate: waiting, and cross\r\nlost: The customer is lost."
    (tmp_path / "labels.txt").write_text(lines, encoding="utf-8-sig")
    assert read_statements(labels) == {
        "Anger": "The speaker is angry.",
        "neutral": "",
        "late": "The speaker is waiting, and cross.",
        "lost": "The customer is lost.",
    }


@pytest.mark.parametrize("labels", ["joy", "joy,JOY", "joy,,sad", "absent.txt", [], range(41)])
def test_too_few_or_too_many_labels(labels):
    with pytest.raises(InputError, match="labels: "):
        read_statements(labels)
