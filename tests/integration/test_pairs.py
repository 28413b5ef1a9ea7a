"""Paired runs, with real repositories and a real service."""

import pytest

from support.gated import HOST, scripted_project, times


@pytest.fixture
def repo(tmp_path):
    return scripted_project(tmp_path / "lib")


@pytest.fixture
def service(serve, repo):
    return serve(config={"devices": HOST, "projects": [repo.project()]})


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
    run, report = gate(service, branch="topic", base="main")
    assert (run["base"], changes(report)["b"]) == (tip, "regressed")
    assert {series["summary"]["points"] for series in service.items("series")} == {0}


def test_a_merged_head_is_held_against_its_parent_and_not_itself(service, repo):
    parent = repo.git("rev-parse", "HEAD")
    repo.commit("Slow down a", times(a=1100))
    run, report = gate(service, merge_base=True)
    assert (run["base"], report["gate"]) == (parent, "fail")


def test_a_side_that_cannot_be_had_never_passes(service, repo):
    good = repo.git("rev-parse", "HEAD")
    broken = repo.commit("Break the build", {"broken": ""})
    for head, base, verdict, reason, message in [
        (broken, good, "fail", "the head does not build", "no such luck"),
        (good, broken, "inconclusive", "the base does not build", "no such luck"),
        (good, "nowhere", "inconclusive", "the run failed", 'base: "nowhere" is no branch'),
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
