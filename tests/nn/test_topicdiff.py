import json

import pytest
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from torch._subclasses import FakeTensorMode
from torch.distributions import Normal, kl_divergence

from erc_graph import InputError, ops
from erc_graph.nn.topicdiff import ModalityTopics, TopicDiff
from erc_graph.ops import Ragged


def planted_clusters(scale):
    labels = torch.randint(5, (600,))
    return scale * (3 + torch.randn(5, 48)[labels] + torch.randn(600, 48)), labels


def fit(model, optimizer, x, steps):
    for rows in torch.randint(len(x), (steps, 64)):
        optimizer.zero_grad()
        model(x[rows]).loss.backward()
        optimizer.step()
    return model.eval()(x)


def assert_recovers(out, labels):
    found = KMeans(5, n_init=3, random_state=0).fit_predict(out.topics.detach())
    assert normalized_mutual_info_score(labels, found) >= 0.8
    assert out.kl > 1
    assert out.active_topics >= 4


@pytest.mark.parametrize(("scale", "diffusion"), [(0.01, True), (1, True), (100, True), (1, False)])
def test_topics_recover_planted_clusters(scale, diffusion):
    x, labels = planted_clusters(scale)
    model = TopicDiff(48, diffusion=diffusion)
    assert_recovers(fit(model, torch.optim.Adam(model.parameters(), fused=True), x, 200), labels)


def test_no_collapse_with_the_papers_optimiser():
    x, labels = planted_clusters(0.01)
    model = TopicDiff(48)
    optimizer = torch.optim.Adam(model.parameter_groups(), fused=True)
    assert_recovers(fit(model, optimizer, x, 600), labels)


@pytest.mark.parametrize("scale", [1e-8, 1e8])
def test_the_first_batch_already_ignores_scale(scale):
    x, outputs = torch.randn(30, 6), []
    for factor in (1, scale):
        torch.manual_seed(1)
        outputs.append(TopicDiff(6)(factor * (x + 2)))
    torch.testing.assert_close(outputs[0][1:], outputs[1][1:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (5,), (2, 3, 4)])
def test_any_leading_shape(shape):
    x = torch.randn(*shape, 6, requires_grad=True)
    model = TopicDiff(6, num_topics=3)
    out = model(x)
    assert out.topics.shape == (*shape, 3)
    assert torch.equal(out.features, torch.cat([x, out.topics], -1))
    (out.loss + out.features.sum()).backward()
    assert all(tensor.grad.isfinite().all() for tensor in (x, *model.parameters()))


def test_loss_follows_equations_5_to_7():
    x = 3 * torch.randn(40, 6) + 1
    model = TopicDiff(6, alpha=0.3, beta=0.7)
    model(x)
    out = model.eval()(x)
    standard = ((x - x.mean(0)) / x.std(0, correction=0))[None]
    mean, log_variance = model.inference(standard)[0].chunk(2, -1)
    kl = kl_divergence(Normal(mean, log_variance.exp().sqrt()), Normal(0, 1)).sum() / 40
    error = (model.generative(out.topics[None]) - standard).square().sum() / 40
    torch.testing.assert_close((out.kl, out.reconstruction), (kl, error))
    torch.testing.assert_close(out.loss, 0.3 * error + 0.7 * kl + out.score)
    assert out.active_topics == (mean.var(0, correction=0) > 0.01).sum()


def test_evaluation_is_deterministic_and_independent_of_the_batch():
    x, model = torch.randn(20, 6), TopicDiff(6)
    assert not torch.equal(model(x).topics, model(x).topics)
    model.eval()
    torch.testing.assert_close(model(x), model(x), atol=0, rtol=0)
    torch.testing.assert_close(model(x[:1]).topics, model(x).topics[:1])
    reloaded = TopicDiff(6).eval()
    reloaded.load_state_dict(model.state_dict())
    assert torch.equal(reloaded(x).topics, model(x).topics)


def test_evaluation_gives_the_mean_of_what_training_does():
    """Here the score network is far from linear, so denoising a clean latent would not."""
    x, model = torch.randn(6, 5), TopicDiff(5, num_topics=4, dropout=0.0, sigma_max=1.0)
    with torch.no_grad():
        for weight in model.score.parameters():
            weight.mul_(3)
        trained = model(x.repeat(4000, 1)).topics.view(4000, 6, 4).mean(0)
        error = (model.eval()(x).topics - trained).norm()
        model.load_state_dict({k: v for k, v in model.state_dict().items() if k != "noise"})
        assert error < (model(x).topics - trained).norm() / 2


def test_pooled_topics_are_those_of_each_dialogues_mean():
    x, present = torch.randn(7, 5), torch.tensor([1, 0, 1, 1, 1, 0, 1], dtype=torch.bool)
    model = ModalityTopics({"text": 5}, pooled=True, num_topics=3).eval()
    found = model({"text": x}, present[:, None], Ragged([3, 4]))[0]["text"]
    means = torch.stack([x[[0, 2]].mean(0), x[[3, 4, 6]].mean(0)])
    topics = model.models[0](means[None]).topics[0].repeat_interleave(torch.tensor([3, 4]), 0)
    torch.testing.assert_close(found, torch.cat([x, topics * present[:, None]], 1))


@pytest.mark.parametrize("kept", [0, 1, 7])
def test_masked_rows_affect_nothing(kept):
    x, mask, results = torch.randn(10, 6), torch.arange(10) < kept, []
    for filler in (5.0, torch.nan):
        torch.manual_seed(1)
        model = TopicDiff(6, detach_input=False)
        filled = torch.where(mask[:, None], x, filler).requires_grad_()
        out = model(filled, mask)
        (out.loss + out.topics.sum()).backward()
        assert not out.topics[kept:].any()
        assert not filled.grad[kept:].any()
        results.append([*out[1:], *model.buffers(), *(p.grad for p in model.parameters())])
    torch.testing.assert_close(*results, atol=0, rtol=0)
    torch.testing.assert_close(model.eval()(filled, mask).loss, model(x[:kept]).loss)


def test_parameter_groups_are_the_papers():
    model = TopicDiff(6)
    vae, score = model.parameter_groups()
    assert (vae["lr"], score["lr"], vae["weight_decay"]) == (1e-4, 1e-5, 1e-4)
    assert set(score["params"]) == set(model.score.parameters())
    assert set(vae["params"]) == set(model.parameters()) - set(score["params"])


def test_only_score_matching_trains_the_score_network():
    model = TopicDiff(6)
    out = model(torch.randn(9, 6))
    vae, score = (group["params"] for group in model.parameter_groups())
    options = {"materialize_grads": True, "retain_graph": True}
    for loss, spared in ((out.score, vae), (out.reconstruction + out.kl, score)):
        assert not any(grad.any() for grad in torch.autograd.grad(loss, spared, **options))
    assert all(grad.any() for grad in torch.autograd.grad(out.reconstruction, vae))


def test_the_ablation_is_a_plain_vae():
    x, full, plain = torch.randn(9, 6), TopicDiff(6).eval(), TopicDiff(6, diffusion=False).eval()
    plain.load_state_dict(full.state_dict(), strict=False)
    assert len(plain.parameter_groups()) == 1
    assert plain(x).score == 0
    torch.testing.assert_close(plain(x).topics, plain.inference(x[None])[0, :, :20])
    assert not torch.allclose(full(x).topics, plain(x).topics)


@pytest.mark.parametrize("detach", [False, True])
def test_detach_input(detach):
    x = torch.randn(9, 6, requires_grad=True)
    TopicDiff(6, detach_input=detach)(x).loss.backward()
    assert (x.grad is None) == detach


def test_autocast_keeps_the_loss_in_float32():
    with torch.autocast("cpu", torch.bfloat16):
        out = TopicDiff(6)(torch.randn(9, 6).bfloat16())
    assert (out.features.dtype, out.loss.dtype) == (torch.bfloat16, torch.float32)


def test_a_step_never_reads_a_tensor_on_the_host():
    # Fake tensors have no values, so reading one raises.
    with FakeTensorMode(), ops.use_backend("torch"):
        model = ModalityTopics({"text": 6, "audio": 6})
        _, loss, _ = model({"text": torch.ones(4, 6), "audio": torch.ones(4, 6)}, torch.ones(4, 2))
        loss.backward()
    assert all(p.grad is not None for p in model.parameters())


def test_modalities_get_the_topics_of_separate_modules():
    channels = {"text": 6, "audio": 4, "visual": 6}
    features = {name: torch.randn(12, width) for name, width in channels.items()}
    present = torch.rand(12, 3) < 0.7
    model = ModalityTopics(channels, num_topics=3)
    model(features, present)
    enriched, loss, logs = model.eval()(features, present)
    assert list(enriched) == list(channels)
    assert model.out_channels == {name: width + 3 for name, width in channels.items()}
    for column, (name, module, group) in enumerate(
        zip(channels, (0, 1, 0), (0, 0, 1), strict=True)
    ):
        alone = TopicDiff(channels[name], num_topics=3).eval()
        state = model.models[module].state_dict()
        alone.load_state_dict({k: v if k == "noise" else v[group, None] for k, v in state.items()})
        out = alone(features[name], present[:, column])
        torch.testing.assert_close(enriched[name], out.features)
        torch.testing.assert_close(logs[f"kl_{name}"], out.kl)
        assert logs[f"active_topics_{name}"] == out.active_topics
        loss = loss - out.loss
    assert abs(loss) < 1e-4
    assert not any(value.requires_grad for value in logs.values())
    vae, score = model.parameter_groups()
    assert {*vae["params"], *score["params"]} == set(model.parameters())


def test_a_subset_of_modalities_and_its_options():
    channels = {"text": 6, "audio": 4}
    features = {name: torch.randn(5, width) for name, width in channels.items()}
    model = ModalityTopics(channels, modalities=["audio"], diffusion=False)
    enriched, _, logs = model(features, torch.ones(5, 2, dtype=torch.bool))
    assert enriched["text"] is features["text"]
    assert set(logs) == {"kl_audio", "active_topics_audio"}
    rebuilt = ModalityTopics(channels, **json.loads(json.dumps(model.options)))
    rebuilt.load_state_dict(model.state_dict())
    assert rebuilt.options == model.options
    assert (model.options["num_topics"], model.options["diffusion"]) == (20, False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TopicDiff(6, num_topics=0), "num_topics is 0"),
        (lambda: TopicDiff(6, sigma_min=2), "sigma_min is 2"),
        (lambda: TopicDiff(6)(torch.ones(3, 12)), r"\[\.\.\., 6\]"),
        (lambda: TopicDiff(6)(torch.ones(3, 6, dtype=torch.long)), "floating-point"),
        (lambda: TopicDiff(6)(torch.ones(2, 3, 6), torch.ones(3, 2)), "one flag a row"),
        (lambda: TopicDiff(6, num_groups=2)(torch.ones(4, 6)), "2 groups"),
        (lambda: ModalityTopics({"text": 6}, ["audio"]), "one or more of"),
        (lambda: ModalityTopics({"text": 6}, topics=3), "no option 'topics'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
