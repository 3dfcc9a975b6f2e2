"""The papers' studies in docs/results.md, written to benchmarks/results/studies.

    python benchmarks/studies.py DATA [any flag of `erc-graph study`]

Run it again to go on after an interruption.
"""

import sys
from pathlib import Path

from erc_graph.cli import main

OUT = Path(__file__).parent / "results/studies"
SEEDS = {"depth modalities speaker topicdiff": 5, "models": 3}

if __name__ == "__main__":
    data, *flags = sys.argv[1:] or sys.exit(__doc__)
    for names, seeds in SEEDS.items():
        command = ["study", *names.split(), data, "--seeds", str(seeds), "--out", str(OUT)]
        command += ["--paper", "--set", "extractors.text.kind=text-encoder"]
        if status := main([*command, *flags]):
            sys.exit(status)
