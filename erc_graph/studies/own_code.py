"""A name for the code of a user's model, so that a study notices when it is edited."""

import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

from torch.nn import Module

from erc_graph.data.fingerprint import digest

_LIBRARIES = ("builtins", "abc", "torch", "torch_geometric", "erc_graph", "transformers")


def code_digest(factory: Callable[..., Module], model: Module) -> str:
    """Of the factory, the methods of the user's layers, and the functions that those name."""
    classes = dict.fromkeys(base for layer in model.modules() for base in type(layer).__mro__)
    waiting = [factory, *(member for cls in classes for member in vars(cls).values())]
    found: dict[CodeType, None] = {}
    while waiting:
        function = inspect.unwrap(getattr(each := waiting.pop(), "__func__", each))
        if inspect.isfunction(function) and function.__code__ not in found and _is_own(function):
            found[function.__code__] = None
            waiting += [function.__globals__.get(name) for name in function.__code__.co_names]
    return digest([_plain(code) for code in found])


def _is_own(function: Any) -> bool:
    return (function.__module__ or "").partition(".")[0] not in _LIBRARIES


def _plain(value: Any) -> Any:
    """Without the file's name, line numbers and the order of sets, which differ between starts."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [*map(_plain, value.co_consts)]]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
