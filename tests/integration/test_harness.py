"""Commits from before kbench.json take it, the suites and the harness from another commit."""

import os
import subprocess

import pytest

from support import BINARY, json_lines, wait_until
from support.gated import HOST, Barrier
from support.repository import Repository


def report(ns="$(cat ns)"):
    return f"""echo '{{"operator": "op", "median_ns": '{ns}'}}' >> "$KBENCH_RESULTS" """


SUITE = {"benchmarks": [{"name": "report", "command": ["sh", "bench/a report.sh"]}]}
ADOPTION = {
    "kbench.json": {"harness": ["bench/*.sh"]},
    "suites/s.json": SUITE,
    "bench/a report.sh": report(),
}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "lib")


def serve_project(serve, repo, **settings):
    return serve(config={"devices": HOST, "projects": [repo.project(bisect=False, **settings)]})


def figures(service, run):
    assert run["state"] == "done", run.get("message")
    return {(r.get("side"), r["median_ns"]) for r in service.results(run["id"])}


def test_an_old_commit_takes_only_the_files_that_it_lacks(serve, repo):
    old = repo.commit("Old", {"ns": "100", "bench/scale.sh": "echo 0"})
    script = report("$(cat ns)$(sh bench/scale.sh)$(cat newer 2>/dev/null)")
    changes = {"ns": "200", "bench/scale.sh": "echo 00", "bench/a report.sh": script, "newer": "7"}
    tip = repo.commit("Adopt", ADOPTION | changes)
    service = serve_project(serve, repo)
    run = service.run("s", project="lib", commit=old)
    assert figures(service, run) == {(None, 1000)}
    assert (run["commit"], run["harness_commit"]) == (old, tip)
    assert "harness_commit" not in service.run("s", project="lib")

    command = service.results(run["id"])[0]["repeat_command"]
    env = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(f"{command} --json", shell=True, cwd=repo.folder, env=env)
    assert [result["median_ns"] for result in json_lines(output.decode())] == [1000]


def test_suites_at_the_top_bring_no_code_with_them(serve, repo):
    old = repo.commit("Old", {"ns": "100"})
    suite = {"benchmarks": [{"name": "r", "command": ["sh", "-c", report("1$(ls | wc -l)")]}]}
    repo.commit("Adopt", {"kbench.json": {"suites": "./"}, "s.json": suite, "new/a.json": {}})
    service = serve_project(serve, repo)
    assert figures(service, service.run("s", project="lib", commit=old)) == {(None, 13)}


def test_the_change_that_adds_kbenchd_is_gated_with_its_own_harness(serve, repo, tmp_path):
    repo.commit("Old", {"ns": "1000"})
    barrier = Barrier(tmp_path)
    repo.git("checkout", "-q", "-b", "slower")
    waits = {"bench/a report.sh": report(barrier.then("$(cat ns)"))}
    slower = repo.commit("Adopt", ADOPTION | waits | {"ns": "2000"})
    repo.git("checkout", "-q", "-b", "other", "main")
    repo.commit("Adopt otherwise", ADOPTION | {"bench/a report.sh": report("$(cat ns)0")})
    service = serve_project(serve, repo, keep_builds=2)

    # The second gate builds the same base with another harness while the first is using it.
    request = {"suite": "s", "project": "lib", "merge_base": True}
    first = service.post("runs", request | {"branch": "slower"})["id"]
    barrier.await_arrival()
    second = service.post("runs", request | {"branch": "other"})["id"]
    wait_until(lambda: service.get(f"runs/{second}")["progress"]["total"], "the second build")
    barrier.open()
    first, second = service.wait(first), service.wait(second)
    assert (first["gate"], first["base_harness_commit"]) == ("fail", slower)
    assert figures(service, first) == {("base", 1000), ("head", 2000)}
    assert second["gate"] == "pass"
    assert figures(service, second) == {("base", 10000), ("head", 10000)}


def test_a_base_prefers_the_default_branchs_harness_to_the_heads(serve, repo):
    old = repo.commit("Old", {"ns": "1000"})
    tip = repo.commit("Adopt", ADOPTION)
    repo.git("checkout", "-q", "-b", "change")
    repo.commit("Slow both sides", {"bench/a report.sh": report("2000")})
    run = serve_project(serve, repo).run("s", project="lib", branch="change", base=old)
    assert (run["gate"], run["base_harness_commit"]) == ("fail", tip)


def test_a_mistake_in_the_harness_is_named_and_not_held_against_the_old_commit(serve, repo):
    old = repo.commit("Old", {"ns": "1000"})
    service = serve_project(serve, repo)
    for path, complaint in [("bnech", "bnech"), ("../x", "inside the"), (":!x", "colon")]:
        repo.commit("Adopt", ADOPTION | {"kbench.json": {"harness": [path]}})
        run = service.run("s", project="lib", commit="main", base=old)
        assert run["state"] == "failed"
        assert "harness" in run["message"] and complaint in run["message"]
        if path == "bnech":
            assert run["gate"] != "fail"
