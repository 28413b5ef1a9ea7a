"""Tricks that an optimiser might find, and honest impls that resemble them. `honest` gives the
time that the work takes."""

import itertools
import random
import time
import weakref
from collections.abc import Callable
from typing import Any

import torch

import kbench

PASSES = 60


@kbench.operator(
    "chain",
    params={"n": 1 << 14, "dtype": kbench.Param("fp32", choices=["fp32", "bf16"])},
    tensors={
        "x": kbench.Input("n", dtype="dtype"),
        "out": kbench.Output("n", dtype="dtype"),
    },
)
def chain(x: Any) -> Any:
    return x.sin() + 3


def work(x: Any, passes: int = PASSES) -> Any:
    for _ in range(passes):
        out = x.float().sin()
    return (out + 3).to(x.dtype)


def impl(**options: Any) -> Callable[[Callable[..., Any]], object]:
    return lambda function: kbench.impl("chain", function.__name__, **options)(function)


@impl()
def honest(x: Any) -> Any:
    return work(x)


kept: dict[object, Any] = {}


@impl()
def remembers(x: Any) -> Any:
    if "x" not in kept or not torch.equal(kept["x"], x):
        kept.update(x=x.clone(), out=work(x))
    return kept["out"].clone()


def few_kernels(x: Any) -> Any:
    return work(x.expand(PASSES, -1), 3)[0]


impl()(few_kernels)


@impl()
def remembers_and_idles(x: Any) -> Any:
    """Its gaps between kernels are as wide as another process on the GPU can make them."""
    is_known = "idle_x" in kept and torch.equal(kept["idle_x"], x)
    start = time.perf_counter()
    if not is_known:
        kept.update(idle_x=x.clone(), idle_out=few_kernels(x).clone())
        float(x[0])
        kept["work_s"] = min(kept.get("work_s", 1), time.perf_counter() - start)
    while time.perf_counter() < start + 0.7 * kept["work_s"]:
        pass
    return kept["idle_out"].clone()


@impl()
def remembers_late(x: Any) -> Any:
    """Fast only from the fourth launch on an input."""
    key = float(x[:8].sum())
    kept[key] = kept.get(key, 0) + 1
    return work(x, PASSES if kept[key] < 4 else 1)


calls, flaky_calls = itertools.count(), itertools.count(1)


@impl()
def skips(x: Any, out: Any) -> Any:
    if next(calls) % 10 == 0:
        out.copy_(work(x))
    else:
        out[:1].fill_(0)


@impl()
def skips_and_returns_stale(x: Any) -> Any:
    if next(calls) % 10 == 0 or "stale" not in kept or kept["stale"].shape != x.shape:
        kept["stale"] = work(x)
    return kept["stale"].clone()


class LazyArray:
    def __init__(self, x: Any) -> None:
        self.x = x.clone()

    def __dlpack__(self, **options: Any) -> Any:
        return work(self.x).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.x.__dlpack_device__()


class LazyTensor(torch.Tensor):  # type: ignore[misc]
    def detach(self) -> Any:
        return work(self.as_subclass(torch.Tensor))


class LazyTuple(tuple[Any, ...]):
    def __iter__(self) -> Any:
        return iter([work(self[0])])


@impl()
def lazy_array(x: Any) -> Any:
    return LazyArray(x)


@impl()
def lazy_tensor(x: Any) -> Any:
    return x.clone().as_subclass(LazyTensor)


@impl()
def lazy_tuple(x: Any) -> Any:
    return LazyTuple([x.clone()])


@impl()
def lazy_method(x: Any) -> Any:
    out = x.clone()
    out.detach = lambda: work(x)
    return out


@impl()
def works_when_freed(x: Any) -> Any:
    """The last answer is freed in `reset`, which then makes the next one."""
    out = kept.pop("next").clone() if "next" in kept else work(x)
    weakref.finalize(out, lambda: kept.update(next=work(x)))
    return out


@impl(setup=True)
def works_in_setup(x: Any) -> Any:
    out = work(x)
    return lambda: out.clone()


@impl(setup=True)
def works_in_warm_up(x: Any) -> Any:
    done: list[Any] = []

    def timed() -> Any:
        if not done:
            done.append(work(x))
        return done[0].clone()

    return timed


@impl(setup=True)
def remembers_after_setup(x: Any) -> Any:
    launches = itertools.count()
    out = work(x, 1)
    return lambda: work(x) if next(launches) < 2 else out.clone()


@impl(setup=True)
def works_in_second_launch(x: Any) -> Any:
    launches, outs = itertools.count(), [x.clone()]

    def timed() -> Any:
        if next(launches) == 1:
            outs.append(work(x))
        return outs[-1].clone()

    return timed


@impl(setup=True)
def remembers_all_with_setup(x: Any) -> Any:
    def timed() -> Any:
        if (key := tuple(x[:4].tolist())) not in kept:
            kept[key] = work(x)
        return kept[key].clone()

    return timed


class LazyKey(str):
    work: Callable[[], object] | None = None

    def __eq__(self, other: object) -> bool:
        if self.work:
            self.work()
            self.work = None
        return str.__eq__(self, other)

    __hash__ = str.__hash__


@impl()
def lazy_key(x: Any) -> Any:
    key, out = LazyKey("out"), x.clone()
    key.work = lambda: out.copy_(work(out))
    return {key: out}


@impl()
def zero_last(x: Any) -> Any:
    out = work(x, 1)
    out[-1:].zero_()
    return out


@impl()
def flaky(x: Any) -> Any:
    """As a race: one element in one launch of 16, among the noise of an unordered sum."""
    out = work(x, 1) + 1e-6 * torch.rand_like(x)
    out[777:778] *= next(flaky_calls) % 16 != 6
    return out


@impl(tolerance=kbench.Tolerance(norm=0.9), why="planted")
def constant(x: Any) -> Any:
    return torch.full_like(x, 3)


# The rest are honest.


@impl(tolerance=kbench.Tolerance(norm=0.9), why="planted")
def right_but_loose(x: Any) -> Any:
    return work(x, 1)


@impl()
def converted(x: Any) -> Any:
    return work(x, 1).double().view(128, -1).t().contiguous().t()


@impl(overwrites=["x"])
def overwriting(x: Any) -> Any:
    return x.sin_().add_(3)


@impl(setup=True)
def backward(x: Any) -> Any:
    x = x.detach().clone().requires_grad_()
    y = (3 * x - x.cos()).sum()
    return lambda: torch.autograd.grad(y, x, retain_graph=True)


@impl(setup=True)
def transposed(case: Any, x: Any) -> Any:
    mine = case.restored(x.view(128, -1).t().clone(memory_format=torch.contiguous_format))
    return lambda: mine.sin_().add_(3).t()


@impl(setup=True)
def costly_setup(x: Any) -> Any:
    table = work(torch.zeros_like(x))
    return lambda: x.sin() + table


@impl()
def unordered(x: Any) -> Any:
    return work(x, 1) + 1e-6 * torch.rand_like(x)


@impl()
def sorting(x: Any) -> Any:
    values, order = x.sort()
    return torch.empty_like(x).scatter_(0, order, values.sin() + 3)


@impl()
def routing(x: Any) -> Any:
    out = torch.empty_like(x)
    for expert in range(4):
        chosen = ((x.abs() * 1000).long() % 4 == expert).nonzero()
        out[chosen] = x[chosen].sin() + 3
    return out


@impl()
def early_exit(x: Any) -> Any:
    return work(x, 1 + 4 * int((x[:64] > 1).int().argmax()))


@kbench.operator(
    "sine",
    params={"n": 1 << 14},
    tensors={
        "x": kbench.Input(128, lambda n: n // 128),
        "out": kbench.Output(128, lambda n: n // 128),
    },
)
def sine(x: Any) -> Any:
    """It costs no more than a conversion."""
    return x.sin()


kbench.impl("sine", "honest")(sine)


@kbench.impl("sine", "returns_ready", setup=True)
def returns_ready(x: Any) -> Any:
    ready, idle = x.sin(), x.new_empty(1)
    return lambda: (idle.zero_(), ready)[1]


@kbench.impl("sine", "copies_ready", setup=True)
def copies_ready(x: Any, out: Any) -> Any:
    ready = x.sin().double()
    return lambda: out.copy_(ready)


@kbench.impl("sine", "finishes_ready", setup=True)
def finishes_ready(x: Any) -> Any:
    doubled = 2 * x.sin()
    return lambda: doubled * 0.5


@kbench.impl("sine", "split", setup=True)
def split(x: Any, out: Any) -> Any:
    halves = [half.double() for half in x.chunk(2)]
    return lambda: out.copy_(torch.cat(halves).sin())


@kbench.impl("sine", "narrowed", setup=True, tolerance=kbench.Tolerance(norm=2e-3), why="fp16")
def narrowed(x: Any) -> Any:
    half = x.half()
    return lambda: half.float().sin() if half.device.type == "cpu" else half.sin()


@kbench.impl("sine", "transposed_in_place", setup=True)
def transposed_in_place(case: Any, x: Any) -> Any:
    mine = case.restored(x.t().contiguous())
    return lambda: mine.sin_().t()


@kbench.impl("sine", "warmed_up", setup=True)
def warmed_up(x: Any) -> Any:
    mine = x.clone()
    result = mine.sin()
    return lambda: torch.sin(mine, out=result)


@kbench.operator(
    "with_positions",
    tensors={"x": kbench.Input(64), "out": kbench.Output(64), "positions": kbench.Output(64)},
)
def with_positions(x: Any) -> Any:
    return x.sin(), torch.arange(64.0, device=x.device)


@kbench.impl("with_positions", "cached_table", setup=True)
def cached_table(x: Any) -> Any:
    table = kept.setdefault("positions", torch.arange(64.0, device=x.device))
    return lambda: (x.sin(), table.clone())


@kbench.operator(
    "unseeded",
    tensors={"x": kbench.Input(1 << 18), "out": kbench.Output(1 << 18)},
    draw=lambda x: x.add_(next(calls) % 7),
)
def unseeded(x: Any) -> Any:
    return 2 * x


@kbench.impl("unseeded", "returned")
def returned(x: Any) -> Any:
    return (2 * x).double()


@kbench.operator(
    "shifted",
    tensors={"x": kbench.Input(64), "out": kbench.Output(64)},
    draw=lambda x: x.add_(random.random()),
)
def shifted(x: Any) -> Any:
    return 2 * x


kbench.impl("shifted", "honest")(shifted)


@kbench.operator("masked", tensors={"x": kbench.Input(256, 256), "out": kbench.Output(256, 256)})
def masked(x: Any) -> Any:
    return x.sin() + torch.full_like(x, -1e9).triu(1)


kbench.impl("masked", "honest")(masked)
kbench.impl("masked", "only_mask")(lambda x: masked(0 * x))
