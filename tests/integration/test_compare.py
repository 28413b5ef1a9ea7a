import csv
import io
import json
import random

import pytest

from support import kbenchd, write_json
from support.nights import alerts, commit, history, lines, load, result

GOOD = {"ns": 1000}
WRONG = {"ns": 100, "verdict": "mismatch"}
CRASH = {"ns": None, "status": "error", "reason": "crash"}
SKIP = {"ns": None, "status": "skipped", "reason": "memory"}
CANCELLED = {"ns": None, "status": "skipped", "reason": "cancelled"}
EXIT = {"pass": 0, "fail": 1, "inconclusive": 3}


@pytest.fixture
def files(tmp_path):
    def compare(base, head, *options):
        for name, results in ("base", base), ("head", head):
            (tmp_path / f"{name}.jsonl").write_text(lines(results))
        done = kbenchd("compare", tmp_path / "base.jsonl", tmp_path / "head.jsonl", *options)
        if "--format" in options:
            return done.stdout
        return done

    return compare


@pytest.fixture
def report(files):
    def compare(base, head, *options):
        done = files(base, head, "--json", *options)
        found = json.loads(done.stdout or pytest.fail(done.stderr))
        assert done.returncode == EXIT[found["gate"]]
        return found

    return compare


def changes(found):
    return {item["params"]["n"]: item["change"] for item in found["items"]}


def tight(night, n, ns, **more):
    return result(night, n, ns, ci_low_ns=ns * 0.9995, ci_high_ns=ns * 1.0005, **more)


@pytest.mark.parametrize(
    ("base", "head", "change", "gate"),
    [
        (GOOD, GOOD, "unchanged", "pass"),
        (GOOD, {"ns": 1200}, "regressed", "fail"),
        (GOOD, {"ns": 800}, "improved", "pass"),
        (GOOD, WRONG, "broken", "fail"),
        (GOOD, CRASH, "broken", "fail"),
        (GOOD, SKIP, "missing", "inconclusive"),
        (GOOD, None, "missing", "inconclusive"),
        (WRONG, GOOD, "fixed", "pass"),
        (CRASH, WRONG, "unchanged", "inconclusive"),
        (WRONG, WRONG, "unchanged", "inconclusive"),
        (CANCELLED, GOOD, "new", "inconclusive"),
        (CRASH, SKIP, "unchanged", "pass"),
        (WRONG, None, "unchanged", "pass"),
        (SKIP, GOOD, "new", "pass"),
        (None, GOOD, "new", "pass"),
        (SKIP, CRASH, "broken", "fail"),
        (None, WRONG, "broken", "fail"),
        (SKIP, SKIP, "unchanged", "pass"),
        (None, SKIP, "unchanged", "pass"),
    ],
)
def test_each_pair_of_outcomes_gives_its_change_and_gate(report, base, head, change, gate):
    sides = [[result(0, 1, 500)] + ([result(0, 2, **it)] if it else []) for it in (base, head)]
    found = report(*sides)
    assert (changes(found), found["gate"]) == ({1: "unchanged", 2: change}, gate)


def test_without_a_case_that_is_good_on_both_sides_the_gate_is_inconclusive(report):
    found = report([result(0, 1, **SKIP)], [result(1, 1, 10)])
    assert (found["gate"], found["geomean_ratio"]) == ("inconclusive", None)


def test_the_geomean_covers_only_cases_good_on_both_sides_and_counts_them(report):
    base = [result(0, n, 10.0**n) for n in range(1, 6)]
    head = [result(1, 1, 10), result(1, 2, 100), result(1, 3, **WRONG), result(1, 4, **CRASH)]
    found = report(base, head)
    assert (found["geomean_ratio"], found["geomean_cases"]) == (1, 2)
    assert found["counts"]["improved"] == 0
    assert [item["ratio"] for item in found["items"]] == [None, None, None, 1, 1]


def test_a_small_shape_that_got_slower_is_not_hidden_by_the_rest(report):
    base = [result(0, n, 1e6) for n in range(50)] + [result(0, 99, 4000)]
    head = [result(1, n, 0.96e6) for n in range(50)] + [result(1, 99, 20000)]
    found = report(base, head)
    assert found["geomean_ratio"] < 1
    assert (found["gate"], found["items"][0]["params"]) == ("fail", {"n": 99})


def test_cases_pair_by_params_whatever_their_order_or_spelling(report):
    base = [result(0, 0, 100.0 * n, params={"n": n, "k": 16}) for n in range(1, 30)]
    head = [result(1, 0, 100.0 * n, params={"k": 16.0, "n": n}) for n in range(2, 30)]
    random.Random(1).shuffle(head)
    assert changes(report(base, head)) == {1: "missing"} | dict.fromkeys(range(2, 30), "unchanged")


@pytest.mark.parametrize(
    ("make", "more", "by", "change"),
    [
        (result, {}, 1.04, "unchanged"),
        (result, {}, 1.06, "regressed"),
        (tight, {}, 1.012, "unchanged"),
        (tight, {}, 1.03, "regressed"),
        (tight, {"timing": "wall"}, 1.03, "unchanged"),
        (tight, {"min_change": 0.1}, 1.08, "unchanged"),
        (tight, {"tick_ns": 32}, 1.063, "unchanged"),
        (tight, {"tick_ns": 32}, 1.064, "regressed"),
    ],
)
def test_a_change_must_exceed_noise_the_least_change_and_two_ticks(report, make, more, by, change):
    assert changes(report([make(0, 1, 1000, **more)], [make(1, 1, 1000 * by, **more)])) == {
        1: change
    }


def test_a_slowdown_within_a_wide_interval_is_inconclusive(report):
    head = result(1, 1, 1100, ci_low_ns=950, ci_high_ns=1250)
    found = report([tight(0, 1, 1000)], [head])
    assert (changes(found), found["gate"]) == ({1: "unchanged"}, "inconclusive")


def test_no_interval_is_wide_enough_to_excuse_a_slowdown_far_beyond_it(report):
    base = result(0, 1, 1270, ci_low_ns=1220, ci_high_ns=5170)
    head = result(1, 1, 49800, ci_low_ns=34400, ci_high_ns=63300)
    assert changes(report([base], [head])) == {1: "regressed"}
    assert changes(report([head], [base])) == {1: "improved"}


def test_thousands_of_cases_with_ordinary_noise_still_pass(report):
    draw = random.Random(4)
    base, head = ([tight(0, n, 1e4 * draw.gauss(1, 0.005)) for n in range(3000)] for _ in "bh")
    found = report(base, head)
    assert sum(item["ratio"] > 1.02 for item in found["items"]) > 3
    assert found["gate"] == "pass"


def test_a_metric_knows_its_direction_and_units_are_normalised(report):
    def rate(n, value):
        return result(0, n, None, metric="throughput", value=value, unit="GB/s", better="higher")

    found = report([rate(1, 100), rate(2, 100)], [rate(1, 200), rate(2, 80)])
    assert changes(found) == {1: "improved", 2: "regressed"}
    assert found["geomean_ratio"] == pytest.approx((0.5 * 1.25) ** 0.5)
    in_ms, in_us = (result(0, 1, None, value=v, unit=u) for v, u in [(2, "ms"), (2000, "us")])
    assert report([in_ms], [in_us])["items"][0]["ratio"] == 1


def test_different_timing_methods_are_said_to_differ_and_are_inconclusive(report):
    base = [result(0, 1, 1000), result(0, 2, 1000, timing="cuda-events")]
    found = report(base, [result(1, 1, 1000), result(1, 2, 5000)])
    assert found["gate"] == "inconclusive"
    assert "different timing methods" in found["reasons"][0]
    assert found["items"][0]["differences"] == [
        {"what": "timing", "base": "cuda-events", "head": "cupti-cold-graph"}
    ]


def test_a_throttled_slowdown_is_no_regression_and_no_pass(report):
    flags = [{"code": "throttled", "message": "too hot"}]
    found = report([result(0, 1, 1000)], [result(1, 1, 1300, flags=flags)])
    assert (found["gate"], found["items"][0]["throttled"]) == ("inconclusive", True)
    capped = result(1, 1, 1300, conditions={"throttle_reasons": ["power_cap"]})
    assert report([result(0, 1, 1000)], [capped])["gate"] == "fail"


def test_a_power_cap_on_one_side_excuses_no_slowdown(report):
    capped = result(1, 1, 1130, conditions={"throttle_reasons": ["power_cap"]})
    assert report([result(0, 1, 1000)], [capped])["gate"] == "fail"


@pytest.mark.parametrize(
    ("base_ns", "head_ns", "width", "listed"),
    [
        (40e3, 60e3, 0.02, True),
        (40e3, 60e3, 0.3, False),
        (40e3, 42e3, 0.001, False),
        (2e3, 2.5e3, 0.001, False),
        (60e3, 40e3, 0.02, False),
    ],
)
def test_a_clear_rise_in_the_cpus_time_is_a_difference_and_no_unpaired_regression(
    report, service, base_ns, head_ns, width, listed
):
    def side(night, ns):
        interval = {"host_ci_low_ns": ns * (1 - width), "host_ci_high_ns": ns * (1 + width)}
        flags = [{"code": "cpu_bound", "message": "so it is"}]
        return [tight(night, 1, 1000, host_ns=ns, flags=flags, **interval)]

    base, head = side(0, base_ns), side(1, head_ns)
    load(service, base + head)
    for found in report(base, head), service.get("compare", base=commit(0), head=commit(1)):
        assert found["gate"] == "pass"
        rise = {"what": "host_ns", "base": base_ns, "head": head_ns}
        assert found["items"][0]["differences"] == [rise] * listed


@pytest.mark.parametrize(
    ("ns", "gate"), [(1005, "pass"), (800, "pass"), (1100, "inconclusive"), (9000, "inconclusive")]
)
def test_a_change_of_timer_neither_blames_the_head_nor_passes_a_slowdown(report, ns, gate):
    found = report([tight(0, 1, 1000)], [tight(1, 1, ns, software={"timer": "2"})])
    assert (found["gate"], changes(found)) == (gate, {1: "unchanged"})
    assert ("the timer changed" in found["items"][0].get("note", "")) == (ns != 1005)


@pytest.mark.parametrize(
    ("tolerance", "gate"),
    [
        ({"rtol": 0.2, "norm": 0.1}, "inconclusive"),
        ({"rtol": 0.1}, "inconclusive"),
        ({"rtol": 0.1, "atol": 1, "norm": 0.1}, "inconclusive"),
        ({"rtol": 0.01, "norm": 0.1}, "pass"),
    ],
)
def test_a_loosened_tolerance_is_inconclusive(report, tolerance, gate):
    base, head = (
        [result(0, 1, 1000, accuracy={"outputs": [{"name": "y", "tolerance": each}]})]
        for each in ({"rtol": 0.1, "norm": 0.1}, tolerance)
    )
    assert report(base, head)["gate"] == gate


def test_a_head_that_checks_fewer_outputs_is_inconclusive(report):
    def side(*names):
        outputs = [{"name": name, "tolerance": {"norm": 0.1}} for name in names]
        return [result(0, 1, 1000, accuracy={"outputs": outputs})]

    assert report(side("y", "state"), side("y"))["gate"] == "inconclusive"
    assert report(side("y"), side("y", "state"))["gate"] == "pass"


@pytest.mark.parametrize("excuse", [{"min_change": 0.9}, {"tick_ns": 1000}])
def test_a_head_cannot_raise_its_own_threshold(report, excuse):
    assert report([tight(0, 1, 1000)], [tight(1, 1, 1500, **excuse)])["gate"] == "fail"
    assert report([tight(0, 1, 1000, **excuse)], [tight(1, 1, 1500)])["gate"] == "fail"


@pytest.mark.parametrize("code", ["untimed_setup", "partial_outputs", "own_tolerance", "too_fast"])
def test_a_head_that_gains_a_suspect_flag_is_inconclusive_and_never_improved(report, code):
    flags = [{"code": code, "message": "so it is"}]
    found = report([tight(0, 1, 1000)], [tight(1, 1, 100, flags=flags)])
    assert (found["gate"], changes(found)) == ("inconclusive", {1: "unchanged"})
    assert code in found["items"][0]["note"]
    assert report([tight(0, 1, 1000)], [tight(1, 1, 2000, flags=flags)])["gate"] == "fail"
    both = report([tight(0, 1, 1000, flags=flags)], [tight(1, 1, 100, flags=flags)])
    assert (both["gate"], changes(both)) == ("pass", {1: "improved"})


def test_a_throttled_base_cannot_vouch_for_the_head(report):
    base = result(0, 1, 1300, flags=[{"code": "throttled", "message": "too hot"}])
    assert report([base], [result(1, 1, 1300)])["gate"] == "inconclusive"
    assert report([base], [result(1, 1, 2000)])["gate"] == "fail"


def test_a_new_case_that_matches_a_lost_one_may_have_been_renamed(report):
    base = [result(0, 1, 1000), result(0, 2, 1000), result(0, 3, 1000)]
    head = [result(1, 1, 1000), result(1, 2, 3000, operator="matmul"), result(1, 4, 10)]
    notes = {(i["change"], i["params"]["n"]): i.get("note") for i in report(base, head)["items"]}
    hint = "it may have been renamed from gemm (1.00 µs) to matmul (3.00 µs)"
    assert {case for case, note in notes.items() if note == hint} == {("new", 2), ("missing", 2)}


@pytest.mark.parametrize(("before", "after", "noted"), [(0.005, 0.9, True), (0.01, 0.4, False)])
def test_a_case_that_nears_its_tolerance_passes_with_a_note(report, before, after, noted):
    base, head = ([result(0, 1, 10, accuracy={"tolerance_used": it})] for it in (before, after))
    found = report(base, head)
    assert (found["gate"], bool(found["notes"])) == ("pass", noted)
    assert ("90% of its tolerance, up from 0.5%" in found["items"][0].get("note", "")) == noted


@pytest.mark.parametrize("first", [{"median_ns": 3000}, {"verdict": "mismatch"}])
def test_the_worst_gpu_of_a_model_counts(report, service, first):
    base, head = (
        [result(night, 1, ns, device_id=gpu) for gpu, ns in [("gpu0", 1000), ("gpu1", 4000)]]
        for night in (0, 1)
    )
    assert report(base, head)["gate"] == "pass"
    head[0] |= first
    load(service, base + head)
    for found in report(base, head), service.get("compare", base=commit(0), head=commit(1)):
        assert (found["gate"], found["total"]) == ("fail", 1)


def test_a_rate_of_zero_is_judged_no_more_kindly_than_a_low_one(report):
    def at(value):
        bounds = {"value": value, "ci_low": max(value - 0.1, 0), "ci_high": value + 0.1}
        return [result(0, 1, None, metric="rate", unit="TFLOP/s", better="higher", **bounds)]

    assert [report(at(5), at(value))["gate"] for value in (1, 0)] == ["fail", "fail"]


@pytest.mark.parametrize("verdict", ["pass", "mismatch"])
def test_a_head_that_no_longer_gives_a_verdict_is_inconclusive(report, verdict):
    base = [result(0, 1, 500), result(0, 2, 1000, verdict=verdict)]
    head = [result(1, 1, 500), result(1, 2, 100, verdict="unchecked")]
    assert report(base, head)["gate"] == "inconclusive"


def test_a_head_that_no_longer_checks_its_answers_is_inconclusive(report):
    checked = [result(0, 1, 1000, accuracy={"outputs": [{"name": "y", "tolerance": {"norm": 1}}]})]
    unchecked = [result(0, 1, 100, verdict="unchecked")]
    found = report(checked, unchecked)
    assert (found["gate"], found["items"][0]["tolerance_loosened"]) == ("inconclusive", True)
    assert report(unchecked, unchecked)["gate"] == "pass"


def test_a_case_lists_what_else_differs_in_files_and_on_a_service(report, service):
    def side(night, ns, registers, driver, clock, tile):
        kernels = [{"name": "k", "registers": registers, "grid": [1, 1, 1], "median_ns": ns}]
        software = {"driver": driver, "kbenchd": commit(night), "torch": "2.11"}
        conditions = {"sm_clock_mhz": clock, "temperature_c": ns}
        more = {"kernels": kernels, "software": software, "conditions": conditions}
        return [result(night, 1, ns, config={"tile": tile}, device_id=f"gpu{night}", **more)]

    base, head = side(0, 1000, 64, "570", 1980, 64), side(1, 2000, 96, "580", 1410, 128)
    load(service, base + head)
    for found in report(base, head), service.get("compare", base=commit(0), head=commit(1)):
        assert {d["what"]: (d["base"], d["head"]) for d in found["items"][0]["differences"]} == {
            "registers": (64, 96),
            "driver": ("570", "580"),
            "sm_clock_mhz": (1980, 1410),
            "config.tile": (64, 128),
            "device_id": ("gpu0", "gpu1"),
        }


def test_a_case_that_moved_with_its_baseline_blames_the_environment(report):
    def side(*times):
        return [
            result(0, n, ns, impl=impl, baseline="cublas")
            for (n, impl), ns in zip(
                [(1, "tuned"), (1, "cublas"), (2, "tuned"), (2, "cublas")], times, strict=True
            )
        ]

    found = report(side(100, 200, 100, 200), side(120, 242, 120, 200))
    causes = {i["params"]["n"]: i.get("cause") for i in found["items"] if i["impl"] == "tuned"}
    assert causes == {1: "environment", 2: None}


def test_markdown_is_worst_first_cut_to_fit_and_keeps_names_as_text(files):
    name = "a|b`<img src=x> @someone [x](y)"
    base = [result(0, n, 4000) for n in range(500)] + [result(0, 0, 4000, impl=name)]
    head = [result(1, n, 5000 + n) for n in range(500)] + [
        result(1, 0, **CRASH, impl=name, message="one\n# two")
    ]
    text = files(base, head, "--format", "markdown", "--max-bytes", "5000")
    rows = [line for line in text.splitlines() if line.startswith("| **")]
    assert 4000 < len(text.encode()) <= 5000
    assert "`gemm/a\\|b'<img src=x> @someone [x](y) n=0`" in rows[0]
    assert "`one # two`" in rows[0]
    assert "n=499" in rows[1]
    assert "4.00 µs" in rows[1]
    assert f"{501 - len(rows)} more did not fit" in text


def test_csv_has_every_case_and_no_formula(files):
    sides = [result(0, 1, 10, impl="=1+1"), result(0, 2, **SKIP)]
    rows = list(csv.DictReader(io.StringIO(files(sides, sides, "--format", "csv"))))
    assert [(row["impl"], row["head.value"]) for row in rows] == [("'=1+1", "10"), ("tuned", "")]


@pytest.mark.parametrize(
    "options", [["--min-change", "2"], ["--max-bytes", "9000"], ["--project", "x"], ["--nope"]]
)
def test_an_option_that_would_do_nothing_is_refused(files, options):
    done = files([result(0, 1, 10)], [result(0, 1, 10)], *options)
    assert (done.returncode, options[0].lstrip("-") in done.stderr) == (2, True)


def test_a_mistyped_file_is_named():
    assert "nope.jsonl" in kbenchd("compare", "nope.jsonl", "other.jsonl", status=2).stderr


def test_history_sets_each_case_its_own_threshold(service):
    quiet = history(range(30), [1], lambda *_: 1, noise=0.001)
    noisy = history(range(30), [2], lambda *_: 1, noise=0.04)
    branch = [result(40, 1, 10200, branch="pr"), result(40, 2, 10800, branch="pr")]
    load(service, [*quiet, *noisy, result(30, 1, 1e4), result(30, 2, 1e4), *branch])
    found = service.get("compare", base="c0030", head="c0040")
    assert changes(found) == {1: "regressed", 2: "unchanged"}
    assert {item["noise_from"] for item in found["items"]} == {"history"}
    for min_change, gate in ("3%", "inconclusive"), ("9%", "pass"):
        found = service.get("compare", base="c0030", head="c0040", min_change=min_change)
        assert found["gate"] == gate
    assert "regressed" in service.client("compare", "c0030", "c0040", status=1).stdout


def test_a_large_move_that_noise_could_hide_is_not_passed_over_in_silence(report, files):
    base = [result(0, n, 1000, ci_low_ns=500, ci_high_ns=4000) for n in (1, 2)]
    head = [result(1, n, ns, ci_low_ns=900, ci_high_ns=9000) for n, ns in [(1, 8000), (2, 1030)]]
    found = report(base, head)
    assert changes(found) == {1: "unchanged", 2: "unchanged"}
    assert [item.get("noisy") for item in found["items"]] == [True, None]
    assert "too noisy to tell" in files(base, head, "--format", "markdown")


def test_a_change_between_two_runs_of_one_commit_is_put_down_to_the_machine(service):
    runs = load(service, [result(0, 1, 1000), result(1, 1, 2000, commit=commit(0))])
    (note,) = service.get("compare", base_run=runs[0], head_run=runs[1])["notes"]
    assert "one commit" in note
    (other,) = load(service, [result(2, 1, 2000)])
    assert service.get("compare", base_run=runs[0], head_run=other)["notes"] == []


def test_for_a_commit_the_newest_result_counts_whenever_it_arrived(service):
    load(service, [result(0, 1, 1000), result(5, 1, 1000, commit="head")])
    load(service, [result(3, 1, 9000, commit="head"), result(3, 2, 50, commit="head")])
    assert changes(service.get("compare", base=commit(0), head="head")) == {
        1: "unchanged",
        2: "new",
    }


def test_a_cancelled_run_does_not_hide_what_was_measured_at_its_commit(service):
    cancelled = result(2, 1, None, commit=commit(1), status="skipped", reason="cancelled")
    load(service, [result(0, 1, 1000), result(1, 1, 2000), cancelled])
    assert changes(service.get("compare", base=commit(0), head=commit(1))) == {1: "regressed"}


def test_a_reply_pages_and_filters_worst_first_with_the_whole_gate(service):
    base, head = load(service, history(range(2), range(30), lambda night, n: 1 + night * n / 10))
    runs = {"base_run": base, "head_run": head}
    paged = service.items("compare", limit=7, **runs)
    assert paged == service.get("compare", **runs)["items"]
    assert [item["params"]["n"] for item in paged] == list(range(29, -1, -1))
    calm = service.get("compare", change="unchanged,new", **runs)
    assert (calm["gate"], calm["total"], calm["counts"]["regressed"]) == ("fail", 1, 29)
    assert changes(service.get("compare", q="n=7", **runs)) == {7: "regressed"}
    path = f"compare?base_run={base}&head_run={head}"
    text = service.request("GET", path + "&format=markdown&link=https://ci.example/a)b").text
    assert text.endswith("(https://ci.example/a%29b)\n")
    for bad in "&change=slower", "&max_bytes=9000", "&format=csv&limit=1", "&base=c0000":
        service.request("GET", path + bad).expect(400)
    service.request("GET", f"compare?base_run={base}&head_run=99").expect(404)
    service.request("GET", f"compare?run={base}").expect(400)


def test_a_paired_run_compares_its_two_sides(service):
    pair = {"run_uuid": "0b0e6a52-5d0c-4f0e-9d55-3c1f0a8e7b11", "purpose": "gate", "attempt": 1}
    [run] = load(
        service,
        [
            result(0, 1, 1000, side="base", **pair),
            result(0, 1, 2000, side="head", commit="h", **pair),
        ],
    )
    found = service.get("compare", run=run)
    assert (found["items"][0]["ratio"], found["base"]["commit"]) == (2, commit(0))


def test_a_case_that_left_its_suite_is_retired_and_a_filtered_one_is_not_compared(serve):
    def suite(*times):
        spin = {"operator": "spin", "params": {"ns": times}, "sample_time_s": 0.01}
        return {"name": "s", "benchmarks": [spin]}

    service = serve(suites={"s": suite(1000, 2000)})
    first = service.run("s", device="host", commit="a")["id"]
    filtered = service.run("s", device="host", commit="b", filter="ns=1000")["id"]
    write_json(service.suites_folder / "s.json", suite(1000))
    shorter = service.run("s", device="host", commit="c")["id"]
    for sides in (first, filtered), (filtered, first):
        found = service.get("compare", base_run=sides[0], head_run=sides[1])
        assert (found["total"], found["left_out"]) == (1, 1)
    for sides in {"base_run": first, "head_run": shorter}, {"base": "a", "head": "c"}:
        counts = service.get("compare", **sides)["counts"]
        assert (counts["retired"], counts["missing"]) == (1, 0)
    assert alerts(service) == []


def test_speedups_pair_by_params_and_their_trend_ignores_cases_that_come_and_go(service):
    results = []
    for night in range(4):
        for n, speedup in (1, 2), (2, 2), (3, 16):
            results.append(result(night, n, 1600 * n, impl="cublas", baseline="cublas"))
            ns = 1600 * n / speedup / (1.5 if night == 3 else 1)
            outcome = WRONG if (night, n) == (1, 3) else {"ns": ns}
            results.append(result(night, n, **outcome, baseline="cublas"))
    runs = load(service, results)
    [latest] = service.items("speedups")
    assert (latest["geomean"], latest["cases"]) == (pytest.approx(6), 3)
    [broken] = service.items("speedups", run=runs[1])
    assert (broken["geomean"], broken["cases"], broken["left_out"]) == (pytest.approx(2), 2, 1)
    cases = service.items("speedups/cases", commit=commit(1))
    assert [case["speedup"] for case in cases] == [pytest.approx(2), pytest.approx(2), None]
    trend = service.items("speedups/history", operator="gemm", impl="tuned")
    assert [point["geomean"] for point in trend] == pytest.approx([4, 4, 4, 6])
    assert [point["cases"] for point in trend] == [3, 2, 3, 3]
    assert service.items("speedups/history", max_points=2) == trend[2:]
    [turned] = service.items("speedups", baseline="tuned")
    assert turned["geomean"] == pytest.approx(1 / 6)


@pytest.mark.parametrize("slowed", ["cublas", "tuned"])
def test_a_throttled_result_gives_no_speedup(service, slowed):
    hot = {"conditions": {"throttle_reasons": ["hardware_thermal"]}}
    results = []
    for impl, ns in ("cublas", 2000), ("tuned", 1000):
        results.append(result(0, 1, ns, impl=impl, baseline="cublas"))
        outcome = {"ns": 3 * ns, **hot} if impl == slowed else {"ns": ns}
        results.append(result(0, 2, **outcome, impl=impl, baseline="cublas"))
    load(service, results)
    [latest], [point] = service.items("speedups"), service.items("speedups/history")
    assert (latest["geomean"], latest["left_out"]) == (pytest.approx(2), 1)
    assert (point["geomean"], point["cases"]) == (pytest.approx(2), 1)
