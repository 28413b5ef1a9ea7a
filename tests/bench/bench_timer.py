"""How exact, repeatable and cheap the GPU timer is, beside Triton's do_bench where installed.

Exits with 1 if a case does not pass, or the timer is clearly less exact or repeatable than
recorded. Its cost depends on the machine's CPU, and is only printed.
"""

import ctypes as c
import importlib.util
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from support import BUILD, has_gpu, json_lines, kbenchd
from support import kbench_abi as abi
from support.cases import Result, failures
from support.runner import Runner

PROCESSES = 8
MIB = 1 << 20
KB_CUDA = 2
BRIEF_S = 0.015

# What CUPTI adds to every kernel, by GPU model.
RECORDED_EXCESS_NS = {"NVIDIA H200": 640, "NVIDIA H100 80GB HBM3": 880}
EXCESS_MARGIN_NS = 200
# Twice the widest spreads recorded, which were over 40 processes.
LONG_NS, MAX_LONG_SPREAD, MAX_SHORT_SPREAD = 20_000, 0.02, 0.086

# Operator, impl, its one param, and the bytes of its one tensor.
CASES = [("spin", "simple", {"ns": 2000}, 8)] + [
    ("rewrite", "tuned", {"bytes": size * MIB}, size * MIB) for size in (2, 16, 32, 64, 128, 256)
]
REPEATED = [case[:3] for case in CASES] + [
    ("gdn_decode", "tuned", {"batch": batch}) for batch in (1, 4, 32, 128)
]


def label(operator: str, params: dict[str, int]) -> str:
    return f"{operator} " + " ".join(f"{name}={value}" for name, value in params.items())


def spread(figures: list[float]) -> float:
    return (max(figures) - min(figures)) / statistics.median(figures)


def judge(line: str, held: bool) -> bool:
    print(line if held else f"{line}  LOSS")
    return held


def passed(runner: Runner, operator: str, impl: str, params: Any, **settings: float) -> Result:
    result: Result = runner.result(operator, impl, params, **settings)
    if failed := failures([result | {"impl": impl, "params": params}]):
        sys.exit(f"FAILED: {operator} {failed[0]}")
    return result


def exactness(runner: Runner) -> list[bool]:
    recorded = RECORDED_EXCESS_NS.get(runner.device["model"], math.inf)
    print("\nspin against its true length")
    held = []
    for ns in (2_000, 5_000, 20_000, 100_000, 1_000_000):
        result = passed(runner, "spin", "simple", {"ns": ns})
        excess = result["median_ns"] - ns
        exact = -result["tick_ns"] <= excess <= recorded + EXCESS_MARGIN_NS
        held.append(judge(f"{ns / 1e3:8.0f} µs  {excess / 1e3:+.3f} µs", exact))
    return held


def repeatability() -> list[bool]:
    print(f"\n{PROCESSES} fresh processes, (max - min) / median")
    rows, held = [], []
    for _ in range(PROCESSES):
        with Runner("cuda") as runner:
            rows.append([passed(runner, *case)["median_ns"] for case in REPEATED])
    for (operator, _, params), column in zip(REPEATED, zip(*rows, strict=True), strict=True):
        middle, apart = statistics.median(column), spread(list(column))
        line = f"{label(operator, params):28} {middle / 1e3:8.2f} µs  {apart:6.2%}"
        limit = MAX_LONG_SPREAD if middle >= LONG_NS else MAX_SHORT_SPREAD
        held.append(judge(line, apart <= limit))
    return held


class Impl(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("names", c.c_char_p * 3),
        ("kinds", c.c_uint32),
        ("deterministic", c.c_bool),
        ("needs_and_prepare", c.c_void_p * 2),
        ("launch", c.CFUNCTYPE(c.c_int, c.POINTER(abi.Call))),
    )


def launcher(operator: str, impl: str, value: int, tensor: Any) -> Callable[[], object]:
    """The very kernel that the runner times, on PyTorch's stream."""
    library = c.CDLL(str(BUILD / f"lib/kbenchd/operators/{operator}.so"))
    impls = c.cast(abi.Plugin.in_dll(library, "kbench_plugin").impls, c.POINTER(c.POINTER(Impl)))
    launch = next(each.contents.launch for each in impls if each.contents.names[1] == impl.encode())
    declared = abi.Tensor(data=tensor.data_ptr(), rank=1, shape=(tensor.numel(),), strides=(1,))
    call = abi.Call(
        size=c.sizeof(abi.Call),
        device=c.pointer(abi.Device(c.sizeof(abi.Device), KB_CUDA)),
        params=c.pointer(abi.Value(True, value, float(value))),
        tensors=c.pointer(declared),
    )
    return lambda: launch(call)


def repeat(measure: Callable[[], tuple[float, float]]) -> tuple[float, float, float]:
    """Figure, its spread and wall time, over eight measurements after one that is dropped."""
    figures, walls = zip(*[measure() for _ in range(9)][1:], strict=True)
    return statistics.median(figures), spread(list(figures)), statistics.median(walls)


def beside_do_bench(runner: Runner, operator: str, impl: str, params: Any, size: int) -> None:
    import torch
    from triton.testing import do_bench

    tensor = torch.randn(size // 4, device="cuda")
    launch = launcher(operator, impl, *params.values(), tensor)
    whole_cases = []

    def briefly() -> tuple[float, float]:
        result = passed(runner, operator, impl, params, sample_time_s=BRIEF_S)
        return result["median_ns"], result["sampling_ns"]

    def ours() -> tuple[float, float]:
        start = time.perf_counter_ns()
        result = passed(runner, operator, impl, params)
        whole_cases.append(time.perf_counter_ns() - start)
        return result["median_ns"], result["sampling_ns"]

    def theirs() -> tuple[float, float]:
        start = time.perf_counter_ns()
        return do_bench(launch, return_mode="median") * 1e6, time.perf_counter_ns() - start

    (figure, apart, wall), (their_figure, their_apart, their_wall) = repeat(ours), repeat(theirs)
    _, brief_apart, brief_wall = repeat(briefly)
    print(
        f"{label(operator, params):28} {figure / 1e3:8.2f} µs {apart:6.2%} {wall / 1e6:5.1f} ms "
        f"({statistics.median(whole_cases) / 1e6:5.1f} with checks) | {their_figure / 1e3:8.2f} µs "
        f"{their_apart:6.2%} {their_wall / 1e6:5.1f} ms | "
        f"{brief_apart:6.2%} {brief_wall / 1e6:5.1f} ms"
    )


def cost() -> None:
    if not (importlib.util.find_spec("triton") and importlib.util.find_spec("torch")):
        print("\nskipped the comparison with do_bench: it needs PyTorch and Triton")
        return
    print(f"\ntime, spread and wall time: kbenchd | do_bench | a sample_time_s of {BRIEF_S}")
    with Runner("cuda") as runner:
        for case in CASES:
            beside_do_bench(runner, *case)


def whole_suite() -> None:
    start = time.perf_counter()
    done = kbenchd("run", "gdn-decode", "--filter", "tuned", "--json", status=0)
    took = time.perf_counter() - start
    print(f"\ngdn-decode, {len(json_lines(done.stdout))} cases with checks: {took:.1f} s")


def main() -> int:
    if not has_gpu():
        print("skipped: this machine has no GPU")
        return 0
    with Runner("cuda") as runner:
        print(runner.device["model"], runner.calibrate())
        held = exactness(runner)
    held += repeatability()
    cost()
    whole_suite()
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
