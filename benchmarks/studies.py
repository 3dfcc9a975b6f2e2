"""The studies in docs/results.md, written to benchmarks/results/main-table and studies.

    python benchmarks/studies.py FOLDER [any flag of `erc-graph study`]

FOLDER holds meld, emorynlp, dailydialog and mpdd. Run it again to go on after an interruption.
"""

import sys
from pathlib import Path

from erc_graph.cli import main

HERE = Path(__file__).parent
MAIN_TABLE = [
    *("--register", str(HERE.parent / "examples/registered_model.py")),
    *("--variants", "mmgcn,dag-erc,m3net,graphsmile,corect,sdt,neighbours,logistic-regression"),
    *("--scores", "customary,val_customary", "--spread", "sd"),
]

# The folder of results, the studies, their corpora, and further flags.
STUDIES = [
    ("main-table", "models", "meld emorynlp", MAIN_TABLE),
    (
        "studies",
        "models",
        "meld",
        ["--variants", "mm*,bc-lstm,cmn,icon,dialogue-*,cogmen,gcnet,deep*"],
    ),
    ("studies", "fusion modalities speaker robustness", "meld", []),
    ("studies", "depth", "meld", ["--variants", "mmgcn-*,plain-4,plain-16,plain-64"]),
    ("studies", "topicdiff", "meld emorynlp mpdd", []),
    ("studies", "topicdiff", "dailydialog", ["--variants", "none,topicdiff"]),
    ("studies", "topic-density", "dailydialog", []),
]

if __name__ == "__main__":
    folder, *flags = sys.argv[1:] or sys.exit(__doc__)
    for out, names, corpora, own in STUDIES:
        data = [str(Path(folder, name)) for name in corpora.split()]
        command = ["study", *names.split(), *data, "--out", str(HERE / "results" / out)]
        if status := main([*command, "--seeds", "3", *own, *flags]):
            sys.exit(status)
