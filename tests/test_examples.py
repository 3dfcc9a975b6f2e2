import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

# What each example prints if it has learnt its synthetic data; chance is 25 to 33.
EXPECTED = {
    "compare_settings": r"0 graph layers: [5-9]\d\..*\n.*2 graph layers: [5-9]\d\.",
    "own_model": r"Test weighted F1: [5-9]\d\.",
    "plain_loop": r"Held-out accuracy: ([89]\d|100)\.",
    "registered_model": r"neighbours-0 +[5-9]\d\..*\n.*neighbours-1 +[5-9]\d\.",
    "train_and_predict": r"Test weighted F1: [6-9]\d\..*\njoy .* I got the job!",
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_example_runs_on_public_names(path, capsys):
    assert not re.search(r"(from|import) erc_graph\.|eg(\.\w+)*\._", path.read_text())
    runpy.run_path(str(path), run_name="__main__")
    assert re.search(EXPECTED.get(path.stem, r"\d"), capsys.readouterr().out)
