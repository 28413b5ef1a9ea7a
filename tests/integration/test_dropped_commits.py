"""Commits that leave the default branch leave its trends, and come back with it."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from support import wait_until
from support.nights import alerts, load
from support.repository import Repository

SUITE = {"benchmarks": [{"name": "r", "command": ["sh", "-c", 'cat r >> "$KBENCH_RESULTS"']}]}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "lib")


def start(serve, repo, env=None, **settings):
    host = [{"id": "host", "kind": "host"}]
    return serve(config={"devices": host, "projects": [repo.project(**settings)]}, env=env)


def push(repo, ns, verdict="pass", operators=("op",)):
    report = "".join(
        f'{{"operator": "{name}", "median_ns": {ns}, "verdict": "{verdict}"}}\n'
        for name in operators
    )
    return repo.commit(f"Take {ns}", {"kbench.json": {}, "suites/s.json": SUITE, "r": report})


def measure(service, **fields):
    return service.run("s", project="lib", **fields)


def trend(service, series=1, **query):
    return [point.get("value") for point in service.items(f"series/{series}/points", **query)]


def wait_for_trend(service, values):
    wait_until(lambda: service.items("series") and trend(service) == values, f"the trend {values}")


def test_a_reset_takes_results_out_of_the_trend_and_the_alerts_until_it_is_undone(serve, repo):
    good = push(repo, 100)
    service = start(serve, repo, poll="1s", follow=[{"suite": "s"}])
    wait_for_trend(service, [100])
    wrong = push(repo, 300, "mismatch")
    [alert] = wait_until(lambda: alerts(service, state="open"), "an alert")

    repo.git("reset", "-q", "--hard", good)
    wait_for_trend(service, [100, 100])
    assert service.get("series/1")["summary"]["points"] == 2
    assert service.get("series/1")["summary"]["latest"]["commit"] == good
    assert service.get("overview")["counts"]["failed"] == 0
    assert [each["resolution"] for each in alerts(service)] == ["withdrawn"]
    [kept] = service.items("results", commit=wrong)
    assert (kept["median_ns"], kept["branch"]) == (300, "(left main)")
    assert trend(service, branch="(left main)") == [300]

    service = service.restart()
    repo.git("reset", "-q", "--hard", wrong)
    wait_for_trend(service, [100, 100, 300, 300])
    assert service.get("series/1")["summary"]["points"] == 4
    assert [(each["id"], each["state"]) for each in alerts(service)] == [(alert["id"], "open")]


def test_a_case_that_only_a_dropped_commit_had_or_lacked_follows_the_branch(serve, repo):
    first = push(repo, 100)
    service = start(serve, repo)
    measure(service)
    push(repo, 200, operators=["other"])
    measure(service)
    alerts(service)
    repo.git("reset", "-q", "--hard", first)
    repo.git("branch", "side")
    measure(service, branch="side")
    wait_until(lambda: trend(service, 2) == [], "the commit to leave")
    assert alerts(service, state="open") == []
    [row] = service.get("overview")["items"]
    assert (row["operator"], row["counts"]["good"]) == ("op", 1)


def test_late_results_of_a_dropped_commit_leave_and_those_of_unknown_commits_stay(serve, repo):
    first, dropped = push(repo, 100), push(repo, 200)
    service = start(serve, repo)
    measure(service, commit=first)
    repo.git("reset", "-q", "--hard", first)
    measure(service)
    imported = {"project": "lib", "operator": "imported"}
    load(service, [imported | {"commit": dropped[:8], "median_ns": 1}])
    load(service, [imported | {"commit": "f" * 40, "median_ns": 2}])
    load(service, [imported | {"commit": "e" * 40, "median_ns": 3, "branch": "(left main)"}])
    measure(service, commit=dropped, branch="main")
    wait_until(lambda: trend(service, 2) == [2], "the import to leave")
    measure(service)
    assert (trend(service), trend(service, 2)) == ([100, 100, 100], [2])


def test_commits_dropped_before_any_tip_was_recorded_leave_too(serve, repo):
    first = push(repo, 100)
    repo.git("checkout", "-q", "-b", "side")
    named = push(repo, 150)
    repo.git("checkout", "-q", "main")
    push(repo, 200)
    service = start(serve, repo)
    measure(service)
    measure(service, commit=named, branch="main")
    with closing(sqlite3.connect(service.data / "kbenchd.db", timeout=30)) as db, db:
        db.execute("DELETE FROM branch_tips")
    repo.git("reset", "-q", "--hard", first)
    measure(service)
    wait_for_trend(service, [100, 150])


def test_nothing_leaves_while_git_fails(serve, repo, tmp_path):
    failing, git = tmp_path / "failing", tmp_path / "bin" / "git"
    git.parent.mkdir()
    git.write_text(
        f'#!/bin/sh\ncase "$*" in *--ignore-missing*) [ -e {failing} ] && exit 128;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    first = push(repo, 100)
    push(repo, 200)
    service = start(serve, repo, env={"PATH": f"{git.parent}:{os.environ['PATH']}"})
    measure(service)
    failing.touch()
    repo.git("reset", "-q", "--hard", first)
    measure(service)
    wait_until(lambda: "cannot tell which commits" in service.stderr, "a warning")
    assert trend(service) == [100, 200]
    failing.unlink()
    measure(service)
    wait_for_trend(service, [100, 100])
