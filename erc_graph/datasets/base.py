"""A folder of conversations as a PyG dataset."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from safetensors.torch import load_file
from torch_geometric.data import Dataset

from ..config import Config, Trait
from ..config.recipes import reads_only_the_past
from ..constants import SPLITS
from ..data.preparation import prepare
from ..errors import InputError
from ..files import atomic_path
from ..graph import DialogueGraph, build_dialogue_graph
from ..io.download import download_corpus
from ..io.readers import corpus_reader
from ..modalities import MODALITIES, in_order

FORMAT_VERSION = 1


class DialogueDataset(Dataset):
    """One split of whatever `read_corpus` finds in `root/raw`, a graph a dialogue.

    Features, their scaling and the splits are those that `erc_graph.train` would use. They are
    kept in `root/processed` as safetensors, and made again when a raw file or a setting changes.
    Edges grow with the square of a dialogue's length, so they are built on access, not stored.

    Args:
        root: The folder that holds `raw` and `processed`.
        split: `"train"`, `"val"` or `"test"`.
        transform: Applied to each graph on access.
        force_reload: Process again in any case.
        **settings: Those of `erc_graph.Config` that concern data, such as `extractors`,
            `modalities`, `columns`, `gamma` and `window`.

    Attributes:
        label_names: The classes, in index order.
        roles: The speakers whom each graph's `role` counts from 1.
        in_channels: The width of each modality, as models take it.
    """

    name = ""

    def __init__(
        self,
        root: str | os.PathLike[str],
        split: str = "train",
        transform: Callable | None = None,
        force_reload: bool = False,
        **settings: Any,
    ) -> None:
        if split not in SPLITS:
            raise InputError(f"unknown split {split!r}; choose train, val or test")
        self.split, self.config = split, Config(**settings)
        if self.config.finetune:
            raise InputError("a dataset holds feature vectors; leave out finetune")
        if self.config.task != "classification" or self.config.folds:
            raise InputError(
                "a dataset holds one class a turn, in three splits; leave out task and folds"
            )
        if taken := self.config.vectors.keys() & set(SPLITS):
            raise InputError(f"{min(taken)!r} names a split; rename that modality")
        super().__init__(os.fspath(root), transform, force_reload=force_reload)
        self._tensors = load_file(self.processed_paths[0])
        self.label_names: list[str] = json.loads(self._metadata()["label_names"])
        self.roles: list[str] = json.loads(self._metadata().get("roles", "[]"))
        names = {*MODALITIES, *self.config.vectors} & self._tensors.keys()
        order = in_order([*self.config.vectors, *names])
        self.in_channels = {name: self._tensors[name].size(1) for name in order if name in names}

    @property
    def raw_file_names(self) -> list[str]:
        return list(corpus_reader(self.name).checksums)

    @property
    def processed_file_names(self) -> list[str]:
        return ["dialogues.safetensors"]

    @property
    def num_classes(self) -> int:
        return len(self.label_names)

    def download(self) -> None:
        """Fetch the corpus, unless `raw` holds the user's own copy in another form."""
        raw = Path(self.raw_dir)
        present = {file.name for file in raw.glob("[!.]*")}
        if self.raw_file_names and present <= set(self.raw_file_names):
            download_corpus(corpus_reader(self.name), raw)
        elif not present:
            raise InputError(f"{raw}: empty; put the corpus, a table or a feature pickle there")

    def process(self) -> None:
        data = prepare(self._data(), self.config)
        dialogues, order = data.dialogues, data.dialogues.order
        arrays = {modality: vectors[order] for modality, vectors in dialogues.vectors.items()}
        arrays |= {
            "speaker": dialogues.speaker[order],
            "y": dialogues.y[order],
            "role": dialogues.role[order],
        }
        arrays |= {"ptr": dialogues.ptr, **data.splits}
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "fingerprint": self._fingerprint(),
            "past_only": str(reads_only_the_past(self.config)),
            "roles": json.dumps(data.roles),
            "label_names": json.dumps(data.corpus.label_names),
        }
        with atomic_path(Path(self.processed_paths[0])) as scratch:
            save_file({k: np.ascontiguousarray(v) for k, v in arrays.items()}, scratch, metadata)

    def len(self) -> int:
        return self._tensors[self.split].numel()

    def get(self, idx: int) -> DialogueGraph:
        number = int(self._tensors[self.split][idx])
        rows = slice(*self._tensors["ptr"][number : number + 2].tolist())
        graph = build_dialogue_graph(
            modalities={modality: self._tensors[modality][rows] for modality in self.in_channels},
            speakers=self._tensors["speaker"][rows],
            labels=self._tensors["y"][rows],
            gamma=self.config.gamma,
            window=self.config.window,
        )
        if "role" in self._tensors:
            graph.role = self._tensors["role"][rows]
        return graph

    def _data(self) -> Any:
        return Path(self.raw_dir)

    def _process(self) -> None:
        # PyG's own version of this unpickles two files that it keeps in the processed folder.
        stored = self._metadata()
        if int(stored.get("format_version", 0)) > FORMAT_VERSION:
            raise InputError(
                f"{self.processed_paths[0]}: format version {stored['format_version']} is newer "
                f"than {FORMAT_VERSION}; upgrade erc_graph or delete the file"
            )
        past_only = str(reads_only_the_past(self.config))  # which a window can imply
        if (
            self.force_reload
            or stored.get("fingerprint") != self._fingerprint()
            or stored.get("past_only", past_only) != past_only
        ):
            self.process()

    def _metadata(self) -> dict[str, str]:
        try:
            with safe_open(self.processed_paths[0], "pt") as file:
                return file.metadata() or {}
        except FileNotFoundError, SafetensorError:
            return {}

    def _fingerprint(self) -> str:
        walk = os.walk(self.raw_dir, followlinks=True)
        files = sorted(Path(folder, name) for folder, _, names in walk for name in names)
        stats = [(f, f.stat()) for f in [*files, *self.config.vectors.values()] if f.exists()]
        stamps = [(file.name, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
        unused = {"gamma", "window", *Config.having(Trait.OURS)}
        settings = {name: value for name, value in self.config if name not in unused}
        return hashlib.sha256(repr((FORMAT_VERSION, stamps, settings)).encode()).hexdigest()
