import pytest
import torch
from torch.nn.utils import prune

from erc_graph import InputError, build_dialogue_graph, create_model, ops

WIDTHS = {"text": 6, "audio": 4, "visual": 5}
VARIANTS = [f"deepgcn-{kind}" for kind in ("early", "late", "gated", "mfn", "mult")]
LENGTHS = [3, 1, 6]


def random_features(rows, names=WIDTHS):
    return {name: torch.randn(rows, WIDTHS[name]) for name in names}


def dialogues_of(features):
    pieces = zip(*(x.split(LENGTHS) for x in features.values()), strict=True)
    return [dict(zip(features, piece, strict=True)) for piece in pieces]


def small(name, widths=WIDTHS, **options):
    return create_model(name, widths, 3, hidden_channels=8, speaker_channels=2, **options).eval()


def outputs_of(module, model, features):
    seen = []
    with module.register_forward_hook(lambda _, __, out: seen.append(out)):
        model(build_dialogue_graph(**features))
    return seen[0]


def test_early_fusion_is_mmgcn_over_the_concatenated_encodings():
    features, early = random_features(5), small("deepgcn-early")
    encoded = torch.cat(list(outputs_of(early.encoder, early, features).values()), 1)
    mmgcn = create_model("mmgcn", {"audio": 24}, 3, hidden_channels=24, speaker_channels=2).eval()
    mmgcn.encoder["audio"] = torch.nn.Identity()
    mmgcn.speaker, mmgcn.gcn, mmgcn.head = early.graph.speaker, early.graph.gcn, early.head
    torch.testing.assert_close(
        early(build_dialogue_graph(**features, speakers=list("abacb"))).logits,
        mmgcn(build_dialogue_graph(audio=encoded, speakers=list("abacb"))).logits,
    )


@pytest.mark.parametrize("name", ["deepgcn-late", "deepgcn-gated"])
def test_late_fusion_keeps_modalities_apart_until_the_head(name):
    features, model = random_features(5), small(name)
    changed = features | random_features(5, ["audio"])
    for modality, graph in model.graphs.items():
        same = torch.equal(outputs_of(graph, model, features), outputs_of(graph, model, changed))
        assert same == (modality != "audio")


def test_gated_fusion_follows_equations_13_to_17():
    fusion = small("deepgcn-gated").fusion
    h = {name: torch.randn(4, 20) for name in WIDTHS}
    r = {name: torch.tanh(x @ fusion.views[name].weight.T) for name, x in h.items()}
    expected, pairs = [], [("audio", "visual"), ("audio", "text"), ("visual", "text")]
    for (j, k), gate in zip(pairs, fusion.gates, strict=True):
        z = torch.sigmoid(h[j] @ gate.weight.T)
        expected.append(z * r[j] + (1 - z) * r[k])
    torch.testing.assert_close(fusion(h), torch.cat(expected, 1))


def memory_fusion_by_hand(mfn, dialogue):
    states = dict.fromkeys(dialogue, (torch.zeros(7), torch.zeros(7)))
    memory, rows = torch.zeros(7), []
    for step in range(len(dialogue["text"])):
        before = [c for _, c in states.values()]
        states = {name: mfn.lstms[name](x[step], states[name]) for name, x in dialogue.items()}
        cells = torch.cat(before + [c for _, c in states.values()])
        z = mfn.attention(cells).softmax(0) * cells
        retain, update = (
            gate(torch.cat([z, memory])).sigmoid() for gate in (mfn.retain, mfn.update)
        )
        memory = retain * memory + update * mfn.proposal(z).tanh()
        rows.append(torch.cat([h for h, _ in states.values()] + [memory]))
    return torch.stack(rows)


def test_memory_fusion_matches_a_loop_over_torch_cells():
    features, mfn = random_features(10), small("deepgcn-mfn", memory_channels=7).fusion
    expected = [memory_fusion_by_hand(mfn, dialogue) for dialogue in dialogues_of(features)]
    torch.testing.assert_close(mfn(features, ops.Ragged(LENGTHS)), torch.cat(expected))


def encoder_by_hand(encoder, x, source=None):
    length, width = x.shape
    angle = torch.arange(length)[:, None] * torch.logspace(0, 1, width // 2, base=1e-4)
    positions = torch.cat([angle.sin(), angle.cos()], 1)
    x = width**0.5 * x + positions
    future = torch.ones(length, length, dtype=torch.bool).triu(1)
    for layer in encoder.layers:
        attention = torch.nn.MultiheadAttention(width, 5)
        attention.in_proj_weight.data = torch.cat([layer.query.weight, layer.key_value.weight])
        attention.in_proj_bias.data = torch.cat([layer.query.bias, layer.key_value.bias])
        attention.out_proj = layer.output
        keys = layer.norm(x if source is None else width**0.5 * source + positions)
        x = x + attention(layer.norm(x), keys, keys, attn_mask=future)[0]
        x = x + layer.feed_forward(x)
    return encoder.norm(x)


def transformer_by_hand(mult, dialogue):
    x = {name: mult.projections[name](rows) for name, rows in dialogue.items()}
    z = []
    for target in x:
        sources = [name for name in x if name != target]
        crossed = [
            encoder_by_hand(mult.cross[f"{s}_to_{target}"], x[target], x[s]) for s in sources
        ]
        z.append(encoder_by_hand(mult.own[target], torch.cat(crossed, 1)))
    return torch.cat(z, 1) + mult.residual(torch.cat(z, 1))


def test_multimodal_transformer_matches_torch_attention():
    features, mult = random_features(10), small("deepgcn-mult").fusion
    assert (len(mult.cross), mult.out_channels) == (6, 180)
    expected = [transformer_by_hand(mult, dialogue) for dialogue in dialogues_of(features)]
    out = mult(features, ops.Ragged(LENGTHS))
    torch.testing.assert_close(out, torch.cat(expected), atol=1e-4, rtol=1e-4)


def test_multimodal_transformer_calls_a_layer_that_is_hooked_or_pruned():
    features, mult = random_features(10), small("deepgcn-mult").fusion
    before, calls = mult(features, ops.Ragged(LENGTHS)), []
    layer = mult.cross["audio_to_text"].layers[1]
    layer.feed_forward[1].register_forward_hook(lambda *call: calls.append(call))
    torch.testing.assert_close(mult(features, ops.Ragged(LENGTHS)), before, atol=1e-4, rtol=1e-4)
    assert len(calls) == 1
    prune.l1_unstructured(layer.output, "weight", 0.9)
    expected = torch.cat([transformer_by_hand(mult, each) for each in dialogues_of(features)])
    torch.testing.assert_close(mult(features, ops.Ragged(LENGTHS)), expected, atol=1e-4, rtol=1e-4)


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="4 heads divide"):
        small("deepgcn-mult", heads=4)


@pytest.mark.parametrize("names", [["visual"], ["text", "audio"], list(WIDTHS)], ids="+".join)
@pytest.mark.parametrize("name", VARIANTS)
def test_the_window_bounds_what_a_turn_sees(name, names):
    causal = {} if name in VARIANTS[3:] else {"bidirectional": False}
    model = small(name, {each: WIDTHS[each] for each in names}, **causal)
    features = random_features(6, names)
    prefix = {each: x[:4] for each, x in features.items()}

    def unchanged_by_later_turns(window):
        whole, part = (model(build_dialogue_graph(**x, window=window)) for x in (features, prefix))
        return torch.allclose(whole.logits[:4], part.logits, atol=1e-6)

    assert unchanged_by_later_turns((None, 0))
    assert not unchanged_by_later_turns(None)
