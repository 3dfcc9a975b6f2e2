"""Random dialogues and narrow models, for tests that cover many models."""

import torch
from torch_geometric.data import Batch

import erc_graph as eg

WIDTHS = {"text": 7, "audio": 4, "visual": 3}
NUM_CLASSES = 4
NARROW = {
    "hidden_channels": 8,
    "speaker_channels": 4,
    "state_channels": 6,
    "memory_channels": 6,
    "attention_channels": 10,
    "attention_layers": 1,
    "feedforward_channels": 12,
    "encoder_channels": 6,
    "heads": 2,
    "num_layers": 2,
}


def dialogue(length, speakers=3, missing=0.0, widths=WIDTHS, **options):
    """Everyone speaks if there are turns enough. A turn may lack every modality."""
    features = {name: torch.randn(length, width) for name, width in widths.items()}
    for x in features.values():
        x[torch.rand(length) < missing] = torch.nan
    names = (torch.arange(length) % speakers)[torch.randperm(length)]
    labels = torch.randint(NUM_CLASSES, (length,))
    return eg.build_dialogue_graph(modalities=features, speakers=names, labels=labels, **options)


def collate(graphs):
    return Batch.from_data_list(graphs)


def narrow_options(name, **changes):
    """Those of `NARROW` and `changes` that the model takes."""
    taken = eg.models.model_class(name).default_options()
    return {option: value for option, value in (NARROW | changes).items() if option in taken}


def narrow_model(name, widths=WIDTHS, **options):
    return eg.create_model(name, widths, NUM_CLASSES, **narrow_options(name) | options)
