"""Pools, against a real Slurm whose node has two fake GPUs."""

import os
import shutil
import signal

import pytest

from support import kbenchd
from support.command import BUILD, json_lines, wait_until, write_json
from support.fake_gpu import MODEL, STALLING, Installation, is_alive
from support.fake_nvml import FakeNvml, Gpu
from support.gated import scripted_project, times
from support.repository import Repository
from support.slurm import running_cluster
from support.usage import children


def spins(*ns, **settings):
    return {"benchmarks": [{"operator": "spin", "params": {"ns": list(ns)}, **settings}]}


SUITES = {
    "quick": spins(1000, timeout_s=2, prepare_timeout_s=2),
    "stalls": spins(1000, STALLING[0], 2000),
    "faults": {
        "benchmarks": [
            {"operator": "faulty", "impls": ["crash"]},
            *spins(STALLING[0], prepare_timeout_s=0.5)["benchmarks"],
            *spins(1000)["benchmarks"],
        ]
    },
}


def pool(model=MODEL, **slurm):
    settings = {"partition": "gpu", "gres": "gpu:1", "jobs": 2, "time_limit": "10m"} | slurm
    return {"id": "pool", "kind": "cuda", "model": model, "slurm": settings}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster() as running:
        nvml = FakeNvml(tmp_path_factory.mktemp("driver"))
        nvml.show(Gpu("GPU-0"), Gpu("GPU-1"))
        running.env |= nvml.env
        yield running


@pytest.fixture
def installed(tmp_path):
    return Installation(tmp_path / "prefix", BUILD)


@pytest.fixture
def start(cluster, installed, serve):
    def start(device=None, **config):
        config["devices"] = [device or pool()]
        return serve(config=config, suites=SUITES, env=cluster.env, binary=installed.binary)

    yield start
    cluster.set_partition("UP")
    cluster.clear()


def trigger(service, suite, **fields):
    return service.post("runs", {"suite": suite, **fields})["id"]


def allocations(service, run):
    return service.get(f"runs/{run}")["jobs"][0].get("allocations", [])


def outcomes(service, run):
    return [r.get("verdict") or r["reason"] for r in service.results(run)]


def await_stalled(installed, count=1, other_than=()):
    def stalled():
        pids = [pid for pid in installed.stalled() if pid not in other_than]
        return pids if len(pids) == count else None

    return wait_until(stalled, f"{count} runners to be in their case")


def test_two_jobs_run_at_once_on_two_gpus_and_one_is_cancelled_cleanly(cluster, installed, start):
    service = start()
    kept, cancelled = (trigger(service, "stalls", device="pool") for _ in range(2))
    await_stalled(installed, 2)
    names = {run: allocations(service, run)[0]["name"] for run in (kept, cancelled)}
    assert cluster.jobs() == dict.fromkeys(names.values(), "RUNNING")
    places = [service.results(run)[0]["placement"] for run in names]
    assert {(p["node"], p["uuid"]) for p in places} == {("n1", "GPU-0"), ("n1", "GPU-1")}

    service.post(f"runs/{cancelled}/cancel")
    wait_until(lambda: cluster.jobs() == {names[kept]: "RUNNING"}, "one Slurm job to end")
    assert len(installed.stalled()) == 1
    assert outcomes(service, cancelled) == ["pass", "cancelled", "cancelled"]

    installed.let_go()
    assert service.wait(kept)["state"] == "done"
    assert outcomes(service, kept) == ["pass"] * 3
    assert {r["device"] for r in service.results(kept)} == {MODEL}
    cluster.await_empty()


def test_waiting_in_the_queue_is_shown_and_is_outside_the_time_limits(cluster, start):
    service = start()
    cluster.set_partition("DOWN")
    waiting, cancelled = (trigger(service, "quick") for _ in range(2))
    wait_until(lambda: list(cluster.jobs().values()) == ["PENDING"] * 2, "both to be queued")
    shown = {d["allocation"]["name"] for d in service.items("devices")}
    assert shown == set(cluster.jobs())

    service.post(f"runs/{cancelled}/cancel")
    wait_until(lambda: list(cluster.jobs()) == [allocations(service, waiting)[0]["name"]], "one")
    wait_until(lambda: allocations(service, waiting)[0]["waited_s"] > 2.2, "the limits to pass")
    assert "granted_time" not in allocations(service, waiting)[0]
    cluster.set_partition("UP")
    service.wait(waiting)
    [result] = service.results(waiting)
    assert result["verdict"] == "pass"
    assert result["placement"]["waited_s"] > 2


@pytest.mark.parametrize("how", ["pre-empted", "cancelled", "node lost"])
def test_a_lost_allocation_costs_no_result(cluster, installed, start, how):
    service = start()
    run = trigger(service, "stalls")
    first = await_stalled(installed)
    if how == "pre-empted":
        cluster.run("srun", "--partition=urgent", "--gres=gpu:2", "true")
    elif how == "cancelled":
        cluster.run("scancel", allocations(service, run)[0]["slurm_job"])
    else:
        cluster.run("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=test")
        cluster.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    await_stalled(installed, other_than=first)
    assert not is_alive(first[0])
    installed.let_go()
    service.wait(run)
    assert outcomes(service, run) == ["pass"] * 3
    before, after = (a["slurm_job"] for a in allocations(service, run))
    assert [r["placement"]["slurm_job"] for r in service.results(run)] == [before, after, after]


def test_a_case_that_never_fits_an_allocation_fails_its_job_in_the_end(cluster, start, tmp_path):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("End the allocation", times(b="$(scancel $SLURM_JOB_ID; sleep 600)"))
    service = start(projects=[repo.project()])
    run = service.run("s", project="lib")
    assert run["state"] == "failed"
    assert "interrupted 5 times" in run["message"]
    assert len(allocations(service, run["id"])) == 5
    cluster.await_empty()


def test_a_node_confines_a_projects_code(start, tmp_path):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("Look", times(a="$(cat ../../../../token >/dev/null && echo 1 || echo 2)"))
    for confine, figure in ((False, 1), (True, 2)):
        service = start(projects=[repo.project(confine=confine)])
        if "cannot confine" in service.stderr:
            pytest.skip("this kernel cannot confine")
        assert service.results(service.run("s", project="lib")["id"])[0]["median_ns"] == figure


def test_a_killed_service_leaves_no_job_behind_and_goes_on(cluster, installed, start):
    service = start()
    running = trigger(service, "stalls")
    first = await_stalled(installed)
    of_running = children(service)
    cluster.set_partition("DOWN")
    queued = trigger(service, "quick")
    wait_until(lambda: "PENDING" in cluster.jobs().values(), "the second job to be queued")
    old = set(cluster.jobs())
    # The queued job's srun dies with its supervisor, and gets no time to withdraw the job.
    service.process.send_signal(signal.SIGSTOP)
    for supervisor in children(service) - of_running:
        os.kill(supervisor, signal.SIGKILL)
    service.kill()
    wait_until(lambda: list(cluster.jobs().values()) == ["PENDING"], "the allocation to end")
    assert not is_alive(first[0])

    service.start()
    wait_until(lambda: not old & set(cluster.jobs()), "the queued job to be swept")
    cluster.set_partition("UP")
    await_stalled(installed)
    installed.let_go()
    for run, cases in ((running, 3), (queued, 1)):
        service.wait(run)
        assert outcomes(service, run) == ["pass"] * cases


# No step ends during the outage, since Slurm would then take a minute to catch up.
def test_an_outage_of_the_controller_fails_no_job_and_leaves_none(cluster, start):
    service = start()
    cluster.set_partition("DOWN")
    cancelled = trigger(service, "quick")
    [left] = wait_until(cluster.jobs, "the job to be queued")
    with cluster.controller_down():
        run = trigger(service, "quick")
        service.post(f"runs/{cancelled}/cancel")
        log = f"runs/{run}/log"
        wait_until(lambda: "does not answer" in service.request("GET", log).text, "it to wait")
        wait_until(lambda: f"{left} may still be running" in service.stderr, "the cancel to fail")
    wait_until(lambda: f"left of the Slurm job {left}" in service.stderr, "the cancel to succeed")
    cluster.set_partition("UP")
    service.wait(run)
    assert outcomes(service, run) == ["pass"]
    cluster.await_empty()


def test_the_runners_of_both_sides_live_in_one_allocation(start, tmp_path):
    repo = Repository(tmp_path / "lib")
    base = repo.commit("Start", {"kbench.json": {}, "suites/s.json": spins(50000)})
    repo.commit("Touch", {"notes": "nothing"})
    service = start(projects=[repo.project()])
    run = service.run("s", project="lib", base=base)["id"]
    assert {r["side"] for r in service.results(run)} == {"base", "head"}
    assert set(outcomes(service, run)) == {"pass"}
    assert len(allocations(service, run)) == 1


def test_a_stopped_service_leaves_no_job_running_or_waiting(cluster, installed, start):
    service = start()
    running = trigger(service, "stalls")
    await_stalled(installed)
    cluster.set_partition("DOWN")
    trigger(service, "quick")
    wait_until(lambda: "PENDING" in cluster.jobs().values(), "the second job to be queued")
    service.stop()
    cluster.await_empty()
    assert installed.stalled() == []
    assert outcomes(service.start(), running) == ["pass"]
    service.stop()  # or its job would go on, and stall again


def test_a_plug_in_runs_from_a_projects_folder_that_is_a_link(start, tmp_path):
    kbenchd("new", tmp_path / "lib", status=0)
    repo = Repository(tmp_path / "lib")
    repo.commit("Start")
    service = start(projects=[repo.project(env={"NVCC": ""})])
    service.stop()
    shared = tmp_path / "shared"
    shared.mkdir()
    shutil.rmtree(service.data / "projects", ignore_errors=True)
    (service.data / "projects").symlink_to(shared)
    run = service.start().run("smoke", project="lib", filter="impl=cpu")
    assert set(outcomes(service, run["id"])) == {"pass"}
    assert list(shared.rglob("*.so"))


def test_a_crash_and_a_hang_are_the_cases_own_and_keep_the_allocation(installed, start):
    service = start()
    run = service.run("faults")["id"]
    assert outcomes(service, run) == ["crash", "timeout", "pass"]
    assert len(allocations(service, run)) == 1
    assert installed.stalled() == []


def test_both_sides_of_a_pair_come_from_one_allocation(cluster, start, tmp_path):
    repo = scripted_project(tmp_path / "lib")
    reached = tmp_path / "reached"
    first_time_hangs = f"$(mkdir {reached} 2>/dev/null && sleep 600; echo 2000)"
    repo.commit("Hang once", times(b=first_time_hangs))
    service = start(projects=[repo.project()])
    base = repo.git("rev-parse", "HEAD^")
    run = trigger(service, "s", project="lib", base=base)
    wait_until(reached.exists, "the head's script")
    assert {r["side"] for r in service.results(run)} == {"base"}
    cluster.run("scancel", allocations(service, run)[0]["slurm_job"])

    done = service.wait(run)
    results = service.results(run)
    assert done["gate"] == "pass"
    assert {r["side"] for r in results} == {"base", "head"}
    assert done["counts"]["measured"] == done["progress"]["total"] == len(results)
    last = allocations(service, run)[1]["slurm_job"]
    assert {r["placement"]["slurm_job"] for r in results} == {last}


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        (pool(partition="nope"), "invalid partition"),
        (pool(model="NVIDIA Other"), f'Slurm handed out "{MODEL}" on n1'),
    ],
)
def test_a_pool_that_is_not_as_configured_fails_the_job_with_the_cause(
    cluster, start, device, cause
):
    run = start(device).run("quick")
    assert run["state"] == "failed"
    assert cause in run["message"]
    cluster.await_empty()


def test_run_and_doctor_use_a_pool_without_a_service(cluster, tmp_path):
    def command(*words, device, status):
        config = write_json(tmp_path / "config.json", {"devices": [device]})
        return kbenchd(*words, "--config", config, env=cluster.env, status=status).stdout

    cpu = json_lines(kbenchd("agent", status=0).stdout)[0]["devices"][-1]["model"]
    device = {"id": "cpus", "kind": "host", "model": cpu, "slurm": {}}
    suite = write_json(tmp_path / "one.json", spins(1000))
    [result] = json_lines(command("run", suite, "--json", device=device, status=0))
    assert (result["verdict"], result["placement"]["node"]) == ("pass", "n1")
    cluster.await_empty()
    broken = device | {"slurm": {"partition": "nope"}}
    assert "invalid partition" in command("doctor", device=broken, status=2).lower()


def test_options_reach_each_step(cluster, installed, serve):
    options = [
        "--cpus-per-task=2",
        "--export=ALL,NS=7",
        "--exclusive",
        "--account=lab",
        "--begin=now",
    ]
    device = pool(options=options, jobs=1)
    line = (
        """echo '{"operator": "op", "median_ns": '$NS$SLURM_CPUS_PER_TASK'}' > "$KBENCH_RESULTS" """
    )
    suite = {"benchmarks": [{"name": "mine", "command": ["sh", "-c", line]}]}
    service = serve(
        config={"devices": [device]}, suites={"s": suite}, env=cluster.env, binary=installed.binary
    )
    assert [r.get("median_ns") for r in service.results(service.run("s")["id"])] == [72]
    cluster.await_empty()
