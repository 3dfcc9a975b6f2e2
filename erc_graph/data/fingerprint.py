"""Names for data and settings that change whenever a result would."""

import hashlib
import json
from typing import Any

import numpy as np

from erc_graph.config import CUSTOM, Config, Trait
from erc_graph.data.preparation import PreparedData
from erc_graph.data.scaling import CHUNK_VALUES
from erc_graph.features.lines import are_lines, is_present
from erc_graph.models import model_entry


def deciding_settings(config: Config, roles: list[str]) -> dict[str, Any]:
    """What decides a result, beside the data's `fingerprint`."""
    settings = config.model_dump(mode="json", exclude=Config.having(Trait.LOCAL, Trait.IN_DATA))
    # Additions that are off go unmentioned, so stored studies and checkpoints keep their names.
    if config.task == "classification":
        del settings["task"]
    if not config.paper:
        return settings | {"roles": digest(roles)}
    ours = {} if config.model == CUSTOM else model_entry(config.model).recipe
    for values, names in [
        (settings, Config.having(Trait.OURS)),
        (settings["model_options"], ours.get("model_options", ())),
        (settings["topicdiff"] if isinstance(config.topicdiff, dict) else {}, ["pooled"]),
    ]:
        for name in names:
            if name == "paper" or not values.get(name, True):
                del values[name]
    return settings


def fingerprint(data: PreparedData) -> str:
    """A hash of all that training sees: scaled features, speakers, labels, order and splits."""
    dialogues, content = data.dialogues, hashlib.sha256()
    structure = [dialogues.speaker, dialogues.y, dialogues.order, dialogues.ptr]
    for values in [*structure, *data.splits.values()]:
        content.update(np.append(values, len(values)).astype("<i8").tobytes())
    widths, words = {}, b""
    for name, vectors in dialogues.vectors.items():
        if are_lines(vectors):  # hashed as stored studies and checkpoints know them
            words = json.dumps([*map(str, vectors)]).encode()
            vectors = np.where(is_present(vectors), 0, np.nan).astype(np.float32)[:, None]
        length, widths[name] = vectors.shape
        for rows in np.array_split(np.arange(length), -(-length * widths[name] // CHUNK_VALUES)):
            content.update(vectors[rows].tobytes())
    content.update(words)
    return digest([content.hexdigest(), widths, data.target.names, data.split_record])


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
