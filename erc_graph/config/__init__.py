"""The settings of a run: stated in layers, and resolved once."""

from ..constants import CUSTOM
from .layers import ConfigLike, combine
from .parsing import parse_assignments
from .resolve import resolve
from .settings import Config, Trait

__all__ = ["CUSTOM", "Config", "ConfigLike", "Trait", "combine", "parse_assignments", "resolve"]
