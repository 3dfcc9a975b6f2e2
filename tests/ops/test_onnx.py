"""Text encoders on ONNX Runtime, against the Hugging Face models that they are written from."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf
from encoders import save_text_encoder

from erc_graph.constants import ENCODER_FAMILIES
from erc_graph.features import ContextEncoder
from erc_graph.features.context import Turn
from erc_graph.nn import DialogueEncoder
from erc_graph.ops import onnx
from erc_graph.ops.onnx import quantization
from erc_graph.ops.window_reader import WindowReader
from erc_graph.portable.encoder import OnnxEncoder

SHORT = ["al: hi", "bo: no!", "al: why?"]
LONG = [f"{'ab'[i % 2]}: {'xyz'[i % 3] * (1 + i % 5)}" for i in range(20)]
LONG[7] = "b: " + "word " * 25

needs_int8 = pytest.mark.skipif(not quantization.has_int8(), reason="no fast int8 here")


def load(folder, family="bert", **settings):
    """A reader, and an untouched copy of its transformer and tokenizer."""
    save_text_encoder(folder, family=family, **settings)
    tokenizer = hf.BertTokenizer.from_pretrained(folder)
    transformer = hf.AutoModel.from_pretrained(folder, attn_implementation="eager").eval()
    for weight in transformer.parameters():  # fresh weights are too small for context to show
        torch.nn.init.normal_(weight, std=0.3)
    for norm in transformer.modules():
        if isinstance(norm, torch.nn.LayerNorm):  # or all turns would come out nearly alike
            norm.weight.data += 1
    plain = copy.deepcopy(transformer)
    return WindowReader(transformer, tokenizer.backend_tokenizer), plain, tokenizer


def means(encoder, lines, lengths=None, past_only=False, threads=1):
    windows = encoder.tokenizer.windows(lines, lengths or [len(lines)], past_only)
    return encoder.means(windows, range(len(lines)), threads)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected - expected.mean(0))


@pytest.mark.parametrize(("int8", "limit"), [(False, 1e-3), (True, 0.1)])
@pytest.mark.parametrize("family", [*ENCODER_FAMILIES, "gelu_new"])
def test_states_are_those_of_the_plain_model(tmp_path, family, int8, limit):
    settings = {"family": family} if family in ENCODER_FAMILIES else {"hidden_act": family}
    reader, plain, tokenizer = load(tmp_path, **settings)
    turns = [tokenizer(line).input_ids[1:] for line in SHORT]
    ids = torch.tensor([[tokenizer.cls_token_id, *np.concatenate(turns)]])
    states = torch.cat(plain(ids, output_hidden_states=True).hidden_states[1:3]).mean(0).detach()
    expected = np.stack([part.mean(0) for part in states[1:].split([*map(len, turns)])])
    encoder = OnnxEncoder(onnx.encoder_graph(reader, False, [1, 2], int8))
    in_seven_bits = int8 and not quantization.has_int8()
    assert error(means(encoder, SHORT), expected) < limit * (2 if in_seven_bits else 1)


@pytest.mark.parametrize("past_only", [False, True])
def test_windows_are_read_as_pytorch_reads_them(tmp_path, past_only):
    reader = load(tmp_path)[0]
    turns, states = reader.read([*reader.tokenizer.windows(LONG, [20], past_only)], past_only)
    expected = np.stack([states[turns == turn].mean(0).detach() for turn in range(20)])
    encoder = OnnxEncoder(onnx.encoder_graph(reader, past_only, int8=False))
    np.testing.assert_allclose(means(encoder, LONG, past_only=past_only), expected, atol=1e-4)


def test_no_bit_depends_on_the_batch_or_the_threads(tmp_path):
    encoder = OnnxEncoder(onnx.encoder_graph(load(tmp_path)[0], False))
    together = means(encoder, SHORT + LONG * 9, [3, *[20] * 9], threads=3)
    alone = [means(encoder, SHORT), *[means(encoder, LONG)] * 9]
    np.testing.assert_array_equal(together, np.concatenate(alone))


@pytest.mark.parametrize("runtime", ["pytorch", "int8"])
def test_a_live_conversation_reads_each_token_about_once(tmp_path, runtime):
    reader, lines, read = load(tmp_path)[0], [*LONG, "", *LONG], []
    exact = OnnxEncoder(onnx.encoder_graph(reader, True, int8=runtime == "int8"))
    live = (reader if runtime == "pytorch" else exact).live()
    step = live.read
    live = live._replace(
        read=lambda w, seen, past: read.append(len(w.tokens) + 1 - seen) or step(w, seen, past)
    )
    for line, expected in zip(lines, means(exact, lines, past_only=True), strict=True):
        live.add("a turn that is taken back")
        read.clear()
        found, live = live.add(line)
        np.testing.assert_allclose(found, expected, atol=1e-4)
        tokens = len(reader.tokenizer.tokenize([line])[0])
        assert sum(read) <= tokens + len(read) * (1 + reader.tokenizer.size // 4)


def test_evening_out_rescues_a_wide_encoder_from_a_few_large_channels(tmp_path, monkeypatch):
    reader = load(tmp_path, hidden_size=64)[0]
    with torch.no_grad():
        for block in reader.blocks:
            block.attention.output.LayerNorm.bias[3] = 40
            block.intermediate.dense.weight[:, 3] /= 40
    exact, plain = (OnnxEncoder(onnx.encoder_graph(reader, False, int8=on)) for on in (False, True))
    monkeypatch.setattr("erc_graph.ops.onnx.transformer._NARROW", 0)
    evened = OnnxEncoder(onnx.encoder_graph(reader, False))
    errors = [error(means(each, LONG), means(exact, LONG)) for each in (evened, plain)]
    assert errors[0] < min(0.1, errors[1] / 2)


@needs_int8
def test_the_default_encoder_is_within_a_percent_or_two_of_float32(hub):
    lines = ["Ann: You did what?!", "- I only borrowed it, and it was broken already.", "Ann: Out."]
    found, expected = (
        ContextEncoder(precision=p).extract([Turn(lines, i) for i in range(3)])
        for p in (None, "float32")
    )
    assert 0 < error(found, expected) < 0.03


def test_seven_bits_serve_a_processor_that_would_saturate(tmp_path, monkeypatch):
    reader = load(tmp_path)[0]
    exact, whole = (OnnxEncoder(onnx.encoder_graph(reader, False, int8=on)) for on in (False, True))
    monkeypatch.setattr(quantization, "_is_exact", lambda graph: graph.constant(False))
    narrow = OnnxEncoder(onnx.encoder_graph(reader, False))
    errors = [error(means(each, LONG), means(exact, LONG)) for each in (whole, narrow)]
    assert errors[0] <= errors[1] < 0.15


@needs_int8
def test_a_fine_tuned_encoder_is_quantised_anew_when_its_weights_change(tmp_path):
    reader, _, tokenizer = load(tmp_path)
    encoder = DialogueEncoder(reader.transformer, tokenizer.backend_tokenizer, 0).eval()
    encoder.int8, stored = True, copy.deepcopy(encoder.state_dict())
    predict = torch.no_grad()(lambda module=encoder: module(LONG, [20]))
    before = predict()
    assert 0 < error(before, encoder(LONG, [20]).detach()) < 0.1  # gradients take float32
    assert torch.equal(predict(copy.deepcopy(encoder)), before)

    encoder.train()(LONG, [20])[:, 0].sum().backward()
    torch.optim.SGD(encoder.parameters(), 0.1).step()
    assert not torch.allclose(predict(encoder.eval()), before, atol=0.01)
    encoder.load_state_dict(stored)
    assert torch.equal(predict(), before)


@needs_int8
def test_a_frozen_encoder_is_cached_and_outlives_a_damaged_cache(tmp_path, monkeypatch):
    folder, turns = save_text_encoder(tmp_path / "model"), [Turn(LONG, i) for i in range(20)]
    first = ContextEncoder(folder, precision="int8")
    expected = first.extract(turns)
    assert 0 < error(expected, ContextEncoder(folder).extract(turns)) < 0.05
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(first)).extract(turns), expected)
    (file,) = (tmp_path / "cache/encoders").iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(ContextEncoder, "reader", None)
        again = ContextEncoder(folder, precision="int8").extract(turns)
    file.write_bytes(file.read_bytes()[:999])
    for found in (again, ContextEncoder(folder, precision="int8").extract(turns)):
        np.testing.assert_array_equal(found, expected)
    assert error(ContextEncoder(folder, [1], precision="int8").extract(turns), expected) > 0


def test_the_runtime_is_told_to_send_no_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    script = """
import os, sys
from unittest.mock import MagicMock
import erc_graph.portable.encoder as encoder
assert "onnxruntime" not in sys.modules
sys.modules["onnxruntime"] = runtime = MagicMock()
encoder.open_session(b"")
print(os.environ["ORT_DISABLE_TELEMETRY"], runtime.disable_telemetry_events.called)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"1", b"True"]
