"""Other libraries' grouped products."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import kbench

# On Hopper, DeepGEMM gives each tile of this many rows to one group.
DEEPGEMM_TILE_ROWS = 128


def grouped_mm_supports(n: int, k: int, dtype: str) -> None:
    if not hasattr(torch, "_grouped_mm"):
        raise kbench.Unsupported("this PyTorch has no _grouped_mm")
    if dtype != "bf16":
        raise kbench.Unsupported("PyTorch's grouped kernel takes only bf16")
    if n % 8 or k % 8:
        raise kbench.Unsupported("PyTorch's grouped kernel takes n and k in multiples of 8")


def for_each_group(b: Tensor, groups: int) -> Tensor:
    return b.expand(groups, -1, -1)


def stored_transposed(b: Tensor) -> Tensor:
    """The same values, stored as [groups, n, k] like a model's weights."""
    return b.transpose(1, 2).contiguous().transpose(1, 2)


@kbench.peer("grouped_gemm", "torch", supports=grouped_mm_supports)
def grouped_mm(a: Tensor, b: Tensor, offsets: Tensor, groups: int) -> Tensor:
    return torch._grouped_mm(a, for_each_group(b, groups), offsets[1:])


@kbench.peer("grouped_gemm", "torch_transposed", supports=grouped_mm_supports, setup=True)
def grouped_mm_transposed(
    a: Tensor, b: Tensor, offsets: Tensor, groups: int
) -> Callable[[], Tensor]:
    stored = stored_transposed(b)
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


def deepgemm_supports(rows: list[int], n: int, k: int, dtype: str, shared_b: bool) -> None:
    if dtype != "bf16" or shared_b or n % 8 or k % 8:
        raise kbench.Unsupported("DeepGEMM takes bf16, a b for each group, and n and k in eights")
    if any(count % DEEPGEMM_TILE_ROWS for count in rows):
        raise kbench.Unsupported(f"DeepGEMM takes groups in multiples of {DEEPGEMM_TILE_ROWS} rows")


DEEPGEMM: dict[str, Any] = {"requires": ["deep_gemm"], "supports": deepgemm_supports, "setup": True}


@kbench.peer("grouped_gemm", "deepgemm", **DEEPGEMM)
def deepgemm(a: Tensor, b: Tensor, c: Tensor, offsets: Tensor) -> Callable[[], None]:
    """It takes each row's group instead of offsets. That list is made untimed."""
    from deep_gemm import m_grouped_bf16_gemm_nn_contiguous

    group_of_row = torch.repeat_interleave(offsets.diff()).int()

    def launch() -> None:
        m_grouped_bf16_gemm_nn_contiguous(a, b, c, group_of_row)

    return launch


@kbench.peer("grouped_gemm", "deepgemm_transposed", **DEEPGEMM)
def deepgemm_transposed(a: Tensor, b: Tensor, c: Tensor, offsets: Tensor) -> Callable[[], None]:
    return deepgemm(a, stored_transposed(b), c, offsets)
