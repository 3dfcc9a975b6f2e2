"""Every subset of the modalities."""

from itertools import combinations

from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study


class Modalities(Study):
    def variants(self) -> list[Variant]:
        names = self.modalities
        return [
            Variant("+".join(subset), "+".join(names), {"modalities": list(subset)})
            for size in range(len(names), 0, -1)
            for subset in combinations(names, size)
        ]


STUDY = Modalities
