"""Weight gradients: sums of outer products over many rows, for a stack of weights at once."""

import triton.language as tl
from torch import Tensor

from .launch import kernel
from .tiles import cells

_BLOCK = tl.constexpr(32)
_ROWS = tl.constexpr(64)
_PIPELINED_ROWS = tl.constexpr(256)


def outer_sums(a: Tensor, b: Tensor, precision: str) -> tuple[Tensor, Tensor]:
    """`a.mT @ b` and `a.sum(1)`, for contiguous `[stack, rows, width]` tensors."""
    (stack, rows, height), width = a.shape, b.size(2)
    products, sums = a.new_empty(stack, height, width), a.new_empty(stack, height)
    grid = (-(-height // _BLOCK.value), -(-width // _BLOCK.value), stack)
    _outer_sums(grid, (a, b, products, sums), (rows,), (height, width, precision))
    return products, sums


@kernel(num_warps=2, num_stages=3)
def _outer_sums(
    a: tl.tensor,
    b: tl.tensor,
    products: tl.tensor,
    sums: tl.tensor,
    num_rows: tl.int64,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    top, left = tl.program_id(0) * _BLOCK, tl.program_id(1) * _BLOCK
    item = tl.program_id(2).to(tl.int64)
    product = tl.full([_BLOCK, _BLOCK], 0, tl.float32)
    total = tl.full([_ROWS, _BLOCK], 0, tl.float32)
    done = 0
    while done < num_rows:
        for step in range(0, _PIPELINED_ROWS, _ROWS):
            rows = done + step + tl.arange(0, _ROWS)
            at, inside = cells(item * num_rows + rows, rows < num_rows, top, _BLOCK, HEIGHT)
            first = tl.load(a + at, inside, 0)
            at, inside = cells(item * num_rows + rows, rows < num_rows, left, _BLOCK, WIDTH)
            second = tl.load(b + at, inside, 0)
            product += tl.dot(tl.trans(first), second, input_precision=PRECISION)
            total += first
        done += _PIPELINED_ROWS
    lines = top + tl.arange(0, _BLOCK)
    at, inside = cells(item * HEIGHT + lines, lines < HEIGHT, left, _BLOCK, WIDTH)
    tl.store(products + at, product, inside)
    if left == 0:
        tl.store(sums + item * HEIGHT + lines, tl.sum(total, 0), lines < HEIGHT)
