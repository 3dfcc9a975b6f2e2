"""A table of text in Markdown and in LaTeX, in which users' names stay text."""

import re
from collections.abc import Iterable
from itertools import groupby

import pandas as pd

_LATEX = {
    "±": r"$\pm$",
    "−": "$-$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    **{sign: f"\\{sign}" for sign in "%&_#${}"},
}
_MARKDOWN = re.compile(r"[\\`*\[\]|&]|<(?!\d)|(?<![^\W_])_|_(?![^\W_])")


def markdown(table: pd.DataFrame, caption: str) -> str:
    """Columns are pairs of a group, or `""`, and a heading."""
    head = [f"{group}: {heading}" if group else heading for group, heading in table.columns]
    rule = ["---", *["---:"] * (table.shape[1] - 1)]
    lines = [f"| {' | '.join(map(_plain, row))} |" for row in [head, rule, *table.to_numpy()]]
    return "\n".join([*lines, "", _plain(caption), ""])


def latex(table: pd.DataFrame, caption: str) -> str:
    """A `table` that needs the packages booktabs and graphicx."""
    groups, headings = zip(*table.columns, strict=True)
    lines = [
        r"\begin{table}",
        rf"\caption{{{_escape(caption)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * (table.shape[1] - 1)}}}",
        r"\toprule",
        *(_group_rows(groups) if any(groups) else ()),
        _row(map(_escape, headings)),
        r"\midrule",
        *(_row(map(_escape, row)) for row in table.to_numpy()),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


def _group_rows(groups: Iterable[str]) -> list[str]:
    cells, rules, end = [], [], 0
    for group, columns in groupby(groups):
        end += (count := len(list(columns)))
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{_escape(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{end - count + 1}-{end}}}")
    return [_row(cells), " ".join(rules)]


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in " ".join(text.split()))


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))
