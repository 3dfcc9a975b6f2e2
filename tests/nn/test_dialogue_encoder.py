import copy

import pytest
import torch
import torch.nn.functional as F
import transformers as hf
from encoders import save_text_encoder
from hypothesis import given, settings
from hypothesis import strategies as st

from erc_graph.constants import ENCODER_FAMILIES
from erc_graph.nn import DialogueEncoder, dialogue_encoder
from erc_graph.ops import window_reader
from erc_graph.portable.windows import token_windows

SHORT = ["al: hi", "bo: no!", "al: why?"]
LONG = [f"{'ab'[i % 2]}: {'xyz'[i % 3] * (1 + i % 5)}" for i in range(20)]
LONG[7] = "b: " + "word " * 25


def load(folder, family="bert", frozen_layers=1):
    """An encoder, and an untouched copy of its transformer and tokenizer."""
    save_text_encoder(folder, family=family)
    tokenizer = hf.BertTokenizer.from_pretrained(folder)
    transformer = hf.AutoModel.from_pretrained(folder, attn_implementation="eager")
    for weight in transformer.parameters():  # fresh weights are too small for context to show
        torch.nn.init.normal_(weight, std=0.4)
    plain = copy.deepcopy(transformer).eval()
    encoder = DialogueEncoder(transformer, tokenizer.backend_tokenizer, frozen_layers)
    return encoder.eval(), plain, tokenizer


@pytest.fixture
def encoder(tmp_path):
    return load(tmp_path)[0]


def numbered(lengths):
    numbers = iter(range(sum(lengths)))
    return [[next(numbers) for _ in range(length)] for length in lengths]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 60), min_size=1, max_size=20), st.integers(1, 50), st.booleans())
def test_windows_fit_and_own_every_token_once(lengths, size, look_ahead):
    turns = numbered(lengths)
    windows = list(token_windows(turns, size, look_ahead))
    assert [token for w in windows for token in w.tokens[w.own]] == list(range(sum(lengths)))
    assert (len(windows) == 1) == (sum(lengths) <= size)
    for index, window in enumerate(windows):
        assert len(window.tokens) <= size
        assert all(t in turns[turn] for t, turn in zip(window.tokens, window.turns, strict=True))
        if size >= 4:
            assert (window.own.start > 0) == (index > 0)
            assert (window.own.stop < len(window.tokens)) == (look_ahead and window != windows[-1])


@pytest.mark.parametrize("family", ENCODER_FAMILIES)
def test_values_and_gradients_are_those_of_the_plain_model(tmp_path, family):
    encoder, plain, tokenizer = load(tmp_path, family)
    expected = []
    for lines in (SHORT, SHORT[:0:-1]):
        turns = [tokenizer(line).input_ids[1:] for line in lines]
        ids = [tokenizer.cls_token_id, *(token for turn in turns for token in turn)]
        states = plain(torch.tensor([ids])).last_hidden_state[0, 1:]
        expected += [part.mean(0) for part in states.split([len(turn) for turn in turns])]
    expected = F.layer_norm(torch.stack(expected), [16])
    found = encoder(SHORT + SHORT[:0:-1], [3, 2])
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)

    direction = torch.randn_like(found)
    found.backward(direction)
    expected.backward(direction)
    trained = {n: w for n, w in encoder.transformer.named_parameters() if w.grad is not None}
    assert {name.split("layer.")[1][0] for name in trained} == {"1", "2"}
    for name, weight in trained.items():
        torch.testing.assert_close(weight.grad, plain.get_parameter(name).grad, atol=1e-2, rtol=0)


@pytest.mark.parametrize("past_only", [False, True])
def test_a_dialogue_is_independent_of_its_batch(encoder, past_only, monkeypatch):
    monkeypatch.setattr(window_reader, "_TOKENS_A_PASS", 80)
    together = encoder(SHORT + LONG + SHORT, [3, 20, 3], past_only)
    alone = [encoder(lines, [len(lines)], past_only) for lines in (SHORT, LONG, SHORT)]
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-5, rtol=0)


def test_past_only_hides_later_turns_across_windows(encoder):
    whole = encoder(LONG, [20], past_only=True)
    for end in range(1, 20):
        prefix = encoder(LONG[:end], [end], past_only=True)
        torch.testing.assert_close(prefix, whole[:end], atol=1e-5, rtol=0)
    assert not torch.allclose(encoder(LONG[:1], [1]), encoder(LONG, [20])[:1], atol=1e-3)
    assert not torch.allclose(encoder(LONG[1:2], [1], past_only=True), whole[1:2], atol=1e-3)


def test_the_end_of_a_very_long_turn_counts(encoder):
    first, second = (encoder([LONG[7] + ending], [1]) for ending in ("yes", "no"))
    assert not torch.allclose(first, second, atol=1e-4)


def test_typed_special_tokens_stay_text(encoder):
    for each in (encoder, copy.deepcopy(encoder)):
        torch.testing.assert_close(each(["a [SEP] b"], [1]), each(["a [ SEP ] b"], [1]))
    assert encoder(["half \ud83d", ""], [2]).isfinite().all()


def test_recomputed_passes_repeat_their_dropout(encoder, monkeypatch):
    monkeypatch.setattr(window_reader, "_TOKENS_A_PASS", 40)
    encoder.train()

    def gradients():
        torch.manual_seed(1)
        trained = [weight for weight in encoder.parameters() if weight.requires_grad]
        return torch.autograd.grad(encoder(LONG, [20])[:, 0].sum(), trained)

    assert not torch.equal(encoder(SHORT, [3]), encoder(SHORT, [3]))
    recomputed = gradients()
    monkeypatch.setattr(dialogue_encoder, "checkpoint", lambda read, *args, **_: read(*args))
    torch.testing.assert_close(recomputed, gradients())


def test_bf16_is_close_to_float32(encoder):
    exact = encoder(LONG, [20])
    encoder.bf16 = True
    assert 0 < (encoder(LONG, [20]) - exact).abs().max() < 0.1
