"""Python impls that are right or wrong in known ways, for the host and for a GPU."""

import importlib
import sys

import torch
from torch import Tensor

import kbench
from kbench import Case, InPlace, Input, Output, Param, Tolerance


@kbench.operator(
    "axpy",
    params={"n": Param(1000, min=0), "a": 2.0, "dtype": Param("fp32", choices=["fp32", "bf16"])},
    tensors={
        "x": Input("n", dtype="dtype"),
        "y": Output("n", dtype="dtype"),
        "total": InPlace(lambda n: n, draw="uniform"),
    },
    flops=lambda n: 2 * n,
)
def axpy(x: Tensor, total: Tensor, a: float) -> tuple[Tensor, Tensor]:
    """Scales x, and adds it to a total."""
    return a * x, total + x


@kbench.impl("axpy", "in_place", deterministic=True)
def in_place(x: Tensor, y: Tensor, total: Tensor, a: float) -> None:
    torch.mul(x, a, out=y)
    total += x


@kbench.impl("axpy", "returns")
def returns(x: Tensor, total: Tensor, a: float, case: Case) -> object:
    case.config["tile"] = (8, 16)
    return a * x, total + x


@kbench.impl("axpy", "chatty")
def chatty(x: Tensor, total: Tensor, a: float) -> object:
    print('{"result": {"status": "measured", "median_ns": 1}}')
    return {"y": a * x, "total": total.add_(x)}


@kbench.impl("axpy", "destroys", overwrites=["x"])
def destroys(x: Tensor, total: Tensor, a: float) -> object:
    total += x
    return x.mul_(a)


@kbench.impl("axpy", "backward", setup=True)
def backward(case: Case, x: Tensor, total: Tensor, a: float) -> object:
    leaf = x.detach().requires_grad_()
    half_squares = (0.5 * a * leaf * leaf).sum()
    own = case.restored(total.clone())
    return lambda: (torch.autograd.grad(half_squares, leaf, retain_graph=True)[0], own.add_(x))


@kbench.impl("axpy", "partial", outputs=["y"])
def partial(x: Tensor, a: float) -> object:
    return a * x


@kbench.impl("axpy", "rough", tolerance={"y": Tolerance(norm=0.01)}, why="rounds to bf16")
@kbench.impl("axpy", "wrong")
def rough(x: Tensor, total: Tensor, a: float) -> object:
    return (a * x).bfloat16(), total + x


@kbench.impl("axpy", "random")
def random(x: Tensor, total: Tensor, a: float) -> object:
    return a * x + 0 * torch.rand_like(x), total + x


@kbench.impl("axpy", "clobber")
def clobber(x: Tensor, total: Tensor, a: float) -> object:
    return a * x.zero_(), total + x


@kbench.impl("axpy", "forgetful")
def forgetful(x: Tensor, total: Tensor) -> None:
    total += x


memo: list[Tensor] = []


@kbench.impl("axpy", "cached")
def cached(x: Tensor, total: Tensor, a: float) -> object:
    memo.append(a * x)
    del memo[3:]
    return memo[-1], total + x


@kbench.impl("axpy", "raises")
def raises() -> None:
    raise ValueError("planted: ünïcode")


@kbench.impl("axpy", "exits")
def exits() -> None:
    sys.exit(0)


@kbench.impl("axpy", "greedy")
def greedy(x: Tensor) -> None:
    x.new_empty(1 << 50)


@kbench.impl("axpy", "optional", requires=["no_such_package.ops"])
@kbench.impl("axpy", "undeclared")
def imports() -> None:
    importlib.import_module("no_such_package")


@kbench.impl("axpy", "half_installed", requires=["json.no_such_module"])
@kbench.impl("axpy", "misshapen")
def misshapen(x: Tensor) -> object:
    return x[1:]


@kbench.impl("axpy", "typo")
def typo(totl: Tensor) -> None:
    totl.zero_()


def only_even(n: int) -> None:
    if n % 2:
        raise kbench.Unsupported("n must be even")


kbench.impl("axpy", "picky", supports=only_even)(in_place)


@kbench.impl("rewrite", "negate")
def negate(buffer: Tensor) -> None:
    buffer.neg_()


@kbench.operator(
    "unit",
    tensors={"x": Input(8, 16), "length": Output(8), "top": Output(8, dtype=torch.int64)},
    draw=lambda x: x.div_(x.norm(dim=1, keepdim=True)),
)
def unit(x: Tensor) -> object:
    return x.norm(dim=1), x.argmax(1)


@kbench.impl("unit", "ones")
def ones(x: Tensor) -> object:
    return x.new_ones(8), x.argmax(1)
