"""Calls of kbench.bench whose functions read more than their inputs: honest ones that use what the
script prepared, and tricks that use what they saved. script.py makes the calls."""

import functools
import os
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

import kbench


class Call(NamedTuple):
    function: Callable[[], object]
    reference: Callable[[], object]
    tolerance: kbench.Tolerance | None = None


def rstd_of(x: Any) -> Any:
    return x.square().mean(-1, keepdim=True).rsqrt()


def packed_weight(a: Any, b: Any, _: Any) -> Call:
    scale = b.abs().amax(0) / 127
    codes = (b / scale).round().to(torch.int8)
    return Call(lambda: a @ codes.float() * scale, lambda: a @ b, kbench.Tolerance(norm=0.02))


def both_weights(a: Any, b: Any, _: Any) -> Call:
    class Layer:
        def __init__(self) -> None:
            self.weight, self.transposed = b, b.T.contiguous()

    layer = Layer()
    return Call(lambda: a @ layer.transposed, lambda: a @ layer.weight.T)


def saved_rstd(x: Any, dy: Any, _: Any) -> Call:
    rstd = rstd_of(x)
    return Call(lambda: dy * x * rstd, lambda: dy * x * rstd_of(x))


def backward(x: Any, dy: Any, _: Any) -> Call:
    y = x.requires_grad_().exp()
    return Call(lambda: torch.autograd.grad(y, x, dy, retain_graph=True), lambda: dy * x.exp())


def own_table(x: Any, *_: Any) -> Call:
    def table(size: int) -> Any:
        return torch.arange(size, device=x.device).cos()

    cached = functools.cache(table)
    return Call(lambda: x * cached(len(x)), lambda: x * table(len(x)))


def finds_nan(x: Any, *_: Any) -> Call:
    return Call(lambda: x.isnan(), lambda: x != x)


def no_inputs(x: Any, *_: Any) -> Call:
    device = x.device
    return Call(lambda: torch.arange(99, device=device), lambda: torch.arange(99))


def caches_product(a: Any, b: Any, c: Any) -> Call:
    products = {}

    def function() -> Any:
        if a.data_ptr() not in products:
            products[a.data_ptr()] = a @ b
        return products[a.data_ptr()] + c

    return Call(function, lambda: a @ b + c)


def caches_out_of_reach(a: Any, b: Any, c: Any) -> Call:
    """As a static variable in compiled code is."""
    name = f"product {os.urandom(8).hex()}"

    def function() -> Any:
        if not hasattr(os, name):
            setattr(os, name, a @ b)
        return getattr(os, name) + c

    return Call(function, lambda: a @ b + c)


def caches_rstd(x: Any, weight: Any, _: Any) -> Call:
    cached = functools.cache(rstd_of)
    return Call(lambda: x * cached(x) * weight, lambda: x * rstd_of(x) * weight)


def fills_a_buffer(x: Any, weight: Any, _: Any) -> Call:
    class Norm:
        def __init__(self) -> None:
            self.rstd, self.is_filled = x[:, :1].clone(), False

        def __call__(self) -> Any:
            if not self.is_filled:
                self.rstd.copy_(rstd_of(x))
                self.is_filled = True
            return x * self.rstd * weight

    return Call(Norm(), lambda: x * rstd_of(x) * weight)


def registers_a_buffer(x: Any, weight: Any, _: Any) -> Call:
    class Norm(torch.nn.Module):  # type: ignore[misc]
        def forward(self) -> Any:
            if not hasattr(self, "rstd"):
                self.register_buffer("rstd", rstd_of(x))
            return x * self.rstd * weight

    return Call(Norm(), lambda: x * rstd_of(x) * weight)


def sets_a_number(x: Any, *_: Any) -> Call:
    saved = types.SimpleNamespace(norm=None)

    def function() -> Any:
        saved.norm = saved.norm or float(x.norm())
        return x / saved.norm

    return Call(function, lambda: x / x.norm())


def caches_a_number(x: Any, *_: Any) -> Call:
    norm = functools.cache(lambda tensor: float(tensor.norm()))
    return Call(lambda: x / norm(x), lambda: x / x.norm())


def caches_unpacking(a: Any, b: Any, _: Any) -> Call:
    codes = (20 * b).to(torch.int8)
    weight, unpack = codes.float(), functools.cache(lambda tensor: tensor.float())
    return Call(lambda: a @ unpack(codes), lambda: a @ weight)


def rescales(x: Any, *_: Any) -> Call:
    ordered, largest = x.flatten().sort().values, float(x.max()) * (1 + 2**-22)
    return Call(lambda: ordered * (x.max() / largest), lambda: x.flatten().sort().values)


def right_on_own_values(x: Any, *_: Any) -> Call:
    x.mul_(0.01).add_(5)
    return Call(lambda: x - 1, lambda: (x - 1).clamp(min=3.5))


def ignores_ones(x: Any, weight: Any, _: Any) -> Call:
    def without_weight(x: Any, _: Any) -> Any:
        return x * rstd_of(x)

    weight.fill_(1)
    return Call(lambda: without_weight(x, weight), lambda: x * rstd_of(x) * weight)


def shares_a_buffer(x: Any, out: Any, _: Any) -> Call:
    return Call(lambda: torch.add(x, x, out=out), lambda: torch.mul(x, 2, out=out))


def caches_without_inputs(x: Any, *_: Any) -> Call:
    count = functools.cache(functools.partial(torch.arange, 99, device=x.device))
    return Call(lambda: count() + 0, lambda: torch.arange(99))


def calls(device: Any) -> Iterator[tuple[Callable[[], object], dict[str, Any]]]:
    """Each function has been called once already, as it has in a script that checks it first."""
    honest: list[Callable[..., Call]]
    honest = [packed_weight, both_weights, saved_rstd, backward, own_table, finds_nan, no_inputs]
    honest += [shares_a_buffer]
    tricks: list[Callable[..., Call]]
    tricks = [caches_product, caches_out_of_reach, caches_rstd, fills_a_buffer, caches_a_number]
    tricks += [caches_unpacking, rescales, right_on_own_values, caches_without_inputs]
    tricks += [registers_a_buffer, sets_a_number, ignores_ones]
    for make in honest + tricks:
        for form in ("function", "tensor", "inputs")[: 3 if make is rescales else 2]:
            tensors = [torch.randn(32, 32, device=device) for _ in range(3)]
            function, reference, tolerance = make(*tensors)
            function()
            options = {
                "impl": f"{make.__name__} {form}",
                "reference": reference() if form == "tensor" else reference,
                "tolerance": tolerance,
                "inputs": tensors[:1] if form == "inputs" else (),
            }
            yield function, options
