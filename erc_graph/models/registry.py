"""Models by name: the library's, and any that the user registers."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch.nn import Module

from ..constants import CUSTOM, MAX_WEIGHTS
from ..errors import InputError
from .base import DialogueModel, options_of
from .limits import check_options, count_weights
from .with_topics import WithTopics


@dataclass(frozen=True)
class Entry:
    """What builds a model, and what it says of itself by the attributes of `DialogueModel`.

    Any other module is trusted to keep to the edges that it is given.
    """

    build: Callable[..., Module]

    @property
    def is_ours(self) -> bool:
        return getattr(self.build, "__module__", "").startswith(f"{__package__}.")

    @property
    def options(self) -> dict[str, Any]:
        """Each option's default."""
        return options_of(self.build) | {"topicdiff": False}

    @property
    def stored_options(self) -> dict[str, Any]:
        """The defaults that a run can store, as it would read them back."""
        plain = {}
        for name, value in self.options.items():
            with suppress(TypeError, ValueError):
                plain[name] = json.loads(json.dumps(value, allow_nan=False))
        return plain

    @property
    def recipe(self) -> dict[str, Any]:
        return getattr(self.build, "__dict__", {}).get("recipe", {})

    def says(self, name: str) -> Any:
        trusted = {"follows_window": True, "past_only_options": {}}
        return getattr(self.build, name, trusted.get(name, getattr(DialogueModel, name)))


_MODELS: dict[str, Entry] = {}


def register_model[Factory: Callable[..., Module]](name: str, model: Factory) -> Factory:
    """Offer a model of your own, by name, to `create_model`, training, `load` and every study.

    Args:
        name: Letters, digits and `-`. An earlier model of yours with this name is replaced.
        model: A class or function, called with `(in_channels, num_classes, **model_options)`.
    """
    key = _spelt(name) if isinstance(name, str) else ""
    if not re.fullmatch("[a-z][a-z0-9-]*", key):
        raise InputError(f"{name!r} cannot name a model; use letters, digits and -")
    if key in (CUSTOM, "logistic-regression") or (key in _MODELS and _MODELS[key].is_ours):
        raise InputError(f"the name {key!r} is one of the library's; choose another")
    if isinstance(model, Module) or not callable(model):
        raise InputError(
            "register a class or function, to be called with (in_channels, num_classes); "
            f"got an instance of {type(model).__name__}"
        )
    _MODELS[key] = Entry(model)
    return model


def register[Factory: Callable[..., Module]](name: str) -> Callable[[Factory], Factory]:
    """`register_model` as a decorator."""
    return partial(register_model, name)


def list_models() -> list[str]:
    """The names that `create_model` and `--model` take."""
    return list(_MODELS)


def model_entry(name: str) -> Entry:
    try:
        return _MODELS[_spelt(name)]
    except KeyError:
        raise InputError(
            f"unknown model {name!r}; choose from {', '.join(_MODELS)}. One of your own needs "
            "eg.register_model first, or --register FILE"
        ) from None


def model_class(name: str) -> Any:
    return model_entry(name).build


def create_model(
    name: str, in_channels: Mapping[str, int], num_classes: int, **options: Any
) -> Any:
    """Build a model with its published defaults.

    Args:
        name: One of `list_models()`.
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        options: Arguments of the model's class. All take `topicdiff`, which is true or a dict of
            `nn.ModalityTopics` arguments.
    """
    entry = model_entry(name)
    known = entry.options
    for option in options:
        if option not in known and not _takes_any_option(entry.build):
            raise InputError(f"{name} has no option {option!r}; it takes {', '.join(known)}")
    check_options(options if entry.is_ours else {"topicdiff": options.get("topicdiff")}, name)
    build = partial(build_with_topics, entry.build, in_channels, num_classes, **options)
    # A model of the user's may need real tensors to be built.
    if entry.is_ours and (weights := count_weights(build)) > MAX_WEIGHTS:
        raise InputError(
            f"{name} would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}; "
            "give it fewer layers or channels, or narrower features"
        )
    return build()


def build_with_topics(
    factory: Callable[..., Module], in_channels: Mapping[str, int], num_classes: int, **options: Any
) -> Module:
    """A model that does not take `topicdiff` itself gets the topics with its features."""
    topics = None if "topicdiff" in options_of(factory) else options.pop("topicdiff", None)
    if topics is None or topics is False:
        return factory(in_channels, num_classes, **options)
    return WithTopics(in_channels, topics, lambda wider: factory(wider, num_classes, **options))


def _takes_any_option(factory: Callable[..., Module]) -> bool:
    is_dialogue_model = isinstance(factory, type) and issubclass(factory, DialogueModel)
    arguments = inspect.signature(factory).parameters.values()
    return not is_dialogue_model and any(each.kind == each.VAR_KEYWORD for each in arguments)


def _spelt(name: str) -> str:
    return name.lower().replace("_", "-")
