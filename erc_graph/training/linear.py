"""A linear fit to single turns: every run's baseline, and the start of a direct path."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from erc_graph import ops
from erc_graph.data import DialogueSet, PreparedData
from erc_graph.data.fingerprint import digest
from erc_graph.data.prior import Prior
from erc_graph.nn.direct import LinearFit
from erc_graph.nn.likelihoods import Categorical, Likelihood

FOLDS = 5

# More turns than fill this many values would not move the fit, and are left out.
_MAX_VALUES = 2**27
_PENALTY_STEP, _PENALTIES, _ITERATIONS = 3, 14, 20
_CHANCE = 0.05
# Chosen on held-out training dialogues of four corpora, with 200 to 7,000 labels.
_PRIOR_STRETCH, _PRIOR_SHARE = 6.0, 0.5


def training_groups(data: PreparedData) -> np.ndarray:
    """For each training dialogue, the number of its group of copies, counting from 0."""
    return np.unique(data.groups[data.splits["train"]], return_inverse=True)[1]


def with_folds(data: PreparedData) -> PreparedData:
    """Deal the training dialogues into folds, or their turns if too few. Copies share a fold."""
    dialogues, train, group = data.dialogues, data.splits["train"], training_groups(data)
    rows, lengths = dialogues.rows(train), dialogues.lengths(train)
    fold = np.zeros(len(dialogues.y), np.int64)
    if (count := group.max() + 1) >= FOLDS:
        fold[rows] = (group % FOLDS).repeat(lengths)
    else:
        longest = np.array([lengths[group == each].max() for each in range(count)])
        shift = (longest.cumsum() - longest)[group] - (lengths.cumsum() - lengths)
        fold[rows] = (np.arange(len(rows)) + shift.repeat(lengths)) * FOLDS // longest.sum()
    return replace(data, dialogues=replace(dialogues, fold=fold))


def side_by_side(dialogues: DialogueSet, rows: np.ndarray) -> Tensor:
    """The features of these turns, concatenated; a missing modality is its mean."""
    return torch.from_numpy(np.hstack([x[rows] for x in dialogues.vectors.values()])).nan_to_num_()


def linear_fit(data: PreparedData) -> LinearFit:
    """The fit to the training split of data `with_folds`. Runs on the same data share it.

    Each modality gets the penalty that is best for it alone, by cross-validation. One that then
    predicts no better than the classes' frequencies gets no weight. If training goes on from a run
    with a direct path, what is fitted and penalised is the change to that. Otherwise text leans on
    its encoder's `Prior`, if it has one.
    """
    key = digest([data.sources, data.splits["train"].tolist(), data.target.names])
    if key not in data.linear_fits:
        data.linear_fits[key] = _fit(data)
    return data.linear_fits[key]


def _fit(data: PreparedData) -> LinearFit:
    dialogues, target, widths = data.dialogues, data.target, list(data.in_channels.values())
    rows = dialogues.rows(data.splits["train"])
    rows = rows[target.is_labelled(dialogues.y[rows])]
    rows = rows[:: math.ceil(len(rows) * (sum(widths) + 4 * FOLDS * target.width) / _MAX_VALUES)]
    y, fold = (torch.from_numpy(np.asarray(each)[rows]) for each in (dialogues.y, dialogues.fold))
    x = side_by_side(dialogues, rows)
    problem = Problem(target.scaled(y), fold, target.width, likelihood=target.likelihood)
    if data.start and (earlier := data.start.direct):
        problem = replace(problem, offset=F.linear(x, *earlier), continues=True)
        return LinearFit(*map(torch.add, problem.by_modality(x, widths), earlier, strict=True))
    if "text" in data.in_channels and (prior := Prior.read(data.sources["text"])):
        return _leaning_on(
            prior.on_scale_of(data.scalers["text"]), problem, x, widths, target.names
        )
    return problem.by_modality(x, widths)


def _leaning_on(
    prior: Prior, problem: Problem, x: Tensor, widths: list[int], names: list[str]
) -> LinearFit:
    """Whatever the labels are called, weights along the prior's directions are penalised less.

    Those of the usual emotions are also drawn towards its own, if these beat no weights at all.
    `x`, whose first columns are the text's, is overwritten.
    """
    text, stretch = x[:, : widths[0]], torch.from_numpy(prior.stretch(_PRIOR_STRETCH))
    centre = _PRIOR_SHARE * torch.from_numpy(prior.against_neutral(names)[0])
    guided = replace(problem, offset=F.linear(text, centre))
    if guided.held_out_loss(x, guided.empty(x)) >= problem.held_out_loss(x, problem.empty(x)):
        guided, centre = problem, torch.zeros_like(centre)
    text[:] = ops.linear(text, stretch)
    fit = guided.by_modality(x, widths)
    fit.weight[..., : widths[0]] = fit.weight[..., : widths[0]] @ stretch + centre
    return fit


@dataclass
class Problem:
    """Labels and their folds. The fits of all folds share each pass over the features.

    Attributes:
        offset: Added to each turn's logits.
        continues: Whether `offset` is an earlier run's answer, which is not lightly changed.
    """

    y: Tensor
    fold: Tensor
    num_classes: int
    offset: Tensor | None = None
    likelihood: Likelihood = field(default_factory=Categorical)
    continues: bool = False

    def __post_init__(self) -> None:
        wanted, self.known = self.likelihood.wanted(self.y, self.num_classes)
        used = (self.fold[:, None] != torch.arange(FOLDS + 1))[..., None]
        self.wanted, self.counts = wanted[:, None], used * self.known[:, None]
        self.prior = self.likelihood.prior((self.counts * self.wanted).sum(0), self.counts.sum(0))
        # A slight pull on the bias keeps it finite for a class that a fold lacks. An earlier
        # run's is worth more than that, since turns that were chosen to be hard are no sample.
        self.pull = 0.01
        if self.continues:
            self.prior, self.pull = torch.zeros_like(self.prior), 10.0

    def empty(self, x: Tensor) -> LinearFit:
        return LinearFit(torch.zeros(FOLDS + 1, self.num_classes, x.size(1)), self.prior)

    def by_modality(self, x: Tensor, widths: list[int]) -> LinearFit:
        """The fit to modalities side by side, each under the penalty that is best for it alone."""
        alone = [self.best_fit(part.contiguous()) for part in x.split(widths, 1)]
        fit = LinearFit(torch.cat([each.weight for each, _ in alone], 2), alone[0][0].bias)
        if len(alone) == 1:
            return fit
        penalties = torch.tensor([penalty for _, penalty in alone])
        return self.fit(x, penalties.repeat_interleave(torch.tensor(widths)), fit, 2 * _ITERATIONS)

    def best_fit(self, x: Tensor) -> tuple[LinearFit, float]:
        """The fit and penalty of least held-out loss, lowering the penalty until that rises."""
        fit = self.empty(x)
        tried, least = [(self.held_out_loss(x, fit), fit, math.inf)], math.inf
        for step in range(_PENALTIES):
            penalty = (30 * x.size(1) + len(x) / 10) / _PENALTY_STEP**step
            if self.continues and step and penalty < x.size(1) / 2:
                break  # on few turns, a lower one may seem better by chance
            fit = self.fit(x, torch.full(x.shape[1:], penalty), fit, _ITERATIONS)
            tried.append((loss := self.held_out_loss(x, fit), fit, penalty))
            # On few turns the first fits are all but empty, and their losses differ by chance.
            has_learnt = (least := min(least, loss)) < 0.95 * tried[0][0]
            if loss > least + (0 if has_learnt else _CHANCE):
                break
        return min(tried, key=lambda each: each[0])[1:]

    def held_out_loss(self, x: Tensor, fit: LinearFit) -> float:
        logits = self._logits(x, fit)[torch.arange(len(x)), self.fold]
        return (self.likelihood.losses(logits, self.wanted[:, 0]) * self.known).sum(1).mean().item()

    @torch.no_grad()
    def fit(self, x: Tensor, penalty: Tensor, start: LinearFit, iterations: int) -> LinearFit:
        """Minimise the summed losses plus `penalty * weight**2 / 2`, by L-BFGS."""
        used = penalty.isfinite()
        fit, penalty = LinearFit(start.weight * used, start.bias.clone()), penalty.where(used, 0)
        optimizer = torch.optim.LBFGS(fit, max_iter=iterations, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            logits, drift = self._logits(x, fit), fit.bias - self.prior
            error = (self.likelihood.expected(logits) - self.wanted) * self.counts
            slope = ops.linear(error.flatten(1).T, x.T).view_as(fit.weight)
            fit.weight.grad, fit.bias.grad = (
                slope * used + penalty * fit.weight,
                error.sum(0) + self.pull * drift,
            )
            pull = (penalty * fit.weight.square()).sum() + self.pull * drift.square().sum()
            losses = self.likelihood.losses(logits, self.wanted) * self.counts
            return pull / 2 + losses.sum(dtype=torch.float64)

        optimizer.step(loss)
        return LinearFit(*(each.detach() for each in fit))

    def _logits(self, x: Tensor, fit: LinearFit) -> Tensor:
        logits = ops.linear(x, fit.weight.flatten(0, 1), fit.bias.flatten())
        logits = logits.unflatten(1, fit.bias.shape)
        return logits if self.offset is None else logits + self.offset[:, None]
