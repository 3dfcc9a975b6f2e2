"""Building and calling a model, whether it is the library's or the user's own."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch.nn import Module

from erc_graph.config import CUSTOM, Config
from erc_graph.data.dialogues import DialogueSet
from erc_graph.errors import InputError
from erc_graph.graph import DialogueGraph
from erc_graph.models import ModelOutput, Replayed, create_model, model_entry
from erc_graph.models.base import with_wanted_edges
from erc_graph.models.finetuned import FineTuned
from erc_graph.models.registry import build_with_topics
from erc_graph.nn import DialogueEncoder

# Called with `in_channels`, `num_classes` and the config's `model_options`.
ModelFactory = Callable[..., Module]


def build_model(
    config: Config,
    in_channels: dict[str, int],
    num_classes: int,
    factory: ModelFactory | None,
    encoder: DialogueEncoder | None = None,
    roles: Sequence[str] = (),
) -> Module:
    """A freshly initialised model, which takes its text features from `encoder` if given."""
    if encoder is not None:
        model = build_model(
            config, {"text": encoder.width} | in_channels, num_classes, factory, None, roles
        )
        encoder.int8 = config.fast
        return FineTuned(encoder, model, num_classes, config.past_only)
    if factory is None and config.model != CUSTOM:
        options = config.model_options | {"topicdiff": config.topicdiff}
        taken = model_entry(config.model).options
        if not config.paper and "num_roles" in taken:
            options["num_roles"] = len(roles)
        if "task" in taken:
            options["task"] = config.task
        try:
            return create_model(config.model, in_channels, num_classes, **options)
        except InputError:
            raise
        except (TypeError, ValueError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{config.model} cannot be built with {options}: {cause}") from error
    if factory is None or isinstance(factory, Module):
        raise InputError(
            "a model of your own is given in Python as model=<class or function>, which is called "
            "with (in_channels, num_classes); a run stores its weights, never its code"
        )
    topics = {} if config.topicdiff is False else {"topicdiff": config.topicdiff}
    return build_with_topics(factory, in_channels, num_classes, **config.model_options | topics)


def load_weights(model: Module, weights: Mapping[str, torch.Tensor], run: object) -> None:
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{run}: the weights do not fit the model ({cause:.300})") from None


class Network(Replayed):
    """A model of either kind as training and prediction call it: with a checked `ModelOutput`."""

    def __init__(self, model: Module, config: Config, width: int) -> None:
        super().__init__(model)
        self.config, self.width = config, width

    def forward(self, graph: DialogueGraph) -> ModelOutput:
        out = ModelOutput.of(super().forward(with_wanted_edges(graph, self.model)))
        expected = (len(graph.y), self.width)
        if not isinstance(out, ModelOutput) or out.logits.shape != expected:
            found = list(out.logits.shape) if isinstance(out, ModelOutput) else type(out).__name__
            raise InputError(
                f"{type(self.model).__name__} returned {found}; expected logits of shape "
                f"{list(expected)}, a row an utterance, or a ModelOutput that holds them"
            )
        return out

    @torch.no_grad()
    def predict(self, data: DialogueSet, dialogues: np.ndarray) -> dict[str, np.ndarray]:
        """`[turns, width]` in input order: the `logits`, and those of any further head."""
        self.eval()
        config, device = self.config, next(self.parameters()).device
        by_length = dialogues[np.argsort(data.lengths(dialogues), kind="stable")]
        outputs = []
        for chosen in data.cut(by_length, len(dialogues), config.batch_utterances):
            out = vars(self(data.batch(chosen, config).to(device)))
            outputs.append({name: out[name] for name in out if name.endswith("logits")})
        order = np.argsort(data.rows(by_length))
        return {
            name: torch.cat([out[name] for out in outputs]).float().cpu().numpy()[order]
            for name in outputs[0]
        }
