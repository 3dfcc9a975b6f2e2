"""What recurrences share that step through all the dialogues of a batch at once."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .. import ops


def gru_update(fresh: Tensor, carried: Tensor, state: Tensor) -> Tensor:
    """`torch.nn.GRUCell`, given the products with its input and with its `state`."""
    sizes = [2 * state.size(-1), state.size(-1)]
    (fresh_gates, fresh), (carried_gates, carried) = (
        fresh.split(sizes, -1),
        carried.split(sizes, -1),
    )
    reset, update = (fresh_gates + carried_gates).sigmoid().chunk(2, -1)
    return torch.addcmul(fresh, reset, carried).tanh().lerp(state, update)


class StepProducts:
    """`x @ weight + bias` for `[groups, rows, channels]`, called once for each of `running`.

    The weight's gradient is one product over all steps, where autograd would write one at each.
    """

    def __init__(self, weight: Tensor, bias: Tensor, running: list[int]) -> None:
        self.weight = weight.detach()
        self.taken: list[Tensor] = []
        self.biases = _Biases.apply(weight, bias, self.taken, sum(running)).split(running, 1)

    def __call__(self, x: Tensor) -> Tensor:
        self.taken.append(x.detach())
        return ops.bmm(x, self.weight) + self.biases[len(self.taken) - 1]


class _Biases(torch.autograd.Function):
    """The bias of each product. Its gradient is the product's, and so gives the weight's too."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, taken: list[Tensor], rows: int) -> Tensor:
        ctx.taken = taken  # which the steps will fill
        return bias.clone().expand(-1, rows, -1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        with torch.autocast(grad.device.type, enabled=False):
            return ops.bmm(torch.cat(ctx.taken, 1).mT, grad), grad.sum(1, keepdim=True), None, None
