"""MMGCN beside the other ways of fusing modalities in its paper, and any model given."""

from erc_graph.models import list_models, model_class, model_entry
from erc_graph.models.deepgcn import DeepGCNVariant
from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study


class Fusion(Study):
    def variants(self) -> list[Variant]:
        ours = [name for name in list_models() if model_entry(name).is_ours]
        names = [name for name in ours if issubclass(model_class(name), DeepGCNVariant)]
        # The variants have none of our additions, so MMGCN goes without them too.
        return [
            Variant(name, "mmgcn", {"model": name, "paper": True}, optional=True)
            for name in dict.fromkeys(["mmgcn", *names, self.planner.given.model])
        ]


STUDY = Fusion
