"""Whether a variant differs from its reference: over seeds, and over the dialogues scored."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from erc_graph.data.answers import Answers
from erc_graph.targets import Target
from erc_graph.targets.resampling import resampled, widened

RESAMPLES = 10_000
# Past this many draws of a dialogue there are fewer resamples, down to a thousand.
_MAX_DRAWS = 20_000_000


def mean_and_margin(values: pd.Series) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval by Student's t."""
    return values.mean(), stats.t.ppf(0.975, values.count() - 1) * values.sem()


def paired_test(values: pd.Series, reference: pd.Series) -> tuple[float, float]:
    """The mean difference over the seeds that both have, and its two-sided p-value."""
    differences = (values - reference).dropna()
    # Without spread there is no t statistic.
    testable = len(differences) > 1 and differences.std() > 1e-9
    return differences.mean(), stats.ttest_1samp(differences, 0).pvalue if testable else math.nan


def paired_bootstrap(
    target: Target, own: Sequence[Answers], reference: Sequence[Answers]
) -> dict[str, tuple[float, float, float]]:
    """For each score, the 95% interval and two-sided p-value of the mean difference of paired runs.

    All runs get the same resampled dialogues. Runs that were scored on other turns have none.
    """
    first, runs = own[0], [*own, *reference]
    if not all(
        np.array_equal(run.rows, first.rows) and np.array_equal(run.y, first.y, equal_nan=True)
        for run in runs
    ):
        return {}
    group = np.unique(first.group, return_inverse=True)[1]
    tallies = np.stack([target.tallies(run.y, run.predicted, group) for run in runs], 1)
    if (size := len(tallies)) < 2:
        return {}

    def differences(totals: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: scores[..., : len(own)].mean(-1) - scores[..., len(own) :].mean(-1)
            for name, scores in target.from_tallies(totals).items()
        }

    count, found = int(np.clip(_MAX_DRAWS // size, 1000, RESAMPLES)), {}
    others = resampled(differences, tallies, count)
    for name, observed in differences(tallies.sum(0)).items():
        draws = widened(float(observed), others[name], size)
        beyond = min((draws <= 0).sum(), (draws >= 0).sum())
        low, high = np.percentile(draws, [2.5, 97.5])
        found[name] = low, high, min(2 * (beyond + 1) / (count + 1), 1)
    return found


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction for the number of p-values, of which NaN is none."""
    ranked = p.dropna().sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1).reindex(p.index)
