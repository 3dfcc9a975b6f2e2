"""With and without knowing who speaks."""

from dataclasses import replace

import numpy as np

from erc_graph.data import PreparedData
from erc_graph.studies.plan import Variant, options_of
from erc_graph.studies.study import Study


def one_speaker(data: PreparedData) -> PreparedData:
    nobody = np.zeros_like(data.dialogues.speaker)
    return replace(data, dialogues=replace(data.dialogues, speaker=nobody, role=nobody))


class Speaker(Study):
    """A model that has `speaker_channels` loses them. To any other, all speakers are one."""

    def variants(self) -> list[Variant]:
        without = Variant("no-speaker", "speaker", view=one_speaker)
        if "speaker_channels" in options_of(self.planner.given.model):
            without = Variant("no-speaker", "speaker", {"model_options": {"speaker_channels": 0}})
        return [Variant("speaker", "speaker"), without]


STUDY = Speaker
