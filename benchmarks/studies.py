"""The studies in docs/results.md, written to benchmarks/results/studies.

    python benchmarks/studies.py FOLDER [any flag of `erc-graph study`]

FOLDER holds meld, emorynlp, dailydialog and mpdd. Run it again to go on after an interruption.
"""

import sys
from pathlib import Path

from erc_graph.cli import main

ROOT = Path(__file__).parents[1]
OUT = ROOT / "benchmarks/results/studies"
EXAMPLE = ["--register", str(ROOT / "examples/registered_model.py")]
RECENT = "mmgcn,dag-erc,m3net,graphsmile,corect,sdt,neighbours,logistic-regression"

# Names, corpora and further flags.
STUDIES = [
    ("models", "meld", EXAMPLE),
    ("models", "emorynlp", [*EXAMPLE, "--variants", RECENT]),
    ("fusion modalities speaker robustness", "meld", []),
    ("depth", "meld", ["--variants", "mmgcn-*,plain-4,plain-16,plain-64"]),
    ("topicdiff", "meld emorynlp mpdd", []),
    ("topicdiff", "dailydialog", ["--variants", "none,topicdiff"]),
    ("topic-density", "dailydialog", []),
]

if __name__ == "__main__":
    folder, *flags = sys.argv[1:] or sys.exit(__doc__)
    for names, corpora, own in STUDIES:
        data = [str(Path(folder, name)) for name in corpora.split()]
        if status := main(
            ["study", *names.split(), *data, "--seeds", "3", "--out", str(OUT), *own, *flags]
        ):
            sys.exit(status)
