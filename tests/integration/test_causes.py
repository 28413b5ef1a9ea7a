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
