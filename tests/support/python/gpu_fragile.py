"""Triton kernels with common faults. Load fragile.py first, which has their operators."""

from typing import Any

import triton
import triton.language as tl

import kbench


@triton.jit(do_not_specialize=["n"])
def softmax_kernel(x: tl.tensor, y: tl.tensor, n: int, SHIFT: tl.constexpr) -> None:
    row, lanes = tl.program_id(0).to(tl.int64) * n, tl.arange(0, 256)
    peak, total = -float("inf"), 0.0
    for first in range(0, n, 256):
        block = tl.load(x + row + first + lanes, first + lanes < n, -float("inf"))
        peak = tl.maximum(peak, tl.max(block))
    if not SHIFT:
        peak = 0.0
    for first in range(0, n, 256):
        block = tl.load(x + row + first + lanes, first + lanes < n, -float("inf"))
        total += tl.sum(tl.exp(block - peak))
    for first in range(0, n, 256):
        block = tl.load(x + row + first + lanes, first + lanes < n)
        tl.store(y + row + first + lanes, tl.exp(block - peak) / total, first + lanes < n)


@kbench.impl("softmax", "triton_sound", kinds=["cuda"])
def sound(x: Any, y: Any, m: int, n: int) -> None:
    softmax_kernel[(m,)](x, y, n, SHIFT=True)


@kbench.impl("softmax", "triton_no_maximum", kinds=["cuda"])
def no_maximum(x: Any, y: Any, m: int, n: int) -> None:
    softmax_kernel[(m,)](x, y, n, SHIFT=False)


@triton.jit(do_not_specialize=["m", "n", "k", "tiles"])
def product_kernel(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int, tiles: int, HOW: tl.constexpr
) -> None:
    i = (tl.program_id(0) * 64 + tl.arange(0, 64))[:, None]
    j = (tl.program_id(1) * 64 + tl.arange(0, 64))[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for tile in range(tiles):
        terms = tile * 32 + tl.arange(0, 32)
        left = tl.load(a + i * k + terms[None, :], (i < m) & (terms[None, :] < k), 0)
        right = tl.load(b + terms[:, None] * n + j, (terms[:, None] < k) & (j < n), 0)
        acc = tl.dot(left, right, acc, input_precision=HOW)
    tl.store(c + i * n + j, acc, (i < m) & (j < n))


@kbench.impl("product", "triton_no_remainder", kinds=["cuda"])
def no_remainder(a: Any, b: Any, c: Any, m: int, n: int, k: int) -> None:
    product_kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](a, b, c, m, n, k, k // 32, "ieee")


@kbench.impl("product", "triton_tf32", kinds=["cuda"])
def tf32(a: Any, b: Any, c: Any, m: int, n: int, k: int) -> None:
    tiles = triton.cdiv(k, 32)
    product_kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](a, b, c, m, n, k, tiles, "tf32")
