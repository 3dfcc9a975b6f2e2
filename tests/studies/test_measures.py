from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cosine
from tiny_study import small_sample

import erc_graph as eg
from erc_graph.graph import batch_dialogues
from erc_graph.models.dialogues import Dialogues
from erc_graph.studies.catalog.topic_density import Groups
from erc_graph.studies.published import published, published_with_topics
from erc_graph.studies.smoothing import distance_total
from erc_graph.studies.summary import paired_test


def test_distance_is_the_mean_cosine_distance_of_present_pairs():
    lengths, nodes = np.array([4, 1, 3]), torch.randn(8, 2, 5)
    audio = torch.ones(8, 1)
    audio[[1, 5, 6]] = torch.nan
    features = {"text": torch.ones(8, 1), "audio": audio}
    zeros = np.zeros(8, dtype=np.int64)
    graph = batch_dialogues(features, lengths, zeros, zeros, gamma=0.7, window=None)
    topology = Dialogues.from_graph(graph, {"text": 1, "audio": 1}).topology
    blocks = [nodes[:4, 0], nodes[5:, 0], nodes[[0, 2, 3], 1]]
    means = [np.mean([cosine(*pair) for pair in combinations(b.numpy(), 2)]) for b in blocks]
    assert distance_total(nodes, topology).tolist() == pytest.approx([sum(means), 3], rel=1e-5)
    assert distance_total(0 * nodes, topology).tolist() == [0, 3]


def test_pairs_are_matched_by_seed():
    values = pd.Series({3: 5.0, 0: 1.0, 1: np.nan, 2: 4.0, 9: 7.0})
    reference = pd.Series({0: 0.5, 1: 2.0, 2: 1.0, 3: 4.0})
    expected = stats.ttest_rel([1, 4, 5], [0.5, 1, 4]).pvalue
    assert paired_test(values, reference) == pytest.approx((1.5, expected))
    assert np.isnan(paired_test(reference + 1, reference)[1])


def test_draws_keep_their_size_as_groups_are_added(tmp_path):
    data = small_sample(tmp_path, dialogues=280)
    groups, table = Groups(data, "speaker"), data.corpus.table
    opener = table.groupby("dialogue", sort=False)["speaker"].first().to_numpy()
    assert groups.counts == [3, 4, 5, 6, 7, 8]
    for seed in range(5):
        draws = [np.array(groups.draw(count, seed)) for count in groups.counts]
        assert [len(set(opener[draw])) for draw in draws] == groups.counts
        assert np.ptp([data.dialogues.lengths(draw).sum() for draw in draws]) < 11
        assert all(np.isin(draw, data.splits["train"]).all() for draw in draws)


def test_published_figures_belong_to_their_corpus_and_model(data):
    def figure(study, variant, corpus="meld", classes=7, **settings):
        like = replace(data.corpus, name=corpus, label_names=list("abcdefg")[:classes])
        return (published_with_topics if study == "topicdiff" else published)(
            variant, like, eg.Config(**settings)
        )

    assert figure("depth", "mmgcn-8") == 58.54
    assert figure("modalities", "audio", "iemocap", 6) == 54.66
    assert figure("models", "cogmen", model="cogmen") == 52.29
    assert figure("topicdiff", "no-diffusion", model="mm-dfn", topicdiff=True) == 57.97
    assert figure("models", "mmgcn", "m3ed", m3ed_split="within-series") == 62.51
    assert figure("models", "mmgcn", "m3ed") is None
    assert figure("models", "logistic-regression") is None
    assert figure("depth", "mmgcn-8", classes=3) is None
    assert figure("modalities", "text", model="gcnet") is None
