"""The run folder: everything a trained model needs, as JSON and safetensors, and never code."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch

import erc_graph
from erc_graph.config import Config
from erc_graph.data.recall import Memory, SplitRecord
from erc_graph.data.scaling import Scaler
from erc_graph.errors import InputError
from erc_graph.features import Extractor, lines, widths
from erc_graph.models.limits import check_classes, check_widths
from erc_graph.portable.decisions import DECISION
from erc_graph.runs.tensor_file import write_tensors
from erc_graph.targets import TARGETS, Target

FORMAT_VERSION = 2

_WEIGHTS = "model.safetensors"
_LIBRARIES = ("torch", "torch-geometric", "lightning", "transformers", "numpy", "scikit-learn")


@dataclass(frozen=True)
class Run:
    """The content of a run folder."""

    config: Config
    target: Target
    sources: dict[str, dict[str, Any]]
    weights: dict[str, torch.Tensor]
    scalers: dict[str, Scaler]
    splits: SplitRecord
    history: list[dict[str, float]]
    metrics: dict[str, Any]
    roles: list[str] | None  # in format 1, an encoder reads every name
    encoder: dict[str, Any] = field(default_factory=dict)  # all but the weights, if fine-tuned
    memory: Memory | None = None  # which earlier runs lack

    def write(self, folder: Path) -> None:
        """Fill an empty folder; `Destination` puts it in place."""
        tensors = {f"model.{name}": value for name, value in self.weights.items()}
        for name, scaler in self.scalers.items():
            tensors[f"mean.{name}"] = torch.from_numpy(scaler.mean)
            tensors[f"gain.{name}"] = torch.from_numpy(scaler.gain)
        for name, values in (self.memory.arrays() if self.memory else {}).items():
            tensors[f"dialogues.{name}"] = torch.tensor(values)
        write_tensors(tensors, folder / _WEIGHTS)
        named = {m: e for m, e in self.config.extractors.items() if not isinstance(e, Extractor)}
        documents = {
            "run": {
                "format": "erc_graph run",
                "format_version": FORMAT_VERSION,
                "label_names": self.target.names,
                "features": self.sources,
                **self.target.decoding(),
                "roles": self.roles,
                "versions": {"erc-graph": erc_graph.__version__}
                | {name: metadata.version(name) for name in _LIBRARIES},
            },
            "config": self.config.model_copy(update={"extractors": named}).model_dump(mode="json"),
            "splits": self.splits,
            "history": self.history,
            "metrics": self.metrics,
        }
        if self.encoder:
            documents["encoder"] = self.encoder
        for name, document in documents.items():
            text = json.dumps(document, indent=2, ensure_ascii=False)
            (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")
        with suppress(OSError):  # safetensors ignores the umask, and some mounts have no modes
            shutil.copymode(folder / "run.json", folder / _WEIGHTS)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / "run.json").is_file():
            raise InputError(f"{folder}: not a run; give the folder that training wrote")
        part = "run.json"
        try:
            about = _read_json(folder / part)
            if (version := about["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{folder}: the run has format version {version}, and erc_graph "
                    f"{erc_graph.__version__} reads up to {FORMAT_VERSION}; upgrade erc_graph"
                )
            config = Config.from_file(folder / "config.json")
            blank = TARGETS[config.task](about["label_names"])
            about = dict.fromkeys(DECISION) | about  # which format 1 lacks
            target = replace(blank, **{name: about[name] for name in blank.decoding()})
            if not target.is_sound():
                raise ValueError(f"one of {', '.join(blank.decoding())} is not a usable number")
            sources, records = about["features"], {"roles": about.get("roles")}
            check_classes(target.width, str(folder / part))
            check_widths(widths(sources))
            check_widths({m: s.get("settings", {}).get("width") for m, s in sources.items()})
            for part in ("splits.json", "history.json", "metrics.json"):
                records[part.removesuffix(".json")] = _read_json(folder / part)
            if config.finetune:
                part = "encoder.json"
                records["encoder"] = _read_json(folder / part)
                sources["text"] = dict(lines.SOURCE)  # format 1 has a column of flags here
            part = _WEIGHTS
            tensors = safetensors.torch.load((folder / part).read_bytes())
            scalers = {
                name: Scaler(*(tensors[f"{key}.{name}"].numpy() for key in ("mean", "gain")))
                for name in widths(sources)
            }
            if not all(np.isfinite([s.mean, s.gain]).all() for s in scalers.values()):
                raise ValueError("the feature scaling holds NaN or infinity")
            if kept := {k: v.numpy() for k, v in _section(tensors, "dialogues.").items()}:
                records["memory"] = Memory.from_arrays(kept)
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            safetensors.SafetensorError,
        ) as error:
            raise InputError(
                f"{folder / part}: missing or damaged ({error}); restore it or train again"
            ) from None
        return cls(config, target, sources, _section(tensors, "model."), scalers, **records)


def _section(tensors: dict[str, torch.Tensor], prefix: str) -> dict[str, torch.Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
