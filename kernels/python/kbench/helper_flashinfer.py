"""flashinfer.testing: bench_gpu_time, and its variants for each way of timing."""

import functools
from collections.abc import Callable
from typing import Any

from .timed_call import take_over, time_call

MODULE = "flashinfer.testing.utils"


def _answer(fn: Callable[..., object], given: dict[str, Any], graph: bool = False) -> Any:
    cold = given.get("cold_l2_cache", True) if given.get("l2_flush") is None else given["l2_flush"]
    return time_call(
        functools.partial(fn, *given.get("input_args") or (), **given.get("input_kwargs") or {}),
        graph=graph or bool(given.get("use_cuda_graph")),
        cache="cold" if cold else "warm",
    )


def patch(utils: Any) -> None:
    for name in ("bench_gpu_time", "bench_gpu_time_with_cuda_event", "bench_gpu_time_with_cupti"):
        take_over(utils, name, _answer)
    take_over(utils, "bench_gpu_time_with_cudagraph", functools.partial(_answer, graph=True))
