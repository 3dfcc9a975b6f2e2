"""The settings that follow from others: a model's own, a corpus's, and each switch's."""

from typing import Any

from erc_graph.config.settings import MONITORS, Config
from erc_graph.constants import CUSTOM
from erc_graph.errors import InputError
from erc_graph.models import list_models, model_entry
from erc_graph.models.options import FROM_DATA

# These replace the model's and the corpus's own settings, which are meant for frozen features.
FINETUNING: dict[str, Any] = {
    "epochs": 3,
    "patience": None,
    "batch_size": 4,
    "learning_rate": 5e-4,
    "focal_gamma": 0.0,
    "class_weights": False,
    "gradient_clip": 1.0,
    "average_epochs": 0.0,
    "cross_validate": False,
}

FROM_FIT: dict[str, Any] = {"finetune_from_fit": True, "epochs": 2}

FAST: dict[str, Any] = {
    "epochs": 7,
    "finetune_learning_rate": 2.5e-4,
    "finetune_layers": 6,
    "finetune_frozen_layers": 0,
}

# At the paper's rates, TopicDiff has learnt little by the time that its host stops.
TOPICS: dict[str, Any] = {"vae_lr": 1e-3, "score_lr": 3e-3}

PAPER: dict[str, Any] = {"tune_decisions": False, "cross_validate": False}

BALANCED: dict[str, Any] = {"class_weights": True, "monitor": "macro_f1"}


def implied(given: Config, corpus: str) -> list[dict[str, Any]]:
    """The layers that lie beneath `given` on the corpus of this name, from the lowest up."""
    layers = []
    if given.model != CUSTOM:
        entry = model_entry(given.model)
        options = {
            k: v for k, v in entry.stored_options.items() if k not in ("topicdiff", *FROM_DATA)
        }
        published = [entry.says("training_defaults"), entry.says("presets").get(corpus, {})]
        ours = None if given.paper else entry.recipe
        if ours and given.finetune:  # a linear head then trains too, and must not be held down
            ours = ours | {"weight_decay": 1.0}
        layers = [{"model_options": options}, *([ours] if ours else published)]
    return [
        *layers,
        {"monitor": MONITORS[given.task][0]},
        PAPER if given.paper else {},
        FINETUNING if given.finetune else {},
        FROM_FIT if given.finetune and not (given.paper or given.fast) else {},
        FAST if given.fast else {},
        BALANCED if given.balanced else {},
        _past_only(given),
    ]


def _past_only(given: Config) -> dict[str, Any]:
    """What hides later turns, if `past_only` or a window with no future asks for that."""
    closed = given.window is not None and given.window[1] == 0
    if not (given.past_only or closed):
        return {}
    entry = None if given.model == CUSTOM else model_entry(given.model)
    options = entry.says("past_only_options") if entry else {}
    follows_window = not entry or entry.says("follows_window")
    if options is None:
        able = [m for m in list_models() if model_entry(m).says("past_only_options") is not None]
        fault = f"{given.model} always reads later turns; choose from {', '.join(able)}"
    elif any(given.model_options.get(name, value) != value for name, value in options.items()):
        fault = f"model_options must have {options}"
    elif "window" in given.given and not closed and (given.window or follows_window):
        fault = "the window must be [past, 0]"
    else:
        window = (None, 0) if follows_window else None
        return {"past_only": True, "window": window, "model_options": options}
    if given.past_only:
        raise InputError(f"past_only: {fault}")
    return {}


def reads_only_the_past(given: Config) -> bool:
    return bool(_past_only(given))
