"""Triton kernels, and functions that a graph cannot capture."""

from typing import Any

import torch
import triton
import triton.language as tl

import kbench


@kbench.operator(
    "add",
    params={"n": 1 << 24},
    tensors={"x": kbench.Input("n"), "y": kbench.Input("n"), "out": kbench.Output("n")},
)
def add(x: Any, y: Any) -> Any:
    return x + y


@triton.jit
def add_kernel(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: int, BLOCK: tl.constexpr) -> None:
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@kbench.impl("add", "triton", kinds=["cuda"])
def add_triton(x: Any, y: Any, out: Any, n: int) -> None:
    add_kernel[(triton.cdiv(n, 1024),)](x, y, out, n, BLOCK=1024)


@kbench.impl("add", "wrong", kinds=["cuda"])
def wrong(x: Any, out: Any, n: int) -> None:
    add_triton(x, x, out, n)


@kbench.impl("add", "overrun", kinds=["cuda"])
def overrun(x: Any, y: Any, out: Any, n: int) -> None:
    add_triton(x, y, out, n + 16)


tuned_kernel = triton.autotune(
    [triton.Config({"BLOCK": block}) for block in (256, 1024)], key=["n"], warmup=1, rep=2
)(add_kernel)


@kbench.impl("add", "autotuned", kinds=["cuda"])
def autotuned(x: Any, y: Any, out: Any, n: int) -> None:
    tuned_kernel[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, y, out, n)


compiled_add = torch.compile(add, backend="eager")


@kbench.impl("add", "recompiles", kinds=["cuda"])
def recompiles(x: Any, y: Any) -> Any:
    """Dynamo saves the GPU's random state when it compiles, which a capture forbids."""
    if torch.cuda.is_current_stream_capturing():
        torch._dynamo.reset()
    return compiled_add(x, y)


@kbench.impl("add", "synchronises", kinds=["cuda"])
def synchronises(x: Any, y: Any) -> Any:
    return x + y * (1 + 0 * x[0].item())


kbench.impl("add", "inductor", kinds=["cuda"])(torch.compile(add))
