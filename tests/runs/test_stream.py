import numpy as np
import pytest
import torch
from encoders import save_text_encoder
from torch_geometric.nn import GCN2Conv
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.models import model_class

TABLE = toy_table(12, splits=True, audio=True)
ABLE = [name for name in eg.list_models() if model_class(name).past_only_options is not None]
WORDS = ["furious", "tuesday", "wonderful", ""]


def conversation(length=14):
    rng = np.random.default_rng(0)
    turns = [
        {"speaker": rng.choice(["Ann", "Bo", "Cy"]), "text": rng.choice(WORDS)}
        for _ in range(length)
    ]
    for turn in turns[::3]:
        turn["audio"] = rng.normal(size=len(TABLE["audio"].iloc[0]))
    return turns


def numbers(predictions):
    return np.array([list(turn["probabilities"].values()) for turn in predictions])


def assert_streams_as_offline(predictor, turns, atol=1e-5):
    stream = predictor.stream()
    live, offline = [stream.predict(turn) for turn in turns], predictor.predict(turns)
    np.testing.assert_allclose(numbers(live), numbers(offline), atol=atol)
    assert len(stream) == len(turns)


@pytest.fixture(scope="module")
def data():
    return eg.training.prepare(TABLE, extractors=QUICK["extractors"], epochs=1)


@pytest.mark.parametrize("model", ABLE)
def test_every_past_only_model_streams_its_offline_answers(data, model):
    assert_streams_as_offline(eg.train(data, model=model, past_only=True), conversation())


@pytest.mark.parametrize("model", ABLE)
def test_a_late_turn_takes_no_more_rows_through_the_layers_than_an_early_one(data, model):
    predictor, rows = eg.train(data, model=model, past_only=True), []
    for layer in predictor.model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda _, x, out: rows.append(len(out)))
    stream, turns, most = predictor.stream(), conversation(150), []
    live = []
    for turn in turns:
        rows.clear()
        live.append(stream.predict(turn))
        most.append(max(rows))
    assert max(most) <= (3 * 40 if model in ("cmn", "icon") else 1)  # each speaker's history
    np.testing.assert_allclose(numbers(live), numbers(predictor.predict(turns)), atol=1e-4)


class RunningMean(torch.nn.Module):
    def __init__(self, in_channels, num_classes):
        super().__init__()
        self.head = torch.nn.Linear(in_channels["text"], num_classes)

    def forward(self, graph):
        parts = self.head(graph.text).split([spec.length for spec in graph.specs])
        return torch.cat([x.cumsum(0) / (1 + torch.arange(len(x)))[:, None] for x in parts])


def test_a_model_or_layer_of_ones_own_reads_the_whole_conversation(data):
    assert_streams_as_offline(eg.train(data, model=RunningMean, past_only=True), conversation())
    predictor = eg.train(data, past_only=True)
    predictor.model.gcn.convs[0] = GCN2Conv(predictor.model.gcn.convs[0].channels, 0.1)
    assert_streams_as_offline(predictor, conversation())


def test_with_a_window_topics_and_a_reload(data, tmp_path):
    eg.train(data, tmp_path / "run", window=(2, 0), topicdiff=True)
    turns = conversation(40)
    turns[5]["speaker"] = f" {turns[0]['speaker'].upper()}"
    assert_streams_as_offline(eg.load(tmp_path / "run"), turns)


def test_through_a_fine_tuned_encoder(tmp_path):
    predictor = eg.train(TABLE, finetune=save_text_encoder(tmp_path), past_only=True, epochs=1)
    assert_streams_as_offline(predictor, conversation(), atol=5e-5)


def test_a_refused_turn_leaves_the_stream_as_it_was(data):
    predictor, turns = eg.train(data, past_only=True), conversation(4)
    stream = predictor.stream()
    for turn in turns[:3]:
        stream.predict(turn)
    for wrong in ("hello", turns, turns[3] | {"audio": [1.0] * 99}):
        with pytest.raises(eg.InputError):
            stream.predict(wrong)
    last = numbers([stream.predict(turns[3])])
    np.testing.assert_allclose(last, numbers(predictor.predict(turns))[3:], atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "mm-dfn"}, "mm-dfn always reads later turns"),
        ({"window": (3, 1)}, "window must be"),
        ({"model_options": {"bidirectional": True}}, "model_options must have"),
    ],
)
def test_settings_that_would_read_the_future_are_refused(data, settings, message):
    with pytest.raises(eg.InputError, match=message):
        eg.train(data, past_only=True, **settings)


@pytest.mark.parametrize("settings", [{}, {"model": "mm-dfn", "window": (3, 0)}])
def test_a_run_that_reads_the_future_cannot_stream(data, settings):
    with pytest.raises(eg.InputError, match="--past-only"):
        eg.train(data, **settings).stream()
