"""Gates and bisections of unedited scripts: which calls are timed, their outputs, peak memory."""

import json

import pytest

from support import kbenchd, write_json
from support.gated import HOST, settle
from support.repository import Repository
from support.takeover import ENV

# A wall clock would put cases in doubt by chance, so the figures are dictated.
SCRIPT = """
import json, random, kbench
from triton.testing import do_bench

def measure(subject, settings):
    ns, peak, output = subject.fn()
    output = random.SystemRandom().random() if output == "random" else output
    subject.sketches = [{"name": "output", "norm": 1, "tolerance": 1e-6, "projections": [output]}]
    subject.nan_message = "it gave NaN" if output is None else None
    times = dict.fromkeys(["median_ns", "ci_low_ns"], ns) | {"ci_high_ns": ns + 1}
    times |= {"quantiles_ns": [ns] * 21, "peak_memory_bytes": peak}
    return times | {"status": "measured", "verdict": "unchecked"}, None

kbench.timed_call.measure = measure
for provider, _figures in json.load(open("figures.json")).items():
    do_bench(lambda: _figures)
"""
POOL = """
import multiprocessing

def one(provider, _figures):
    do_bench(lambda: _figures)

with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.starmap_async(one, json.load(open("figures.json")).items()).get(timeout=20)
"""
USUAL = [1000, 4096, 1]


def figures(**changed):
    return {"figures.json": dict.fromkeys(["a", "b", "c"], USUAL) | changed}


@pytest.fixture
def repo(tmp_path):
    repo = Repository(tmp_path / "lib")
    suite = {"benchmarks": [{"script": "bench.py"}]}
    repo.commit(
        "Start", {"kbench.json": {}, "suites/s.json": suite, "bench.py": SCRIPT} | figures()
    )
    return repo


@pytest.fixture
def service(serve, repo):
    project = repo.project(python=ENV["KBENCHD_PYTHON"], env={"PYTHONPATH": ENV["PYTHONPATH"]})
    return serve(config={"devices": HOST, "projects": [project]})


def gate(service):
    """The report, its cases by impl and metric, and how often the head timed each impl."""
    run = service.run("s", project="lib", merge_base=True)
    report = service.get("compare", run=run["id"])
    items = {(item["impl"], item.get("metric", "time")): item for item in report["items"]}
    head = [r for r in service.results(run["id"]) if r["side"] == "head" and "metric" not in r]
    return report | {"run": run["id"]}, items, [result["impl"] for result in head]


def changes(items):
    return {key: item["change"] for key, item in items.items() if item["change"] != "unchanged"}


def test_a_gate_times_again_only_the_calls_in_doubt_and_judges_peak_memory(service, repo):
    repo.commit("Worse", figures(a=[1050, 4096, 1], b=[1000, 8192, 1]))
    report, items, timed = gate(service)
    assert report["gate"] == "fail"
    assert changes(items) == {("a", "time"): "regressed", ("b", "peak_memory"): "regressed"}
    assert [timed.count(impl) for impl in "abc"] == [items["a", "time"]["attempts"], 2, 1]
    assert (len(items), report["geomean_cases"]) == (6, 3)
    markdown = service.request("GET", f"compare?run={report['run']}&format=markdown").text
    assert "8.19 kB" in markdown


def test_timing_only_some_calls_does_not_end_a_forked_worker(service, repo):
    pooled = SCRIPT.partition("for provider")[0] + POOL
    repo.commit("Use a pool", {"bench.py": pooled})
    repo.commit("Hoard", figures(b=[1000, 8192, 1]))
    report, items, timed = gate(service)
    assert (report["gate"], changes(items)) == ("fail", {("b", "peak_memory"): "regressed"})
    assert timed == list("abcb")


def test_a_commit_from_before_the_suite_is_not_blamed_for_a_script_that_it_lacks(serve, tmp_path):
    repo = Repository(tmp_path / "lib")
    old = repo.commit("Start", {"bench.py": SCRIPT, "figures.json": {"a": USUAL}})
    suite = {"benchmarks": [{"script": "bench.py"}, {"script": "later.py"}]}
    repo.commit("Adopt", {"kbench.json": {}, "suites/s.json": suite, "later.py": SCRIPT})
    project = repo.project(python=ENV["KBENCHD_PYTHON"], env={"PYTHONPATH": ENV["PYTHONPATH"]})
    service = serve(config={"devices": HOST, "projects": [project]})
    results = service.results(service.run("s", project="lib", commit=old)["id"])
    assert {(r["operator"], r["status"]) for r in results} == {("bench", "measured")}
    report = gate(service)[0]
    found = {(item["operator"], item["change"]) for item in report["items"]}
    assert (report["gate"], found) == ("pass", {("bench", "unchanged"), ("later", "new")})

    repo.git("checkout", "-q", "-b", "old", old)
    repo.git("rm", "-q", "bench.py")
    repo.commit("Drop the script", {"later.py": SCRIPT})
    run = service.run("s", project="lib", commit="old", merge_base=True)
    assert service.get("compare", run=run["id"])["gate"] == "inconclusive"


def test_another_output_holds_the_gate_up_until_it_is_accepted(service, repo):
    repo.commit("Base", figures(b=[1000, 4096, "random"]))
    repo.commit("Head", figures(a=[1000, 4096, 2], b=[1000, 4096, 2], c=[1000, 4096, 1 + 1e-7]))
    report, items, timed = gate(service)
    assert (report["gate"], changes(items)) == ("inconclusive", {})
    assert [key for key, item in items.items() if item.get("changed_output")] == [("a", "time")]
    assert "varies from run to run" in items["b", "time"]["note"]
    assert [timed.count(impl) for impl in "abc"] == [2, 3, 1]
    assert [items[impl, "time"]["attempts"] for impl in "abc"] == [2, 3, 1]
    [flagged] = service.items("results", run=report["run"], only="flagged")
    assert (flagged["impl"], flagged["side"], flagged["verdict"]) == ("a", "head", "unchecked")
    assert [flag["code"] for flag in flagged["flags"]] == ["changed_output"]
    service.post(f"runs/{report['run']}/accept", {"reason": "it is meant"})
    assert service.get("compare", run=report["run"])["gate"] == "pass"


def test_a_case_that_broke_is_listed_once_and_the_whole_script_runs_again(service, repo):
    repo.commit("Break", figures(a=[1000, 4096, None]))
    report, items, timed = gate(service)
    assert (report["gate"], changes(items)) == ("fail", {("a", "time"): "broken"})
    assert timed == list("abcabc")


def test_more_peak_memory_raises_an_alert_that_is_bisected_on_its_call_alone(service, repo):
    service.run("s", project="lib")
    culprit = repo.commit("Hoard", figures(b=[1000, 8192, 1]))
    repo.commit("Later", {"notes": "x"})
    service.run("s", project="lib")
    [alert] = settle(service)
    assert (alert["kind"], alert["commit"]) == ("regression", culprit)
    again = [r for r in service.items("results", project="lib") if "side" in r]
    assert {result["impl"] for result in again} == {"b"}


def test_files_and_imports_get_the_series_once(service, tmp_path):
    for name, peak in {"base": 4096, "head": 8192}.items():
        line = {"operator": "op", "median_ns": 5, "peak_memory_bytes": peak}
        write_json(tmp_path / f"{name}.jsonl", line)
    done = kbenchd(
        "compare", "base.jsonl", "head.jsonl", "--format", "json", cwd=tmp_path, status=1
    )
    worst = json.loads(done.stdout)["items"][0]
    assert (worst["metric"], worst["unit"], worst["ratio"]) == ("peak_memory", "bytes", 2)
    service.client("import", tmp_path / "head.jsonl", "--project", "p", status=0)
    stored = service.items("results", project="p")
    assert [(r.get("value"), r.get("peak_memory_bytes")) for r in stored] == [
        (None, None),
        (8192, None),
    ]


def test_local_commands_keep_the_changed_output_and_the_peak_memory(serve, repo, tmp_path):
    keeper = serve(config={"devices": []})
    env = ENV | {"KBENCHD_URL": keeper.url, "KBENCHD_TOKEN": keeper.token}
    env |= {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    repo.commit("Head", figures(a=[1000, 4096, 2]))
    here = ["--upload", "--device", "host"]
    kbenchd("gate", "--local", *here, env=env, cwd=repo.folder, status=3)
    [run] = keeper.items("runs")
    assert keeper.get("compare", run=run["id"])["items"][0]["changed_output"]
    kbenchd("run", "s", *here, env=env, cwd=repo.folder, status=0)
    assert len(keeper.items("results", purpose="history", metric="peak_memory")) == 3
    repo.commit("Hoard", figures(c=[1000, 8192, 1]))
    words = ["run", "s", "--against", "main", "--device", "host", "--json"]
    worst = json.loads(kbenchd(*words, env=env, cwd=repo.folder, status=1).stdout)["items"][0]
    assert (worst["impl"], worst["metric"], worst["change"]) == ("c", "peak_memory", "regressed")
