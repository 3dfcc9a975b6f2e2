"""From names and recorded settings to extractors, and back."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from erc_graph.errors import InputError
from erc_graph.features.audio import OpenSmile, SpeechEncoder, VoiceEncoder
from erc_graph.features.context import ContextEncoder
from erc_graph.features.extractor import Extractor
from erc_graph.features.hashing import HashingEncoder
from erc_graph.features.pretrained import PretrainedExtractor
from erc_graph.features.store import digest
from erc_graph.features.text import TextEncoder
from erc_graph.features.video import FaceEncoder

Spec = str | Path | Mapping[str, Any] | Extractor

# The only classes that a file can name. A modality's first kind is its default.
_KINDS: dict[str, dict[str, type[Extractor]]] = {
    "text": {
        "context-encoder": ContextEncoder,
        "text-encoder": TextEncoder,
        "hashing": HashingEncoder,
    },
    "audio": {
        "voice-encoder": VoiceEncoder,
        "speech-encoder": SpeechEncoder,
        "opensmile": OpenSmile,
    },
    "visual": {"face-encoder": FaceEncoder},
}
_KIND_OF = {cls: kind for kinds in _KINDS.values() for kind, cls in kinds.items()}


def create_extractor(
    modality: str, spec: Spec, device: str = "cpu", past_only: bool = False
) -> Extractor:
    """Build an extractor from a name, or from a mapping of its `kind` and settings."""
    kinds = _KINDS[modality]
    if isinstance(spec, Extractor):
        if type(spec) in _KIND_OF and type(spec) not in kinds.values():
            raise InputError(f"{type(spec).__name__} cannot extract {modality} features")
        if past_only and isinstance(spec, ContextEncoder) and not spec.past_only:
            raise InputError("this run reads no later turn; give the ContextEncoder past_only=True")
        return spec
    if not isinstance(spec, str | Path | Mapping):
        raise InputError(
            f"the {modality} extractor must be a name, a mapping or an Extractor, got {spec!r}"
        )
    settings = dict(spec) if isinstance(spec, Mapping) else _parse_name(spec)
    if modality == "text" and "kind" not in settings:
        alone = TextEncoder(**{k: settings[k] for k in ("model", "revision") if k in settings})
        settings["kind"] = _KIND_OF[ContextEncoder if alone.has_known_family else TextEncoder]
    kind = settings.pop("kind", next(iter(kinds)))
    if not isinstance(kind, str) or kind not in kinds:
        raise InputError(f"{kind!r} is no kind of {modality} extractor; use {' or '.join(kinds)}")
    known = inspect.signature(kinds[kind]).parameters
    if unknown := [name for name in settings if name not in known]:
        raise InputError(f"{kind} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    if "device" in known:
        settings["device"] = device
    if "past_only" in known and past_only:
        settings["past_only"] = True
    return kinds[kind](**settings)


def _parse_name(name: str | Path) -> dict[str, Any]:
    if name == "hashing":
        return {"kind": "hashing"}
    if isinstance(name, str) and name.partition(":")[0] == "opensmile":
        return {"kind": "opensmile", "feature_set": name.partition(":")[2] or "is10"}
    return {"model": name}


def describe(extractor: Extractor) -> dict[str, Any]:
    """The extractor's kind and settings, as they would come back from a JSON file."""
    cls = type(extractor)
    try:
        settings = json.loads(json.dumps(extractor.settings))
    except TypeError as error:
        raise InputError(f"{cls.__name__}.settings must hold JSON values: {error}") from error
    if cls in _KIND_OF:
        return {"kind": _KIND_OF[cls], "settings": settings}
    return {"kind": "custom", "name": cls.__qualname__, "settings": settings}


def identity(source: Mapping[str, Any]) -> str:
    """Equal for two descriptions if their extractors give the same vectors."""
    settings = dict(source["settings"])
    if any(k == source["kind"] and issubclass(c, PretrainedExtractor) for c, k in _KIND_OF.items()):
        settings.pop("model", None)  # the revision names the weights wherever they have moved
    return f"{source['kind']}-{digest(source.get('name'), settings).hex()}"
