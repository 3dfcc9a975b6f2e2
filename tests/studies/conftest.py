from dataclasses import replace

import pytest
from tiny_study import small_sample

from erc_graph.studies import runner


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return small_sample(tmp_path_factory.mktemp("features"))


@pytest.fixture
def trained(monkeypatch):
    """The data, with its settings, of each run that this process trains."""
    calls, train = [], runner.train_resolved

    def spy(data, config):
        calls.append(replace(data, config=config))
        return train(data, config)

    monkeypatch.setattr(runner, "train_resolved", spy)
    return calls
