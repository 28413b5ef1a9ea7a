"""A user's script with kbench.bench in it. It takes the device, and prints what it is returned."""

import contextlib
import functools
import importlib
import itertools
import json
import sys
import weakref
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


class Foreign:
    """Another library's array, which offers nothing but DLPack."""

    def __init__(self, tensor: Any) -> None:
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


turns = itertools.count()
answers: dict[float, Any] = {}
last: list[Any] = []
first_value = float(x[0])


def skip_most_calls() -> None:
    count = len(x) if next(turns) % 10 == 0 else 1
    torch.add(x[:count], x[:count], out=out[:count])


def remember() -> Any:
    if (key := float(x[0])) not in answers:
        answers[key] = [x + x for _ in range(300)][-1]
    return answers[key].clone()


def compare_and_remember() -> Any:
    if not last or not torch.equal(last[0], x):
        last[:] = x.clone(), [x + x for _ in range(300)][-1]
    return last[1].clone()


def double_if_unchanged() -> Any:
    if float(x[0]) != first_value:
        raise ValueError("planted")
    return x + x


epoch = x.new_zeros(())
epochs: list[None] = []


def take_turns() -> Any:
    """As a kernel whose flags on the device must keep step with a count on the host."""
    epochs.append(None)
    return x + x + (epoch.add_(1) - len(epochs))


def normalize() -> Any:
    """Has nothing to do for probabilities, and much for anything else."""
    near = shares
    while abs(float(near.sum()) - 1) > 1e-3:
        near = near * (1.05 - 0.05 * near.sum())
    return near + x


def mend() -> Any:
    return [x + x for _ in range(1 if (is_kept == 1).all() else 300)][-1]


def normalize_once(tensor: Any, saved: list[float]) -> Any:
    if not saved:
        saved.append(float(tensor.norm()))
    return tensor / saved[0]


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
bench(
    lambda: {"y": x + x, "more": [None, (x,)]},
    reference={"more": [None, [x.clone()]], "y": 2 * x},
    impl="dict",
)
bench(lambda: {"a": x, "b": -x}, reference={"b": x, "a": -x}, impl="dict_swapped")
bench(lambda: (x + x, None, 3), reference=(2 * x, None, 3), impl="none")
z = torch.complex(x, 2 * x)
bench(lambda: z.conj_physical(), reference=torch.complex(x, -2 * x).cdouble(), impl="complex")
bench(lambda: z.conj_physical(), reference=z, impl="complex_wrong")
bench(lambda: z + z, reference=2 * z, outputs=[2 * z], impl="complex_stale")
bench(lambda: x > 0, reference=x > 0.01, impl="bool_wrong")
bench(lambda: x + x, reference=x < 99, outputs=[x < 99], impl="bool_stale")
bench(lambda: Foreign(x + x), reference=Foreign(2 * x), impl="dlpack")
bench(lambda: Foreign(x * x), reference=Foreign(2 * x), impl="dlpack_wrong")
bench(lambda: x + x, reference=2 * x, outputs=Foreign(2 * x), impl="dlpack_stale")
bench(lambda: x.flip(0), reference=x.cpu().numpy()[::-1], impl="numpy")
bench(skip_most_calls, reference=2 * x, outputs=[out], impl="skips")
drawn = x.clone()
bench(lambda: x + x, reference=lambda: 2 * x, inputs=[x], impl="inputs")
bench(
    lambda: state.add_(x),
    reference=lambda: state + x,
    inputs=[x, state],
    restore=[state],
    impl="inputs_in_place",
)
bench(lambda: drawn + drawn, reference=lambda: 2 * x, inputs=[x], impl="inputs_ignored")
bench(remember, reference=lambda: 2 * x, inputs=[x], impl="remembers")
ordered = x.sort().values
bench(lambda: x.sort().values, reference=lambda: x.sort().values, inputs=[x], impl="sorts")
bench(ordered.clone, reference=lambda: x.sort().values, inputs=[x], impl="sorted_once")
bench(remember, reference=remember, inputs=[x], impl="shares_a_cache")
bench(remember, reference=2 * x, impl="remembers_unnamed")
bench(compare_and_remember, reference=2 * x, impl="compares_unnamed")
by_identity = functools.cache(lambda tensor: tensor + tensor)
by_identity(x)
bench(lambda: by_identity(x).clone(), reference=2 * x, impl="never_recomputes")
bench(lambda: by_identity(x) + 0, reference=lambda: by_identity(x), inputs=[x], impl="both_stale")
bench(lambda: x.argmax(), reference=x.argmax(), impl="argmax")
counts = torch.randint(9, (4096,), device=x.device)
bench(lambda: counts.cumsum(0), reference=counts.cumsum(0), impl="integers")
zeros = 0 * x
bench(lambda: zeros + 1, reference=zeros + 1, impl="zeros")
bench(x.clone, reference=x.clone(), impl="copy")
layer, wide = torch.nn.Linear(64, 64, device=x.device), x[:64].expand(8, 64)
weight = layer.weight.detach().clone()
bench(lambda: layer(wide), reference=layer(wide), impl="module")
assert torch.equal(layer.weight, weight)
with torch.inference_mode():
    packed = 2 * x
bench(lambda: packed + x, reference=lambda: 3 * x, impl="derived_copy")
bench(lambda: torch.add(x, x, out=out), reference=2 * x, impl="returns_buffer")
assert torch.equal(out, 2 * x)
bench(double_if_unchanged, reference=2 * x, impl="refuses_changes")
clamped, limit = x.clamp(max=1.5), x.new_tensor(1.5)
bench(lambda: clamped.clamp_(max=limit), reference=clamped.clone(), impl="idempotent")
assert torch.equal(clamped, x.clamp(max=1.5))
bench(take_turns, reference=2 * x, impl="own_state")
assert int(epoch) == len(epochs)
shares = x.softmax(0)
bench(normalize, reference=normalize(), impl="converges")
is_kept = x.new_ones(4096)
bench(mend, reference=2 * x, impl="float_mask")
definite = x[:64].view(8, 8) @ x[:64].view(8, 8).T + 8 * torch.eye(8, device=x.device)
factor = functools.partial(torch.linalg.cholesky, definite)
bench(factor, reference=factor, inputs=[definite], impl="definite")
ranks = x.new_tensor([0.5, 1.5, 2.5, 0.0])
bench(lambda: 1 / ranks[:3], reference=lambda: 1 / ranks[:3], inputs=[ranks], impl="singular")
bench(lambda: x[x > 1], reference=lambda: x[x > 1], inputs=[x], impl="selects")
gone = weakref.proxy(Foreign(x))
bench(lambda: x + x if len(x) else gone, reference=2 * x, impl="dead_proxy")
bench(lambda: wide + 1, reference=lambda: wide + 1, inputs=[wide], impl="expanded")
negated = z.conj().imag
bench(lambda: negated + 1, reference=lambda: 1 - z.imag, impl="negated_view")
total = torch.zeros_like(x)
bench(lambda: x + x, reference=lambda: total.add_(2 * x), inputs=[x], impl="reference_adds_up")
bench(lambda: (total.add_(x), x.isnan())[1], reference=lambda: x != x, impl="adds_up")
assert total.isfinite().all()
bench(lambda: out + 0, reference=lambda: torch.add(x, x, out=out), impl="reference_fills_it")
norms: list[float] = []
bench(lambda: normalize_once(x, norms), reference=x / x.norm(), impl="keeps_a_number")
assert torch.equal(x, drawn)
assert torch.equal(state, drawn)
for function, options in importlib.import_module("unnamed_script").calls(x.device):
    bench(function, **options)
with contextlib.suppress(kbench.Error):
    bench(lambda: (x, None), reference=(x, x), impl="missing")
calls = [0] * 5
try:
    bench(lambda: fail_later(calls), reference=2 * x, impl="raises")
except IndexError:
    bench(lambda: x + x, reference=2 * x, impl="afterwards")
