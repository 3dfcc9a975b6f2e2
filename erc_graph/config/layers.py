"""How settings from a file, from flags and from keywords combine."""

import os
from collections.abc import Mapping
from functools import reduce
from typing import Any

from erc_graph.config.recipes import implied
from erc_graph.config.settings import Config, Trait
from erc_graph.constants import CUSTOM
from erc_graph.models import model_entry
from erc_graph.models.options import FROM_DATA

ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def combine(*layers: ConfigLike) -> Config:
    """Lay settings over each other, later over earlier; mappings such as `columns` merge by key."""
    settings: dict[str, Any] = {}
    for layer in layers:
        if isinstance(layer, str | os.PathLike):
            layer = Config.from_file(layer)
        above = layer.given if isinstance(layer, Config) else dict(layer or {})
        if Config.having(Trait.SWITCH) <= settings.keys():  # as in the config of a run
            settings = _giving_way(Config(**settings), Config(**above))
        settings = merge(settings, above)
    return Config(**settings)


def merge(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, Mapping):
        return below | {key: merge(below.get(key), value) for key, value in above.items()}
    # `topicdiff=True` keeps the options beneath it.
    return below if isinstance(below, dict) and below and above is True else above


def _giving_way(stored: Config, above: Config) -> dict[str, Any]:
    """The settings of a run, less those that would undo or contradict what is laid over them."""
    kept = stored.given
    if stored.model != CUSTOM and "model_options" in kept:
        kept["model_options"] = {
            k: v for k, v in stored.model_options.items() if k not in FROM_DATA
        }
    if above.modalities and isinstance(topics := stored.topicdiff, dict):
        earlier: Any = topics.get("modalities") or ()
        left: Any = [name for name in above.modalities if name in earlier]
        kept["topicdiff"] = topics | {"modalities": left or None}
    switches = Config.having(Trait.SWITCH) & above.given.keys()
    if all(getattr(above, name) == getattr(stored, name) for name in switches):
        return kept

    kept = _chosen(stored, kept)
    if above.model != stored.model and "model" in switches:
        taken = () if above.model == CUSTOM else model_entry(above.model).options
        kept["model_options"] = {k: v for k, v in kept["model_options"].items() if k in taken}
    if stored.fast and "fast" in switches and not above.fast:
        kept["finetune"] = False
    if above.finetune:
        kept["extractors"] = {m: spec for m, spec in stored.extractors.items() if m != "text"}
    if "past_only" in switches and (window := kept.get("window")):
        kept["window"] = (window[0], 0 if above.past_only else None)
    return kept


def _chosen(stored: Config, settings: dict[str, Any]) -> dict[str, Any]:
    """Those of a run's settings that did not merely follow from its model, corpus and switches."""
    switches = {name: getattr(stored, name) for name in Config.having(Trait.SWITCH)}
    corpora = () if stored.model == CUSTOM else model_entry(stored.model).says("presets")
    usual = [
        Config(**reduce(merge, implied(Config(**switches), corpus), {}))
        for corpus in ("", *corpora)
    ]
    options = {
        name: value
        for name, value in settings.get("model_options", {}).items()
        if all((name, value) not in each.model_options.items() for each in usual)
    }
    own = {k: v for k, v in settings.items() if all(v != getattr(each, k) for each in usual)}
    return own | switches | {"model_options": options}
