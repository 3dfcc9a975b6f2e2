"""With and without the speaker embedding."""

from erc_graph.studies.plan import Variant
from erc_graph.studies.study import Study


class Speaker(Study):
    def variants(self) -> list[Variant]:
        without = {"model_options": {"speaker_channels": 0}}
        return [Variant("speaker", "speaker"), Variant("no-speaker", "speaker", without)]


STUDY = Speaker
