"""Work that CUPTI does not report, calls that the CPU limits, and settings that outlast a case."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.command import PATIENCE_S
from support.runner import Runner, flags

WORK_NS = 200_000
BY_EVENTS = """
import ctypes, sys
time = ctypes.CDLL(sys.argv[1]).time_by_events
time.restype = ctypes.c_double
print(time(sys.argv[2].encode()))
"""


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "launch_kinds.so"
    options = ["-std=c++20", "-arch=native", "-rdc=true", "-shared", "-Xcompiler", "-fPIC"]
    source = Path(__file__).with_name("launch_kinds.cu")
    subprocess.run(
        ["nvcc", *options, f"-I{ROOT}/kernels/include", source, "-lcudadevrt", "-o", library],
        check=True,
    )
    return library


def outcomes(plugin, *kinds, graph=False, **settings):
    with Runner("cuda", [plugin]) as runner:
        return [
            runner.outcome("launches", "cuda", {"kind": kind}, graph=graph, **settings)
            for kind in kinds
        ]


def measure(plugin, kind, graph=False, **settings):
    return outcomes(plugin, kind, graph=graph, **settings)[0]["result"]


@pytest.mark.parametrize(
    ("kind", "graph"),
    [
        ("plain", False),
        ("plain", True),
        ("child_kernel", False),
        ("child_kernel", True),
        ("tail_kernel", False),
        ("while_graph", False),
        ("device_graph", False),
        ("named_like_markers", False),
        ("named_like_markers", True),
        ("tracing_off", False),
    ],
)
def test_each_kind_of_launch_reads_as_it_does_by_events(plugin, kind, graph):
    command = [sys.executable, "-c", BY_EVENTS, plugin, kind]
    by_events = float(subprocess.check_output(command, timeout=PATIENCE_S))
    result = measure(plugin, kind, graph, cache="warm")  # as the events find it
    assert by_events >= WORK_NS
    assert result["median_ns"] == pytest.approx(by_events, rel=0.05)
    assert ("untraced_work" in flags(result)) == (kind != "plain")


def test_a_call_that_waits_for_the_gpu_neither_hides_work_nor_counts_as_cpu_bound(plugin):
    traced, hidden = measure(plugin, "plain_and_wait"), measure(plugin, "child_kernel_and_wait")
    assert traced["median_ns"] == pytest.approx(WORK_NS, rel=0.01)
    assert not flags(traced)
    assert hidden["median_ns"] >= WORK_NS
    assert "untraced_work" in flags(hidden)


def test_what_the_cpu_does_before_such_a_calls_first_launch_is_left_out(plugin):
    slow, hidden = measure(plugin, "prepares_and_waits"), measure(plugin, "hides_and_waits")
    assert slow["median_ns"] == pytest.approx(WORK_NS, rel=0.01)
    assert "untraced_work" not in flags(slow)
    assert hidden["median_ns"] >= WORK_NS
    assert "untraced_work" in flags(hidden)


def test_a_kernel_that_launches_kernels_is_timed_without_a_graph(plugin):
    result = measure(plugin, "child_kernel", graph=True)
    assert result["timing"] == "cupti-cold"
    assert "graph_fallback" in flags(result)


def test_kernels_that_vary_give_a_figure(plugin):
    result = measure(plugin, "varying")
    assert result["median_ns"] == pytest.approx(WORK_NS, rel=0.05)
    assert flags(result) - {"unconverged"} == {"varying_kernels"}


def test_the_gpus_time_does_not_depend_on_how_slowly_the_cpu_queues_the_work(plugin):
    quick, slow = (one["result"] for one in outcomes(plugin, "quick_caller", "slow_caller"))
    assert 30e6 < slow["host_ci_low_ns"] <= slow["host_ns"] <= slow["host_ci_high_ns"]
    assert slow["median_ns"] == pytest.approx(quick["median_ns"], rel=0.05)
    assert "cpu_bound" in flags(slow)


def test_a_call_that_overflows_the_launch_queue_is_timed_at_the_cpus_pace(plugin):
    result = measure(plugin, "overflows_the_queue")
    assert result["median_ns"] == pytest.approx(result["host_ns"], rel=0.05)
    assert "cpu_bound" in flags(result)


@pytest.mark.parametrize("kind", ["raises_a_limit", "sets_the_stream"])
def test_a_setting_that_outlasts_its_case_asks_for_a_fresh_process(plugin, kind):
    harmless, lasting = outcomes(plugin, "plain", kind)
    assert lasting["result"]["status"] == "measured"
    assert ("restart" in harmless, "restart" in lasting) == (False, True)
