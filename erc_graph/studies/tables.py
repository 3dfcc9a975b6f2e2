"""Which of a study's figures a table shows, and the caption that goes with them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from erc_graph.errors import InputError
from erc_graph.studies import published
from erc_graph.studies.findings import Findings
from erc_graph.targets import Target
from erc_graph.targets.base import title

_BY_OUTPUT = ("per_class", "per_class_f1", "per_dimension")
_SPREADS = {"ci": "95% confidence interval", "sd": "standard deviation"}


@dataclass(frozen=True)
class Layout:
    """`scores` and `spread` are as given to `run_study`."""

    scores: list[str]
    spread: str

    def __post_init__(self) -> None:
        if self.spread not in _SPREADS:
            raise InputError(f"spread is {self.spread!r}; choose ci or sd")

    def check(self, target: Target) -> None:
        known = ["customary", *target.score_names, *_BY_OUTPUT]
        for name in self.scores:
            if _parted(name)[1] not in known:
                raise InputError(
                    f"unknown score {name!r}; choose from {', '.join(known)}, or val_ and one"
                )

    def cells(self, findings: Sequence[Findings]) -> pd.DataFrame:
        """Text with a row a variant. Columns have a corpus, or `""`, and a heading."""
        several = len(findings) > 1
        table = pd.DataFrame(
            {
                (found.corpus if several else "", heading): column
                for found in findings
                for heading, column in self._columns(found, several)
                if (column != "").any()
            },
            pd.concat(found.summary["variant"] for found in findings).unique(),
        ).fillna("")
        table.insert(0, ("", "variant"), table.index)
        return table

    def caption(self, findings: Sequence[Findings]) -> str:
        """What a reader must know to trust the table."""
        several = len(findings) > 1
        summary, runs = (
            pd.concat(getattr(f, part) for f in findings) for part in ("summary", "runs")
        )
        counts = " or ".join(dict.fromkeys(str(f.runs["seed"].nunique()) for f in findings))
        notes = [
            f"On {_and([found.corpus for found in findings])}.",
            "One seed."
            if counts == "1"
            else f"Mean ± {_SPREADS[self.spread]} over {counts} seeds.",
        ]
        if "reference" in summary:
            references = summary["reference"].dropna().unique()
            against = f", against {references[0]}" if len(references) == 1 else ""
            tested = _and([title(self._metrics(found, several)[0][0]) for found in findings])
            notes.append(
                f"The difference is in {tested}{against}. Its p-values are from a paired t-test "
                "over seeds and a paired bootstrap over dialogues, each with Holm's correction "
                "for the number of rows."
            )
        notes.append(f"Trained on {_and(runs['device'].tolist())}.")
        if "timed_on" in summary:
            notes.append(f"Steps timed alone on {_and(summary['timed_on'].dropna().tolist())}.")
        if summary["diverged"].any():
            notes.append("Diverged runs are left out of the means, which flatters their variants.")
        if published.COLUMN in summary and not several:
            notes.append(published.NOTE)
        given = [found.settings for found in findings]
        if differing := {k for one in given for k in one if any(g.get(k) != one[k] for g in given)}:
            notes.append(f"The corpora were given different {_and(sorted(differing))}.")
        for found in findings:
            notes += [f"{found.corpus}: {note}" if several else note for note in found.notes]
        return " ".join(notes)

    def _metrics(self, found: Findings, several: bool) -> list[tuple[str, str]]:
        """The summary's columns to show, with their headings. The first is tested."""
        usual = ["customary"]
        if not several:
            usual += [*found.shown, *(f"val_{name}" for name in ["customary", *found.shown])]
        held_out = "test" if f"test_{found.customary}" in found.summary else "val"
        metrics: dict[str, str] = {}
        for split, score in map(_parted, self.scores or usual):
            score, split = found.customary if score == "customary" else score, split or held_out
            names = found.by_output if score in _BY_OUTPUT else {score: title(score)}
            metrics |= {f"{split}_{name}": f"{split} {heading}" for name, heading in names.items()}
        return list(metrics.items())

    def _columns(self, found: Findings, several: bool) -> Iterator[tuple[str, pd.Series]]:
        summary, number = found.summary.set_index("variant"), f"{{:.{found.digits}f}}"

        def text(column: str, form: str = number) -> pd.Series:
            values = summary.get(column, pd.Series(index=summary.index, dtype=float))
            return values.map(lambda x: "" if pd.isna(x) else form.format(x)).astype(object)

        def signed(column: str, before: str = "", after: str = "") -> pd.Series:
            return text(column, f"{before}{{:+z.{found.digits}f}}{after}").str.replace("-", "−")

        def p_value(column: str) -> pd.Series:
            return text(column, "{:.3f}").replace("0.000", "<0.001")

        metrics = self._metrics(found, several)
        tested, tested_heading = metrics[0]
        seeds, counted = found.runs["seed"].nunique(), summary["runs"]
        if not several or summary["diverged"].any() or not counted.isin([1, seeds]).all():
            diverged = summary["diverged"].map(lambda n: f" ({n} diverged)" if n else "")
            yield "runs", text("runs", "{}") + diverged
        for metric, heading in metrics:
            yield heading, text(metric) + text(f"{metric}_{self.spread}", f" ± {number}")
        yield f"{tested_heading} without overlap", text(f"{tested}_without_overlap")
        if "reference" in summary and summary["reference"].nunique() > 1:
            yield "against", text("reference", "{}")
        interval = signed(f"{tested}_boot_low", " (") + signed(f"{tested}_boot_high", " to ", ")")
        yield "difference", signed(f"{tested}_diff") + ("" if several else interval)
        yield "p, seeds", p_value(f"{tested}_p_holm")
        yield "p, dialogues", p_value(f"{tested}_boot_p_holm")
        if not several:
            yield "published (other features)", text(published.COLUMN)
        yield "ms a step", text("step_ms", "{:.1f}")
        yield "peak MB", text("step_mb", "{:.0f}")


def _parted(name: str) -> tuple[str, str]:
    """The split, if it is stated, and the score."""
    *split, score = re.split("^(val|test)_", name.lower().replace("-", "_"))
    return "".join(split), score


def _and(names: list[str]) -> str:
    *rest, last = dict.fromkeys(names)
    return f"{', '.join(rest)} and {last}" if rest else last
