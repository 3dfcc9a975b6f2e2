"""Models by name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from ..constants import MAX_WEIGHTS
from ..errors import InputError
from .base import DialogueModel
from .limits import check_options, count_weights

Model = TypeVar("Model", bound=type[DialogueModel])

_MODELS: dict[str, type[DialogueModel]] = {}


def register(name: str) -> Callable[[Model], Model]:
    """A class decorator that offers a model to `create_model`, training and studies."""

    def decorate(cls: Model) -> Model:
        _MODELS[name] = cls
        return cls

    return decorate


def list_models() -> list[str]:
    """The names that `create_model` and `--model` take."""
    return list(_MODELS)


def model_class(name: str) -> type[DialogueModel]:
    try:
        return _MODELS[name.lower().replace("_", "-")]
    except KeyError:
        raise InputError(f"unknown model {name!r}; choose from {', '.join(_MODELS)}") from None


def create_model(
    name: str, in_channels: Mapping[str, int], num_classes: int, **options: Any
) -> DialogueModel:
    """Build a model with its published defaults.

    Args:
        name: One of `list_models()`.
        in_channels: The feature width of each modality to use.
        num_classes: The number of labels.
        options: Arguments of the model's class. All take `topicdiff`, which is true or a dict of
            `nn.ModalityTopics` arguments.
    """
    cls: Any = model_class(name)
    known = cls.default_options()
    for option in options:
        if option not in known:
            raise InputError(f"{name} has no option {option!r}; it takes {', '.join(known)}")
    check_options(options, name)
    build = partial(cls, in_channels, num_classes, **options)
    # A registered class of the user's may need real tensors to be built.
    if cls.__module__.startswith(__package__) and (weights := count_weights(build)) > MAX_WEIGHTS:
        raise InputError(
            f"{name} would have {weights:,} weights, and the limit is {MAX_WEIGHTS:,}; "
            "give it fewer layers or channels, or narrower features"
        )
    return build()
