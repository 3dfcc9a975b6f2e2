"""TopicDiff's ablations: no topics, no diffusion, topics of a dialogue, and of one modality."""

from erc_graph.studies.plan import Job, Variant
from erc_graph.studies.published import published_with_topics
from erc_graph.studies.study import Study


class Topics(Study):
    def variants(self) -> list[Variant]:
        return topic_variants(self.modalities)

    def published(self, job: Job) -> float | None:
        return published_with_topics(job.variant.name, self.planner.data.corpus, job.config)


def topic_variants(modalities: list[str]) -> list[Variant]:
    def variant(name: str, chosen: list[str], **options: bool) -> Variant:
        topics = {"modalities": chosen, "diffusion": True} | options
        return Variant(name, "none", {"topicdiff": topics}, optional=name == "pooled")

    return [
        Variant("none", "none", {"topicdiff": False}),
        variant("topicdiff", modalities),
        variant("no-diffusion", modalities, diffusion=False),
        variant("pooled", modalities, pooled=True),
        *(variant(f"{name}-topics", [name]) for name in modalities if len(modalities) > 1),
    ]


STUDY = Topics
