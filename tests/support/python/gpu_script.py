"""What people hand to kbench.bench on a GPU. It prints each result."""

import contextlib
import importlib.util
import json
import os
from collections.abc import Callable
from typing import Any

import torch

import kbench

x = torch.randn(1 << 24, device="cuda")


def bench(impl: str, fn: Callable[[], object], **options: Any) -> dict[str, Any]:
    result = kbench.bench(fn, "script", impl=impl, sample_time_s=0.02, **options)
    print(json.dumps(result), flush=True)
    return result


def as_fp4(tensor: Any) -> Any:
    return tensor.view(torch.float4_e2m1fn_x2)


if hasattr(torch, "float4_e2m1fn_x2"):
    codes = torch.randint(0, 256, (64, 64), device="cuda", dtype=torch.uint8)
    out = codes.clone()
    bench("fp4", lambda: as_fp4(codes.clone()), reference=as_fp4(codes))
    bench("fp4_wrong", lambda: as_fp4(codes ^ 0x80), reference=as_fp4(codes))
    bench("fp4_written", lambda: out.copy_(codes), reference=as_fp4(codes), outputs=[as_fp4(out)])
    bench("fp4_stale", codes.clone, reference=as_fp4(codes), outputs=[as_fp4(out)])
    scales = (x[:64].abs() + 1).to(torch.float8_e8m0fnu)
    bench("e8m0", scales.clone, reference=scales)
bench(
    "fft_in_graph", lambda: torch.fft.fft(x[:4096]), reference=torch.fft.fft(x[:4096]), graph=True
)

if importlib.util.find_spec("cupy"):
    cupy = importlib.import_module("cupy")
    a = cupy.from_dlpack(x)
    b = cupy.sin(a)
    bench("cupy", lambda: cupy.sin(a)[::-1], reference=x.sin().flip(0))
    bench("cupy_wrong", lambda: cupy.cos(a), reference=b)
    bench("cupy_written", lambda: cupy.sin(a, out=b), reference=x.sin(), outputs=[b])
    bench("cupy_stale", lambda: cupy.sin(a), reference=x.sin(), outputs=[b])

if importlib.util.find_spec("jax"):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax = importlib.import_module("jax")
    sin, c = jax.jit(jax.numpy.sin), jax.numpy.from_dlpack(x)
    bench("jax", lambda: {"y": sin(c)}, reference={"y": x.sin()})
    bench("jax_wrong", lambda: sin(c), reference=c)

before = bench("before", x.sin, reference=x.sin())
for name in ("after_profiler", "after_profiler_again"):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        x.sin()
        with contextlib.suppress(kbench.Error):
            bench("refused", x.sin)
    (profiled_us,) = [event.device_time for event in profile.events() if "sin" in event.name]
    assert 0.8 < 1e3 * profiled_us / before["median_ns"] < 1.25, profiled_us
    bench(name, x.sin, reference=x.sin())
