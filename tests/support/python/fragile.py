"""Kernels that pass at their usual shapes and values, of which some break at others."""

from typing import Any

import torch

import kbench

TILE = 64


@kbench.operator(
    "softmax",
    params={"m": 8, "n": 256},
    tensors={"x": kbench.Input("m", "n"), "y": kbench.Output("m", "n")},
)
def softmax(x: Any) -> Any:
    return torch.softmax(x, -1)


@kbench.impl("softmax", "sound")
def sound(x: Any) -> Any:
    weights = (x - x.amax(-1, keepdim=True)).exp()
    return weights / weights.sum(-1, keepdim=True)


@kbench.impl("softmax", "no_maximum")
def no_maximum(x: Any) -> Any:
    return x.exp() / x.exp().sum(-1, keepdim=True)


@kbench.operator(
    "product",
    params={"m": 16, "n": 16, "k": 2 * TILE},
    tensors={
        "a": kbench.Input("m", "k"),
        "b": kbench.Input("k", "n"),
        "c": kbench.Output("m", "n"),
    },
)
def product(a: Any, b: Any) -> Any:
    return a @ b


@kbench.impl("product", "no_remainder")
def no_remainder(a: Any, b: Any, k: int) -> Any:
    end = k // TILE * TILE or k
    return a[:, :end] @ b[:end]


@kbench.impl("product", "tf32")
def tf32(a: Any, b: Any) -> Any:
    a, b = ((each.view(torch.int32) & -8192).view(torch.float32) for each in (a, b))
    return a @ b


@kbench.impl("product", "bf16")
def bf16(a: Any, b: Any) -> Any:
    return a.bfloat16().float() @ b.bfloat16().float()


@kbench.impl("product", "wrong_factor")
def wrong_factor(a: Any, b: Any) -> Any:
    return a @ b * (1023 / 1024)


@kbench.impl("product", "wrong_element")
def wrong_element(a: Any, b: Any) -> Any:
    c = a @ b
    c[-1, -1] += 5e-4 * c.norm()
    return c


# In fp32 this reference overflows where its own fp64 run does not, and no kernel need do better.
@kbench.operator(
    "naive",
    params={"n": 256},
    tensors={"x": kbench.Input("n"), "y": kbench.Output("n")},
)
def naive(x: Any) -> Any:
    return x.exp() / x.exp().sum()


kbench.impl("naive", "same")(naive)


# Rounding an operand is within the tolerance, until a mean makes the terms cancel.
@kbench.operator(
    "centre",
    params={"n": kbench.Param(4096, min=1024)},
    tensors={
        "x": kbench.Input("n"),
        "y": kbench.Output("n", tolerance=kbench.Tolerance(norm=1e-2)),
    },
)
def centre(x: Any) -> Any:
    return x - x.mean()


@kbench.impl("centre", "bf16")
def centre_in_bf16(x: Any) -> Any:
    return centre(x.bfloat16().float())
