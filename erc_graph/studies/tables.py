"""A summary as tables to read, in Markdown and LaTeX."""

import re

import pandas as pd

from erc_graph.studies import published
from erc_graph.studies.summary import METRICS

_LATEX = {"±": r"$\pm$", "<": "$<$", "−": "$-$"}


def headline(summary: pd.DataFrame) -> str:
    """The metric that tables test and plots show."""
    return "test_weighted_f1" if "test_weighted_f1" in summary else "val_weighted_f1"


def title(metric: str) -> str:
    return metric.replace("_", " ").replace("f1", "F1")


def cells(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary's main columns as text."""

    def text(column: str, form: str = "{:.2f}") -> pd.Series:
        values = summary.get(column, pd.Series(index=summary.index, dtype=float))
        return pd.Series(["" if pd.isna(x) else form.format(x) for x in values], dtype=object)

    tested = headline(summary)
    diverged = summary["diverged"].map(lambda count: f" ({count} diverged)" if count else "")
    table = {"variant": summary["variant"], "runs": text("runs", "{}") + diverged}
    table |= {title(m): text(m) + text(f"{m}_ci", " ± {:.2f}") for m in METRICS}
    table |= {
        f"{title(tested)} without overlap": text(f"{tested}_without_overlap"),
        "against": text("reference", "{}"),
        "difference": text(f"{tested}_diff", "{:+.2f}").str.replace("-", "−"),
        "p": text(f"{tested}_p", "{:.3f}").replace("0.000", "<0.001"),
        "published (other features)": text("published_on_other_features"),
        "ms a step": text("step_ms", "{:.1f}"),
        "peak MB": text("step_mb", "{:.0f}"),
    }
    return pd.DataFrame({name: column for name, column in table.items() if (column != "").any()})


def caption(summary: pd.DataFrame, runs: pd.DataFrame, planned: int, overlap: int) -> str:
    """What a reader must know to trust the table."""
    notes = [
        "Mean ± 95% confidence interval over seeds. The difference and p (paired t-test, not "
        f"corrected for the number of rows) are for {title(headline(summary))}.",
        f"Trained on {' and '.join(runs['device'].unique())}.",
    ]
    if "timed_on" in summary:
        notes.append(f"Steps timed alone on {' and '.join(summary['timed_on'].dropna().unique())}.")
    if summary["diverged"].any():
        notes.append("Diverged runs are left out of the means, which flatters their variants.")
    if "published_on_other_features" in summary:
        notes.append(published.NOTE)
    if overlap:
        notes.append(f"{overlap} val or test dialogues are also in an earlier split.")
    if len(runs) < planned:
        notes.append(f"Partial: {len(runs)} of {planned} runs are finished.")
    return " ".join(notes)


def markdown(table: pd.DataFrame, caption: str) -> str:
    rule = ["---", *["---:"] * (table.shape[1] - 1)]
    lines = [f"| {' | '.join(row)} |" for row in [table.columns, rule, *table.to_numpy()]]
    return "\n".join([*lines, "", caption, ""])


def latex(table: pd.DataFrame, caption: str) -> str:
    """A `table` that needs the packages booktabs and graphicx."""
    head, *body = (" & ".join(map(_escape, row)) + r" \\" for row in [table, *table.to_numpy()])
    lines = [
        r"\begin{table}",
        rf"\caption{{{_escape(caption)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (table.shape[1] - 1)}}}",
        *[r"\toprule", head, r"\midrule", *body, r"\bottomrule"],
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _escape(text: str) -> str:
    return re.sub(r"[%&_#$±<−]", lambda sign: _LATEX.get(sign[0], "\\" + sign[0]), text)
