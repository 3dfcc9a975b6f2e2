"""The fine-tuned encoder's way from the hub into a run and back out of it."""

import json
from collections.abc import Mapping
from typing import Any

import torch

from erc_graph.config import Config
from erc_graph.constants import ENCODER_FAMILIES
from erc_graph.errors import InputError
from erc_graph.features.context import middle_layers
from erc_graph.features.language import MULTILINGUAL_ENCODER, default_encoder
from erc_graph.features.text import TextEncoder
from erc_graph.io import Corpus
from erc_graph.models.limits import check_options, count_weights
from erc_graph.nn.dialogue_encoder import DialogueEncoder

ENGLISH_ENCODER = "FacebookAI/roberta-large"
FAST_ENCODERS = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
)


def load_pretrained(config: Config, corpus: Corpus) -> tuple[DialogueEncoder, dict[str, Any]]:
    """The encoder that `config` names, and the JSON values that `rebuild` makes it from."""
    name = config.finetune
    if not isinstance(name, str):
        choices = FAST_ENCODERS if config.fast else (ENGLISH_ENCODER, MULTILINGUAL_ENCODER)
        name = default_encoder(list(corpus.turns.get("text", ())), *choices)
    source = TextEncoder(name)
    _check_family(name, source.config.model_type)
    whole = source.config.num_hidden_layers
    usual = middle_layers(whole)[-1] if config.finetune_from_fit else whole
    source.config.num_hidden_layers = depth = min(whole, config.finetune_layers or usual)
    if (frozen := config.finetune_frozen_layers) is None:
        frozen = min(whole, config.finetune_layers or whole) // 3
    if frozen >= depth:
        raise InputError(f"{depth} layers of {name} are used; set finetune_frozen_layers lower")
    record = {
        "model": source.name,
        "revision": source.revision,
        "frozen_layers": frozen,
        "layers": [*range(depth // 2, depth + 1)] if config.finetune_from_fit else [],
        "config": json.loads(source.config.to_json_string(use_diff=False)),
        "tokenizer": json.loads(source.tokenizer.backend_tokenizer.to_str()),
    }
    return _assemble(source.load_model("input_ids", "a text"), record), record


def rebuild(record: dict[str, Any], stored: Mapping[str, torch.Tensor]) -> DialogueEncoder:
    """The encoder of a stored run, ready for that run's weights. Nothing is downloaded."""
    from transformers import AutoConfig, AutoModel
    from transformers.initialization import no_init_weights

    def build() -> Any:
        with no_init_weights():
            # Attention is named here because a stored config could name a kernel to download.
            return AutoModel.from_config(
                AutoConfig.for_model(**record["config"]),
                dtype=torch.float32,
                attn_implementation="eager",
                trust_remote_code=False,
            )

    try:
        _check_family(record["model"], record["config"]["model_type"])
        check_options(record["config"], record["model"])
        # Twice, since a run need not store every part, such as the pooler.
        if (weights := count_weights(build)) > 2 * sum(map(torch.numel, stored.values())):
            raise InputError(f"it describes {weights:,} weights, far more than the run holds")
        return _assemble(build(), record)
    except Exception as error:  # tokenizers raises the base class
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"the run's encoder.json is damaged ({cause}); restore it or train again"
        ) from error


def _assemble(transformer: Any, record: dict[str, Any]) -> DialogueEncoder:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(json.dumps(record["tokenizer"]))
    layers = record.get("layers", [])  # which format 1 lacks
    if not {*layers} <= {*range(transformer.config.num_hidden_layers + 1)}:
        raise InputError(f"it has no layers {layers}")
    return DialogueEncoder(transformer, tokenizer, record["frozen_layers"], layers)


def _check_family(name: str, family: str) -> None:
    if family not in ENCODER_FAMILIES:
        raise InputError(
            f"{name} is a {family} model, which cannot be fine-tuned here; "
            f"name one of the families {', '.join(ENCODER_FAMILIES)}"
        )
