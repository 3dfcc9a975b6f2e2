"""MMGCN beside the other ways of fusing modalities in its paper."""

from erc_graph.models import list_models, model_class
from erc_graph.models.deepgcn import DeepGCNVariant
from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study


class Fusion(Study):
    def variants(self) -> list[Variant]:
        names = [name for name in list_models() if issubclass(model_class(name), DeepGCNVariant)]
        # The variants have none of our additions, so MMGCN goes without them too.
        return [
            Variant(name, "mmgcn", {"model": name, "paper": True}) for name in ["mmgcn", *names]
        ]


STUDY = Fusion
