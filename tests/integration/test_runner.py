"""The runner on the host, through its protocol."""

import random

import pytest

from support import json_lines, kbenchd
from support.runner import Runner, flags
from support.selftest import ON_ANY_DEVICE, check_corrections, faults_found

BRIEFLY = {"sample_time_s": 0.002}


@pytest.fixture
def runner():
    with Runner("host") as opened:
        yield opened


def test_selftest_gives_every_planted_fault_its_verdict_and_then_passes_correct():
    results = json_lines(kbenchd("run", "selftest", "--device", "host", "--json", status=1).stdout)
    assert faults_found(results) == ON_ANY_DEVICE
    check_corrections(results, work_ns=2e6)
    planted = [result for result in results if result["operator"] == "faulty"]
    assert planted[-1]["impl"] == "correct"
    assert [result["impl"] for result in results if "leak" in flags(result)] == ["leak"]
    for result in results:
        assert ("median_ns" in result) == (result["status"] == "measured")


def test_spin_is_never_read_shorter_than_it_waits(runner):
    result = runner.result("spin", "simple", {"ns": 50_000}, **BRIEFLY)
    quantiles = result["quantiles_ns"]
    assert (result["verdict"], result["timing"]) == ("pass", "wall")
    assert len(quantiles) == 21
    assert quantiles == sorted(quantiles)
    assert 50_000 <= quantiles[0] <= result["ci_low_ns"] <= result["median_ns"]
    assert result["median_ns"] <= result["ci_high_ns"] <= quantiles[-1]


def test_a_mismatch_names_the_element_and_keeps_its_errors(runner):
    result = runner.result("faulty", "wrong", {"n": 9001}, **BRIEFLY)
    y, total = result["accuracy"]["outputs"]
    assert "y[4500]" in result["message"]
    assert (y["verdict"], total["verdict"]) == ("mismatch", "pass")
    assert y["worst"]["index"] == [4500]
    assert y["worst"]["got"] - y["worst"]["expected"] == pytest.approx(0.01, rel=1e-3)
    assert y["max_abs_error"] == pytest.approx(0.01, rel=1e-3)
    assert result["accuracy"]["tolerance_used"] == y["tolerance_used"] > 1
    assert result["accuracy"]["checked_share"] == 1
    assert result["median_ns"] > 0


def test_a_cached_answer_is_caught_on_fresh_inputs(runner):
    assert "fresh inputs" in runner.result("faulty", "cached", **BRIEFLY)["message"]


@pytest.mark.parametrize(
    ("tolerance", "verdict"),
    [
        ({"*": {"atol": 0.02}}, "pass"),
        ({"*": {"atol": 0.005}}, "mismatch"),
        ({"y": {"atol": 0.02}}, "pass"),
        ({"total": {"atol": 0.02}}, "mismatch"),
        ({"*": {"atol": 0.02}, "y": {"norm": 1e-6}}, "mismatch"),
        ({"*": {"norm": 1e-3}}, "pass"),
    ],
)
def test_a_tolerance_applies_to_all_outputs_or_to_one(runner, tolerance, verdict):
    assert runner.result("faulty", "wrong", tolerance=tolerance, **BRIEFLY)["verdict"] == verdict


def test_a_tolerance_for_an_input_is_refused(runner):
    result = runner.result("faulty", "correct", tolerance={"x": {"atol": 1}})
    assert (result["status"], '"x", which is an input' in result["message"]) == ("error", True)


def test_no_tolerance_lets_nan_pass(runner):
    result = runner.result("faulty", "nan", tolerance={"*": {"atol": 1e300}}, **BRIEFLY)
    assert result["verdict"] == "nonfinite"


def test_a_tolerance_that_zeros_would_mostly_meet_is_flagged(runner):
    wide = {"*": {"rtol": 0.5, "atol": 2.0}}
    assert "loose_tolerance" in flags(runner.result("faulty", "correct", tolerance=wide, **BRIEFLY))
    assert "loose_tolerance" not in flags(runner.result("faulty", "correct", **BRIEFLY))
    wide["*"]["norm"] = 0.01
    result = runner.result("faulty", "correct", tolerance=wide, **BRIEFLY)
    assert "loose_tolerance" not in flags(result)


def test_faults_are_found_at_any_size():
    rng = random.Random(3)
    for impl in ("unwritten", "overrun", "underrun", "gap", "clobber", "nan", "racy", "correct"):
        for n in (2, 4096, 4097, rng.randrange(3, 20_000)):
            with Runner("host") as runner:
                result = runner.result("faulty", impl, {"n": n}, sample_time_s=1e-4)
            assert result["verdict"] == ON_ANY_DEVICE[impl], (impl, n)


def test_a_case_past_the_memory_limit_is_skipped_with_both_numbers():
    with Runner("host", memory_limit_bytes=10**7) as runner:
        huge = runner.outcome("faulty", "correct", {"n": 10**15})
        ruled = runner.result("spin", "simple", min_free_bytes=10**8)
        after = runner.result("faulty", "correct", **BRIEFLY)
    assert "restart" not in huge
    assert (huge["result"]["reason"], huge["result"]["free_bytes"]) == ("memory", 10**7)
    assert huge["result"]["needed_bytes"] > 8 * 10**15
    assert (ruled["needed_bytes"], ruled["free_bytes"]) == (10**8, 10**7)
    assert after["verdict"] == "pass"


def test_a_failed_allocation_asks_for_a_fresh_process(runner):
    outcome = runner.outcome("faulty", "greedy")
    assert (outcome["retry"], outcome["result"]["reason"]) == ("same", "memory")


def test_a_leak_asks_for_a_fresh_process_and_a_large_honest_case_does_not(runner):
    assert "restart" not in runner.outcome("faulty", "correct", {"n": 2 * 10**6}, **BRIEFLY)
    assert runner.outcome("faulty", "leak", **BRIEFLY)["restart"]


def test_throughput_follows_from_the_counts_and_the_host_has_no_limit(runner):
    runner.calibrate()
    result = runner.result("faulty", "correct", {"n": 1000}, **BRIEFLY)
    assert result["bytes"] == 16_000
    assert result["tb_per_s"] == pytest.approx(16_000 / result["median_ns"] / 1e3)
    assert not {"share_of_limit", "bound", "limits"} & set(result)


@pytest.mark.parametrize("impl", ["correct", "wrong", "unwritten", "gap", "clobber"])
def test_a_sanitizers_runner_checks_one_launch_and_times_none(impl):
    with Runner("host", use="sanitizing") as runner:
        runner.expect("prepare", operator="faulty", impl=impl)
        assert "has no timer" in runner.ask("measure")["error"]
        result = runner.expect("check")["result"]
    assert (result["verdict"], "median_ns" in result) == (ON_ANY_DEVICE[impl], False)


def test_requests_out_of_turn_or_of_another_version_are_refused():
    with Runner(None) as runner:
        assert "out of order" in runner.ask("measure")["error"]
        assert "speaks protocol 1, not 99" in runner.ask("hello", protocol=99)["error"]
        assert "unknown request" in runner.ask("dance")["error"]
        assert runner.ask("hello", protocol=1)["protocol"] == 1


def test_the_runner_exits_at_the_end_of_input(runner):
    runner.process.stdin.close()
    runner.process.stdin = None
    assert runner.process.wait(60) == 0


def test_a_hung_runner_exits_when_nobody_reads_its_replies(runner):
    runner.expect("prepare", operator="faulty", impl="hang")
    runner.send("measure")
    runner.process.stdout.close()
    runner.process.stdout = None
    assert runner.process.wait(60) != 0
