"""What every model promises, with and without TopicDiff."""

import copy
import itertools
import json

import pytest
import torch
import torch.nn.functional as F
from conversations import NUM_CLASSES, WIDTHS, collate, dialogue, narrow_model, narrow_options
from routes import needs_cuda
from torch.testing import assert_close

import erc_graph as eg

pytestmark = pytest.mark.parametrize("name", eg.list_models())
with_and_without_topics = pytest.mark.parametrize("topicdiff", [False, True], ids=["", "topics"])

SHAPES = [(1, 1), (150, 12), (2, 2), (9, 1), (12, 12), (45, 2), (1, 1)]


def mixed_dialogues():
    return [dialogue(length, speakers, missing=0.2) for length, speakers in SHAPES]


def backward(model, batch):
    model.zero_grad()
    out = model(batch)
    assert out.logits.shape == (len(batch.y), NUM_CLASSES)
    assert out.aux_loss.shape == ()
    (F.cross_entropy(out.logits.float(), batch.y) + out.aux_loss).backward()
    for key, parameter in model.named_parameters():
        assert parameter.grad is not None, key
        assert parameter.grad.isfinite().all(), key
    return out


@with_and_without_topics
def test_a_dialogue_does_not_depend_on_its_batch(name, topicdiff):
    model, graphs = narrow_model(name, topicdiff=topicdiff), mixed_dialogues()
    with torch.no_grad():
        model(collate(graphs[2:5]))  # moves any running statistics off their initial values
    with torch.inference_mode():
        together = model.eval()(collate(graphs)).logits
        assert_close(together, torch.cat([model(g).logits for g in graphs]), atol=2e-5, rtol=1e-4)
        assert torch.equal(together, model(collate(graphs)).logits)


@with_and_without_topics
def test_every_parameter_gets_a_finite_gradient(name, topicdiff):
    model = narrow_model(name, topicdiff=topicdiff)
    assert bool(backward(model, collate(mixed_dialogues())).aux_loss) >= topicdiff
    assert [key for key, p in model.named_parameters() if not p.grad.any() and p.dim() > 1] == []

    repeated = {modality: torch.ones(4, width) for modality, width in WIDTHS.items()}
    backward(model, eg.build_dialogue_graph(**repeated, labels=[0, 1, 2, 3]))
    backward(model, dialogue(1))
    backward(model, dialogue(3, missing=1.0))


@with_and_without_topics
def test_any_subset_of_modalities_is_used_alone(name, topicdiff):
    graph = dialogue(6)
    for subset in (c for size in (1, 2) for c in itertools.combinations(WIDTHS, size)):
        model = narrow_model(name, {m: WIDTHS[m] for m in subset}, topicdiff=topicdiff)
        features = {m: graph[m] for m in subset}
        own = eg.build_dialogue_graph(**features, speakers=graph.speaker, labels=graph.y)
        backward(model, own)
        assert_close(model.eval()(graph).logits, model(own).logits)


def test_every_modality_and_the_context_matter(name):
    model, graph = narrow_model(name).eval(), dialogue(5)
    for modality in WIDTHS:
        graph[modality].requires_grad_()
    model(graph).logits[3].square().sum().backward()
    for modality in WIDTHS:
        assert graph[modality].grad[2:4].any(1).all(), modality


def test_topics_for_one_modality(name):
    model = narrow_model(name, topicdiff={"modalities": ["audio"], "num_topics": 3})
    logs = backward(model, dialogue(6)).logs
    assert [key for key in logs if key.startswith("kl_")] == ["kl_audio"]


def test_windows_and_changed_edges_are_followed_or_refused(name):
    model, graph = narrow_model(name).eval(), dialogue(8)
    features = {modality: graph[modality] for modality in WIDTHS}
    windowed = eg.build_dialogue_graph(**features, speakers=graph.speaker, window=(1, 0))
    pruned = graph.clone()
    pruned.edge_index = windowed.edge_index
    del pruned.edge_weight
    for changed, follows in ((windowed, model.follows_window), (pruned, model.follows_edges)):
        if follows:
            assert not torch.allclose(model(changed).logits, model(graph).logits, atol=1e-5)
        else:
            with pytest.raises(eg.InputError, match="cannot follow"):
                model(changed)
    if model.follows_edges:
        assert_close(model(pruned).logits, model(windowed).logits)


def test_default_options_survive_json(name):
    with torch.device("meta"):
        model = eg.create_model(name, WIDTHS, NUM_CLASSES, topicdiff=True)
        options = json.loads(
            json.dumps(model.default_options() | {"topicdiff": model.topics.options})
        )
        assert repr(eg.create_model(name, WIDTHS, NUM_CLASSES, **options)) == repr(model)
    assert eg.Config(**model.training_defaults).given == model.training_defaults


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_bfloat16_autocast(name, device):
    model = narrow_model(name, topicdiff=True).to(device)
    batch = collate([dialogue(7, missing=0.2), dialogue(1)]).to(device)
    with torch.autocast(device, torch.bfloat16):
        backward(model, batch)
        halved = model.eval()(batch).logits
    assert_close(halved.float(), model(batch).logits, atol=0.05, rtol=0.05)


@needs_cuda
@with_and_without_topics
def test_cuda_agrees_with_the_cpu(name, topicdiff):
    model, batch = narrow_model(name, topicdiff=topicdiff).eval(), collate(mixed_dialogues())
    on_gpu = copy.deepcopy(model).cuda()
    expected, found = backward(model, batch), backward(on_gpu, batch.clone().cuda())
    close = {"atol": 2e-3, "rtol": 2e-3, "check_device": False}
    assert_close((found.logits, found.aux_loss), (expected.logits, expected.aux_loss), **close)
    assert_close(*({k: p.grad for k, p in m.named_parameters()} for m in (on_gpu, model)), **close)
    backward(on_gpu.train(), batch.cuda())


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    text = {"text": {"kind": "hashing", "width": 128}}
    return eg.training.prepare("sample", extractors=text, store=tmp_path_factory.mktemp("store"))


@with_and_without_topics
def test_learns_the_sample_and_reloads_exactly(name, topicdiff, sample, tmp_path):
    sizes = dict.fromkeys(["hidden_channels", "state_channels", "encoder_channels"], 16)
    sizes |= {"num_layers": 1, "dropout": 0.1}
    trained = eg.train(
        sample,
        tmp_path / "run",
        {"epochs": 4, "batch_size": 16, "learning_rate": 5e-3, "progress": False, "device": "cpu"},
        model=name,
        model_options=narrow_options(name, **sizes),
        topicdiff=topicdiff,
    )
    assert trained.metrics["val"]["weighted_f1"] > 70

    loaded = eg.load(tmp_path / "run", device="cpu")
    batch = dialogue(9, missing=0.2, widths=sample.in_channels)
    assert torch.equal(loaded.model(batch).logits, trained.model(batch).logits)


def test_reset_parameters_draws_what_a_new_model_has(name):
    model, fresh = (narrow_model(name, topicdiff=True) for _ in range(2))
    model(dialogue(9))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.fill_(77)
    model.reset_parameters()
    for (key, got), want in zip(
        model.state_dict().items(), fresh.state_dict().values(), strict=True
    ):
        if (key.startswith("topics.") and "standardizer" in key) or not want.any():
            assert torch.equal(got, want), key
        elif want.numel() > 40:
            assert 0.6 < got.float().norm() / want.float().norm() < 1.6, key
        assert got.abs().max() < 10, key


def test_further_modalities_are_used(name):
    widths = {"pulse": 2, "text": 7, "eeg": 5, "face": 3}
    model = narrow_model(name, widths, topicdiff=True)
    graphs = [dialogue(length, widths=widths) for length in (5, 3)]
    backward(model, batch := collate(graphs))
    assert list(model.in_channels) == ["text", "pulse", "eeg", "face"]
    for modality in widths:
        batch[modality].requires_grad_()
    logits = model.eval()(batch).logits
    logits.square().sum().backward()
    assert all(batch[modality].grad.any() for modality in widths)
    reordered = {modality: graphs[0][modality] for modality in reversed(widths)}
    alone = eg.build_dialogue_graph(modalities=reordered, speakers=graphs[0].speaker)
    assert_close(model(alone).logits, logits[:5], atol=2e-5, rtol=1e-4)
