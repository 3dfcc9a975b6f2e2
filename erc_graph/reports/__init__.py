"""A run's predictions for people to read: a summary table, and a self-contained HTML page."""

from erc_graph.reports.page import write_report
from erc_graph.reports.summary import summarize

__all__ = ["summarize", "write_report"]
