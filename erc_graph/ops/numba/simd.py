"""The innermost steps of a matrix product, spelled out in portable LLVM vector operations.

Auto-vectorisation cannot keep a tile of sums in registers, and a BLAS call costs more than a
dialogue's whole block. Addresses and strides here are in bytes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .launch import CPU_FEATURES as _FEATURES

# Floats in a vector, and vectors across a tile: six rows of them nearly fill the registers.
LANES, VECTORS = (16, 4) if "+avx512f" in _FEATURES else (8, 2) if "+avx" in _FEATURES else (4, 3)
ROWS = 6
PANEL_COLUMNS, PANEL_DEPTH = LANES * VECTORS, 256

_FLOAT, _INT32, _INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_VECTOR, _INDICES = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT32, LANES)
_ZERO = ir.Constant(_VECTOR, None)


class _Vectors:
    """Vector operations on an LLVM builder."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder = builder

    def at(self, address: Any, index: Any, stride: Any) -> Any:
        index, stride = (_INT64(n) if isinstance(n, int) else n for n in (index, stride))
        return self.builder.add(address, self.builder.mul(index, stride))

    def row(self, address: Any, row: int, rows: Any, stride: Any) -> Any:
        """A row's address. Rows past the end repeat the first, so reading them is safe."""
        exists = self.builder.icmp_signed("<", _INT64(row), rows)
        return self.builder.select(exists, self.at(address, row, stride), address)

    def splat(self, value: Any) -> Any:
        empty = ir.Constant(ir.VectorType(value.type, LANES), None)
        first = self.builder.insert_element(empty, value, _INT32(0))
        return self.builder.shuffle_vector(first, empty, ir.Constant(_INDICES, None))

    def first_lanes(self, count: Any) -> Any:
        limit = self.splat(self.builder.trunc(count, _INT32))
        return self.builder.icmp_signed("<", ir.Constant(_INDICES, list(range(LANES))), limit)

    def broadcast(self, address: Any) -> Any:
        return self.splat(self.builder.load(self.builder.inttoptr(address, _FLOAT.as_pointer())))

    def load(self, address: Any, mask: Any = None) -> Any:
        pointer = self.builder.inttoptr(address, _VECTOR.as_pointer())
        if mask is None:
            return self.builder.load(pointer, align=4)
        return self._call(f"masked.load.v{LANES}f32.p0", _VECTOR, pointer, _INT32(4), mask, _ZERO)

    def store(self, value: Any, address: Any, mask: Any = None) -> None:
        pointer = self.builder.inttoptr(address, _VECTOR.as_pointer())
        if mask is None:
            self.builder.store(value, pointer, align=4)
        else:
            name = f"masked.store.v{LANES}f32.p0"
            self._call(name, ir.VoidType(), value, pointer, _INT32(4), mask)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self._call(f"fmuladd.v{LANES}f32", _VECTOR, a, b, c)

    def _call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args)


def _emit_tile(builder: ir.IRBuilder, height: int, vectors: int, whole: bool, args: list) -> None:
    out, out_stride, a, a_stride, a_step, b, b_stride, rows, columns, depth, scale, add = args
    simd, step = _Vectors(builder), 4 * LANES
    tail = simd.first_lanes(builder.sub(columns, _INT64((vectors - 1) * LANES)))
    masks = [None] * (vectors - 1) + [None if whole else tail]
    sums = [[cgutils.alloca_once_value(builder, _ZERO) for _ in masks] for _ in range(height)]
    a_rows = [simd.row(a, row, rows, a_stride) for row in range(height)]

    with cgutils.for_range(builder, depth) as loop:
        b_row = simd.at(b, loop.index, b_stride)
        right = [simd.load(simd.at(b_row, v, step), mask) for v, mask in enumerate(masks)]
        for a_row, row_sums in zip(a_rows, sums, strict=True):
            left = simd.broadcast(simd.at(a_row, loop.index, a_step))
            for vector, total in zip(right, row_sums, strict=True):
                builder.store(simd.multiply_add(left, vector, builder.load(total)), total)

    for row, row_sums in enumerate(sums):
        with builder.if_then(builder.icmp_signed("<", _INT64(row), rows), likely=True):
            for v, (mask, total) in enumerate(zip(masks, row_sums, strict=True)):
                address = simd.at(simd.at(out, row, out_stride), v, step)
                before = builder.select(add, simd.load(address, mask), _ZERO)
                value = simd.multiply_add(simd.splat(scale), builder.load(total), before)
                simd.store(value, address, mask)


@intrinsic
def multiply_tile(typing: Any, arguments: Any) -> Any:
    """`out = scale * a @ b`, plus `out` if `add`, for up to `ROWS` by `PANEL_COLUMNS` results.

    Takes one tuple, named as in `_emit_tile`.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> None:
        args = cgutils.unpack_tuple(builder, packed[0])
        rows, columns = args[7:9]
        needed = builder.udiv(builder.add(columns, _INT64(LANES - 1)), _INT64(LANES))
        # Without AVX-512 a mask is slow and takes a register, so a whole panel does without.
        whole = builder.icmp_signed("==", columns, _INT64(PANEL_COLUMNS))
        needed = builder.select(whole, _INT64(0), needed)
        with builder.if_else(builder.icmp_signed("<=", rows, _INT64(2))) as (short, tall):
            for branch, height in ((short, 2), (tall, ROWS)):
                with branch:
                    with builder.if_then(whole):
                        _emit_tile(builder, height, VECTORS, True, args)
                    for vectors in range(1, VECTORS + 1):
                        with builder.if_then(builder.icmp_signed("==", needed, _INT64(vectors))):
                            _emit_tile(builder, height, vectors, False, args)

    return types.void(types.Tuple([types.int64] * 10 + [types.float32, types.boolean])), generate


@intrinsic
def allocate_panel(typing: Any) -> Any:
    """The address of aligned stack space for `PANEL_DEPTH` rows of `PANEL_COLUMNS`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        panel = cgutils.alloca_once(builder, _VECTOR, PANEL_DEPTH * VECTORS, zfill=False)
        panel.align = 64
        return builder.ptrtoint(panel, _INT64)

    return types.int64(), generate


@intrinsic
def copy_vector(typing: Any, panel: Any, source: Any, count: Any) -> Any:
    """Copy up to `LANES` floats into a panel."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        simd = _Vectors(builder)
        simd.store(simd.load(args[1], simd.first_lanes(args[2])), args[0])

    return types.void(*[types.int64] * 3), generate


@intrinsic
def copy_transposed(typing: Any, panel: Any, source: Any, stride: Any, rows: Any, cols: Any) -> Any:
    """Copy the transpose of up to `LANES` by `LANES` floats into a panel."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        panel, source, stride, rows, columns = args
        simd, half = _Vectors(builder), LANES // 2
        mask = simd.first_lanes(columns)
        lines = [simd.load(simd.row(source, row, rows, stride), mask) for row in range(LANES)]
        interleavings = [
            ir.Constant(_INDICES, [start + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
            for start in (0, half)
        ]
        # Each round of perfect shuffles moves one bit from the row number to the column number.
        for _ in range(half.bit_length()):
            lines = [
                builder.shuffle_vector(lines[row], lines[row + half], interleaving)
                for row in range(half)
                for interleaving in interleavings
            ]
        for row, line in enumerate(lines):
            simd.store(line, simd.at(panel, row, 4 * PANEL_COLUMNS))

    return types.void(*[types.int64] * 5), generate
