"""The rules, on regressions recorded on an H200. Each impl is named after its true cause."""

import gzip
import json

import pytest

from support import ROOT, json_lines, kbenchd

RECORDED = json_lines(
    gzip.decompress((ROOT / "tests/fixtures/h200-regressions.jsonl.gz").read_bytes()).decode()
)


def side(commit, without=()):
    ours = [result for result in RECORDED if result["commit"] == commit]
    return [{key: result[key] for key in result.keys() - set(without)} for result in ours]


def slowed(result):
    times = ("median_ns", "ci_low_ns", "ci_high_ns", "start_ns")
    slower = {key: 1.3 * value if key in times else value for key, value in result.items()}
    return slower | {"kernels": [slowed(kernel) for kernel in result.get("kernels", [])]}


@pytest.fixture
def compare(tmp_path):
    def compare(base, head):
        files = [tmp_path / "base.jsonl", tmp_path / "head.jsonl"]
        for file, results in zip(files, (base, head), strict=True):
            file.write_text("".join(json.dumps(result) + "\n" for result in results))
        report = kbenchd("compare", *files, "--format", "json", "--min-change", "2%", status=1)
        return {item["impl"]: item for item in json.loads(report.stdout)["items"]}

    return compare


def first_causes(items):
    causes = {impl: item.get("explanation", {}).get("causes") for impl, item in items.items()}
    return {impl: found[0] for impl, found in causes.items() if found}


def test_the_true_cause_comes_first(compare):
    items = compare(side("base"), side("head"))
    regressed = [impl for impl, item in items.items() if item["change"] == "regressed"]
    assert len(regressed) >= 43
    first = first_causes(items)
    assert {impl: first[impl]["cause"] for impl in regressed} == {
        impl: impl.split("-")[0] for impl in regressed
    }
    assert first["uncoalesced-cuda"]["sentence"] == (
        "global loads went from 4 to 32 sectors a request: they are no longer coalesced"
    )
    assert [impl for impl, item in items.items() if "same_code" in item] == ["equal-cublas"]


@pytest.mark.parametrize("without", [["counters"], ["counters", "machine_code", "sm_limits"]])
def test_with_less_evidence_a_wrong_cause_is_never_stated_as_a_fact(compare, without):
    first = first_causes(compare(side("base", without), side("head", without)))
    wrong = [found for impl, found in first.items() if found["cause"] != impl.split("-")[0]]
    assert all(found["sentence"].startswith("perhaps because") for found in wrong)
    assert first["spills-cuda"]["cause"] == "spills"
    assert "bank_conflicts-cuda" not in first


def test_equal_code_gets_no_cause_however_slow_the_machine(compare):
    heads = side("head", ["commit"])
    bases = {result["impl"]: result for result in side("base", ["commit"])}
    # The counters of this one were read twice.
    before = [bases[r["impl"]] if r["impl"] == "equal-cublas" else r for r in heads]
    items = compare(before, [slowed(result) for result in heads])
    assert not first_causes(items)
    assert items["equal-cublas"]["explanation"]["summary"].startswith(
        "no cause found: the machine code, the launches and the inputs are the same"
    )


def test_a_wait_that_loses_the_graph_is_explained_although_the_sides_are_not_compared(compare):
    base, head = (
        [r for r in side(commit) if r["impl"] in ("synchronization-item", "spills-cuda")]
        for commit in ("base", "head")
    )
    base = [result | {"timing": "cupti-cold-graph"} for result in base]
    flags = [{"code": "graph_fallback", "message": "it synchronised"}]
    head = [r | {"flags": flags} if r["timing"] == "cupti-cold" else r for r in head]
    first = first_causes(compare(base, head))
    assert first["synchronization-item"]["cause"] == "synchronization"


def test_evidence_of_the_wrong_types_does_not_break_a_comparison(compare):
    odd = [None, "text", -1, 1e308, [], [[]], {}, {"": None}, True]

    def spoiled(value, turn):
        if isinstance(value, dict):
            keys = list(value)
            return value | {key: odd[turn % len(odd)] for key in keys[turn // len(odd) :: 3]}
        return value

    for turn in range(27):
        heads = [
            result
            | {"kernels": [spoiled(kernel, turn) for kernel in result["kernels"]]}
            | {key: spoiled(result.get(key, {}), turn) for key in ("counters", "machine_code")}
            for result in side("head")
        ]
        assert compare(side("base"), heads)["spills-cuda"]["change"] == "regressed"


def recorded(impl):
    return [next(r for r in side(commit) if r["impl"] == impl) for commit in ("base", "head")]


def call_of(result, *launches):
    """`result` with these launches, one after the other. Each is a kernel and what differs."""
    kernels, end = [], 0
    for kernel, changes in launches:
        kernels.append(kernel | changes | {"start_ns": end})
        end += kernels[-1]["median_ns"]
    return result | {"kernels": kernels, "median_ns": end, "ci_low_ns": end, "ci_high_ns": end}


@pytest.mark.parametrize(("run", "causes"), [({}, []), ({"side": "head"}, ["cpu_time", "gap"])])
def test_only_a_paired_run_blames_the_cpu_for_equal_launches(compare, run, causes):
    def waiting(result, host_ns):
        kernel = result["kernels"][0] | {"start_ns": 0, "median_ns": 15_000}
        ns = 30_000 + host_ns / 3
        fields = {"median_ns": ns, "ci_low_ns": ns, "ci_high_ns": ns, "host_ns": host_ns}
        fields["kernels"] = [kernel, kernel | {"start_ns": ns - 15_000}]
        return result | fields | {"synchronizes": True, "flags": [{"code": "cpu_bound"}]}

    base, _ = recorded("uncoalesced-cuda")
    items = compare([waiting(base, 90_000)], [waiting(base | run | {"commit": "next"}, 180_000)])
    found = items["uncoalesced-cuda"]["explanation"]["causes"]
    assert [each["cause"] for each in found] == causes


def test_an_improvement_with_a_cause_or_untraced_work_is_not_called_the_same_code(compare):
    items = compare(side("head"), [slowed(result) for result in side("base")])
    assert items["lost_overlap-cuda"]["change"] == "improved"
    assert [impl for impl, item in items.items() if "same_code" in item] == ["equal-cublas"]
    flags = {"flags": [{"code": "untraced_work", "message": "a graph launched from the device"}]}
    before, after = (result | flags for result in recorded("equal-cublas"))
    item = compare([before], [slowed(after)])["equal-cublas"]
    assert ("same_code" in item, item["explanation"]["summary"]) == (False, "no cause found")


@pytest.mark.parametrize(
    ("names", "order"),
    [(["gemm<2>", "scale<2>"], 1), (["gemm<2>", "scale<2>"], -1), (["mm", "times"], 1)],
)
def test_renamed_kernels_are_not_taken_for_each_other(compare, names, order):
    product, scale = recorded("tensor_cores-triton")[0], recorded("instructions-cuda")[0]
    result = product | {"machine_code": product["machine_code"] | scale["machine_code"]}
    del result["counters"]
    a, b = product["kernels"][0], scale["kernels"][0]
    base = call_of(
        result,
        (a, {"name": "gemm<1>", "median_ns": 20000}),
        (b, {"name": "scale<1>", "median_ns": 30000}),
    )
    launches = [
        (a, {"name": names[0], "median_ns": 40000, "shared_bytes": 1}),
        (b, {"name": names[1], "median_ns": 28000, "shared_bytes": 1}),
    ]
    (item,) = compare([base], [call_of(result, *launches[::order])]).values()
    kernel = names[0].removesuffix("<2>")
    summary = item["explanation"]["summary"]
    assert summary == f"no cause found ({kernel} went from 20.0 µs to 40.0 µs)"


def test_a_launch_that_takes_the_place_of_another_is_not_blamed_as_added(compare):
    base, head = recorded("uncoalesced-cuda")
    old, new = base["kernels"][0], head["kernels"][0]
    renamed = call_of(head, (new, {"name": "triton_poi_fused__to_copy_mul_0"}))
    assert first_causes(compare([base], [renamed]))[base["impl"]]["cause"] == "uncoalesced"
    memset = {"kind": "memset", "name": "memset", "bytes": 1e8, "median_ns": new["median_ns"]}
    zeros = {"name": "zeros", "code_hash": "f" * 16}
    before = call_of(base, (memset, {}), (old, {}))
    after = call_of(head, (new, zeros), (new, {}))
    assert not first_causes(compare([before], [after]))


def test_code_that_the_counters_contradict_is_no_cause(compare):
    base, head = recorded("tensor_cores-triton")
    counters = head["counters"] | {"tensor_percent": base["counters"]["tensor_percent"]}
    first = first_causes(compare([base], [head | {"counters": counters}]))
    assert first[base["impl"]]["cause"] == "instructions"
    # Neither side has a loop: the loads that went were those of sinf's slow path.
    plain, slow = recorded("instructions-slow_math")
    longer = call_of(plain, (plain["kernels"][0], {"median_ns": 2 * slow["median_ns"]}))
    assert not first_causes(compare([slow], [longer]))


def test_a_kernel_is_not_named_after_its_return_type(compare):
    base, _ = recorded("equal-cublas")
    kernel = base["kernels"][0]
    gemv = {"name": "std::enable_if<!(false), void>::type internal::gemvx::kernel<int>(int)"}
    head = call_of(base, (kernel, {}), (kernel, gemv | {"code_hash": "f" * 16}))
    first = first_causes(compare([call_of(base, (kernel, {}))], [head]))
    assert first["equal-cublas"]["sentence"].startswith(
        "an added launch of internal::gemvx::kernel "
    )
