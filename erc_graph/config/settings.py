"""Every setting of a training run."""

import difflib
import json
import os
import re
from enum import Enum, auto
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from erc_graph.config.parsing import parse_value
from erc_graph.constants import MAX_FOLDS
from erc_graph.errors import InputError
from erc_graph.io.columns import as_columns
from erc_graph.modalities import in_order

# The validation scores that can choose a task's epoch; the first is the default.
MONITORS = {
    "classification": ("weighted_f1", "macro_f1", "micro_f1_without_neutral"),
    "multilabel": ("macro_f1", "weighted_f1", "micro_f1"),
    "regression": ("concordance", "pearson"),
}


class Trait(Enum):
    """What a setting's field can be marked with; `Config.having` lists those that are."""

    READING = auto()  # an argument of `read_corpus`
    PREPARING = auto()  # fixed once the data is prepared, as `READING` is
    IN_DATA = auto()  # acts through the data, whose fingerprint covers it wherever its files lie
    LOCAL = auto()  # says where and how a run happens, not what it is
    SWITCH = auto()  # decides the defaults of other settings
    OURS = auto()  # an addition to the papers, which runs of format 1 lack


Task = Literal["classification", "multilabel", "regression"]
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Modality = Annotated[str, pydantic.AfterValidator(lambda name: in_order([name])[0])]


class Config(pydantic.BaseModel):
    """The settings of a run.

    A setting that is not given yields to the model's defaults and to the corpus's preset. One that
    is given wins over both, even if it equals the default here.
    """

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    task: Annotated[Task, Trait.READING, Trait.SWITCH, Trait.OURS] = "classification"
    """Or `multilabel`, for any number of labels a turn, or `regression`, for ratings."""
    columns: Annotated[dict[str, str], Trait.READING, Trait.IN_DATA] = {}
    """Our name for a column to the table's, where that is not a usual one."""
    label_names: Annotated[list[str] | None, Trait.READING] = None
    """The classes to map labels onto; by default those in the data."""
    vectors: Annotated[dict[Modality, Path], Trait.READING, Trait.IN_DATA] = {}
    """A file of features for any modality. Paths count from the working folder."""
    recording: Annotated[Path | None, Trait.READING, Trait.IN_DATA] = None
    """The one media file that start and end times refer to."""
    iemocap_classes: Annotated[Literal[4, 6] | None, Trait.READING] = None
    """6 or 4; by default 6, unless there are four `label_names`."""
    m3ed_split: Annotated[Literal["official", "within-series"], Trait.READING] = "official"
    """Or `within-series`, which keeps every series in train."""
    extractors: Annotated[dict[Modality, Any], Trait.PREPARING, Trait.IN_DATA] = {}
    """The encoder of text, audio or visual."""
    modalities: Annotated[list[Modality], Field(min_length=1)] | None = None
    """Those to use; by default all in the data."""
    allow_missing: Annotated[bool, Trait.IN_DATA] = False
    """Accept a modality that no turn has."""
    store: Annotated[Path | None, Trait.LOCAL] = None
    """The folder of extracted features; by default in the user's cache."""
    val_fraction: Annotated[Share, Trait.PREPARING] = 0.1
    """The share of dialogues to hold out, if the data has no validation split."""
    test_fraction: Annotated[Share, Trait.PREPARING] = 0.1
    """The share to hold out for testing, if the data has no splits at all."""
    split_seed: Annotated[Seed, Trait.PREPARING] = 0
    """Chooses the dialogues that are held out."""
    folds: Annotated[int | str | None, Trait.PREPARING, Trait.OURS] = None
    """Score by cross-validation: a number of folds of dialogues, a column whose values are left
    out in turn, or `COLUMN:N` for that many folds of its values."""

    model: Annotated[str, Trait.SWITCH] = "mmgcn"
    """One of `eg.list_models()`."""
    paper: Annotated[bool | None, Trait.SWITCH, Trait.OURS] = None
    """Train the published model with its published settings, and without this library's additions.
    By default only on the papers' feature pickles."""
    model_options: dict[str, JsonValue] = {}
    """Arguments of the model's class."""
    topicdiff: bool | dict[str, JsonValue] = False
    """True, or a mapping of TopicDiff's arguments."""
    gamma: Annotated[float, Field(ge=0)] = 0.7
    """The factor on cross-modal edges."""
    window: tuple[NonNegativeInt | None, NonNegativeInt | None] | None = None
    """`[past, future]` turns that a node receives from. A `future` of 0 implies `past_only`, in
    models that offer it."""
    past_only: Annotated[bool, Trait.SWITCH] = False
    """Read no later turn, for live use."""

    finetune: Annotated[pydantic.StrictBool | str, Trait.SWITCH] = False
    """Train a text encoder along with the model: true, a Hugging Face name or a folder."""
    fast: Annotated[bool, Trait.SWITCH, Trait.OURS] = False
    """Fine-tune a narrow encoder, taught by the default run, and predict with it in int8."""
    finetune_learning_rate: PositiveFloat = 2e-5
    """The encoder's peak rate; `learning_rate` is that of the model and the head."""
    finetune_from_fit: Annotated[bool, Trait.OURS] = False
    """Average the encoder's middle layers, and start at a linear fit to them. True under
    `finetune`, unless `paper` or `fast` is set."""
    finetune_layers: Annotated[PositiveInt | None, Trait.OURS] = None
    """The most layers to keep, from the lowest up; by default all, or under `finetune_from_fit`
    five sixths."""
    finetune_frozen_layers: NonNegativeInt | None = None
    """How many of its lowest layers stay as they are; by default a third. The embeddings do."""
    finetune_precision: Literal["auto", "float32", "bf16"] = "auto"
    """For the encoder in training and in choosing the epoch. `auto` is `bf16` on a CPU with
    AVX512-BF16 or a GPU that has it, and otherwise `float32`."""

    seed: Seed = 0
    """Initial weights, order of dialogues, dropout."""
    epochs: PositiveInt = 60
    """The most epochs."""
    patience: PositiveInt | None = 10
    """Stop this many epochs after the best; `null` never stops early."""
    batch_size: PositiveInt = 16
    """Dialogues a step. Unless you set it, a small table of your own gets a smaller one, for about
    16 steps an epoch."""
    batch_utterances: PositiveInt = 4096
    """Limit on a batch's dialogues times its longest, in prediction too; a longer dialogue goes
    alone."""
    learning_rate: PositiveFloat = 3e-4
    """Adam's. TopicDiff has its own."""
    weight_decay: NonNegativeFloat = 3e-5
    """Adam's. TopicDiff has its own."""
    decoupled_weight_decay: Annotated[bool, Trait.OURS] = False
    """Shrink the weights as AdamW does, in place of adding an L2 term to the loss. On frozen
    features, an epoch of over 64 steps shrinks them no more than 64 steps would."""
    focal_gamma: NonNegativeFloat = 0.0
    """The focal loss's exponent; 0 is cross-entropy."""
    class_weights: bool = False
    """Weigh each class by 1 / its frequency in train."""
    monitor: str = "weighted_f1"
    """The validation score that chooses the epoch: also `macro_f1` or `micro_f1_without_neutral`.
    The [other tasks](tasks.md) have their own."""
    tune_decisions: Annotated[bool, Trait.OURS] = True
    """Favour rare and hard classes by as much as raises that score on validation. Probabilities
    are not affected. False under `paper`."""
    cross_validate: Annotated[bool, Trait.OURS] = True
    """With at most 2,000 labels and no validation split, choose by cross-validation and then train
    on all of them. False under `paper` and `finetune`."""
    balanced: Annotated[bool, Trait.SWITCH] = False
    """The recipe for rare classes."""
    gradient_clip: PositiveFloat | None = None
    """Limit on the gradient's norm."""
    modality_dropout: Share = 0.1
    """The share of dialogues that lose all but text in a step, so that the model also knows text
    alone."""
    average_epochs: NonNegativeFloat = 0.0
    """Validate and keep a moving average of the weights over about this many epochs."""
    device: Annotated[str, Trait.LOCAL] = "auto"
    """`cpu`, `cuda` or `cuda:N`; `auto` is CUDA if there is one."""
    precision: Literal["float32", "bf16"] = "float32"
    """Or `bf16`, for training steps under autocast."""
    progress: Annotated[bool, Trait.LOCAL] = True
    """A bar and a log line for each epoch."""
    distributed: Annotated[bool, Trait.LOCAL] = True
    """Under `torchrun` or `srun`, train one model together; false trains one in each process."""
    checkpoint_seconds: Annotated[NonNegativeFloat | None, Trait.LOCAL] = 60.0
    """The least time between checkpoints; 0 is every epoch, and `null` neither writes nor reads
    one."""

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
            if self.fast and not self.finetune:
                super().__init__(**settings | {"finetune": True})
                self.model_fields_set.remove("finetune")  # so that it goes if `fast` does
        except pydantic.ValidationError as error:
            raise InputError(_explain(error)) from None
        if self.val_fraction + self.test_fraction >= 1:
            raise InputError("val_fraction and test_fraction leave nothing to train on; lower them")
        if self.task == "regression" and self.balanced:
            raise InputError("balanced favours rare classes, and regression has none; leave it out")
        if self.finetune and "text" in self.extractors:
            raise InputError("finetune names the text encoder itself; drop the text extractor")
        if self.finetune and "text" not in (self.modalities or ["text"]):
            raise InputError("finetune trains a text encoder; add text to the modalities")

    @pydantic.field_validator("modalities", "label_names", mode="before")
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",")] if isinstance(value, str) else value

    @pydantic.field_validator("monitor")
    @classmethod
    def _known_score(cls, name: str) -> str:
        if name not in (known := dict.fromkeys(chain(*MONITORS.values()))):
            raise ValueError(f"choose from {', '.join(known)}, not {name!r}")
        return name

    @pydantic.field_validator("folds", mode="before")
    @classmethod
    def _count_folds(cls, value: Any) -> Any:
        """A number is never taken for a column's name."""
        if re.fullmatch(r"[-+]?[\d.]+|True|False", text := str(value)):
            if not (text.isdecimal() and 2 <= int(text) <= MAX_FOLDS):
                raise ValueError(f"give 2 to {MAX_FOLDS} folds, or a column's name, not {value}")
            return int(text)
        return value

    @pydantic.field_validator("columns", mode="before")
    @classmethod
    def _join_keys(cls, value: Any) -> Any:
        return as_columns(value) if isinstance(value, dict) else value

    @pydantic.field_validator("finetune", mode="before")
    @classmethod
    def _accept_folder(cls, value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @pydantic.field_validator("model")
    @classmethod
    def _spell_model(cls, name: str) -> str:
        return name.lower().replace("_", "-")

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a YAML or JSON file of settings. A run of format 1 had none of our additions."""
        try:
            parse = json.loads if Path(path).suffix.lower() == ".json" else parse_value
            settings = parse(Path(path).expanduser().read_text(encoding="utf-8-sig")) or {}
            if not isinstance(settings, dict):
                raise InputError("expected lines of the form `setting: value`")
            if cls.model_fields.keys() - cls.having(Trait.OURS) == settings.keys():
                settings |= {"paper": True, "tune_decisions": False, "cross_validate": False}
                settings |= {"fast": False, "task": "classification"}
            return cls(**{str(key): value for key, value in settings.items()})
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None

    @classmethod
    def having(cls, *traits: Trait) -> set[str]:
        """The names of the settings that have any of these traits."""
        fields = cls.model_fields.items()
        return {name for name, field in fields if any(trait in field.metadata for trait in traits)}

    @property
    def given(self) -> dict[str, Any]:
        """The settings that were stated rather than left at their defaults."""
        return {name: value for name, value in self if name in self.model_fields_set}


def _explain(error: pydantic.ValidationError) -> str:
    fault = error.errors()[0]
    name = str(fault["loc"][0])
    if fault["type"] == "value_error":
        return f"setting {name}: {fault['ctx']['error']}"
    if fault["type"] != "extra_forbidden":
        return f"setting {name}: {fault['msg'].lower()}, not {fault['input']!r:.60}"
    if close := difflib.get_close_matches(name, Config.model_fields, n=1, cutoff=0.75):
        return f"unknown setting {name!r}; did you mean {close[0]!r}?"
    return (
        f"unknown setting {name!r}; a model's own arguments go under model_options, "
        f"and the settings are {', '.join(Config.model_fields)}"
    )
