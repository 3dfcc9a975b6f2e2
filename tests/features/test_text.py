import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from encoders import save_text_encoder
from extractors import corpus_of
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

from erc_graph.errors import InputError
from erc_graph.features import FeatureReader, SpeechEncoder, TextEncoder, extract_features
from erc_graph.features.language import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, default_encoder

TEXTS = ["hi", "what do you mean?", "no!"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_text_encoder(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def encoder(folder):
    return TextEncoder(folder)


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def token_states(folder, text, layers=(-1,)):
    model = AutoModel.from_pretrained(folder).double()
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    ids = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    states = model(ids, output_hidden_states=True).hidden_states
    return torch.stack([states[layer][0] for layer in layers]).mean(0).detach().numpy()


@pytest.mark.parametrize(
    ("family", "layers"),
    [("bert", [-1]), ("bert", [0, 2]), ("roberta", [1, 2]), ("gpt2", [2]), ("t5", [-1])],
)
def test_vectors_are_token_means(tmp_path, family, layers):
    save_text_encoder(tmp_path, family=family)
    expected = [token_states(tmp_path, text, layers).mean(0) for text in TEXTS]
    np.testing.assert_allclose(TextEncoder(tmp_path, layers).extract(TEXTS), expected, atol=1e-5)


def test_long_text_is_windowed(folder, encoder):
    windows = ["a " * 30, "b " * 30, "c " * 7]
    expected = np.concatenate([token_states(folder, window) for window in windows]).mean(0)
    np.testing.assert_allclose(encoder.extract(["hi", "".join(windows)])[1], expected, atol=1e-5)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.text("ab c!é中\ud83d", min_size=1, max_size=90), min_size=1, max_size=40))
def test_a_vector_does_not_depend_on_its_batch(encoder, texts):
    alone = np.concatenate([encoder.extract([text]) for text in texts])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(encoder.extract(texts), alone, atol=1e-5)


def test_other_scripts_get_a_multilingual_default():
    assert default_encoder(["A naïve café, I think 😀", "?!"]) == ENGLISH_ENCODER
    assert default_encoder(["你好吗", "OK"]) == MULTILINGUAL_ENCODER
    assert default_encoder(["Привет"]) == MULTILINGUAL_ENCODER


def test_a_warm_run_imports_no_model_library(folder):
    extract_features(corpus_of(TEXTS), {"text": folder})
    script = (
        "import sys; from extractors import corpus_of;"
        "from erc_graph.features import extract_features;"
        f"extract_features(corpus_of({TEXTS}), {{'text': sys.argv[1]}});"
        "print({'torch', 'transformers', 'av'} & set(sys.modules))"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert (
        subprocess.check_output([sys.executable, "-c", script, folder], env=env).strip() == b"set()"
    )


def test_a_folder_is_known_by_its_content(tmp_path):
    corpus, home = corpus_of(TEXTS), save_text_encoder(tmp_path / "a")
    first = extract_features(corpus, {"text": {"model": str(home), "layers": [1]}})
    moved = shutil.move(home, tmp_path / "b")
    with pytest.raises(InputError, match="no such encoder folder"):
        FeatureReader(first.sources)(corpus)
    again = FeatureReader(first.sources, extractors={"text": moved})(corpus)
    np.testing.assert_array_equal(again.vectors["text"], first.vectors["text"])

    save_text_encoder(home, seed=1)
    changed = extract_features(corpus, {"text": {"model": str(home), "layers": [1]}})
    assert not np.allclose(changed.vectors["text"], first.vectors["text"], atol=1e-2)
    with pytest.raises(InputError, match="files have changed"):
        FeatureReader(first.sources)(corpus)


def test_a_hub_model_stays_at_its_recorded_commit(hub_cache, tmp_path):
    repository = hub_cache / "models--lab--tiny"
    (repository / "refs").mkdir(parents=True)
    runs = []
    for seed in 0, 1:
        commit = str(seed) * 40
        save_text_encoder(repository / "snapshots" / commit, seed)
        (repository / "refs" / "main").write_text(commit)
        runs.append(extract_features(corpus_of(TEXTS), {"text": "lab/tiny"}))
    again = FeatureReader(runs[0].sources, store=tmp_path / "cold")(corpus_of(TEXTS))
    np.testing.assert_allclose(again.vectors["text"], runs[0].vectors["text"], atol=1e-6)
    assert not np.allclose(again.vectors["text"], runs[1].vectors["text"], atol=1e-2)


def test_an_unreachable_hub_is_one_message(hub_cache):
    with pytest.raises(InputError, match="hub cannot be reached"):
        extract_features(corpus_of(TEXTS))


def test_code_in_a_model_folder_never_runs(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}
    (copy / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="code of its own"):
        TextEncoder(copy).extract(TEXTS)
    assert not (tmp_path / "ran").exists()


def test_unfit_models_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="has layers 0 to 3"):
        TextEncoder(folder, [4]).extract(TEXTS)
    with pytest.raises(InputError, match="not a speech encoder"):
        SpeechEncoder(folder)._encode(np.zeros(16000))

    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="tokenizer"):
        TextEncoder(copy).extract(TEXTS)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps({**config, "num_hidden_layers": 4}))
    with pytest.raises(InputError, match=r"weights lack encoder\.layer\.3"):
        TextEncoder(copy).extract(TEXTS)
