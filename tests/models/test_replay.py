"""A replayed CUDA graph must give what the ordinary route gives, however the model is used."""

import copy
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from conversations import NUM_CLASSES, WIDTHS, collate, dialogue
from equations import relative_error
from routes import needs_cuda
from torch.utils.checkpoint import checkpoint

import erc_graph as eg
from erc_graph import ops
from erc_graph.models import replay

pytestmark = needs_cuda


def make_model(**options):
    model = eg.MMGCN(WIDTHS, NUM_CLASSES, **{"hidden_channels": 48, "dropout": 0} | options)
    return eg.models.Replayed(model).cuda()


def make_batch(*lengths):
    return collate([dialogue(length, missing=0.1) for length in lengths]).cuda()


def loss(model, batch):
    return F.cross_entropy(model(batch).logits, batch.y)


def with_gradients(model, value, **options):
    trained = [p for p in model.parameters() if p.requires_grad]
    return value, *torch.autograd.grad(value, trained, materialize_grads=True, **options)


def assert_same(got, expected, tolerance=1e-4):
    for ours, theirs in zip(got, expected, strict=True):
        assert relative_error(ours, theirs) < tolerance


def assert_follows_the_ordinary_route(model, batch):
    got = with_gradients(model, loss(model, batch))
    with ops.use_backend("triton"):
        assert_same(got, with_gradients(model, loss(model, batch)))


def num_captures(model):
    return len(replay._captures.get(model, ()))


@pytest.mark.parametrize("num_layers", [0, 3])
def test_changing_shapes_share_a_few_captures(num_layers):
    model = make_model(num_layers=num_layers)
    for lengths in ([128, 128], [1], [5, 17, 90], [200, 100], [1] * 16, [40] * 7, [17] * 15, [3]):
        assert_follows_the_ordinary_route(model, make_batch(*lengths))
    assert num_captures(model) == 3


def test_windows():
    features = {name: torch.randn(400, width) for name, width in WIDTHS.items()}
    graph = eg.build_dialogue_graph(**features, labels=[1] * 400, window=(9, 2))
    assert_follows_the_ordinary_route(make_model(), graph.cuda())


def test_results_outlive_later_calls_and_a_bad_batch_leaves_no_trace():
    model, small, bad = make_model(), make_batch(9), make_batch(60, 60)
    logits = model(small).logits
    first = with_gradients(model, logits.sum())
    expected = [x.clone() for x in (logits, *first)]
    bad.audio.fill_(torch.inf)
    assert with_gradients(model, loss(model, bad))[0].isnan()
    assert all(map(torch.equal, (logits, *first), expected, strict=True))
    assert all(
        map(torch.equal, with_gradients(model, model(small).logits.sum()), first, strict=True)
    )


def test_backward_passes_in_any_order_use_their_own_masks():
    model = make_model(dropout=0.4)
    batches = [make_batch(20, 7), make_batch(11), make_batch(100, 100, 100)]
    torch.manual_seed(1)
    expected = [with_gradients(model, loss(model, batch)) for batch in batches]
    torch.manual_seed(1)
    losses = [loss(model, batch) for batch in batches]
    state = torch.cuda.get_rng_state()
    for index in (2, 2, 0, 1):
        got = with_gradients(model, losses[index], retain_graph=True)
        assert all(map(torch.equal, got, expected[index], strict=True))
    assert torch.equal(state, torch.cuda.get_rng_state())


def test_each_replay_draws_new_masks_in_the_layers_and_in_the_head():
    batch = make_batch(20)
    for layers, head in ((0.4, 0.0), (0.0, 0.4)):
        model = make_model()
        model.model.gcn.dropout, model.model.head[0].p = layers, head
        assert loss(model, batch) != loss(model, batch)
        assert num_captures(model) == 1


CHANGES = {
    "weights in place": lambda m: m.head[1].weight.data.mul_(2),
    "weights replaced": lambda m: setattr(m.head[1].weight, "data", 2 * m.head[1].weight.data),
    "tied weights": lambda m: setattr(m.gcn.convs[0], "weight", m.gcn.convs[1].weight),
    "unused weights": lambda m: setattr(m, "extra", torch.nn.Parameter(torch.ones(1).cuda())),
    "frozen": lambda m: m.encoder.requires_grad_(False),
    "alpha": lambda m: [setattr(conv, "alpha", 0.6) for conv in m.gcn.convs],
    "layer hook": lambda m: m.gcn.convs[0].register_forward_hook(lambda _, args, out: 2 * out),
    "beta": lambda m: setattr(m.gcn.convs[1], "beta", 0.9),
    "own layer": lambda m: m.head.insert(0, torch.nn.Softmax(0)),
    "hook": lambda m: m.gcn.register_forward_hook(lambda _, args, out: out - out.mean(0)),
    "patch": lambda m: setattr(m.gcn, "forward", lambda x, _: x - x.mean(0)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changes_to_the_model_take_effect(change):
    model, batch = make_model(), make_batch(12, 30)
    loss(model, batch).backward()
    CHANGES[change](model.model)
    assert_follows_the_ordinary_route(model, batch)


def test_weights_changed_before_the_backward_pass_are_refused():
    model = make_model()
    value = loss(model, make_batch(5))
    with torch.no_grad():
        model.model.head[1].weight.add_(1)
    with pytest.raises(RuntimeError, match="inplace"):
        value.backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(reentrant):
    model, batch = make_model(dropout=0.4), make_batch(12, 30)
    one = torch.ones((), device="cuda", requires_grad=True)
    torch.manual_seed(1)
    value = checkpoint(lambda x: x * loss(model, batch), one, use_reentrant=reentrant)
    value.backward()
    torch.manual_seed(1)
    with ops.use_backend("triton"):
        expected = with_gradients(model, loss(model, batch))
    assert_same([value, *(p.grad for p in model.parameters())], expected)


def test_inference_mode_threads_streams_and_copies():
    model, batch = make_model(dropout=0.4).eval(), make_batch(12, 30)
    predict = torch.inference_mode()(lambda model: model(batch).logits)
    expected = predict(model)
    assert num_captures(model) == 1
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(predict, [model] * 4))
    found += map(predict, [copy.deepcopy(model), pickle.loads(pickle.dumps(model))])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        found.append(predict(model))
    torch.cuda.synchronize()
    assert_same(found, [expected] * 7)
    assert_follows_the_ordinary_route(model, batch)


def test_memory_is_freed_with_its_model_and_no_other():
    def reserved():
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_reserved()

    first, second, third, batch = make_model(), make_model(), make_model(), make_batch(100, 90)
    for model in (first, second, third):
        loss(model, batch).backward()
    all_three = reserved()
    del first
    two = reserved()
    assert num_captures(second.cuda()) == 1
    second.cpu()
    assert all_three > two > reserved()
    assert_follows_the_ordinary_route(third, batch)
