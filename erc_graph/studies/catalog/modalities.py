"""Every subset of the modalities."""

from itertools import combinations
from typing import Any

from erc_graph.studies.plan import FROZEN, Variant
from erc_graph.studies.study import Study


class Modalities(Study):
    def variants(self) -> list[Variant]:
        names, topics = self.modalities, self.planner.given.topicdiff
        with_topics: Any = topics.get("modalities") if isinstance(topics, dict) else None

        def variant(subset: tuple[str, ...]) -> Variant:
            settings: dict[str, Any] = {"modalities": list(subset)}
            if self.planner.given.finetune and "text" not in subset:
                settings |= FROZEN
            if with_topics:
                left = [name for name in subset if name in with_topics]
                settings["topicdiff"] = {"modalities": left} if left else False
            return Variant("+".join(subset), "+".join(names), settings)

        return [variant(c) for size in range(len(names), 0, -1) for c in combinations(names, size)]


STUDY = Modalities
