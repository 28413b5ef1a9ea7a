"""`kbenchd gate --local`: the working tree against its base, with no service."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import BINARY, kbenchd, sanitizer
from support.command import environment, write_json
from support.gated import SUITE, Barrier, scripted_project, times
from support.repository import Repository


@pytest.fixture
def env(tmp_path):
    (tmp_path / "tmp").mkdir()
    return {"XDG_CACHE_HOME": tmp_path / "cache", "TMPDIR": tmp_path / "tmp"}


@pytest.fixture
def gate(env):
    def run(folder, *args, status):
        words = ["gate", "--local", "--device", "host", "--format", "json", *args]
        return kbenchd(*words, cwd=folder, env=env, status=status)

    return run


def edit(folder, files):
    for name, content in files.items():
        write_json(folder / name, content)


def changes(done):
    return {item["operator"]: item["change"] for item in json.loads(done.stdout)["items"]}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_judges_uncommitted_and_untracked_files_and_leaves_the_checkout_alone(
    tmp_path, gate, env
):
    repo = scripted_project(tmp_path / "lib")
    builds = tmp_path / "builds"
    manifest = {"build": f"echo built > output; echo $PWD >> {builds}"}
    repo.commit("Count builds", {"kbench.json": manifest, ".gitignore": "times/ignored\n"})
    edit(repo.folder, times(a=1500, new=5, ignored=7))
    before = contents(repo.folder)

    slower = gate(repo.folder / "times", status=1)
    assert changes(slower) == {"a": "regressed", "b": "unchanged", "new": "new"}
    assert contents(repo.folder) == before
    assert not list(env["TMPDIR"].iterdir())
    assert len(builds.read_text().splitlines()) == 2

    gate(repo.folder, "--accept", "exact, but slower", status=0)
    assert len(builds.read_text().splitlines()) == 2

    repo.git("update-index", "--assume-unchanged", "times/a")
    edit(repo.folder, times(a=500))
    assert changes(gate(repo.folder, status=0))["a"] == "improved"
    assert len(builds.read_text().splitlines()) == 3


def test_the_base_is_where_the_branch_began_unless_one_is_named(tmp_path, gate):
    repo = scripted_project(tmp_path / "lib")
    repo.git("branch", "topic")
    repo.commit("Faster on main", times(b=1000))
    repo.git("checkout", "-q", "topic")
    repo.commit("Slower", times(a=2000))
    assert changes(gate(repo.folder, status=1)) == {"a": "regressed", "b": "unchanged"}
    assert changes(gate(repo.folder, "--base", "HEAD", status=0))["a"] == "unchanged"


def test_a_stray_file_does_not_hide_a_commit_on_the_default_branch(tmp_path, gate):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("Slower", times(a=2000))
    for _ in range(2):
        assert changes(gate(repo.folder, "--junit", "gate.xml", status=1))["a"] == "regressed"
    edit(repo.folder, times(b=1000))
    assert changes(gate(repo.folder, status=0)) == {"a": "unchanged", "b": "improved"}


def test_on_the_default_branch_all_that_is_unpushed_is_judged(tmp_path, gate):
    origin = scripted_project(tmp_path / "origin")
    origin.git("clone", "-q", "--origin=elsewhere", origin.folder, tmp_path / "lib")
    repo = Repository(tmp_path / "lib")
    repo.commit("Slower", times(a=2000))
    repo.commit("Harmless", {"notes": ""})
    repo.git("tag", "main")
    assert changes(gate(repo.folder, status=1))["a"] == "regressed"
    edit(repo.folder, times(b=1000))
    assert changes(gate(repo.folder, status=1)) == {"a": "regressed", "b": "improved"}


def test_edits_that_git_was_told_to_overlook_count(tmp_path, gate):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("More", times(c=1000) | {"elsewhere/d": "", "kbench.json": {"build": "ls else*/d"}})
    repo.git("update-index", "--skip-worktree", "times/a")
    repo.git("update-index", "--assume-unchanged", "times/c")
    edit(repo.folder, times(a=2000))
    (repo.folder / "times/c").unlink()
    before = contents(repo.folder)
    found = changes(gate(repo.folder, status=1))
    assert found == {"a": "regressed", "b": "unchanged", "c": "missing"}
    assert contents(repo.folder) == before

    repo.git("update-index", "--no-assume-unchanged", "times/c")
    repo.git("checkout", "-q", "times/c")
    repo.git("sparse-checkout", "set", "times", "suites")
    repo.git("config", "core.autocrlf", "true")
    repo.git("config", "core.safecrlf", "true")
    edit(repo.folder, {"outside/ns": "3000"} | times(a="$(cat outside/ns)"))
    done = gate(repo.folder, status=1)
    assert json.loads(done.stdout)["items"][0]["ratio"] == pytest.approx(3)


def test_another_compiler_builds_the_base_again(tmp_path, gate, env):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("Compile", {"kbench.json": {"build": "compile > ns"}} | times(a="$(cat ns)"))
    env["PATH"] = f"{tmp_path}/env/bin:{os.environ['PATH']}"
    edit(repo.folder, times(b=1000))
    write_json(tmp_path / "env/bin/compile", "#!/bin/sh\necho 10000").chmod(0o755)
    gate(repo.folder, status=0)

    write_json(tmp_path / "env/bin/compile", "#!/bin/sh\necho 5000")
    edit(repo.folder, times(a="$((2 * $(cat ns)))"))
    assert changes(gate(repo.folder, status=1))["a"] == "regressed"

    assert "building" not in gate(repo.folder, status=1).stderr
    (tmp_path / "env/lib/python3.12/site-packages/cutlass-4.dist-info").mkdir(parents=True)
    assert "built already" not in gate(repo.folder, status=1).stderr


def test_builds_are_private_and_go_with_their_checkout(tmp_path, gate, env):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("Faster", times(a=500))
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "a worktree")
    gates = env["XDG_CACHE_HOME"] / "kbenchd/_gates"
    gate(tmp_path / "a worktree", status=0)
    [lost] = gates.iterdir()
    gate(repo.folder, status=0)
    assert [path.stat().st_mode & 0o777 for path in gates.iterdir()] == [0o700, 0o700]
    shutil.rmtree(tmp_path / "a worktree")
    gate(repo.folder, status=0)
    [kept] = gates.iterdir()
    assert kept != lost


def test_a_shallow_detached_clone_is_told_what_to_fetch(tmp_path, gate):
    origin = scripted_project(tmp_path / "origin")
    origin.commit("Second")
    origin.git("checkout", "-q", "-b", "topic")
    origin.commit("Slower", times(a=2000))
    clone = tmp_path / "a clone"
    origin.git("checkout", "-q", "main")
    origin.git("clone", "-q", "--depth=1", "--branch=topic", f"file://{origin.folder}", clone)
    origin.git("-C", clone, "checkout", "-q", "--detach")

    def follow(advice):
        origin.git("-C", clone, *advice.split("git ")[-1].split("`")[0].split(), "-q")

    assert "no --base" in gate(clone, status=2).stderr
    absent = gate(clone, "--base", "main", status=2).stderr
    assert "git fetch origin main:refs/remotes/origin/main" in absent
    follow(absent)
    assert changes(gate(clone, "--base", "main", status=1))["a"] == "regressed"
    unrelated = gate(clone, status=2).stderr
    assert "git fetch --unshallow" in unrelated


def test_an_edit_in_a_submodule_counts_and_nothing_is_downloaded(tmp_path, gate):
    inner = Repository(tmp_path / "inner")
    inner.commit("Start", {"a": "echo 1000"})
    repo = Repository(tmp_path / "lib")
    repo.git("submodule", "add", "-q", inner.folder, "times")
    repo.commit("Start", {"kbench.json": {}, "suites/s.json": SUITE})
    inner.folder.rename(tmp_path / "gone")
    edit(repo.folder, times(a=2000))
    before = contents(repo.folder)
    assert changes(gate(repo.folder, status=1)) == {"a": "regressed"}
    assert contents(repo.folder) == before


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_files_in_git_lfs_come_from_the_checkout(tmp_path, gate):
    repo = scripted_project(tmp_path / "lib")
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "ns")
    repo.commit("Use LFS", {"ns": "1000"} | times(a="$(cat ns)"))
    edit(repo.folder, {"ns": "500"})
    before = contents(repo.folder)
    assert changes(gate(repo.folder, status=0))["a"] == "improved"
    assert contents(repo.folder) == before


def test_a_head_that_does_not_build_fails_and_other_faults_cannot_run(tmp_path, gate):
    repo = scripted_project(tmp_path / "lib")
    assert "no tracked file has changed" in gate(repo.folder, status=2).stderr
    edit(repo.folder, {"broken": "", "suites/t.json": SUITE})
    assert "the project has: s t" in gate(repo.folder, status=2).stderr
    assert "no such luck" in gate(repo.folder, "s", status=1).stderr
    assert "kbench.json" in gate(tmp_path, status=2).stderr
    assert "--head" in gate(repo.folder, "--head", "main", status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupt_ends_it_and_leaves_nothing_behind(tmp_path, env, number):
    repo, barrier = scripted_project(tmp_path / "lib"), Barrier(tmp_path)
    edit(repo.folder, times(a=barrier.then(1000)))
    command = ["env", "--default-signal", BINARY, "gate", "--local", "--device", "host"]
    place = {"cwd": repo.folder, "env": environment(env)}
    with subprocess.Popen(command, **place) as process:
        barrier.await_arrival()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **place) as second:
            assert any("waiting for another gate" in line for line in second.stderr)
            second.send_signal(number)
            second.wait(60)
        process.send_signal(number)
        assert (second.returncode, process.wait(60)) == (2, 3)
    assert not list(env["TMPDIR"].iterdir())


PLUGIN = """
import os, kbench.host

def note(what):
    with open({log!r}, "a") as file:
        print(os.getpid(), what, file=file)

note("loads")

# Slows a C impl, since one in Python would make each process import PyTorch.
def prepare(host, request, real=kbench.host.Host.prepare):
    note("runs")
    return real(host, request | {{"params": {{"ns": {ns}}}}})

kbench.host.Host.prepare = prepare
"""


def test_later_rounds_load_early_and_each_still_has_fresh_processes(tmp_path, gate, env):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("one core starts no process early")
    repo, log = Repository(tmp_path / "lib"), str(tmp_path / "log")
    case = {"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001}
    files = {"kbench.json": {"plugins": ["k.py"]}, "suites/s.json": {"benchmarks": [case]}}
    repo.commit("Start", files | {"k.py": PLUGIN.format(log=log, ns=1000)})
    edit(repo.folder, {"k.py": PLUGIN.format(log=log, ns=100_000)})
    env["KBENCHD_PYTHON"] = sanitizer.python("/usr/bin/python3")
    [item] = json.loads(gate(repo.folder, status=1).stdout)["items"]
    events = list(dict.fromkeys(Path(log).read_text().splitlines()))
    steps = "".join(event.split()[1][0] for event in events)
    assert steps.count("r") == 2 * item["attempts"]
    assert re.match("llllrrl{4,}rrrr|l{6,}rrrr", steps)
    assert not [event for event in events if Path("/proc", event.split()[0]).exists()]


def test_it_needs_no_home_that_it_can_write_to(tmp_path, gate, env):
    repo = scripted_project(tmp_path / "lib")
    edit(repo.folder, times(a=2000))
    env |= {"HOME": "/proc/sys", "XDG_CACHE_HOME": ""}
    done = gate(repo.folder, status=1)
    assert changes(done)["a"] == "regressed"
    assert "will not be kept: cannot make /proc/sys/.cache" in done.stderr
    assert not list(env["TMPDIR"].iterdir())
