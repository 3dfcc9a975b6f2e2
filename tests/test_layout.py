import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "erc_graph"
TIERS = [
    ["portable"],
    ["io", "graph"],
    ["ops"],
    ["features"],
    ["nn"],
    ["models"],
    ["config"],
    ["targets"],
    ["data"],
    ["runs"],
    ["training", "datasets", "reports"],
    ["studies", "labelling"],
    ["cli"],
]
RANK = {name: rank for rank, tier in enumerate(TIERS) for name in tier}


def walk(node):
    """As `ast.walk`, less what only a type checker reads."""
    yield node
    if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from walk(child)


def imported_by(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


@pytest.mark.parametrize("layer", RANK)
def test_imports_point_one_way(layer):
    modules = {name for path in (PACKAGE / layer).rglob("*.py") for name in imported_by(path)}
    used = {name.split(".")[1] for name in modules if name.startswith("erc_graph.")}
    assert bool(used) and (layer != "portable" or used == {layer})
    assert {name for name in used if RANK.get(name, -1) >= RANK[layer]} <= {layer}


def test_importing_the_package_loads_nothing_heavy():
    script = "import sys, erc_graph; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "lightning", "transformers", "pandas", "matplotlib"} & set(loaded)


def test_every_package_has_a_place_and_no_module_imports_itself_in_a_circle():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(RANK)
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    needs = {
        module: {n if n in paths else n.rpartition(".")[0] for n in imported_by(path)} - {module}
        for module, path in paths.items()
    }
    TopologicalSorter(needs).prepare()


def test_predicting_imports_no_lightning():
    script = """
import sys, erc_graph as eg, erc_graph.runs, erc_graph.reports.page
eg.load(sys.argv[1]).predict([{"speaker": "Ann", "text": "Hi"}])
print(*sys.modules)
"""
    run = Path(__file__).parent / "stored/run-1"
    loaded = subprocess.check_output([sys.executable, "-c", script, run], text=True).split()
    assert "erc_graph.runs" in loaded
    assert not {"lightning", "erc_graph.training"} & set(loaded)
