import numpy as np
import pytest

from erc_graph.data import scaling
from erc_graph.data.scaling import Scaler

ROWS = np.arange(1000)


def normal(width=3):
    return np.random.default_rng(0).normal(size=(len(ROWS), width)).astype(np.float32)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1, 1e4), (1e12, 0)])
def test_matches_winsorised_standardisation(scale, shift):
    x = normal() * scale + shift
    ordered = np.sort(x.astype(float), 0)
    drawn_in = ordered.clip(ordered[10], ordered[-11])
    expected = (x - drawn_in.mean(0)) / drawn_in.std(0)
    np.testing.assert_allclose(Scaler.fit(x, ROWS)(x), expected, atol=2e-3)


def test_outliers_are_clipped_and_flatten_nothing():
    x = normal()
    x[:5] = 3e38
    scaled = Scaler.fit(x, ROWS)(x)
    assert (scaled[:5] == 5).all()
    np.testing.assert_allclose(scaled[5:].std(0), 1, atol=0.05)


def test_constant_unknown_and_rare_columns():
    x = normal(4)
    x[:, 0], x[:, 1], x[:, 2] = 0.1, np.nan, ROWS == 7
    new = np.array([[9, 9, 1, np.nan], [np.nan] * 4], dtype=np.float32)
    np.testing.assert_array_equal(Scaler.fit(x, ROWS)(new), [[0, 0, 5, 0], [np.nan] * 4])


def test_reads_only_the_given_rows_a_chunk_at_a_time(monkeypatch):
    x, reads = normal(), []

    class Spy:
        shape = x.shape

        def __getitem__(self, rows):
            reads.append(rows)
            return x[rows]

    whole = Scaler.fit(x[:800], ROWS[:800])
    monkeypatch.setattr(scaling, "CHUNK_VALUES", 600)
    chunked = Scaler.fit(Spy(), ROWS[:800])
    assert max(map(len, reads)) == 200
    assert max(map(max, reads)) == 799
    np.testing.assert_allclose(chunked(x), whole(x), atol=0.15)
