"""Other libraries' grouped products."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor

import kbench


def grouped_mm_supports(n: int, k: int, dtype: str) -> None:
    if not hasattr(torch, "_grouped_mm"):
        raise kbench.Unsupported("this PyTorch has no _grouped_mm")
    if dtype != "bf16":
        raise kbench.Unsupported("PyTorch's grouped kernel takes only bf16")
    if n % 8 or k % 8:
        raise kbench.Unsupported("PyTorch's grouped kernel takes n and k in multiples of 8")


def for_each_group(b: Tensor, groups: int) -> Tensor:
    return b.expand(groups, -1, -1)


@kbench.peer("grouped_gemm", "torch", supports=grouped_mm_supports)
def grouped_mm(a: Tensor, b: Tensor, offsets: Tensor, groups: int) -> Tensor:
    return torch._grouped_mm(a, for_each_group(b, groups), offsets[1:])


@kbench.peer("grouped_gemm", "torch_transposed", supports=grouped_mm_supports, setup=True)
def grouped_mm_transposed(
    a: Tensor, b: Tensor, offsets: Tensor, groups: int
) -> Callable[[], Tensor]:
    """On a b that is already stored as [groups, n, k], as a model's weights are."""
    stored = b.transpose(1, 2).contiguous().transpose(1, 2)
    return lambda: grouped_mm(a, stored, offsets, groups)


@kbench.peer("grouped_gemm", "cublas", setup=True)
def product_per_group(
    a: Tensor, b: Tensor, c: Tensor, offsets: Tensor, groups: int
) -> Callable[[], None]:
    """The offsets are copied to the CPU untimed, though a real loop would wait for them."""
    bounds = itertools.pairwise(offsets.tolist())
    products = [
        (a[begin:end], matrix, c[begin:end])
        for (begin, end), matrix in zip(bounds, for_each_group(b, groups), strict=True)
        if begin < end
    ]

    def launch() -> None:
        for rows, matrix, out in products:
            torch.mm(rows, matrix, out=out)

    return launch
