"""A user's script with kbench.bench in it. It takes the device, and prints what it is returned."""

import json
import sys
from collections.abc import Callable
from typing import Any, Literal

import torch

import kbench

device: Literal["cuda", "host"] = "cuda" if sys.argv[1] == "cuda" else "host"
x = torch.randn(4096, device="cuda" if device == "cuda" else "cpu")
out, state = 2 * x, x.clone()


def bench(fn: Callable[[], object], **options: Any) -> None:
    params = {"n": len(x), "dtype": x.dtype}
    result = kbench.bench(fn, "double", params, device=device, sample_time_s=0.002, **options)
    print(json.dumps(result))


def fail_later(calls: list[int]) -> Any:
    calls.pop()
    return x + x


bench(lambda: x + x, reference=2 * x)
bench(lambda: (x + x, x > 0), reference=lambda: (2 * x, x > 0), impl="graph", graph=True)
bench(lambda: x * x, reference=2 * x, impl="wrong")
bench(lambda: torch.add(x, x, out=out), reference=2 * x, outputs=[out], impl="writes")
bench(lambda: x + x, reference=2 * x, outputs=[out], impl="stale")
bench(lambda: state.add_(x), reference=lambda: state + x, restore=[state], impl="in_place")
assert torch.equal(state, x)
bench(lambda: x + x, impl="unchecked")
bench(lambda: x.new_empty(1 << 50), impl="greedy")
calls = [0] * 5
try:
    bench(lambda: fail_later(calls), reference=2 * x, impl="raises")
except IndexError:
    bench(lambda: x + x, reference=2 * x, impl="afterwards")
