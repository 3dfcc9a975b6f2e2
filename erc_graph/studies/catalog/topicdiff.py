"""TopicDiff's ablations: no topics, no diffusion, and topics of one modality."""

from erc_graph.studies.plan import Job, Variant
from erc_graph.studies.published import published_with_topics
from erc_graph.studies.study import Study


class Topics(Study):
    def variants(self) -> list[Variant]:
        return topic_variants(self.modalities)

    def published(self, job: Job) -> float | None:
        return published_with_topics(job.variant.name, self.planner.data.corpus, job.config)


def topic_variants(modalities: list[str]) -> list[Variant]:
    def variant(name: str, chosen: list[str], diffusion: bool = True) -> Variant:
        return Variant(name, "none", {"topicdiff": {"modalities": chosen, "diffusion": diffusion}})

    return [
        Variant("none", "none", {"topicdiff": False}),
        variant("topicdiff", modalities),
        variant("no-diffusion", modalities, diffusion=False),
        *(variant(f"{name}-topics", [name]) for name in modalities if len(modalities) > 1),
    ]


STUDY = Topics
