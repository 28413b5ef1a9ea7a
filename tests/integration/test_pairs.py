"""Paired runs, with real repositories and a real service."""

import itertools
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support import database, json_lines, wait_until
from support.gated import Barrier, script, times
from support.runner import torch_python

pytestmark = pytest.mark.usefixtures("repo")


def gate(service, suite="s", **fields):
    run = service.run(suite, project="lib", **fields)
    return run, service.get("compare", run=run["id"])


def changes(report):
    return {item["operator"]: item["change"] for item in report["items"]}


def test_a_branch_is_held_against_its_merge_base_and_stays_out_of_history(service, repo):
    fork_point = repo.git("rev-parse", "HEAD")
    tip = repo.commit("Speed up b", times(b=1000))
    repo.git("checkout", "-q", "-b", "topic", fork_point)
    repo.commit("Slow down a", times(a=1100))
    run, report = gate(service, branch="topic", merge_base=True)
    assert (run["purpose"], run["base"], report["gate"]) == ("gate", fork_point, "fail")
    assert changes(report) == {"a": "regressed", "b": "unchanged"}
    (seed,) = {result["seed"] for result in service.results(run["id"])}
    run, report = gate(service, branch="topic", base="main")
    assert service.results(run["id"])[0]["seed"] != seed
    assert (run["base"], changes(report)["b"]) == (tip, "regressed")
    assert {series["summary"]["points"] for series in service.items("series")} == {0}


def test_a_merged_head_is_held_against_its_parent_and_not_itself(service, repo):
    parent = repo.git("rev-parse", "HEAD")
    repo.commit("Slow down a", times(a=1100))
    run, report = gate(service, merge_base=True)
    assert (run["base"], report["gate"]) == (parent, "fail")


def test_a_gate_killed_between_its_last_job_and_its_verdict_is_judged_at_the_next_start(
    service, repo
):
    repo.commit("Slow down a", times(a=1100))
    run, _ = gate(service, merge_base=True)
    service.kill()
    with closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
        db.execute("UPDATE runs SET state = 'running', gate = NULL, finished_time_ms = NULL")
        # From here on, no transaction can leave the run done without a verdict.
        db.execute(
            "CREATE TRIGGER gap AFTER UPDATE ON runs WHEN new.state = 'done' AND new.gate IS NULL"
            " BEGIN SELECT raise(ABORT, 'done without a verdict'); END"
        )
    service.start()
    assert service.get(f"runs/{run['id']}", wait=25) == run
    assert gate(service, merge_base=True)[0]["gate"] == run["gate"] == "fail"


def test_a_gate_cancelled_between_its_last_job_and_its_verdict_never_passes(service, repo):
    path = service.data / "kbenchd.db"
    refuse = "BEFORE UPDATE OF gate ON runs BEGIN SELECT RAISE(ABORT, 'not yet'); END"
    database.query(path, f"CREATE TRIGGER no_verdict {refuse}")
    repo.commit("Nothing")
    run = service.post("runs", {"suite": "s", "project": "lib", "merge_base": True})["id"]
    wait_until(lambda: "not yet" in service.stderr, "the verdict to be held up")
    assert service.post(f"runs/{run}/cancel")["state"] == "cancelled"
    database.query(path, "DROP TRIGGER no_verdict")
    service.restart()
    assert service.run("s", project="lib", merge_base=True)["gate"] == "pass"
    ended, report = service.get(f"runs/{run}"), service.get("compare", run=run)
    assert (ended["state"], ended["gate"]) == ("cancelled", "inconclusive")
    assert "finished_time" in ended
    assert (report["gate"], report["reasons"]) == ("inconclusive", ["the run was cancelled"])
    service.request("POST", f"runs/{run}/accept", {"reason": "r"}).expect(409)


def test_acceptances_that_arrive_together_leave_the_verdict_of_them_all(service, repo):
    repo.commit("Slow down both", times(a=1100, b=9000))
    run, report = gate(service, merge_base=True)
    assert changes(report) == {"a": "regressed", "b": "regressed"}
    with ThreadPoolExecutor() as pool:
        path = f"runs/{run['id']}/accept"
        bodies = [{"reason": "wanted", "filter": f"operator={name}"} for name in "ab"]
        list(pool.map(service.post, [path] * 2, bodies))
    assert service.get(f"runs/{run['id']}")["gate"] == "pass"


def test_an_imported_gate_says_that_it_is_not_judged_as_it_was(service, repo, serve):
    repo.commit("Slow down a", times(a=1100))
    assert gate(service, merge_base=True)[1]["notes"] == []
    other = serve()
    (run,) = other.post("imports", service.client("export").stdout)["runs"]
    (note,) = other.get("compare", run=run)["notes"]
    assert "imported" in note


def test_a_side_that_cannot_be_had_never_passes(service, repo):
    good = repo.git("rev-parse", "HEAD")
    broken = repo.commit("Break the build", {"broken": ""})
    for head, base, verdict, reason, message in [
        (broken, good, "fail", "the head does not build", "no such luck"),
        (good, broken, "inconclusive", "the base does not build", "no such luck"),
        (good, "nowhere", "inconclusive", "the run failed", 'base: "nowhere" is not a branch'),
    ]:
        run, report = gate(service, commit=head, base=base)
        assert (run["state"], report["gate"], report["reasons"]) == ("failed", verdict, [reason])
        assert message in report["message"]


def test_a_commit_that_only_a_pull_request_brought_cannot_be_named(service, repo):
    gate(service, base="main")
    repo.git("checkout", "-q", "--detach")
    foreign = repo.commit("From a fork")
    repo.git("update-ref", "refs/pull/1/head", foreign)
    copy = service.data / "projects/lib/repository.git"
    repo.git("-C", copy, "fetch", "-q", repo.folder, "refs/pull/1/head:refs/foreign/1")
    for fields in {"commit": foreign}, {"base": foreign}:
        assert "only in a pull request" in service.run("s", project="lib", **fields)["message"]
    repo.git("branch", "adopted", foreign)
    assert gate(service, commit=foreign, merge_base=True)[1]["gate"] == "pass"


def test_a_slow_attempt_that_does_not_repeat_is_no_regression(service, repo, tmp_path):
    mark = tmp_path / "measured"
    repo.commit("Stumble once", times(a=f"$([ -e {mark} ] && echo 1000 || echo 3000; : > {mark})"))
    run, report = gate(service, merge_base=True)
    assert (run["gate"], report["gate"]) == ("pass", "pass")
    assert {(i["operator"], i["attempts"], i["ratio"]) for i in report["items"]} == {
        ("a", 9, 1),
        ("b", 2, 1),
    }
    order = [(r["attempt"], r["side"]) for r in service.results(run["id"]) if r["operator"] == "a"]
    assert order[:4] == [(1, "base"), (1, "head"), (2, "head"), (2, "base")]


def serve_equal_code(serve, repo, launcher, benchmarks):
    device = {"id": "host", "kind": "host", "launcher": ["sh", "-c", launcher]}
    service = serve(
        config={"devices": [device], "projects": [repo.project()]},
        env={"KBENCHD_PYTHON": torch_python()},
    )
    brief = [each | {"sample_time_s": 0.001, "min_change": "90%"} for each in benchmarks]
    repo.commit("Measure kernels", {"suites/s.json": {"benchmarks": brief}})
    repo.commit("Change nothing", {"README": ""})
    return service


def gate_of_equal_code(serve, repo, launcher, benchmarks):
    service = serve_equal_code(serve, repo, launcher, benchmarks)
    run, _ = gate(service, merge_base=True)
    return service.results(run["id"])


def test_no_side_is_measured_while_the_other_has_no_runner_even_after_a_crash(
    serve, repo, tmp_path
):
    talk = tmp_path / "requests"
    relay = f'while read -r line; do echo "$line" >> {talk}; echo "$line"; done'
    recorder = f'mkfifo {talk}.$$; exec 3<&0; {relay} <&3 > {talk}.$$ & exec "$0" "$@" < {talk}.$$'
    spins = [{"operator": "spin", "params": {"ns": ns}} for ns in (50_000, 60_000)]
    crash = {"operator": "faulty", "impls": ["crash"]}
    gate_of_equal_code(serve, repo, recorder, [spins[0], crash, spins[1]])
    steps = [line["request"] for line in json_lines(talk.read_text())]
    before_first_case = [step for step in steps[: steps.index("prepare")] if step != "hello"]
    assert before_first_case[-4:] == ["open", "open", "calibrate", "calibrate"]
    steps = [step for step in steps if step in ("open", "prepare")]
    both_spin, each_crashes = ["open"] * 2 + ["prepare"] * 2, ["prepare", "open", "prepare"]
    assert steps[:10] == [*both_spin, *each_crashes, "open", "prepare", "prepare"]


def test_sides_take_turns_at_a_device_that_only_one_can_open_even_for_a_peer(serve, repo, tmp_path):
    """The launcher stands in for a GPU in exclusive mode."""
    refuse = 'read -r _; echo \'{"error": "the device is busy"}\'; cat > /dev/null'
    exclusive = f'exec 9> {tmp_path}/lock; if flock -n 9; then exec "$0" "$@"; else {refuse}; fi'
    rope = {"operator": "rope", "impls": ["torch"], "params": {"t": 8, "d": 8}}
    service = serve_equal_code(serve, repo, exclusive, [rope])
    run = service.post("runs", {"suite": "s", "project": "lib", "merge_base": True})["id"]
    # A noisy CPU can take 30 rounds, each importing PyTorch twice. The first shows the turns.
    wait_until(lambda: len(service.results(run)) >= 2, "both sides' results")
    results = service.results(run)
    assert {(r["side"], r.get("verdict")) for r in results} == {("base", "pass"), ("head", "pass")}


def test_one_small_case_that_slows_or_vanishes_decides_whatever_the_rest_do(service, repo):
    repo.commit("Add a large case", times(large=10**9))
    repo.commit("Trade the small for the large", times(a=5000, large=10**7))
    _, report = gate(service, merge_base=True)
    assert (report["gate"], report["geomean_ratio"] < 1) == ("fail", True)
    assert changes(report) == {"a": "regressed", "b": "unchanged", "large": "improved"}
    repo.git("rm", "-q", "times/large")
    repo.commit("Stop reporting the largest")
    _, report = gate(service, merge_base=True)
    assert (report["gate"], changes(report)["large"]) == ("inconclusive", "missing")
    assert (report["geomean_ratio"], report["geomean_cases"]) == (1, 2)


def test_a_faster_but_wrong_kernel_and_a_crash_fail_and_a_removed_case_does_not(service, repo):
    def commit(subject, rules, *impls):
        benchmark = {"operator": "faulty", "impls": impls, "sample_time_s": 0.01, "rules": rules}
        return repo.commit(subject, {"suites/s.json": {"benchmarks": [benchmark]}})

    commit("Operators", [], "correct", "chatty", "nan")
    commit("Swap", [], "correct", "nan", "wrong", "crash")
    _, report = gate(service, merge_base=True, filter="faulty")
    found = {item["impl"]: (item["change"], item["attempts"]) for item in report["items"]}
    del found["correct"]  # a CPU's timing is not the subject
    assert found == {
        "wrong": ("broken", 2),
        "crash": ("broken", 2),
        "chatty": ("retired", 1),
        "nan": ("unchanged", 1),
    }
    assert report["gate"] == "fail"


def test_paths_leave_out_only_what_the_change_cannot_have_touched(service, repo):
    def suite(**more):
        paths = {"a": ["./times/a"], "b": ["**/b", "src/"], "typo": ["tims/a"]}
        return {"benchmarks": [script(name, paths=paths[name], **more) for name in paths]}

    def measured(**fields):
        _, report = gate(service, merge_base=True, **fields)
        return set(changes(report)), report["left_out"], report["gate"]

    (repo.folder / "src/deep").mkdir(parents=True)
    repo.commit("Declare paths", {"suites/s.json": suite(), "src/deep/k.cu": "1"} | times(typo=5))
    repo.commit("Touch a", times(a=1001))
    assert measured() == ({"a", "typo"}, 1, "pass")
    assert measured(ignore_paths=True) == ({"a", "b", "typo"}, 0, "pass")
    assert measured(filter="operator=b") == (set(), 1, "pass")
    repo.commit("Touch a folder", {"src/deep/k.cu": "2"})
    assert measured() == ({"b", "typo"}, 1, "pass")
    repo.commit("Edit the suite", {"suites/s.json": suite(timeout_s=99)})
    assert measured() == ({"a", "b", "typo"}, 0, "pass")


def test_a_head_cannot_excuse_itself_by_raising_min_change(service, repo):
    repo.commit("One script", {"suites/s.json": {"benchmarks": [script("a")]}})
    lax = {"benchmarks": [script("a", min_change="50%")]}
    repo.commit("Slow down", {"suites/s.json": lax} | times(a=1100))
    run, report = gate(service, merge_base=True)
    assert report["gate"] == "fail"
    service.request("GET", f"compare?run={run['id']}&min_change=0.5").expect(400)


def test_a_gate_stays_on_its_device_through_a_hold_and_a_crash(serve, repo, tmp_path):
    devices = [{"id": name, "kind": "host"} for name in ("one", "two")]
    service = serve(config={"devices": devices, "projects": [repo.project()]})
    barrier = Barrier(tmp_path)
    repo.commit("Slow down", times(a=barrier.then(1100)))
    run = service.post("runs", {"suite": "s", "merge_base": True})["id"]
    barrier.await_arrival()
    report = service.get("compare", run=run)
    assert (report["gate"], report["reasons"][0]) == ("inconclusive", "the run has not ended")
    device = service.get(f"runs/{run}")["jobs"][0]["device_id"]
    service.post(f"devices/{device}/hold", {"for": "1h"})
    service.kill()
    barrier.open()
    service.start()
    assert service.run("s", project="lib")["jobs"][0]["device_id"] != device
    service.post(f"devices/{device}/release")
    assert service.wait(run)["gate"] == "fail"
    assert {result["device_id"] for result in service.results(run)} == {device}


def test_gates_go_first_and_history_still_gets_turns_between_them(service, repo):
    many = {"benchmarks": [script(f"n{i}") for i in range(6)]}
    slow = times(a="$(sleep 0.05; echo 1000)") | times(**{f"n{i}": 1 for i in range(6)})
    commit = repo.commit("A long suite", {"suites/long.json": many} | slow)
    service.post("devices/host/hold", {"for": "1h"})
    request = {"project": "lib", "commit": commit}
    runs = [service.post("runs", request | {"suite": "long"})["id"]]
    runs += [service.post("runs", request | {"suite": "s", "base": commit})["id"] for _ in range(3)]
    wait_until(
        lambda: all(run["jobs"][0]["stage"] == "measure" for run in service.items("runs")), "builds"
    )
    service.post("devices/host/release")
    for run in runs:
        service.wait(run)
    results = sorted(service.items("results"), key=lambda result: result["id"])
    turns = [run for run, _ in itertools.groupby(result["run"] for result in results)]
    assert turns[:3] == [runs[1], runs[0], runs[2]]
    assert turns.count(runs[1]) == 1
