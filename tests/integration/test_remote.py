"""An SSH host behind a real sshd. It has two fake GPUs and its own kbenchd, and sees neither the
service's installation, nor its data, nor the repository."""

import json
import os
import shlex
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import Service, kbenchd
from support.command import BUILD, ROOT, json_lines, wait_until, write_json
from support.fake_gpu import MODEL, STALLING, Installation, is_alive
from support.fake_nvml import FakeNvml, Gpu
from support.gated import scripted_project, times
from support.repository import Repository
from support.sshd import running_sshd

AWKWARD = 'it\'s a $HOME; `x` "y" * \\'
SUITES = {
    "stalls": {"benchmarks": [{"operator": "spin", "params": {"ns": [1000, STALLING[0], 2000]}}]},
    "quick": {"benchmarks": [{"operator": "spin", "params": {"ns": [1000]}}]},
}


@pytest.fixture
def box(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    ours, theirs = Installation(here / "prefix", BUILD), Installation(there / "a prefix", BUILD)
    nvml = FakeNvml(there)
    nvml.show(Gpu("GPU-a"), Gpu("GPU-b"))
    services = []
    with running_sshd(there, here, nvml.env) as launcher:
        folder = there / AWKWARD
        remote = {"launcher": launcher, "kbenchd": str(theirs.binary), "folder": str(folder)}

        def serve(device=None, settings=None, **config):
            entry = {"id": "box", "kind": "cuda", "remote": remote | (settings or {})}
            config["devices"] = [entry | (device or {})]
            services.append(Service(here / "service", config, SUITES, binary=ours.binary))
            return services[-1].start()

        yield SimpleNamespace(
            serve=serve, here=here, folder=folder, installed=theirs, nvml=nvml, remote=remote
        )
        for service in services:
            service.close()


def outcomes(service, run):
    return [r.get("verdict") or r["reason"] for r in service.results(run)]


def ancestor(level):
    """A shell's words for the pid of its parent, at level 1, or of one further up."""
    return "$PPID" if level == 1 else f"$(cut -d' ' -f4 /proc/{ancestor(level - 1)}/stat)"


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def test_its_gpus_are_found_and_work_at_once_and_a_cancel_leaves_no_process(box):
    service = box.serve()
    found = [(d["id"], d["uuid"], d["model"], d["reached_by"]) for d in service.items("devices")]
    assert found == [("box:0", "GPU-a", MODEL, "remote"), ("box:1", "GPU-b", MODEL, "remote")]
    body = {"suite": "stalls", "device": "box"}
    kept, cancelled = (service.post("runs", body)["id"] for _ in range(2))
    wait_until(lambda: len(box.installed.stalled()) == 2, "both runners to be in their case")
    used = {service.results(run)[0]["placement"]["uuid"] for run in (kept, cancelled)}
    assert used == {"GPU-a", "GPU-b"}
    service.post(f"runs/{cancelled}/cancel")
    wait_until(lambda: len(box.installed.stalled()) == 1, "one runner to be killed")
    box.installed.let_go()
    service.wait(kept)
    assert outcomes(service, kept) == ["pass"] * 3


def test_a_lost_connection_or_a_killed_service_costs_no_result_and_leaves_no_process(box):
    service = box.serve({"uuid": "GPU-b"})
    run = service.post("runs", {"suite": "stalls"})["id"]
    [first] = wait_until(box.installed.stalled, "the runner to be in its case")
    # Stopped first, so that the service sees its connections end together.
    service.process.send_signal(signal.SIGSTOP)
    supervisors = children_of(service.process.pid)
    for client in [child for pid in supervisors for child in children_of(pid)]:
        os.kill(client, signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, supervisors)), "every connection to end")
    wait_until(lambda: not is_alive(first), "the runner to go with its connection")
    service.process.send_signal(signal.SIGCONT)
    [second] = wait_until(box.installed.stalled, "the case to start again")
    service.kill()
    wait_until(lambda: not is_alive(second), "the runner to go with the service")
    service.start()
    wait_until(box.installed.stalled, "the case to start once more")
    box.installed.let_go()
    service.wait(run)
    assert outcomes(service, run) == ["pass"] * 3


def test_a_connection_that_breaks_alone_is_not_the_cases_fault_but_status_255_is(box):
    repo = Repository(box.here / "lib")
    # Above the script are its supervisor, the agent and its own session of sshd.
    cut = f"mkdir {box.here.parent}/cut && kill -9 {ancestor(3)} && sleep 600"
    report = """echo '{"operator": "a", "median_ns": 5}' > "$KBENCH_RESULTS\""""
    scripts = {"cut": f"{cut}; {report}", "fails": "exit 255"}
    suite = [{"name": name, "command": ["sh", "-c", line]} for name, line in scripts.items()]
    repo.commit("Start", {"kbench.json": {}, "suites/s.json": {"benchmarks": suite}})
    service = box.serve(projects=[repo.project()])
    run = service.run("s", project="lib")
    assert (run["state"], outcomes(service, run["id"])) == ("done", ["unchecked", "exception"])
    assert service.run_log(run["id"]).count("the launcher failed") == 1


def test_a_plug_in_is_built_there_once_and_not_here(box):
    kbenchd("new", box.here / "lib", status=0)
    repo = Repository(box.here / "lib")
    commit = repo.commit("Start")
    service = box.serve(projects=[repo.project(env={"NVCC": ""})])
    first, second = (service.run("smoke", project="lib", filter="impl=cpu") for _ in range(2))
    assert first["state"] == "done", first
    assert set(outcomes(service, first["id"]) + outcomes(service, second["id"])) == {"pass"}
    assert list((box.folder / "lib/builds" / commit).rglob("*.so"))
    assert not list(service.data.rglob("*.so"))
    assert ["building" in service.run_log(run["id"]) for run in (first, second)] == [True, False]


def test_scripts_get_their_words_unchanged_and_their_files_come_back(box):
    repo = Repository(box.here / "lib")
    program = """test "$1" = "$WORD" && test "$1" = "$(cat built)" && test ! -e out.jsonl &&
        echo '{"operator": "'$CUDA_VISIBLE_DEVICES'", "median_ns": 5}' > out.jsonl"""
    script = {"name": "s", "command": ["sh", "-c", program, "sh", AWKWARD], "results": "out.jsonl"}
    manifest = {"build": f"printf %s {shlex.quote(AWKWARD)} > built"}
    files = {"kbench.json": manifest, "suites/s.json": {"benchmarks": [script]}}
    repo.commit("Start", files | {"out.jsonl": '{"operator": "stale", "median_ns": 1}\n'})
    service = box.serve(projects=[repo.project(env={"WORD": AWKWARD})])
    run = service.run("s", project="lib", device="box:1", retune=True)
    [result] = service.results(run["id"])
    assert (result["operator"], result.get("median_ns")) == ("GPU-b", 5), result


def test_python_there_imports_the_commits_own_code_or_is_an_error(box):
    other = write_json(box.folder.parent / "other/mylib/__init__.py", "NS = 7")
    program = """import mylib; print('{"operator": "a", "median_ns": %d}' % mylib.NS)"""
    script = {"name": "s", "command": ["sh", "-c", 'python3 -c "$0"', program], "results": "-"}
    repo = Repository(box.here / "lib")
    files = {"suites/s.json": {"benchmarks": [script]}, "python/mylib/__init__.py": "NS = 1000"}
    commit = repo.commit("Start", files | {"kbench.json": {}})
    service = box.serve(projects=[repo.project(env={"PYTHONPATH": str(other.parents[1])})])
    [result] = service.results(service.run("s", project="lib")["id"])
    assert str(other) in result["message"]
    assert f"{box.folder}/lib/builds/{commit}/python/mylib" in result["message"]
    manifest = {"python_path": ["python"], "build": "python3 -c 'import mylib'"}
    repo.commit("Name the folder", {"kbench.json": manifest})
    [result] = service.results(service.run("s", project="lib")["id"])
    assert result.get("median_ns") == 1000, result


def test_a_gate_runs_there_a_broken_build_says_why_and_old_builds_go(box):
    repo = scripted_project(box.here / "lib")
    base = repo.git("rev-parse", "HEAD")
    service = box.serve(projects=[repo.project(keep_builds=1)])
    head = repo.commit("Touch", times(a="1000 "))
    assert service.run("s", project="lib", base=base)["gate"] == "pass"
    builds = [box.folder / "lib/builds" / commit for commit in (base, head)]
    assert all(build.exists() for build in builds)
    repo.commit("Break", {"broken": ""})
    run = service.run("s", project="lib")
    assert run["state"] == "failed"
    assert "no such luck" in run["message"]
    assert not all(build.exists() for build in builds)
    assert all(build.with_suffix(".home").exists() == build.exists() for build in builds)


def test_a_build_that_loses_its_connection_or_its_folder_is_not_the_heads_fault(box):
    repo = scripted_project(box.here / "lib")
    base = repo.git("rev-parse", "HEAD")
    service = box.serve(projects=[repo.project()])
    # Above the build's own shell are the build script, its supervisor, the agent and its sshd.
    cut = f"kill -9 {ancestor(4)}; sleep 600"
    for build in (cut, 'rm -r "$PWD"; exit 1'):
        repo.commit("Innocent", {"kbench.json": {"build": build}})
        run = service.run("s", project="lib", base=base)
        assert (run["state"], run["gate"]) == ("failed", "inconclusive")
    repo.commit("Break", {"kbench.json": {"build": "exit 1"}})
    assert service.run("s", project="lib", base=base)["gate"] == "fail"


def test_a_job_waits_while_somebody_else_has_the_gpu(box):
    box.nvml.show(Gpu("GPU-a", processes=1))
    service = box.serve()
    run = service.post("runs", {"suite": "quick"})["id"]
    wait_until(lambda: service.items("devices")[0]["state"] == "busy", "the GPU to be busy")
    assert service.results(run) == []
    box.nvml.show(Gpu("GPU-a"))
    service.wait(run)
    assert outcomes(service, run) == ["pass"]


def test_one_of_its_gpus_can_be_held_and_the_other_takes_the_job(box):
    service = box.serve()
    service.client("hold", "box:0", "--for", "1h", status=0)
    run = service.run("quick", device="box")
    assert [r["device_id"] for r in service.results(run["id"])] == ["box:1"]


def test_one_model_name_does_not_join_two_kinds_of_gpu(box):
    box.nvml.show(Gpu("GPU-a"), Gpu("GPU-b", model="NVIDIA Other"))
    first, second = box.serve({"model": "Lab GPU"}).items("devices")
    assert (first["model"], first.get("problem")) == ("Lab GPU", None)
    assert "NVIDIA Other" in second["problem"]


def test_another_version_or_none_is_refused_with_the_cause(box, tmp_path):
    report = json_lines(kbenchd("agent", status=0).stdout)[0] | {"commit": "0ther"}
    other = write_json(tmp_path / "other", f"#!/bin/sh\necho {shlex.quote(json.dumps(report))}\n")
    other.chmod(0o755)
    for program, cause in ((other, "(0ther) there"), (tmp_path / "absent", "did not start")):
        service = box.serve(settings={"kbenchd": str(program)})
        assert cause in service.items("devices")[0]["problem"]
        assert cause in service.request("POST", "runs", {"suite": "quick"}).expect(400).text
        service.close()


def test_run_uses_a_box_for_built_in_suites_and_refuses_a_work_tree(box):
    config = {"devices": [{"id": "box", "kind": "host", "remote": box.remote}]}
    options = ["--config", write_json(box.here / "config.json", config), "--json"]
    suite = write_json(box.here / "quick.json", SUITES["quick"])
    [result] = json_lines(kbenchd("run", suite, *options, status=0).stdout)
    assert (result["verdict"], result["device_id"]) == ("pass", "box")
    assert result["placement"]["node"]
    repo = scripted_project(box.here / "lib")
    assert "kbenchd trigger" in kbenchd("run", "s", *options, cwd=repo.folder, status=2).stderr


def test_the_sample_configuration_is_valid():
    assert ": ok" in kbenchd("check", ROOT / "configs/slurm.jsonc", status=0).stdout


POOL = {"model": MODEL, "slurm": {"gres": "gpu:1"}}


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ({"slurm": {"gres": "gpu:1"}}, 'needs a "model"'),
        (POOL | {"slurm": {}}, 'needs "gres"'),
        (POOL | {"uuid": "GPU-a"}, "does not apply to a pool"),
        (POOL | {"slurm": {"gres": "gpu:1", "jobs": 0}}, "from 1 to 64"),
        (POOL | {"slurm": {"gres": "gpu:1", "time_limit": "90s"}}, "whole minutes"),
        (
            POOL | {"slurm": {"gres": "gpu:1", "options": ["--job-name=x"]}},
            "--job-name cannot be set",
        ),
        (POOL | {"slurm": {"gres": "gpu:1", "options": ["-A", "lab"]}}, "one long option"),
        (POOL | {"slurm": {"gres": "gpu:1", "partiton": "a"}}, '"partition"'),
        (POOL | {"remote": {"launcher": ["false"]}}, 'does not go with "slurm"'),
        ({"remote": {"launcher": []}}, "needs a command"),
        ({"remote": {"launcher": ["false"], "folder": "~/x"}}, "no shell expands"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(tmp_path, device, cause):
    path = write_json(tmp_path / "c.json", {"devices": [{"id": "d", "kind": "cuda"} | device]})
    assert cause in kbenchd("check", path, status=2).stderr
