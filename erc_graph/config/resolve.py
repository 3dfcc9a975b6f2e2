"""From the settings that a user gave to all the settings of a run."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import Any

from erc_graph.config.layers import merge
from erc_graph.config.recipes import TOPICS, implied
from erc_graph.config.settings import MONITORS, Config
from erc_graph.constants import CUSTOM
from erc_graph.errors import InputError
from erc_graph.models import model_entry
from erc_graph.nn import ModalityTopics

# Published batch sizes would give a small table one step an epoch, and stop before it has learnt.
STEPS_AN_EPOCH = 16
# A narrow encoder needs about this many to learn from its teacher, however few the dialogues.
LEAST_FAST_STEPS = 400


def resolve(
    given: Config,
    modalities: Iterable[str],
    corpus: str,
    dialogues: int,
    paper: bool = False,
    **facts: Any,
) -> Config:
    """Spell out every setting and model option, so that no later default can alter the run.

    Args:
        given: What the user stated, which wins.
        modalities: Those that the run uses.
        corpus: The name of a known corpus, or `""`.
        dialogues: How many there are to train on.
        paper: Whether the features are the papers' own.
        facts: Model options that follow from the data, for a model that takes them.
    """
    if given.paper is None:
        given = Config(**given.given | {"paper": paper})
    settings = dict(Config(**reduce(merge, [*implied(given, corpus), given.given], {})))
    if not corpus and "batch_size" not in given.given:
        settings["batch_size"] = min(settings["batch_size"], math.ceil(dialogues / STEPS_AN_EPOCH))
    if given.fast and "epochs" not in given.given:
        steps = math.ceil(dialogues / settings["batch_size"])
        settings["epochs"] = max(settings["epochs"], math.ceil(LEAST_FAST_STEPS / max(steps, 1)))
    if settings["monitor"] not in (known := MONITORS[given.task]):
        raise InputError(f"monitor: {given.task} has {', '.join(known)}, not {settings['monitor']}")
    topics: Any = given.topicdiff
    if given.model != CUSTOM:
        taken = model_entry(given.model).options
        own = {name: value for name, value in facts.items() if name in taken}
        settings["model_options"] = own | settings["model_options"]
        topics = settings["model_options"].pop("topicdiff", topics)
    if topics is True or isinstance(topics, dict):
        options = ({} if given.paper else TOPICS) | ({} if topics is True else topics)
        if options.get("pooled") and settings["past_only"]:
            raise InputError("past_only: topics that are pooled over the dialogue read later turns")
        topics = ModalityTopics.spell_out(modalities, options)
    return Config(**settings | {"topicdiff": topics or False})
