"""Settings as people write them, in YAML."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from erc_graph.errors import InputError


class _Loader(yaml.SafeLoader):
    """Reads `3e-4` as a number, as JSON and YAML 1.2 do and PyYAML does not."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_value(text: str) -> Any:
    """Read YAML text into plain values."""
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from None


def parse_assignments(assignments: Mapping[str, str]) -> list[dict[str, Any]]:
    """Layers for `combine` from text: `{"a.b": "8"}` gives `[{"a": {"b": 8}}]`."""
    layers = []
    for key, text in assignments.items():
        value: Any = parse_value(text) if text else ""
        for part in reversed(key.split(".")):
            value = {part: value}
        layers.append(value)
    return layers
