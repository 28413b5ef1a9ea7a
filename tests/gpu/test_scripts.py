"""Unedited scripts with the real Triton and PyTorch, and peak memory."""

import pytest

from support import ROOT, json_lines, kbenchd, write_json
from support.runner import Runner, torch_python

MIB = 1 << 20
SCRIPT = """
import torch, triton, triton.language as tl
from torch.utils.benchmark import Timer
from triton.testing import do_bench, do_bench_cudagraph

@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["n"])
@triton.jit
def double_kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, i < n), i < n)

def double(x):
    out = torch.empty_like(x)
    double_kernel[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, out, len(x))
    return out

@triton.testing.perf_report(triton.testing.Benchmark(
    ["n"], [1 << 20], "provider", ["tuned", "graph"], ["tuned", "graph"], "double", {}))
def sweep(n, provider):
    x = torch.randn(n, device="cuda")
    double(x)
    helper = do_bench if provider == "tuned" else do_bench_cudagraph
    return helper(lambda: double(x), quantiles=[0.5, 0.2, 0.8])

sweep.run(print_data=True)
x = torch.randn(1 << 20, device="cuda", requires_grad=True)
y, plain = x.sin(), x.detach().clone()
for provider, fn in {
    "huge": lambda: torch.empty(1 << 42, device="cuda"),
    "in_place": plain.neg_,
    "temporary": lambda: (plain + 1) * 2,
    "backward": lambda: y.backward(plain, retain_graph=True),
    "cpu": lambda: None,
    "nan": lambda: x.sqrt(),
}.items():
    do_bench(fn, grad_to_none=[x])
Timer("x + 1", globals={"x": plain}, description="timer").blocked_autorange()
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    write_json(folder / "bench.py", SCRIPT)
    done = kbenchd("run", "bench.py", "--json", "--python", torch_python(), cwd=folder, status=1)
    return json_lines(done.stdout)


def test_each_call_is_a_case_and_the_autotuner_makes_none(results):
    assert [(r["impl"], r["timing"], r.get("verdict", r.get("reason"))) for r in results] == [
        ("tuned", "cupti-cold", "unchecked"),
        ("graph", "cupti-warm-graph", "unchecked"),
        ("huge", "cupti-cold", "memory"),
        ("in_place", "cupti-cold", "unchecked"),
        ("temporary", "cupti-cold", "unchecked"),
        ("backward", "cupti-cold", "unchecked"),
        ("cpu", "cupti-cold", "unsupported"),
        ("nan", "cupti-cold", "nonfinite"),
        ("timer", "cupti-warm", "unchecked"),
    ]
    assert (results[0]["operator"], results[0]["params"]) == ("bench.sweep", {"n": 1 << 20})
    assert [kernel["name"] for kernel in results[0]["kernels"]] == ["double_kernel"]


def test_peak_memory_is_what_a_call_allocates(results):
    peaks = {result["impl"]: result.get("peak_memory_bytes") for result in results}
    expected = {"tuned": 4 * MIB, "in_place": 0, "temporary": 8 * MIB, "backward": 8 * MIB}
    assert {impl: peaks[impl] for impl in expected} == expected


def test_a_python_impl_has_a_peak_memory_too():
    with Runner("cuda", [ROOT / "tests/support/python/gpu_kernels.py"]) as runner:
        assert runner.result("add", "triton")["peak_memory_bytes"] == 0
