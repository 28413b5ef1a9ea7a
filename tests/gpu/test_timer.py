"""The CUPTI timer and the checker on a real GPU."""

import pytest

from support import json_lines, kbenchd
from support.runner import Runner, flags
from support.selftest import ON_A_GPU, check_corrections, faults_found

SIDE_STREAM_NS = 200_000


@pytest.fixture(scope="module")
def runner():
    with Runner("cuda") as opened:
        opened.calibrate()
        yield opened


def test_selftest_gives_every_planted_fault_its_verdict_and_then_passes_correct():
    results = json_lines(kbenchd("run", "selftest", "--json", status=1).stdout)
    assert faults_found(results) == ON_A_GPU
    check_corrections(results, work_ns=2e5)
    by_impl = {result["impl"]: result for result in results if result["operator"] == "faulty"}
    assert list(by_impl)[-1] == "correct"
    assert [result["impl"] for result in results if "leak" in flags(result)] == ["leak"]
    assert by_impl["correct"]["timing"] == "cupti-cold-graph"
    for impl in ("side_stream", "uncapturable"):
        assert by_impl[impl]["timing"] == "cupti-cold"
        assert "graph_fallback" in flags(by_impl[impl])
    assert by_impl["side_stream"]["median_ns"] >= SIDE_STREAM_NS
    assert len(by_impl["side_stream"]["kernels"]) == 2
    assert "unordered_streams" in flags(by_impl["side_stream"])
    assert by_impl["shared_memory"]["needed_bytes"] > by_impl["shared_memory"]["limit_bytes"] > 0


@pytest.mark.parametrize("graph", [True, False])
@pytest.mark.parametrize("cache", ["cold", "cold-dirty", "warm"])
def test_every_timing_method_sees_the_one_kernel_of_spin(runner, cache, graph):
    result = runner.result("spin", "simple", {"ns": 20_000}, cache=cache, graph=graph)
    (kernel,) = result["kernels"]
    assert result["timing"] == f"cupti-{cache}" + "-graph" * graph
    assert result["verdict"] == "pass"
    assert result["quantiles_ns"][0] >= 20_000 - result["tick_ns"]
    assert kernel["median_ns"] == result["busy_ns"] == result["median_ns"]
    assert kernel["name"].startswith("spin_watch_timer(")
    assert (kernel["grid"], kernel["block"]) == ([1, 1, 1], [1, 1, 1])
    assert kernel["registers"] > 0


def test_a_result_records_its_circumstances(runner):
    result = runner.result("faulty", "correct", {"n": 10**7})
    assert result["verdict"] == "pass"
    assert {"sm_clock_mhz", "memory_clock_mhz", "power_w", "temperature_c"} <= set(
        result["conditions"]
    )
    assert {"driver", "cuda", "cupti", "timer", "compiler"} <= set(result["software"])
    assert 0 < result["host_ci_low_ns"] <= result["host_ns"] <= result["host_ci_high_ns"]
    assert not flags(result) & {"cpu_bound", "untraced_work"}


@pytest.mark.parametrize("cache", ["cold", "cold-dirty", "warm"])
@pytest.mark.parametrize("mib", [1, 16, 32, 64, 1024])
def test_a_kernel_at_full_bandwidth_stays_under_the_limit_at_every_size(runner, cache, mib):
    result = runner.result("rewrite", "tuned", {"bytes": mib << 20}, cache=cache)
    assert (0.8 if mib == 1024 else 0) < result["share_of_limit"] <= 1.02
    assert "too_fast" not in flags(result)


def test_a_sustained_figure_takes_seconds_and_has_a_timing_of_its_own(runner):
    result = runner.result("spin", "simple", {"ns": 50_000}, pace="sustained")
    assert (result["timing"], result["verdict"]) == ("cupti-cold-graph-sustained", "pass")
    assert result["median_ns"] == pytest.approx(50_000, rel=0.03)
    assert result["sampling_ns"] > 7e9


def test_a_case_larger_than_the_gpu_is_skipped_and_the_next_one_runs(runner):
    skipped = runner.result("faulty", "correct", {"n": runner.device["total_bytes"]})
    assert skipped["reason"] == "memory"
    assert skipped["needed_bytes"] > skipped["free_bytes"] > 0
    assert runner.result("faulty", "correct")["verdict"] == "pass"


def test_free_memory_is_back_to_its_start_after_a_large_case(runner):
    def free_bytes():
        return runner.result("spin", "simple", min_free_bytes=2**50)["free_bytes"]

    before = free_bytes()
    assert "restart" not in runner.outcome("faulty", "correct", {"n": 10**8}, sample_time_s=0.01)
    assert before - free_bytes() < 32 << 20
