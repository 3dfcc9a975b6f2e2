import equations
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

import erc_graph as eg
from erc_graph.constants import MAX_UTTERANCES, UNLABELLED
from erc_graph.graph import EDGE_TYPES, batch_dialogues
from erc_graph.modalities import MODALITIES


def dense(graph):
    matrix = torch.zeros(graph.num_nodes, graph.num_nodes, dtype=torch.float64)
    source, target = graph.edge_index
    return matrix.index_put_((target, source), graph.edge_weight.double(), accumulate=True)


def build(length, widths=(4, 4, 4), **options):
    features = {n: torch.randn(length, w) for n, w in zip(MODALITIES, widths, strict=True) if w}
    return eg.build_dialogue_graph(**features, **options)


@pytest.mark.parametrize("seed", range(25))
def test_weights_follow_the_equations(seed):
    rng = np.random.default_rng(seed)
    length = 270 if seed < 2 else int(rng.integers(1, 12))
    names = sorted(rng.choice(3, rng.integers(1, 4), replace=False))
    window = [None, (2, 0), (0, 3), (None, 1), (0, 0)][seed % 5]
    present = torch.from_numpy(rng.random((length, len(names))) > 0.2)
    nodes = torch.randn(length, len(names), 6)
    given = nodes.masked_fill(~present[..., None], torch.nan)
    features = {MODALITIES[name]: given[:, view] for view, name in enumerate(names)}

    graph = eg.build_dialogue_graph(**features, gamma=0.4, window=window)
    expected = equations.adjacency(nodes, 0.4, window, present)
    torch.testing.assert_close(dense(graph), expected, atol=1e-6, rtol=0)
    assert graph.num_edges == expected.count_nonzero() <= graph.spec.max_edges
    assert graph.validate() and graph.is_coalesced() and graph.is_sorted()
    assert torch.equal(graph.x, (nodes * present[..., None]).transpose(0, 1).flatten(0, 1))


def test_duplicate_opposite_and_zero_vectors_are_exact():
    row = torch.randn(384)
    weights = dense(eg.build_dialogue_graph(text=torch.stack([row, row, -row, 0 * row])))
    assert weights[0].tolist() == pytest.approx([1, 1, 0, 0.5], abs=1e-7)
    assert weights[3].tolist() == [0.5, 0.5, 0.5, 1]


def test_types_speakers_and_labels():
    graph = build(3, (5, 0, 2), speakers=["Bo", "Ann", "Bo"], labels=[2, None, 0])
    assert graph.x is None
    assert graph.node_type.tolist() == [0, 0, 0, 2, 2, 2]
    assert graph.utterance_index.tolist() == [0, 1, 2, 0, 1, 2]
    assert graph.speaker.tolist() == [0, 1, 0]
    assert graph.y.tolist() == [2, UNLABELLED, 0]
    for (source, target), kind in zip(graph.edge_index.T, graph.edge_type, strict=True):
        ends = sorted({int(graph.node_type[source]), int(graph.node_type[target])})
        assert EDGE_TYPES[kind] == "-".join(MODALITIES[end] for end in ends)
    assert graph.edge_weight[graph.edge_type == 4].tolist() == pytest.approx([0.35] * 6)


def test_lists_arrays_and_tensors_agree():
    rows = [[1.0, 2.0], [np.nan, np.nan], [3.0, -1.0]]
    forms = [rows, np.array(rows), [np.array(row) for row in rows], [rows[0], None, rows[2]]]
    expected = eg.build_dialogue_graph(text=torch.tensor(rows))
    for form in [*forms, list(torch.tensor(rows)), np.array(rows[::-1])[::-1]]:
        graph = eg.build_dialogue_graph(text=form)
        assert torch.equal(graph.text, expected.text)
        assert torch.equal(dense(graph), dense(expected))


def test_speakers_as_tensor_elements_are_compared_by_value():
    graph = build(3, speakers=list(torch.tensor([7, 2, 7])), labels=list(torch.tensor([1, 0, 1])))
    assert graph.speaker.tolist() == [0, 1, 0]
    assert graph.y.tolist() == [1, 0, 1]


def test_batches_and_unbatches():
    graphs = [build(n, labels=range(n)) for n in (2, 1, 4)]
    batch = next(iter(DataLoader(graphs, batch_size=3)))
    assert torch.equal(dense(batch), torch.block_diag(*map(dense, graphs)))
    assert torch.equal(batch.text[batch.utterance_index][batch.node_type == 0], batch.text)
    for before, after in zip(graphs, batch.to_data_list(), strict=True):
        assert after.spec == before.spec
        for key in set(before.keys()) - {"spec", "num_nodes", "as_built"}:
            assert torch.equal(after[key], before[key])


def test_direct_batch_equals_a_collated_one():
    graphs = [build(n, (3, 0, 5), window=(1, 2)) for n in (3, 1, 6)]
    collated = Batch.from_data_list(graphs)
    features = {"visual": collated.visual, "text": collated.text}
    direct = batch_dialogues(features, [3, 1, 6], collated.speaker, window=(1, 2))
    assert direct.specs == collated.specs
    for key in set(collated.keys()) - {"spec", "num_nodes", "as_built"}:
        assert torch.equal(direct[key], collated[key]), key


def test_limits_are_refused_before_allocating():
    with pytest.raises(eg.InputError, match="300,060,000 edges"):
        build(10_000).list_edges()
    with pytest.raises(eg.InputError, match="limit is 100,000"):
        eg.build_dialogue_graph(text=torch.zeros(1, 1).expand(MAX_UTTERANCES + 1, 10**6))


def test_further_modalities_follow_the_three_and_name_their_edges():
    nodes = torch.randn(4, 3, 6)
    further = {"pulse": nodes[:, 1], "eeg": nodes[:, 2]}
    graph = eg.build_dialogue_graph(audio=nodes[:, 0], modalities=further)
    torch.testing.assert_close(dense(graph), equations.adjacency(nodes), atol=1e-6, rtol=0)
    assert graph.node_type.tolist() == [1] * 4 + [3] * 4 + [4] * 4
    assert graph.edge_type_names[:6] == EDGE_TYPES
    for ends, kind in zip(graph.node_type[graph.edge_index.T], graph.edge_type, strict=True):
        assert graph.edge_type_names[kind] == "-".join(
            graph.node_type_names[e] for e in ends.unique()
        )


def test_saves_and_loads_without_running_code(tmp_path):
    graph = build(3)
    torch.save(graph.to_dict(), tmp_path / "graph.pt")
    loaded = eg.DialogueGraph.from_dict(torch.load(tmp_path / "graph.pt", weights_only=True))
    assert loaded.spec == graph.spec
    assert not any(map(loaded.is_changed, graph.as_built))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": None}, "at least one of"),
        ({"text": torch.zeros(3)}, r"text must have shape .* got \[3\]"),
        ({"text": torch.zeros(0, 3)}, "text must have shape"),
        ({"text": ["hello", "there"]}, "text, row 0 must hold feature vectors"),
        ({"audio": [[1, 2], [1]]}, "audio, row 1: has shape"),
        ({"audio": torch.zeros(3, 2)}, "'audio': 3"),
        ({"visual": [[1, 2], [1, np.inf]]}, "visual, row 1: holds an infinite"),
        ({"visual": [[1, 2], [1, 1e300]]}, "visual, row 1: holds an infinite"),
        ({"audio": [[np.nan, 2], [1, 1]]}, "audio, row 0: holds NaN"),
        ({"speakers": ["Ann"]}, "speakers has 1 entries for 2"),
        ({"speakers": "AB"}, "speakers must be a sequence"),
        ({"speakers": ["Ann", np.nan]}, "speakers, row 1"),
        ({"labels": [0, -1]}, "labels, row 1"),
        ({"labels": [0.5, 1]}, "labels, row 0"),
        ({"labels": ["joy", 1]}, "labels, row 0"),
        ({"labels": [0, np.inf]}, "labels, row 1"),
        ({"modalities": {"text": torch.ones(2, 2)}}, "given twice"),
        ({"modalities": {"Audio": torch.ones(2, 2)}}, "write audio"),
        ({"modalities": {"heart rate": torch.ones(2, 2)}}, "cannot name a modality"),
        ({"modalities": {"speaker": torch.ones(2, 2)}}, "another meaning"),
        ({"modalities": {"keys": torch.ones(2, 2)}}, "another meaning"),
        ({"modalities": ["eeg"]}, "must map names"),
        ({"gamma": -1}, "gamma"),
        ({"window": 3}, "window"),
        ({"window": (-1, 2)}, "window"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(eg.InputError, match=message):
        eg.build_dialogue_graph(**({"text": torch.ones(2, 2)} | arguments))
