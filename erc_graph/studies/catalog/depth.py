"""A model at each depth, and MMGCN as a plain GCN too: scores, cost and over-smoothing."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch

from erc_graph.errors import InputError
from erc_graph.models import list_models, model_entry
from erc_graph.studies.comparison import mean_and_margin
from erc_graph.studies.cost import cost_key, measure_costs
from erc_graph.studies.plan import Job, Variant, options_of
from erc_graph.studies.plots import PUBLISHED, PUBLISHED_STYLE, draw_curves
from erc_graph.studies.results import Results
from erc_graph.studies.study import Study
from erc_graph.studies.summary import first_seeds
from erc_graph.targets.base import title

DEPTHS = (0, 1, 2, 4, 8, 16, 32, 64)

_CURVES = {"mmgcn": "MMGCN", "plain": "plain GCN"}


class Depth(Study):
    def variants(self) -> list[Variant]:
        model = self.planner.given.model
        option, options = model_entry(model).says("depth_option"), model_entry(model).options
        if option not in options:
            able = [
                m for m in list_models() if model_entry(m).says("depth_option") in options_of(m)
            ]
            raise InputError(
                f"{model} has no option {option} to vary; choose from {', '.join(able)}"
            )
        usual: Any = self.planner.data.resolve(self.planner.given).model_options.get(option, 1)
        depths = sorted({*DEPTHS, usual})

        def variant(line: str, layers: int, reference: str) -> Variant:
            own = {option: layers} | ({"residual": line == model} if "residual" in options else {})
            settings = {"model_options": own}
            return Variant(f"{line}-{layers}", reference, settings, line, layers, optional=True)

        plain = [layers for layers in depths if layers and "residual" in options]
        return [
            *(variant(model, layers, f"{model}-{usual}") for layers in depths),
            *(variant("plain", layers, f"{model}-{layers}") for layers in plain),
        ]

    def measure(self, trained: list[Job], device: torch.device) -> None:
        measure_costs(first_seeds(trained), device, self.results)

    def columns(self, job: Job) -> dict[str, Any]:
        cost = self.results.read(cost_key(job))
        return {name: cost[name] for name in ("step_ms", "step_mb", "timed_on")} if cost else {}

    def files(self) -> dict[str, str]:
        table = smoothing_table(self.jobs, self.results)
        text = "" if table.empty else table.to_csv(index=False, float_format="%.6g")
        return {"-smoothing.csv": text}

    def draw(self, figure: Any, summary: pd.DataFrame, runs: pd.DataFrame) -> None:
        smoothing = smoothing_table(self.jobs, self.results)
        figure.set_size_inches(10, 7)
        (score, distance), (time, memory) = figure.subplots(2, 2)
        for axes, column, label in [
            (score, self.metric(summary), title(self.metric(summary))),
            (time, "step_ms", "time a training step (ms)"),
            (memory, "step_mb", "peak memory of a step (MB)"),
        ]:
            axes.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
            axes.set(xlabel="layers", ylabel=label)
            if column in summary:
                draw_curves(axes, summary, column, names=_CURVES)
        if PUBLISHED in summary:
            score.plot(summary["x"], summary[PUBLISHED], "x", **PUBLISHED_STYLE)
        for index, (_, rows) in enumerate(summary.groupby("line", sort=False)):
            if len(measured := rows[rows["variant"].isin(smoothing["variant"])]):
                deepest = measured["variant"].iat[-1]
                layers = smoothing[smoothing["variant"] == deepest]
                distance.plot(
                    layers["layer"], layers["distance"], ".-", c=f"C{index}", label=deepest
                )
                distance.legend()
        distance.set_visible(not smoothing.empty)
        distance.set(xlabel="layer of the deepest model", ylabel="cosine distance between nodes")


def smoothing_table(jobs: Sequence[Job], results: Results) -> pd.DataFrame:
    """The distance between nodes by variant and layer, over the seeds."""
    rows = [
        (job.variant.name, layer, distance)
        for job in jobs
        for layer, distance in enumerate((results.read(job.key) or {}).get("layer_distances", []))
    ]
    table = pd.DataFrame(rows, columns=["variant", "layer", "distance"])
    groups = table.groupby(["variant", "layer"], sort=False)["distance"]
    means = [(*key, *mean_and_margin(distances)) for key, distances in groups]
    return pd.DataFrame(means, columns=[*table, "distance_ci"])


STUDY = Depth
