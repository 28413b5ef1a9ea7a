"""PyTorch and Triton under the CUPTI timer."""

import subprocess

import pytest

from support import ROOT, json_lines, write_json
from support.command import PATIENCE_S, environment
from support.planted import MEASURED, PACKAGE, PLANTED, SCRIPT, judgement, run_project
from support.runner import Runner, flags, torch_python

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
    command = [torch_python(), *args]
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
def test_a_function_that_spoils_a_capture_still_gets_a_figure(tmp_path, impl):
    benchmark = {"operator": "add", "impls": [impl]}
    (result,) = json_lines(run_project(tmp_path, KERNELS, [benchmark], "--json", status=0).stdout)
    print(result["timing"], result["median_ns"], result["flags"])
    assert result["verdict"] == "pass"
    assert (result["timing"] == "cupti-cold") == ("graph_fallback" in flags(result))
    assert impl == "recompiles" or "graph_fallback" in flags(result)


def test_the_manuals_triton_example_passes_in_30_lines(tmp_path):
    page = (ROOT / "docs/reference/python.md").read_text()
    example = page.split("```python\n")[1].split("```")[0]
    assert example.count("\n") <= 30
    with Runner("cuda", [write_json(tmp_path / "example.py", example)]) as own:
        assert own.result("add", "triton")["verdict"] == "pass"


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


def test_bench_takes_cupy_jax_and_fp4_and_reads_the_same_after_pytorchs_profiler():
    results = {result["impl"]: result for result in json_lines(python(FOLDER / "gpu_script.py"))}
    print({impl: result["median_ns"] for impl, result in results.items()})
    wrong = {impl for impl, result in results.items() if result["verdict"] != "pass"}
    assert wrong == {impl for impl in results if impl.endswith(("_wrong", "_stale"))}
    for impl in ("after_profiler", "after_profiler_again"):
        assert results[impl]["median_ns"] == pytest.approx(results["before"]["median_ns"], rel=0.02)
        assert len(results[impl]["kernels"]) == 1
        assert "untraced_work" not in flags(results[impl])


def test_triton_configs_with_dtypes_tuples_or_hooks_work_and_are_tuned_once(tmp_path):
    plugin, benchmarks = FOLDER / "gpu_autotuned.py", [{"operator": "copy"}]
    first, second = (
        json_lines(run_project(tmp_path, plugin, benchmarks, "--json", status=0).stdout)
        for _ in range(2)
    )
    assert [result["verdict"] for result in first + second] == ["pass"] * 10
    assert [result["config"].pop("tuned_here") for result in first] == [True] * 5
    assert [result["config"].pop("tuned_here") for result in second] == [False] * 5
    assert [result["config"] for result in first] == [result["config"] for result in second]
