"""PyTorch and Triton under the CUPTI timer."""

import json
import subprocess
import sys

import pytest

from support import ROOT, json_lines
from support.command import PATIENCE_S, environment
from support.planted import MEASURED, PACKAGE, PLANTED, SCRIPT, judgement
from support.runner import Runner, flags

FOLDER = ROOT / "tests/support/python"
KERNELS = FOLDER / "gpu_kernels.py"

# The same kernel after the same flush, as PyTorch's profiler reads it.
PROFILE = """
import statistics, torch
from gpu_kernels import add_triton
n = 1 << 24
x, y, out = (torch.randn(n, device="cuda") for _ in range(3))
flush = torch.zeros(64 << 20, device="cuda")
add_triton(x, y, out, n)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    for _ in range(100):
        flush.sum()
        add_triton(x, y, out, n)
    torch.cuda.synchronize()
print(1e3 * statistics.median(e.device_time for e in profile.events() if e.name == "add_kernel"))
"""


def python(*args, **env):
    env = environment({"PYTHONPATH": f"{PACKAGE}:{FOLDER}", **env})
    command = [sys.executable, *args]
    return subprocess.check_output(command, text=True, env=env, timeout=PATIENCE_S)


@pytest.fixture(scope="module")
def runner():
    with Runner("cuda", [PLANTED, KERNELS]) as opened:
        yield opened


@pytest.mark.parametrize("graph", [True, False])
def test_python_impls_get_their_verdicts_and_leave_no_memory_behind(runner, graph):
    outcomes = {
        impl: runner.outcome("axpy", impl, {"n": 1 << 24}, graph=graph) for impl in MEASURED
    }
    assert {impl: judgement(outcome["result"]) for impl, outcome in outcomes.items()} == MEASURED
    assert not any("leak" in flags(outcome["result"]) for outcome in outcomes.values())
    assert not any(outcome.get("restart") for outcome in outcomes.values())
    result = outcomes["destroys"]["result"]
    assert result["timing"] == "cupti-cold" + "-graph" * graph
    assert [kernel["kind"] for kernel in result["kernels"]] == ["kernel", "kernel"]


def test_a_wrong_triton_kernel_is_caught(runner):
    assert runner.result("add", "wrong")["verdict"] == "mismatch"
    assert runner.result("add", "overrun")["verdict"] == "out_of_bounds"


def test_the_tuned_configuration_and_the_versions_are_recorded(runner):
    result = runner.result("add", "autotuned")
    assert result["verdict"] == "pass"
    (kernel,) = result["kernels"]
    assert result["config"]["add_kernel"]["BLOCK"] * kernel["grid"][0] == 1 << 24
    assert {"python", "torch", "triton"} <= set(result["software"])


def test_a_triton_kernel_reads_within_2_percent_of_pytorchs_profiler(runner):
    result = runner.result("add", "triton")
    profiled_ns = float(python("-c", PROFILE))
    print(f"kbenchd {result['median_ns']} ns, torch.profiler {profiled_ns} ns")
    assert result["verdict"] == "pass"
    assert result["median_ns"] == pytest.approx(profiled_ns, rel=0.02)


@pytest.mark.parametrize("impl", ["recompiles", "synchronises"])
def test_a_function_that_spoils_a_capture_still_gets_a_figure(impl):
    with Runner("cuda", [KERNELS]) as first:
        outcome = first.outcome("add", impl)
    print(json.dumps(outcome)[:300])
    if outcome.get("retry") == "no_graph":
        with Runner("cuda", [KERNELS]) as fresh:
            outcome = fresh.outcome("add", impl, graph=False)
    assert outcome["result"]["verdict"] == "pass"


def test_bench_works_on_a_scripts_own_tensors(tmp_path):
    path = tmp_path / "results.jsonl"
    python(FOLDER / "script.py", "cuda", KBENCH_RESULTS=path)
    results = {result["impl"]: result for result in json_lines(path.read_text())}
    assert {impl: r.get("verdict") or r["reason"] for impl, r in results.items()} == SCRIPT
    assert results["graph"]["timing"] == "cupti-cold-graph"
    assert len(results["in_place"]["kernels"]) == 1


def test_torch_compile_is_captured_and_its_configuration_recorded(runner):
    result = runner.result("add", "inductor")
    assert (result["verdict"], result["timing"]) == ("pass", "cupti-cold-graph")
    assert list(result["config"]) == [kernel["name"] for kernel in result["kernels"]]
