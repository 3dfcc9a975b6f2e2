import pytest
import torch
import torch.nn.functional as F

from erc_graph.constants import UNLABELLED
from erc_graph.targets.loss import inverse_frequencies
from erc_graph.training import FocalLoss

Y = torch.tensor([0, 2, UNLABELLED, 1, 2])
WEIGHT = torch.tensor([0.5, 2.0, 1.0])


@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_gamma_zero_is_cross_entropy(weight):
    logits = torch.randn(5, 3)
    torch.testing.assert_close(FocalLoss(0, weight)(logits, Y), F.cross_entropy(logits, Y, weight))


@pytest.mark.parametrize("gamma", [0.5, 2.0])
def test_value_and_gradient_follow_the_definition(gamma):
    logits = torch.randn(5, 3, requires_grad=True)
    p, w = logits.double().softmax(1)[Y >= 0, Y[Y >= 0]], WEIGHT[Y[Y >= 0]]
    expected = (-(w * (1 - p) ** gamma * p.log()).sum() / w.sum()).float()
    loss = FocalLoss(gamma, WEIGHT)(logits, Y)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v, logits) for v in (loss, expected)))


@pytest.mark.parametrize("label", [0, UNLABELLED])
def test_certain_or_unlabelled_turns_cost_nothing(label):
    logits = torch.tensor([[200.0, 0, 0]], requires_grad=True)
    loss = FocalLoss(0.5, WEIGHT)(logits, torch.tensor([label]))
    loss.backward()
    assert loss == 0
    assert logits.grad.abs().max() < 1e-9


def test_class_weights():
    assert inverse_frequencies(Y, 4).tolist() == [4, 4, 2, 4]
