"""Fetching: repositories of other kinds, servers that stall, and what a killed git leaves."""

import os
import shutil
import socket
import subprocess

import pytest

from support import database, wait_until, write_json
from support.gated import HOST
from support.repository import Repository

REPORT = """echo '{"operator": "op", "median_ns": '$(cat ns)'}' >> "$KBENCH_RESULTS" """
SUITE = {"benchmarks": [{"name": "report", "command": ["sh", "-c", REPORT]}]}
FILES = {"kbench.json": {}, "suites/s.json": SUITE, "ns": "100"}
LFS = {".gitattributes": "ns filter=lfs diff=lfs merge=lfs -text\n"}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "lib")


def config_of(repo, **settings):
    return {"devices": HOST, "projects": [repo.project(**settings)]}


def run(service, **fields):
    return service.run("s", project="lib", **fields)


def figures(service, ended):
    assert ended["state"] == "done", ended
    return [result["median_ns"] for result in service.results(ended["id"])]


@pytest.mark.parametrize("still_there", [True, False])
def test_after_a_restore_a_queued_run_fetches_its_own_commit_again(serve, repo, still_there):
    wanted = repo.commit("a", FILES)
    service = serve(config=config_of(repo))
    service.post("devices/host/hold", {"for": "1h"})
    waiting = service.post("runs", {"suite": "s", "project": "lib"})["id"]
    wait_until(lambda: service.get(f"runs/{waiting}")["jobs"][0]["stage"] == "measure", "a build")
    service.stop()
    shutil.rmtree(service.data / "projects")  # a backup has only the database
    if not still_there:
        repo.git("commit", "-q", "--amend", "-m", "rewritten")
    repo.commit("b", {"ns": "200"})
    service.start().post("devices/host/release")
    ended = service.wait(waiting)
    assert ended["commit"] == wanted
    if still_there:
        assert figures(service, ended) == [100]
    else:
        assert (ended["state"], ended["counts"]["error"]) == ("failed", 0)
        assert "is not a branch or tag of the repository" in ended["message"]


@pytest.mark.parametrize("fetched_before", [False, True])
def test_locks_that_a_killed_git_left_fail_no_run(serve, repo, fetched_before):
    repo.commit("a", FILES)
    service = serve(config=config_of(repo))
    if fetched_before:
        run(service)
    copy = service.data / "projects/lib/repository.git"
    left = ["config.lock", "HEAD.lock", "packed-refs.lock", "refs/heads/main.lock"]
    for name in left:
        write_json(copy / name, "")
    repo.commit("b", {"ns": "200"})
    assert figures(service, run(service)) == [200]
    assert not list(copy.rglob("*.lock"))


def test_a_stalled_fetch_is_in_its_runs_log_and_ends_with_a_cancel(serve, repo):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        url = f"git://127.0.0.1:{silent.getsockname()[1]}/lib"
        service = serve(config=config_of(repo, repository=url))
        first = service.post("runs", {"suite": "s", "project": "lib"})["id"]
        with silent.accept()[0] as connection:
            assert "fetching" in service.run_log(first)
            second = service.post("runs", {"suite": "s", "project": "lib"})["id"]
            service.post(f"runs/{first}/cancel")
            connection.settimeout(30)  # half the time after which a stall ends by itself
            while connection.recv(4096):
                pass
        with silent.accept()[0]:
            assert service.get(f"runs/{second}")["state"] == "queued"


def test_a_sha256_repository_is_measured_even_if_it_was_empty_at_first(serve, repo):
    shutil.rmtree(repo.folder / ".git")
    repo.git("init", "-q", "-b", "main", "--object-format=sha256")
    service = serve(config=config_of(repo))
    assert run(service)["state"] == "failed"
    repo.commit("a", FILES)
    commit = repo.commit("b", {"ns": "200"})
    ended = run(service, commit=commit)
    assert (len(commit), ended["commit"], figures(service, ended)) == (64, commit, [200])


def test_a_shallow_repository_is_refused_by_name_until_it_is_whole(serve, repo, tmp_path):
    origin = Repository(tmp_path / "origin")
    origin.commit("a", FILES)
    origin.commit("b", {"ns": "200"})
    shutil.rmtree(repo.folder)
    origin.git("clone", "-q", "--depth=1", origin.folder.as_uri(), repo.folder)
    service = serve(config=config_of(repo))
    assert "is a shallow clone" in run(service)["message"]
    repo.git("fetch", "-q", "--unshallow")
    assert figures(service, run(service)) == [200]


def test_lfs_files_are_refused_by_name_without_git_lfs(serve, repo, tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 3\n"
    repo.commit("a", FILES | LFS | {"ns": pointer})
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ("git", "sh", "chmod", "rm", "env"):
        (programs / name).symlink_to(shutil.which(name))
    ended = run(serve(config=config_of(repo), env={"PATH": programs}))
    assert ended["state"] == "failed"
    assert "files in Git LFS" in ended["message"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_files_are_checked_out_even_if_git_is_not_set_up_for_them(serve, repo, tmp_path):
    repo.git("lfs", "install", "--local")
    repo.commit("a", FILES | LFS)
    assert "git-lfs" in repo.git("show", "HEAD:ns")
    unconfigured = write_json(
        tmp_path / "bin/git", f'#!/bin/sh\nGIT_CONFIG_NOSYSTEM=1 exec {shutil.which("git")} "$@"\n'
    )
    unconfigured.chmod(0o755)
    env = {"PATH": f"{unconfigured.parent}:{os.environ['PATH']}", "GIT_CONFIG_GLOBAL": os.devnull}
    service = serve(config=config_of(repo), env=env)
    assert figures(service, run(service)) == [100]


def test_an_edited_follow_entry_keeps_its_place(serve, repo):
    def measured():
        return [r["commit"] for r in service.items("runs") if r["state"] == "done"][::-1]

    commits = [repo.commit("a", FILES)]
    service = serve(config=config_of(repo, follow=[{"suite": "s"}]))
    wait_until(measured, "the tip to be measured")
    service.stop()
    commits += [repo.commit(name) for name in "bcd"]
    write_json(service.config_file, config_of(repo, follow=[{"suite": "s", "priority": -3}]))
    service.start()
    wait_until(lambda: commits[-1] in measured(), "the new tip to be measured")
    assert measured() == commits


def test_a_gate_is_checked_out_ahead_of_followed_branches(serve, repo):
    base, head = repo.commit("a", FILES), repo.commit("b")
    branches = 2000
    refs = "".join(f"create refs/heads/b{n} {base}\n" for n in range(branches))
    subprocess.run(
        ["git", "update-ref", "--stdin"], cwd=repo.folder, input=refs.encode(), check=True
    )
    service = serve(config=config_of(repo, follow=[{"suite": "s", "branch": "b*"}]))
    wait_until(lambda: service.get("runs", limit=1)["items"], "following to begin")
    gate = service.post("runs", {"suite": "s", "project": "lib", "commit": head, "base": base})
    wait_until(lambda: service.get(f"runs/{gate['id']}").get("subject"), "the gate's checkout")
    service.stop()
    placed = "SELECT count(*) FROM runs WHERE subject IS NOT NULL"
    assert database.query(service.data / "kbenchd.db", placed)[0][0] < branches / 2
