"""What all Hugging Face models share: pinned revisions and safe, lazy loading."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from erc_graph.errors import InputError
from erc_graph.features.extractor import Extractor
from erc_graph.features.store import digest, file_digest

_MODEL_FILES = {".json", ".safetensors", ".bin", ".txt", ".model"}
_ROUNDING = 1e-4


class Pretrained:
    """One model from the hub or a folder.

    Args:
        model: A Hugging Face name or a local folder.
        revision: A hub branch, tag or commit; for a folder, the digest it must still have.
        device: Where the model runs.
    """

    def __init__(self, model: str | Path, revision: str | None, device: str) -> None:
        folder = Path(str(model)).expanduser()
        self.is_local = str(model) != "" and folder.is_dir()
        self.name = str(folder.resolve() if self.is_local else model)
        self.device = device
        self._wanted_revision = revision

    @cached_property
    def revision(self) -> str:
        """The commit of a hub model, or a digest of a folder's files."""
        if not self.is_local:
            return _hub_commit(self.name, self._wanted_revision)
        files = [path for path in Path(self.name).iterdir() if path.suffix in _MODEL_FILES]
        found = digest({p.name: file_digest(p).hex() for p in files if p.is_file()}).hex()
        if self._wanted_revision not in (None, found):
            raise InputError(
                f"{self.name}: the encoder's files have changed since they were recorded; "
                "restore them or train again"
            )
        return found

    def load(self, auto_class: str, **options: Any) -> Any:
        """Call `from_pretrained` on one of the `Auto...` classes of transformers."""
        import transformers

        revision = None if self.is_local else self.revision
        try:
            with quiet_transformers():
                return getattr(transformers, auto_class).from_pretrained(
                    self.name, revision=revision, trust_remote_code=False, **options
                )
        except Exception as error:  # each file format and back end raises its own class
            cause = str(error).strip().partition("\n")[0]
            if "custom code" in cause:
                cause = "it needs code of its own, which is never run"
            raise InputError(f"{self.name}: cannot load this model: {cause}") from error

    @cached_property
    def config(self) -> Any:
        return self.load("AutoConfig")

    @cached_property
    def outline(self) -> dict[str, Any]:
        """`config` as plain values, without the seconds that importing transformers takes."""
        from huggingface_hub import try_to_load_from_cache

        file: Any = Path(self.name, "config.json")
        if not self.is_local:
            file = try_to_load_from_cache(self.name, file.name, revision=self.revision)
        try:
            return dict(json.loads(Path(file).read_bytes()))
        except OSError, TypeError, ValueError:  # not downloaded yet, or a fault to be named
            return self.config.to_dict()

    def load_complete(self, auto_class: str, attention: str = "eager", unused: str = "") -> Any:
        """In float32, with all its weights but those whose names match `unused`."""
        import torch

        # Attention is named here because a config file could name a kernel to download.
        model, report = self.load(
            auto_class,
            config=self.config,
            dtype=torch.float32,
            attn_implementation=attention,
            output_loading_info=True,
        )
        absent = [key for key in report["missing_keys"] if not (unused and re.search(unused, key))]
        if absent:
            raise InputError(f"{self.name}: the weights lack {min(absent)}; name a complete model")
        return model

    def for_inference(self, model: Any) -> Any:
        import torch

        from erc_graph.ops.dense import Linear

        model = model.eval().requires_grad_(False).to(self.device)
        if torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512"):  # measured to gain
            for layer in model.modules():
                if type(layer) is torch.nn.Linear:
                    layer.__class__ = Linear
        return model


class PretrainedExtractor(Pretrained, Extractor):
    """An extractor built on one model from the hub or a folder."""

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": self.name, "revision": self.revision}

    @property
    def needs_care(self) -> bool:
        """Whether it would give wrong features if it were simply called on a batch."""
        is_short = self.outline.get("model_type") == "audio-spectrogram-transformer"
        return is_short or "mask_ratio" in self.outline

    def load_encoder(self, input_name: str | tuple[str, ...], purpose: str) -> Any:
        """The model's encoder in float32, ready for inference."""
        return self.for_inference(self.load_model(input_name, purpose))

    def check_repeatable(self, encode: Callable[[], np.ndarray]) -> None:
        """Refuse a model that fails on a sample input, or gives it two different vectors."""
        try:
            first, second = encode(), encode()
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"{self.name} cannot encode a turn on its own ({cause}); name another encoder"
            ) from error
        if np.abs(first - second).max() > _ROUNDING * np.abs(first).max():
            raise InputError(
                f"{self.name} draws random numbers as it encodes, so one input would get "
                "different features each time; name another encoder"
            )

    def load_model(self, input_name: str | tuple[str, ...], purpose: str) -> Any:
        """The model's encoder in float32, checked to be complete and of the right kind."""
        model = self.load_complete("AutoModel", unused="pooler|decoder|masked_spec_embed")
        if model.main_input_name not in input_name:
            raise InputError(f"{self.name} is not {purpose} encoder; name one that is")
        return model.get_encoder() if self.config.is_encoder_decoder else model


def _hub_commit(name: str, revision: str | None) -> str:
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise InputError(f"{name}: no such encoder folder; give the folder where it is now")
    if revision and re.fullmatch("[0-9a-f]{40}", revision):
        return revision

    from huggingface_hub import errors, resolve_revision

    try:
        try:  # the copy on disk comes first, so that a warm run needs no network
            return resolve_revision(name, revision=revision, local_files_only=True).resolved
        except errors.RevisionResolutionError:
            return resolve_revision(name, revision=revision).resolved
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        at = f" at revision {revision}" if revision else ""
        raise InputError(
            f"{name!r} is neither a folder nor a Hugging Face model open to you{at}; check the name"
        ) from error
    except errors.RevisionResolutionError as error:
        raise InputError(
            f"{name}: the Hugging Face hub cannot be reached and holds the only copy; "
            'connect, name a local folder, or for text use "hashing"'
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the report on unused task heads, and the bar that would break into ours."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
