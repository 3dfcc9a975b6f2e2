"""Further modalities, and a model, a reader or a study added in one place."""

import sys

import numpy as np
import pandas as pd
import pytest
from toy import QUICK, WORDS, toy_table

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.cli.parser import build_parser
from erc_graph.io.reader import Reader
from erc_graph.io.readers import READERS
from erc_graph.io.source import located
from erc_graph.studies import catalog


@pytest.fixture
def physiology(tmp_path, monkeypatch):
    """A table whose words say nothing, and whose `eeg` gives the label away."""
    monkeypatch.chdir(tmp_path)
    table, random = toy_table(40).assign(text="well"), np.random.default_rng(0)
    (tmp_path / "raw").mkdir()
    table.to_csv("raw/chat.csv", index=False)
    classes = pd.Index(WORDS).get_indexer(table["label"])
    np.save("eeg.npy", np.eye(3)[classes] + random.normal(0, 0.1, (len(table), 3)))
    np.save("pulse.npy", random.normal(size=(len(table), 2)))
    (tmp_path / "quick.yaml").write_text(str(QUICK))
    return ["--vectors", "pulse=pulse.npy", "--vectors", "eeg=eeg.npy"]


def test_named_modalities_from_the_command_line_to_the_report(physiology, capsys):
    assert main(["train", "raw", "--out", "run", "--config", "quick.yaml", *physiology]) == 0
    run = eg.load("run")
    assert run.model.in_channels == {"text": 32, "pulse": 2, "eeg": 3}
    assert run.metrics["test"]["weighted_f1"] > 95

    swapped = [*physiology[2:], *physiology[:2]]
    assert main(["predict", "run", "raw", "--out", "out.csv", *swapped]) == 0
    found = pd.read_csv("out.csv")
    assert (found["label"] == found["prediction"]).mean() > 0.95
    assert main(["report", "run", "raw", "--out", "page.html", *physiology]) == 0
    assert main(["predict", "run", "raw", "--out", "none.csv"]) == 1
    assert "no turn has pulse" in capsys.readouterr().err

    turns = [{"speaker": "A", "text": "well", "eeg": row, "pulse": [0, 0]} for row in np.eye(3)]
    assert [turn["label"] for turn in run.predict(turns)] == list(WORDS)


def test_named_modalities_in_a_dataset_and_a_study(physiology):
    vectors = {"pulse": "pulse.npy", "eeg": "eeg.npy"}
    dataset = eg.datasets.DialogueDataset(".", vectors=vectors, extractors=QUICK["extractors"])
    assert dataset[0].modalities == tuple(dataset.in_channels) == ("text", "pulse", "eeg")
    options = {"vectors": vectors, "seeds": 1, "variants": "eeg,text+pulse"}
    rows = eg.run_study("modalities", "raw", "out", QUICK, **options)["modalities"]
    scores = rows.set_index("variant")["test_weighted_f1"]
    assert scores["eeg"] > 95 > scores["text+pulse"]


def test_a_registered_model_trains_with_its_own_preset_and_options():
    class Shallow(eg.MMGCN):
        presets = {"sample": {"epochs": 1}}  # noqa: RUF012

        def __init__(self, in_channels, num_classes, width=6, **options):
            super().__init__(in_channels, num_classes, **options | {"hidden_channels": width})

    eg.register_model("shallow", Shallow)
    config = eg.train("sample", model="shallow", model_options={"num_layers": 0}).config
    assert config.epochs == 1
    assert config.model_options.items() >= {"width": 6, "num_layers": 0, "alpha": 0.1}.items()


def test_a_registered_reader_serves_files_and_folders(tmp_path, request):
    class Bars(Reader):
        suffixes = (".bars",)

        def read_file(self, path, request):
            return located(pd.read_csv(path, sep="|"), path)

    READERS.append(Bars())
    request.addfinalizer(READERS.pop)
    for split in ("train", "test"):
        (tmp_path / f"{split}.bars").write_text(f"dialogue|speaker|text\n1|Ann|{split} me\n")
    assert eg.read_corpus(tmp_path).turns["text"].tolist() == ["train me", "test me"]


def test_a_study_is_one_file(tmp_path, monkeypatch, capsys):
    (tmp_path / "cross_modal.py").write_text("""
from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study

class STUDY(Study):
    def variants(self):
        return [Variant(f"gamma-{g}", "gamma-0", {"gamma": g}) for g in (0, 1)]
""")
    monkeypatch.setattr(catalog, "__path__", [*catalog.__path__, str(tmp_path)])
    rows = eg.run_study("cross-modal", toy_table(), tmp_path / "out", QUICK, seeds=1, epochs=1)
    del sys.modules[f"{catalog.__name__}.cross_modal"]
    assert rows["cross-modal"]["variant"].tolist() == ["gamma-0", "gamma-1"]
    assert (tmp_path / "out/cross-modal.png").exists()
    with pytest.raises(SystemExit):
        build_parser().parse_args(["study", "--help"])
    assert "cross-modal" in capsys.readouterr().out
