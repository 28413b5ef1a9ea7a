"""Triton kernels whose configs or keys cannot be written as JSON."""

from typing import Any

import triton
import triton.language as tl

import kbench


@kbench.operator(
    "copy", params={"n": 1 << 22}, tensors={"x": kbench.Input("n"), "out": kbench.Output("n")}
)
def copy(x: Any) -> Any:
    return x


@triton.jit
def kernel(x: tl.tensor, out: tl.tensor, n: int, block: tl.constexpr, extra: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + i, tl.load(x + i, i < n), i < n)


def declare(name: str, in_config: Any, in_call: Any, **options: Any) -> None:
    configs = [triton.Config({"block": b, **in_config}, **options) for b in (512, 1024, 2048)]
    tuner = triton.autotune(configs, key=["n", *in_call])(kernel)

    @kbench.impl("copy", name, kinds=["cuda"])
    def launch(case: kbench.Case, x: Any, out: Any, n: int) -> None:
        tuner[lambda meta: (triton.cdiv(n, meta["block"]),)](x, out, n, **in_call)
        case.config["tuned_here"] = hasattr(tuner, "bench_time")


declare("plain", {"extra": 1}, {})
declare("dtype_config", {"extra": tl.float32}, {})
declare("dtype_key", {}, {"extra": tl.float32})
declare("tuple_config", {"extra": (1, 2)}, {})
declare("pre_hook", {"extra": 2}, {}, pre_hook=lambda _: None)
