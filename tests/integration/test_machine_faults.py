"""A commit answers only for its own faults: those of the machine are "could not run"."""

import shutil
import subprocess
import sys

import pytest

from support import BINARY, Service, sanitizer, wait_until, write_json
from support.database import query
from support.gated import HOST, times
from support.repository import Repository

SPIN = {"benchmarks": [{"operator": "spin", "params": {"ns": 1000}}]}


@pytest.fixture
def down(tmp_path):
    """While this file exists, the launcher of `flaky()` fails as a stopped container runtime."""
    return tmp_path / "down"


def flaky(down):
    return ["sh", "-c", f'if [ -e {down} ]; then echo no daemon >&2; exit 1; fi; exec "$@"', "sh"]


def serve_steady(serve, repo, suite="s", devices=HOST, **settings):
    """With one good run behind it."""
    service = serve(config={"devices": devices, "projects": [repo.project(**settings)]})
    assert service.run(suite, project="lib")["counts"]["measured"] > 0
    return service


def gate(service, status, suite="s"):
    words = ["gate", "--project", "lib", "--suite", suite, "--head", "main"]
    return service.client(*words, status=status).stderr


def assert_could_not_run(service, cause, suite="s"):
    """Neither a gate nor a night holds it against the newest commit."""
    assert cause in gate(service, 2, suite)
    assert service.items("runs")[0]["gate"] == "inconclusive"
    night = service.run(suite, project="lib")
    assert (night["state"], night["counts"]["error"]) == ("failed", 0)
    assert {(r["status"], r["reason"]) for r in service.results(night["id"])} == {
        ("skipped", "machine")
    }
    assert service.get("alerts", wait=25)["items"] == []


def test_an_unmounted_builds_folder(serve, repo, tmp_path):
    service = serve_steady(serve, repo)
    builds = service.data / "projects/lib/builds"
    shutil.rmtree(builds)
    builds.symlink_to(tmp_path / "share/builds")
    repo.commit("Innocent")
    assert_could_not_run(service, str(builds))
    (tmp_path / "share/builds").mkdir(parents=True)
    gate(service, 0)


def test_a_submodule_that_cannot_be_fetched(serve, repo, tmp_path):
    service = serve_steady(serve, repo)
    Repository(tmp_path / "part").commit("Start")
    repo.git("submodule", "add", "../part", "part")
    repo.commit("Add a submodule")
    (tmp_path / "part").rename(tmp_path / "away")
    assert_could_not_run(service, "git submodule")
    (tmp_path / "away").rename(tmp_path / "part")
    gate(service, 0)


def test_a_base_whose_submodule_cannot_be_fetched_is_not_one_without_the_suite(serve, repo):
    part = Repository(repo.folder.parent / "part")
    part.commit("Start")
    repo.git("submodule", "add", "../part", "part")
    repo.commit("Add a submodule")
    repo.git("rm", "-qf", "part")
    repo.commit("Remove it", times(a=5000))
    shutil.rmtree(part.folder)
    service = serve_steady(serve, repo)
    assert "git submodule" in gate(service, 2)
    report = service.get("compare", run=service.items("runs")[0]["id"])
    assert report["gate"] == "inconclusive"
    assert "does not build" not in str(report["reasons"])


@pytest.fixture
def small_disk(repo, tmp_path):
    """A service whose projects are on a disk of 48 MiB, and a command that nearly fills it."""
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("needs mount namespaces")
    folder = tmp_path / "service"
    disk = folder / "data/projects"
    disk.mkdir(parents=True)
    mount = f'mount -t tmpfs -o size=48m none {disk} && exec {BINARY} "$@"'
    wrapper = write_json(
        tmp_path / "mounted", f"#!/bin/sh\nexec unshare -rm sh -c '{mount}' sh \"$@\""
    )
    wrapper.chmod(0o755)
    with Service(
        folder, {"devices": HOST, "projects": [repo.project()]}, binary=wrapper
    ) as service:
        assert service.run("s", project="lib")["state"] == "done"
        yield service, f"head -c 40M /dev/zero > {disk}/lib/cache/others"


def test_a_disk_that_fills_during_the_build_although_the_compiler_cleans_up(small_disk, repo):
    service, fill = small_disk
    repo.commit("Break", {"broken": ""})
    assert "no such luck" in gate(service, 1)
    build = f"{fill}; head -c 16M /dev/zero > a.o || {{ rm a.o; exit 1; }}"
    repo.commit("Innocent", {"kbench.json": {"build": build}})
    assert_could_not_run(service, "No space left")


def test_a_disk_that_fills_during_a_script(small_disk, repo):
    service, fill = small_disk
    command = ["sh", "-c", f"{fill}; head -c 16M /dev/zero > cache || {{ rm cache; exit 1; }}"]
    repo.commit(
        "Innocent", {"suites/s.json": {"benchmarks": [{"name": "report", "command": command}]}}
    )
    night = service.run("s", project="lib")
    assert (night["state"], night["counts"]["skipped"], night["counts"]["error"]) == (
        "failed",
        2,
        0,
    )
    assert "No space left" in night["message"]


def test_a_compiler_that_is_gone_so_that_the_base_no_longer_builds_either(serve, repo, tmp_path):
    compiler = tmp_path / "nvcc"
    compiler.symlink_to(shutil.which("true"))
    repo.commit("Compile", {"kbench.json": {"build": str(compiler)}})
    service = serve_steady(serve, repo)
    compiler.unlink()
    repo.commit("Innocent")
    assert_could_not_run(service, "does not build here either")
    assert len(list((service.data / "projects/lib/builds").iterdir())) == 3, (
        "one, its home and mark"
    )


def test_a_compiler_that_the_kernel_kills_under_make(serve, repo, down):
    makefile = f"all:\n\t@[ ! -e {down} ] || kill -9 $$$$\n"
    repo.commit("Use make", {"kbench.json": {"build": "make"}, "Makefile": makefile})
    service = serve_steady(serve, repo)
    down.touch()
    repo.commit("Innocent")
    assert_could_not_run(service, "does not build here either")


def test_a_broken_head_fails_without_waiting_for_the_whole_build_of_its_base(serve, repo):
    repo.commit("A long build", {"kbench.json": {"build": "[ ! -e broken ] && sleep 1000"}})
    repo.commit("Break it", {"broken": ""})
    gate(serve(config={"devices": HOST, "projects": [repo.project()]}), 1)


def test_a_build_that_the_kernel_kills(serve, repo):
    service = serve_steady(serve, repo)
    repo.commit("Innocent", {"kbench.json": {"build": "kill -KILL $$"}})
    assert_could_not_run(service, "SIGKILL")


@pytest.mark.parametrize("built", [False, True])
def test_a_projects_launcher_that_is_down(serve, repo, down, built):
    service = serve_steady(serve, repo, launcher=flaky(down))
    repo.commit("Innocent")
    if built:
        gate(service, 0)
    down.touch()
    assert_could_not_run(service, "no daemon")


@pytest.mark.parametrize("suite", ["s", "spin"])
def test_a_device_that_cannot_be_opened(serve, repo, down, suite):
    repo.commit("Add a built-in operator", {"suites/spin.json": SPIN})
    service = serve_steady(serve, repo, suite, [HOST[0] | {"launcher": flaky(down)}])
    repo.commit("Innocent")
    down.touch()
    assert_could_not_run(service, "no daemon", suite)


def test_a_python_that_is_gone_but_not_a_plug_in_that_raises(serve, repo, tmp_path):
    interpreter = sanitizer.python(sys.executable)
    python = write_json(tmp_path / "python", f'#!/bin/sh\nexec {interpreter} "$@"\n')
    python.chmod(0o755)
    service = serve_steady(serve, repo, python=str(python))
    repo.commit("Break", {"kbench.json": {"plugins": ["p.py"]}, "p.py": "raise KeyError('mine')"})
    assert "mine" in gate(service, 1)
    python.unlink()
    assert_could_not_run(service, str(python))


def test_a_python_that_dies_stops_only_the_peers_and_the_gate_does_not_pass(serve, repo):
    rope = {"operator": "rope", "impls": ["torch"], "params": {"t": 8, "d": 8}}
    suite = {"benchmarks": [*SPIN["benchmarks"], rope]}
    commit = repo.commit("Add a peer", {"suites/s.json": suite})
    service = serve_steady(serve, repo, python="false")
    assert [r.get("reason") for r in service.results(1)] == [None, "machine"]
    assert service.get("compare", base=commit, head=commit)["gate"] == "inconclusive"
    repo.commit("Innocent")
    gate(service, 3)


def test_a_commit_without_a_manifest_or_suites_is_still_to_blame(serve, repo):
    service = serve_steady(serve, repo)
    good = repo.git("rev-parse", "HEAD")
    for path in ("suites", "kbench.json"):
        repo.git("rm", "-rq", path)
        repo.commit("Remove too much")
        assert service.run("s", project="lib", base=good)["gate"] == "fail"


def test_a_device_that_left_the_configuration(serve, repo):
    service = serve_steady(serve, repo)
    service.client("hold", "host", "--for", "1h", status=0)
    run = service.post("runs", {"suite": "s", "project": "lib", "device": "host"})["id"]
    wait_until(lambda: service.get(f"runs/{run}")["progress"]["total"], "the build")
    config = {"devices": [{"id": "other", "kind": "host"}], "projects": [repo.project()]}
    write_json(service.config_file, config)
    assert service.restart().wait(run)["state"] == "failed"
    assert [(r["status"], r["reason"]) for r in service.results(run)] == [("skipped", "machine")]


def test_a_database_that_cannot_be_read_as_a_job_starts(serve, repo):
    service = serve_steady(serve, repo)
    service.client("hold", "host", "--for", "1h", status=0)
    run = service.post("runs", {"suite": "s", "project": "lib"})["id"]
    wait_until(lambda: service.get(f"runs/{run}")["progress"]["total"], "the build")
    # Only the read of a run's order names this column.
    query(service.data / "kbenchd.db", "ALTER TABLE runs RENAME only_json TO unreadable")
    service.client("hold", "host", "--release", status=0)
    assert "database" in service.wait(run)["message"]
    assert [(r["status"], r["reason"]) for r in service.results(run)] == [("skipped", "machine")]


def test_an_outage_does_not_hide_what_was_measured_at_the_same_commit(serve, repo, down):
    base = repo.git("rev-parse", "HEAD")
    service = serve_steady(serve, repo, launcher=flaky(down))
    head = repo.commit("Innocent")
    assert service.run("s", project="lib")["state"] == "done"
    down.touch()
    assert service.run("s", project="lib")["state"] == "failed"
    assert service.get("compare", project="lib", base=base, head=head)["counts"]["unchanged"] == 2
