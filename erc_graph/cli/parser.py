"""The commands and their flags. Nothing heavy is imported here, so `--help` answers at once."""

import argparse
from typing import Any, NoReturn

import erc_graph
from erc_graph.constants import SPLITS, TASKS
from erc_graph.studies.catalog import list_studies

_DATA = "a table, a corpus folder, a feature pickle, or a corpus name such as `sample`"
_RUN = "the folder that `train` or `label` wrote"
_TABLE = "a csv, tsv, xlsx, json or jsonl file to write"
_BAD = "the labels that are cause for concern (default: known negative emotions)"
_REGISTER = "run this Python file first, which registers a model of your own; repeatable"
_SPLITS = [*SPLITS, "all"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`\n")


class _Pairs(argparse.Action):
    """Collects a repeated flag's `KEY=VALUE` into a dict."""

    def __call__(self, parser: Any, namespace: Any, pair: Any, flag: str | None = None) -> None:
        key, equals, value = pair.partition("=")
        if not (key and equals):
            parser.error(f"{flag} takes {self.metavar}, not {pair!r}")
        setattr(namespace, self.dest, getattr(namespace, self.dest, {}) | {key.strip(): value})


def build_parser() -> argparse.ArgumentParser:
    """Flags that are not given are absent from the result, so they override nothing."""
    parser = _Parser(prog="erc-graph", description=erc_graph.__doc__)
    parser.add_argument("--version", action="version", version=erc_graph.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def bare(name: str, summary: str, computes: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )
        sub.add_argument("-q", "--quiet", action="store_true", help="log only warnings and errors")
        if computes:
            sub.add_argument(
                "--device", metavar="NAME", help="cpu, cuda or cuda:N (default: CUDA if any)"
            )
        return sub

    def command(name: str, summary: str, takes_run: bool = False) -> argparse.ArgumentParser:
        sub = bare(name, summary)
        if takes_run:
            sub.add_argument("run", metavar="RUN", help=_RUN)
        if name == "study":
            studies = f"{', '.join(list_studies())}, or a YAML file of variants and their settings"
            sub.add_argument("names", metavar="NAME", nargs="+", help=studies)
        sub.add_argument("data", metavar="DATA", nargs="+" if name == "study" else None, help=_DATA)
        if name not in ("label", "extract"):
            sub.add_argument("--register", metavar="FILE", action="append", help=_REGISTER)
        _add_input_flags(sub, text_only=name == "label")
        return sub

    train = command("train", "train a model, score it and store it in a run folder")
    train.add_argument("--out", metavar="RUN", required=True, help="the run folder to write")
    train.add_argument("--overwrite", action="store_true", help="replace a run that is there")
    train.add_argument("--from", dest="from_run", metavar="RUN", help="a run to go on from")
    _add_training_flags(train)

    evaluate = command("evaluate", "score a run on labelled data", takes_run=True)
    evaluate.add_argument("--split", choices=_SPLITS, help="(default: test, or else all new data)")
    evaluate.add_argument("--json", action="store_true", help="print every score as JSON")

    predict = command("predict", "label every turn of some data", takes_run=True)
    predict.add_argument("--out", metavar="FILE", required=True, help=_TABLE)
    predict.add_argument("--split", choices=_SPLITS, help="(default: all)")

    add = command("report", "show and explain a run in one HTML page", takes_run=True).add_argument
    add("--out", metavar="FILE", required=True, help="the HTML file to write")
    add("--split", choices=_SPLITS, help="(default: as evaluate; all if there are no labels)")
    add("--explain", metavar="DIALOGUE:TURN", help="the prediction to explain; turns count from 1")
    add("--max-dialogues", metavar="N", type=int, help="how many to draw (default: 300)")
    add("--bad", metavar="LIST", help=_BAD)

    add = command("label", "label every turn from the labels' names alone").add_argument
    add("--labels", metavar="LIST", help="a,b,c or a file of `name: description` (default: seven)")
    add("--out", metavar="FILE", required=True, help=_TABLE)
    add("--save", metavar="RUN", help="keep the fast model as a run")
    add("--overwrite", action="store_true", help="replace a run that is there")
    add("--teacher", metavar="MODEL", help="an entailment or instruction model, or its folder")
    add("--teacher-turns", metavar="N", type=int, help="the most texts that it reads")

    add = command("suggest", "write the turns most worth labelling", takes_run=True).add_argument
    add("--out", metavar="FILE", required=True, help="a new sheet to fill in, best as xlsx")
    add("--count", metavar="N", type=int, help="how many turns (default: 200)")
    add("--seed", metavar="N", type=int, help="another seed gives other turns (default: 0)")

    add = command("summarize", "list the dialogues, worst first", takes_run=True).add_argument
    add("--out", metavar="FILE", required=True, help=_TABLE)
    add("--bad", metavar="LIST", help=_BAD)
    add("--split", choices=_SPLITS, help="(default: all)")

    add = bare("transcribe", "turn a recording into a table of turns").add_argument
    add("recording", metavar="RECORDING", help="an audio or video file")
    add("--out", metavar="FILE", required=True, help=_TABLE)
    add("--model", metavar="NAME", help="a Whisper model (default: openai/whisper-base)")
    add("--language", metavar="CODE", help="such as de (default: found from the speech)")

    add = bare("export", "write a folder that labels text without PyTorch", False).add_argument
    add("run", metavar="RUN", help=_RUN)
    add("--out", metavar="DIR", required=True, help="the folder to write")
    add("--overwrite", action="store_true", help="replace an export that is there")
    add("--extractor", dest="extractors", metavar="text=DIR", action=_Pairs, help="a moved encoder")

    _add_setting_flags(command("extract", "fill the feature store ahead of training"))
    _add_study_flags(command("study", "compare variants over several seeds, in tables and plots"))
    return parser


def _add_study_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", metavar="DIR", required=True, help="the folder of results; finished runs are kept")
    add("--seeds", metavar="N", type=int, help="seeds a variant, from --seed up (default: 5)")
    add("--jobs", metavar="N", type=int, help="worker processes (default: 1)")
    add("--variants", metavar="LIST", help="train only these, such as 'mmgcn-4,plain-*'")
    add("--reference", metavar="VARIANT", help="the row that the others are tested against")
    add(
        "--scores",
        metavar="LIST",
        help="to show, such as customary,accuracy,per_class,val_macro_f1",
    )
    add("--spread", choices=["ci", "sd"], help="over seeds: 95%% interval (default) or deviation")
    add("--tables-only", action="store_true", help="train nothing; report the finished runs")
    add("--group", metavar="COLUMN", help="for topic-density: the column that groups dialogues")
    add("--trials", metavar="N", type=int, help="for search: settings to try (default: 24)")
    _add_training_flags(parser)


def _add_training_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", metavar="NAME", help="the model (default: mmgcn)")
    add("--paper", action="store_true", help="the published model and settings, without additions")
    add("--topicdiff", action="store_true", help="add TopicDiff to the model")
    add("--balanced", action="store_true", help="favour rare classes")
    add("--past-only", action="store_true", help="read no later turn, for live use")
    add(
        "--finetune",
        metavar="ENCODER",
        nargs="?",
        const=True,
        help="train a text encoder along with the model (default: FacebookAI/roberta-large)",
    )
    add(
        "--fast", action="store_true", help="a narrow int8 encoder: slow to train, quick to predict"
    )
    add("--folds", metavar="N|COLUMN", help="score by cross-validation over dialogues or a column")
    add("--seed", metavar="N", type=int, help="the random seed (default: 0)")
    add("--epochs", metavar="N", type=int, help="the most epochs to train")
    add("--batch-size", metavar="N", type=int, help="dialogues in a step")
    add("--learning-rate", metavar="X", type=float, help="Adam's step size")
    add("--precision", choices=["float32", "bf16"], help="(default: float32)")
    _add_setting_flags(parser)


def _add_setting_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task", choices=TASKS, help="one class a turn (default), several labels, or ratings")
    add("--modalities", metavar="LIST", help="such as text,audio (default: all in the data)")
    add("--config", metavar="FILE", help="a YAML or JSON file of settings; flags win over it")
    add(
        "--set",
        metavar="KEY=VALUE",
        action=_Pairs,
        help="any setting, such as patience=5 or model_options.num_layers=8; repeatable",
    )


def _add_input_flags(parser: argparse.ArgumentParser, text_only: bool) -> None:
    add = parser.add_argument_group("input and features").add_argument
    for flag, name, metavar, summary in [
        ("--column", "columns", "ROLE=NAME", "name a column, such as text=Body"),
        ("--vectors", "vectors", "MODALITY=FILE", "features of your own, such as eeg=a.npy"),
        ("--extractor", "extractors", "MODALITY=NAME", "an encoder, such as text=roberta-base"),
    ]:
        if not (text_only and name == "vectors"):
            add(flag, dest=name, metavar=metavar, action=_Pairs, help=f"{summary}; repeatable")
    add("--recording", metavar="FILE", help="the one media file that start and end times refer to")
    if not text_only:
        add("--allow-missing", action="store_true", help="accept a modality that no turn has")
    add("--store", metavar="DIR", help="where extracted features are kept (default: the cache)")
