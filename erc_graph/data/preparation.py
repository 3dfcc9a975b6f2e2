"""From input files to split and scaled dialogues, once for any number of runs."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from erc_graph.config import Config, ConfigLike, Trait, combine, resolve
from erc_graph.config.recipes import reads_only_the_past
from erc_graph.data.contents import Contents
from erc_graph.data.copies import find_groups, least_in_group
from erc_graph.data.dialogues import DialogueSet, rows_of
from erc_graph.data.overlap import Exposure
from erc_graph.data.recall import SplitRecord, record_splits
from erc_graph.data.roles import find_roles, with_roles
from erc_graph.data.scaling import Scaler
from erc_graph.data.splits import assign_splits, split_numbers
from erc_graph.data.start import Start
from erc_graph.data.text_layers import count_text_layers, with_text_layers
from erc_graph.devices import choose_device
from erc_graph.emotions import neutral_classes, valences
from erc_graph.errors import InputError
from erc_graph.features import Features, extract_features, widths
from erc_graph.io import Corpus, read_corpus
from erc_graph.io.source import listing
from erc_graph.models.limits import check_classes, check_widths
from erc_graph.targets import TARGETS, Target

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedData:
    """A corpus that is read, encoded, split and scaled. `train` takes it in place of a path.

    Attributes:
        config: The settings it was prepared with; they carry over to `train`.
        sources: Where each modality's features came from, and their width.
        splits: The dialogue numbers of `train`, `val` and `test`; the last two may be empty.
        groups: For each dialogue, the first that is the same conversation; mostly itself.
        roles: The speakers who recur across the training dialogues.
        past_only: Whether its text was read for a run that sees no later turn.
        text_layers: How many of a pickle's lie side by side in the text features.
    """

    config: Config
    corpus: Corpus
    dialogues: DialogueSet
    scalers: dict[str, Scaler]
    sources: dict[str, dict[str, Any]]
    splits: dict[str, np.ndarray]
    split_record: SplitRecord
    contents: Contents
    groups: np.ndarray
    roles: list[str]
    past_only: bool
    target: Target
    text_layers: int = 1
    start: Start | None = None
    linear_fits: dict[str, Any] = field(default_factory=dict, repr=False)  # shared by its runs

    @property
    def in_channels(self) -> dict[str, int]:
        return widths(self.sources)

    @property
    def exposure(self) -> Exposure:
        split = split_numbers(self.splits, len(self.groups))
        split = np.minimum(split, self.start.met) if self.start else split
        return Exposure(self.groups, least_in_group(split, self.groups))

    def resolve(self, given: Config) -> Config:
        """All the settings of a run on this data."""
        corpus, dialogues = self.corpus, len(self.splits["train"])
        if given.monitor == "micro_f1_without_neutral" and not neutral_classes(corpus.label_names):
            raise InputError(f"monitor: none of {listing(corpus.label_names)} is a neutral class")
        signs = np.sign(valences(corpus.label_names)).astype(int).tolist()
        facts = {"text_layers": self.text_layers, "sentiments": signs if any(signs) else None}
        return resolve(given, self.sources, corpus.name, dialogues, corpus.from_papers, **facts)

    def misfit(self, config: Config) -> str | None:
        """Why a run with `config` cannot use this data, if it cannot."""
        for name in sorted(Config.having(Trait.READING, Trait.PREPARING)):
            if getattr(config, name) != getattr(self.config, name):
                return f"{name} was fixed when the data was prepared"
        wanted = self._wanted(config)
        if "text" in wanted and bool(config.finetune) != bool(self.config.finetune):
            return "finetune was fixed when the data was prepared"
        if absent := set(wanted) - set(self.sources) - set(self.config.modalities or ()):
            return f"the data was prepared without {min(absent)}"
        return None

    def has_text_for(self, config: Config) -> bool:
        """Whether a run with `config` reads the text as it is encoded here."""
        in_context = "past_only" in self.sources.get("text", {}).get("settings", ())
        same_side = not in_context or reads_only_the_past(config) == self.past_only
        return same_side and count_text_layers(self.corpus, config) == self.text_layers

    def _wanted(self, config: Config) -> list[str]:
        return list(config.modalities or self.config.modalities or self.sources)

    def under(self, config: Config) -> PreparedData:
        """The same data for a run with `config`, which may use fewer modalities."""
        if cause := self.misfit(config):
            raise InputError(f"{cause}; prepare it again")
        if not self.has_text_for(config):
            kept = {name: getattr(self.config, name) for name in ("modalities", "allow_missing")}
            known = self.roles, self.splits, self.contents, self.groups
            anew = _encoded(self.corpus, config.model_copy(update=kept), *known)
            return replace(anew, config=self.config).under(config)
        wanted = self._wanted(config)

        def keep(by_modality: dict[str, Any]) -> dict[str, Any]:
            return {name: value for name, value in by_modality.items() if name in wanted}

        return replace(
            self,
            dialogues=replace(self.dialogues, vectors=keep(self.dialogues.vectors)),
            scalers=keep(self.scalers),
            sources=keep(self.sources),
        )


def prepare(data: Any, config: ConfigLike = None, **settings: Any) -> PreparedData:
    """Do the part of `train` that depends on neither the model nor the seed."""
    config = combine(config, settings)
    corpus = _read(data, config)
    check_classes(len(corpus.label_names), corpus.turns["file"].iat[0])
    groups = find_groups(corpus, contents := Contents.of(corpus))
    if config.folds and (corpus.turns["split"] != "").any():
        logger.info("Folds take the place of the data's own splits")
    if config.folds:
        corpus = replace(corpus, turns=corpus.turns.assign(split="train"))
    return split_and_encode(corpus, config, contents, groups)


def split_and_encode(
    corpus: Corpus, config: Config, contents: Contents, groups: np.ndarray
) -> PreparedData:
    splits = assign_splits(corpus, config, groups)
    if not corpus.label_names:
        raise InputError(f"{corpus.turns['file'].iat[0]}: no turn has any label but `none`")
    if len(corpus.label_names) < 2 and corpus.task == "classification":
        raise InputError(
            f"{corpus.turns['file'].iat[0]}: the only label is {corpus.label_names[0]!r}; "
            "training needs at least two"
        )
    roles = find_roles(corpus, splits["train"], groups)
    logger.info("Roles, which recur across dialogues: %s", listing(roles) or "none")
    return _encoded(with_roles(corpus, roles), config, roles, splits, contents, groups)


def _encoded(
    corpus: Corpus,
    config: Config,
    roles: list[str],
    splits: dict[str, np.ndarray],
    contents: Contents,
    groups: np.ndarray,
) -> PreparedData:
    train_rows = np.sort(rows_of(corpus.order, corpus.ptr, splits["train"]))
    target = TARGETS[corpus.task](corpus.label_names)
    target = target.fitted(target.encode(corpus.turns["label"].iloc[train_rows]))
    features = _extract(with_text_layers(corpus, config), config)
    sources = {name: s for name, s in features.sources.items() if s["kind"] != "absent"}
    vectors = {m: features.vectors[m] for m in sources}
    scalers = {name: Scaler.fit(vectors[name], train_rows) for name in widths(sources)}
    dialogues = DialogueSet.from_corpus(corpus, vectors, scalers, target, roles)
    sizes = (f"{name} {len(d)} ({dialogues.lengths(d).sum()})" for name, d in splits.items())
    logger.info("Dialogues (turns): %s", ", ".join(sizes))
    record = record_splits(corpus, splits)
    return PreparedData(
        config,
        corpus,
        dialogues,
        scalers,
        sources,
        splits,
        record,
        contents,
        groups,
        roles,
        reads_only_the_past(config),
        target,
        count_text_layers(corpus, config),
    )


def extract(data: Any, config: ConfigLike = None, **settings: Any) -> Features:
    """Fill the feature store with what `train` would extract under the same settings."""
    config = combine(config, settings)
    try:
        corpus = _read(data, config)
        groups = find_groups(corpus, Contents.of(corpus))
        train = assign_splits(corpus, config, groups)["train"]
    except InputError:  # it could not be trained on as it is, so no split is known
        corpus = _read(data, config, labels=False)
        train = groups = np.arange(len(corpus.ptr) - 1)
    return _extract(with_roles(corpus, find_roles(corpus, train, groups)), config)


def _read(data: Any, config: Config, labels: bool = True) -> Corpus:
    options = {name: getattr(config, name) for name in Config.having(Trait.READING)}
    return read_corpus(data, labels=labels, modalities=config.modalities, **options)


def _extract(corpus: Corpus, config: Config) -> Features:
    known: dict[str, Any] = {name: vectors.shape[1] for name, vectors in corpus.vectors.items()}
    known |= {
        m: e.get("width") if isinstance(e, Mapping) else None for m, e in config.extractors.items()
    }
    check_widths({m: width for m, width in known.items() if m in (config.modalities or known)})
    return extract_features(
        corpus,
        config.extractors,
        modalities=config.modalities,
        store=config.store,
        allow_missing=config.allow_missing,
        device=str(choose_device(config.device)),
        past_only=reads_only_the_past(config),
        encode_text=not config.finetune,
    )
