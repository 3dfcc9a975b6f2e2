"""The studies. Each module here is one, named after it, and holds its class as `STUDY`."""

from __future__ import annotations

import os
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from erc_graph.errors import InputError

if TYPE_CHECKING:
    from erc_graph.studies.study import Study


def list_studies() -> list[str]:
    return [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]


def is_study_file(name: str | os.PathLike[str]) -> bool:
    return os.fspath(name).lower().endswith((".yaml", ".yml"))


def is_study(word: str) -> bool:
    return is_study_file(word) or word.lower() in list_studies()


def study_class(name: str) -> type[Study]:
    if name not in list_studies():
        raise InputError(
            f"unknown study {name!r}; choose from {', '.join(list_studies())}, or give a YAML file"
        )
    return import_module(f"{__name__}.{name.replace('-', '_')}").STUDY
