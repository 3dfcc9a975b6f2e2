"""A run as a folder that labels text without PyTorch."""

import copy
import json
import logging
import tempfile
from importlib.resources import files
from pathlib import Path

import erc_graph
from erc_graph.constants import MAX_UTTERANCES
from erc_graph.errors import InputError
from erc_graph.features import ContextEncoder
from erc_graph.files import flush, has_format, writing
from erc_graph.portable.decisions import DECISION
from erc_graph.portable.labeller import FORMAT, FORMAT_VERSION
from erc_graph.runs.graph_export import AfterEncoder, export_graph
from erc_graph.runs.predictor import PathLike, Predictor, load

logger = logging.getLogger(__name__)

_ABOUT = "labeller.json"
_REQUIREMENTS = "numpy>=2.0\nonnxruntime>=1.23,<2\ntokenizers>=0.22,<2\n"
_MAX_BYTES = 2**31 - 2**24  # of an ONNX file, less room for its nodes


def export(run: Predictor | PathLike, out: PathLike, *, overwrite: bool = False) -> Path:
    """Write a folder that labels text with onnxruntime, tokenizers and NumPy alone.

    Args:
        run: A trained model, or its folder.
        out: A new or empty folder. Its `README.md` says how to use it.
        overwrite: Replace an export that is there. Other files in the folder stay.
    """
    folder = Path(out).expanduser()
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        if not has_format(folder / _ABOUT, FORMAT):
            raise InputError(f"{out}: exists and is not an export; choose a new folder")
        if not overwrite:
            raise InputError(f"{out}: holds an export; choose a new folder or pass --overwrite")
    predictor = run if isinstance(run, Predictor) else load(run, device="cpu")
    if next(predictor.model.parameters()).device.type != "cpu":
        predictor = copy.copy(predictor)
        predictor.network = copy.deepcopy(predictor.network).cpu()
    _publish(_contents(predictor), folder)
    if others := [name for name in predictor.run.sources if name != "text"]:
        logger.warning("The export reads text alone, as the run does without %s", ", ".join(others))
    logger.info("Exported the run to %s", folder)
    return folder


def _contents(predictor: Predictor) -> dict[str, bytes]:
    from erc_graph.ops import onnx  # slow to import

    target = predictor.require_classes("export")
    if (encoder := predictor.context_encoder) is None:
        raise InputError(
            "only a run that reads text in its conversation can be exported; "
            "train one on text with the default encoder, --fast or --finetune"
        )
    after, reader = AfterEncoder(predictor), encoder.reader
    if not onnx.is_supported(vars(reader.transformer.config)):
        raise InputError("the text encoder cannot be exported, since its activation is not GELU")
    if 4 * reader.transformer.num_parameters() > _MAX_BYTES * (3 if encoder.int8 else 1):
        raise InputError("the text encoder would pass ONNX's limit of 2 GB; use a smaller one")
    frozen = encoder if isinstance(encoder, ContextEncoder) else None
    past_only = frozen.past_only if frozen else predictor.config.past_only
    about = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "erc_graph": erc_graph.__version__,
        "label_names": predictor.label_names,
        **{name: getattr(target, name) for name in DECISION},
        "roles": predictor.run.roles,
        "past_only": past_only,
        "max_turns": MAX_UTTERANCES,
    }
    code = [each for each in files("erc_graph.portable").iterdir() if each.name.endswith(".py")]
    return {f"labeller/{each.name}": each.read_bytes() for each in code} | {
        "README.md": files("erc_graph.runs").joinpath("export_readme.md").read_bytes(),
        "requirements.txt": _REQUIREMENTS.encode(),
        "graph.onnx": export_graph(after),
        "encoder.onnx": onnx.encoder_graph(reader, past_only, encoder.layers, encoder.int8),
        _ABOUT: json.dumps(about, indent=2).encode(),
    }


def _publish(contents: dict[str, bytes], folder: Path) -> None:
    """All is on the disk before anything is replaced."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            drafts = {name: Path(scratch, str(number)) for number, name in enumerate(contents)}
            for name, draft in drafts.items():
                draft.write_bytes(contents[name])
                flush(draft)
            for name, draft in drafts.items():
                (folder / name).parent.mkdir(exist_ok=True)
                draft.replace(folder / name)
