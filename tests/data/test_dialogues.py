import numpy as np
import torch
from torch_geometric.data import Batch
from toy import QUICK, toy_table

import erc_graph as eg
from erc_graph.data import dialogues
from erc_graph.data.batches import epoch_batches


def test_batches_equal_collated_graphs():
    table = toy_table(audio=True).sample(frac=1, random_state=0).reset_index(drop=True)
    data = eg.training.prepare(table, QUICK)
    graphs = [
        eg.build_dialogue_graph(
            **{name: vectors[rows.index] for name, vectors in data.dialogues.vectors.items()},
            speakers=list(rows["speaker"]),
            labels=[data.corpus.label_names.index(label) for label in rows["label"]],
        )
        for _, rows in table.groupby("dialogue", sort=False)
    ]
    batch = data.dialogues.batch(np.array([7, 0, 3]), eg.Config()).list_edges()
    expected = Batch.from_data_list([graphs[7], graphs[0], graphs[3]])
    for key in ("text", "audio", "speaker", "y", "edge_index", "edge_weight"):
        torch.testing.assert_close(getattr(batch, key), getattr(expected, key))


def test_cuts_keep_every_dialogue_within_both_limits():
    random = np.random.default_rng(0)
    for _ in range(50):
        lengths = random.geometric(0.05, 30)
        data = dialogues.DialogueSet({}, None, None, None, np.append(0, lengths.cumsum()), None)
        order = random.permutation(30)
        cuts = list(data.cut(order, 4, 60))
        assert np.array_equal(np.concatenate(cuts), order)
        assert all(len(c) == 1 or (len(c) <= 4 and len(c) * lengths[c].max() <= 60) for c in cuts)


def test_modality_dropout_takes_audio_from_whole_dialogues_only():
    data = eg.training.prepare(toy_table(100, audio=True), QUICK)
    (batch,) = epoch_batches(data, eg.Config(modality_dropout=0.5, batch_size=100), 0)
    assert batch.present[:, 0].all()
    parts = batch.present[:, 1].float().split([spec.length for spec in batch.specs])
    shares = [part.mean().item() for part in parts]
    assert set(shares) == {0, 1}
    assert 0.3 < np.mean(shares) < 0.7
    assert not np.isnan(data.dialogues.vectors["audio"]).any()


def test_features_too_large_for_memory_train_alike(monkeypatch):
    table = toy_table(audio=True)
    expected = eg.train(table, **QUICK).predict(table)
    monkeypatch.setattr(dialogues, "IN_MEMORY_VALUES", 0)
    assert eg.train(table, **QUICK).predict(table) == expected
