"""The README and the manual say only what runs."""

import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

import erc_graph as eg
from erc_graph.cli import main
from erc_graph.cli.parser import build_parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.S | re.M)

on_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    """The files that the examples name, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(eg.MMGCN.recipe, "epochs", 2)
    Path("chats.csv").write_text("id,dialogue,speaker,text\na,1,Ann,Hello\nb,1,Bo,Hi\n")
    Path("prosody.csv").write_text("id,pitch\na,120\nb,210\n")
    np.save("bert.npy", np.eye(2))
    Path("calls.csv").write_text("dialogue,speaker,audio\n1,Ann,tone.wav\n")
    wavfile.write("tone.wav", 16_000, (9000 * np.sin(np.arange(16_000) / 9)).astype(np.int16))


@on_every_page
def test_examples_run(page, users_files, keyword_teacher):
    """Commands on the sample corpus run, and those on other data must at least parse."""
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            if "opensmile:" in code and not find_spec("opensmile"):
                pytest.skip("needs the opensmile extra")
            exec(compile(code, str(page), "exec"), names)
            continue
        for command in re.findall(r"erc-graph (\w.*)", code):
            arguments = shlex.split(command, comments=True)
            assert build_parser().parse_args(arguments).command == arguments[0]
            if "sample" in arguments:
                assert main(arguments) == 0


@on_every_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[1:]}


def test_the_api_page_names_what_exists():
    named = set(re.findall(r"`eg\.([\w.]+)`", (ROOT / "docs/api.md").read_text()))
    for name in named:
        found = eg
        for part in name.split("."):
            found = getattr(found, part)
    assert {name.partition(".")[0] for name in named} >= set(eg.__all__) - {
        "io",
        "labelling",
        "reports",
        "studies",
    }
