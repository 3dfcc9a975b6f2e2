"""Each command as a call of the library, and its faults as one line."""

import inspect
import json
import logging
import runpy
import sys
import warnings
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import erc_graph
from erc_graph.cli.parser import build_parser
from erc_graph.errors import InputError
from erc_graph.studies.catalog import is_study


def main(argv: Sequence[str] | None = None) -> int:
    """Run `erc-graph` and return its exit status."""
    flags = vars(build_parser().parse_args(argv))
    warnings.filterwarnings("ignore", "`torch.jit.script` is ")  # PyG's, on import
    logger, handler = logging.getLogger("erc_graph"), logging.StreamHandler()
    logger.setLevel(logging.WARNING if flags.pop("quiet", False) else logging.INFO)
    logger.addHandler(handler)
    try:
        _register(flags.pop("register", []))
        _COMMANDS[flags.pop("command")](**flags)
    except (InputError, OSError) as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(handler)
    return 0


def _register(files: list[str]) -> None:
    """Run the Python files that the user named, as `python FILE` would but for `__name__`."""
    for file in (Path(name).expanduser() for name in files):
        if not file.is_file() or file.suffix != ".py":
            raise InputError(f"{file}: --register takes a Python file that calls eg.register_model")
        sys.path.append(str(file.parent.absolute()))
        runpy.run_path(str(file))


def _train(
    data: str, out: str, overwrite: bool = False, from_run: str | None = None, **flags: Any
) -> None:
    from erc_graph.devices import launch

    trained = erc_graph.train(data, out, _config(flags), overwrite=overwrite, from_run=from_run)
    if not (trained.config.distributed and launch().rank):
        for split in ("val", "test"):
            if scores := trained.metrics[split]:
                folds = split == "test" and trained.metrics.get("folds")
                _print_summary(trained, f"{len(folds)} folds" if folds else split, scores)


def _study(names: list[str], data: list[str], out: str, **flags: Any) -> None:
    words = names + data  # which argparse cannot tell apart
    names = [words[0], *takewhile(is_study, words[1:-1])]
    options = _take(flags, erc_graph.run_study)
    found = erc_graph.run_study(names, words[len(names) :], out, _config(flags), **options)
    for name, summary in found.items():
        if not summary.empty:
            table = (Path(out).expanduser() / f"{name}.md").read_text(encoding="utf-8")
            print(f"{name}:\n\n{table}")


def _evaluate(run: str, data: str, **flags: Any) -> None:
    from erc_graph.targets.base import by_output, title

    as_json = flags.pop("json", False)
    predictor = _load(run, flags)
    scores = predictor.evaluate(data, **flags)
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    _print_summary(predictor, scores["split"], scores)
    details, digits = by_output(scores), predictor.target.digits
    for name in next(iter(details.values())):
        print(*(f"  {title(k)} {each[name]:6.{digits}f}" for k, each in details.items()), "", name)


def _print_summary(predictor: Any, split: str, scores: dict[str, Any]) -> None:
    from erc_graph.data.overlap import describe_overlap

    print(f"{split}: {predictor.target.summary(scores)}")
    if overlap := scores.get("overlap"):
        print(f"  {describe_overlap(predictor.target, overlap)}")


def _predict(run: str, data: str, out: str, **flags: Any) -> None:
    _load(run, flags).write_predictions(data, out, **flags)


def _report(run: str, data: str, out: str, **flags: Any) -> None:
    erc_graph.write_report(_load(run, flags), data, out, **flags)


def _label(data: str, **flags: Any) -> None:
    counts = erc_graph.label(data, **flags)["prediction"].value_counts()
    print("model-labelled:", ", ".join(f"{name} {count}" for name, count in counts.items()))


def _suggest(run: str, data: str, out: str, **flags: Any) -> None:
    erc_graph.suggest(_load(run, flags), data, out, **flags)


def _summarize(run: str, data: str, out: str, **flags: Any) -> None:
    erc_graph.summarize(_load(run, flags), data, out, **flags)


def _transcribe(recording: str, out: str, **flags: Any) -> None:
    erc_graph.transcribe(recording, out, **flags)


def _export(run: str, out: str, **flags: Any) -> None:
    flags["device"] = "cpu"
    erc_graph.export(_load(run, flags), out, **flags)


def _extract(data: str, **flags: Any) -> None:
    from erc_graph.data import extract

    features = extract(data, _config(flags))
    for modality, source in features.sources.items():
        width = f", {source['width']} wide" if "width" in source else ""
        print(f"{modality}: {features.vectors[modality].shape[0]} turns{width} ({source['kind']})")


def _config(flags: dict[str, Any]) -> Any:
    from erc_graph.config import combine, parse_assignments

    return combine(flags.pop("config", None), *parse_assignments(flags.pop("set", {})), flags)


def _load(run: str, flags: dict[str, Any]) -> Any:
    return erc_graph.load(run, **_take(flags, erc_graph.load))


def _take(flags: dict[str, Any], function: Callable) -> dict[str, Any]:
    """Remove the flags that are keyword-only arguments of `function`, and return them."""
    arguments = inspect.signature(function).parameters.values()
    return {
        a.name: flags.pop(a.name) for a in arguments if a.kind == a.KEYWORD_ONLY and a.name in flags
    }


_COMMANDS: dict[str, Any] = {
    "train": _train,
    "evaluate": _evaluate,
    "predict": _predict,
    "report": _report,
    "label": _label,
    "suggest": _suggest,
    "summarize": _summarize,
    "transcribe": _transcribe,
    "export": _export,
    "extract": _extract,
    "study": _study,
}
