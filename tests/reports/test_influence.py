import equations
import numpy as np
import pytest
import torch
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.reports import influence as module
from erc_graph.reports.conversations import Conversations
from erc_graph.reports.influence import influence
from erc_graph.reports.topics import describe_topics, topic_values

BRIEF = QUICK | {"epochs": 1}


class Echo(torch.nn.Module):
    """A turn's logits are linear in its own audio and in the previous turn's text."""

    def __init__(self, in_channels, num_classes):
        super().__init__()
        self.text = torch.nn.Linear(in_channels["text"], num_classes, bias=False)
        self.audio = torch.nn.Linear(in_channels["audio"], num_classes, bias=False)
        self.themes = eg.TopicDiff(in_channels["audio"], 2)

    def forward(self, batch):
        self.themes(batch.audio)
        return self.audio(batch.audio) + self.text(batch.text.roll(1, 0))


@pytest.fixture(scope="module")
def mmgcn():
    table = toy_table(audio=True)
    return eg.train(table, config=BRIEF, topicdiff={"num_topics": 4}, window=(3, 1))


@pytest.fixture(scope="module")
def echo():
    table = toy_table(audio=True).replace({"label": {"neutral": "joy"}})
    return eg.train(table, config=BRIEF | {"model_options": {}}, model=Echo)


@pytest.fixture
def turns():
    random = np.random.default_rng(0)
    words = ["it is furious", "wonderful", "tuesday", "it is wonderful", "furious", "is it"]
    turns = [
        {"speaker": "ABCABC"[i], "text": text, "audio": random.normal(size=3)}
        for i, text in enumerate(words)
    ]
    del turns[1]["audio"]
    return turns


def encoded(predictor, data):
    return predictor.encode(*predictor.read(data))


def test_occlusion_equals_predicting_with_the_input_deleted(mmgcn, turns):
    found = influence(mmgcn, encoded(mmgcn, [turns[:2], turns]), 1, 3, label=1)

    def probability(position=None, deleted=()):
        edited = [
            {key: value for key, value in turn.items() if i != position or key not in deleted}
            for i, turn in enumerate(turns)
        ]
        return mmgcn.predict(edited)[3]["probabilities"][mmgcn.label_names[1]]

    base, columns = probability(), (["text"], ["audio"], ["text", "audio"])
    expected = np.array([[probability(i, deleted) for deleted in columns] for i in range(6)])
    expected[1, 1] = np.nan
    effect = np.log(base / (1 - base) * (1 - expected) / expected)
    assert found.probability == pytest.approx(base, abs=1e-5)
    np.testing.assert_allclose(found.without, expected, atol=1e-5)
    np.testing.assert_allclose(found.effect, effect, atol=1e-4)
    assert np.nanmax(np.abs(effect)) > 0.05


def test_a_linear_module_gets_its_own_terms_even_when_it_is_certain(echo, turns):
    data = encoded(echo, turns)
    margin = echo.model.audio.weight.diff(dim=0).detach().numpy() @ data.vectors["audio"][3]
    data.vectors["audio"][3] *= 40 * echo.target.temperature / margin
    expected = np.zeros((6, 3))
    for turn, column, name in [(2, 0, "text"), (3, 1, "audio")]:
        weight = getattr(echo.model, name).weight.detach().numpy()
        expected[turn, [column, 2]] = (weight[1] - weight[0]) @ data.vectors[name][turn]
    expected[1, 1] = np.nan

    found = influence(echo, data, 0, 3, label=1)
    np.testing.assert_allclose(found.effect, expected / echo.target.temperature, atol=1e-4)
    assert found.strongest(2) == [(3, 1), (2, 0)]
    assert found.edges is None


def test_edge_weights_are_the_turns_row_of_the_normalised_adjacency(mmgcn, turns):
    seen = []
    with mmgcn.model.gcn.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        mmgcn.predict(turns)
    present = torch.tensor([[True, "audio" in turn] for turn in turns])
    p = equations.renormalize(equations.adjacency(seen[0], window=(3, 1), present=present))
    expected = torch.stack([p[3, :6], p[6 + 3, 6:]], 1).masked_fill(~present, torch.nan)
    found = influence(mmgcn, encoded(mmgcn, turns), 0, 3, label=0)
    np.testing.assert_allclose(found.edges, expected, atol=1e-5)


@pytest.mark.parametrize(("position", "start"), [(0, 0), (3, 2), (5, 3)])
def test_a_long_dialogue_is_explained_on_an_excerpt(mmgcn, turns, monkeypatch, position, start):
    monkeypatch.setattr(module, "MAX_CONTEXT", 3)
    turns[1]["audio"] = np.ones(3)
    found = influence(mmgcn, encoded(mmgcn, turns), 0, position, label=0)
    alone = influence(mmgcn, encoded(mmgcn, turns[start : start + 3]), 0, position - start, label=0)
    assert found.positions == range(start, start + 3)
    np.testing.assert_allclose(found.effect, alone.effect, atol=1e-5)


def test_topics_of_an_own_module_line_up_with_the_turns(echo):
    table = toy_table(4, seed=1, audio=True).sample(frac=1, random_state=0)
    data, dialogues = encoded(echo, table), np.arange(4)
    expected = echo.model.themes(torch.from_numpy(data.vectors["audio"][data.rows(dialogues)]))
    found = topic_values(echo, data, dialogues)
    np.testing.assert_allclose(found["themes"], expected.topics.detach(), atol=1e-5)


def test_typical_utterances_are_the_distinct_ones_that_score_highest(mmgcn, turns):
    turns += [turn | {"speaker": "D"} for turn in turns]
    corpus, _ = mmgcn.read(turns)
    data, seen = mmgcn.encode(corpus), []
    with mmgcn.model.topics.register_forward_hook(lambda _, inputs, out: seen.append(out[0])):
        conversations = Conversations(corpus, mmgcn.probabilities(data), mmgcn.target)

    described = describe_topics(mmgcn, data, conversations, np.arange(1))
    assert list(described) == ["text", "audio"]
    for name, topics in described.items():
        assert sorted(topic.number for topic in topics) == [1, 2, 3, 4]
        for topic in topics:
            values = seen[0][name][:, -4:][:, topic.number - 1]
            ranked = [turns[i] for i in values.argsort(descending=True)]
            texts = dict.fromkeys(turn["text"] for turn in ranked if name in turn)
            assert [turn.text for turn in topic.typical] == list(texts)[:3]
