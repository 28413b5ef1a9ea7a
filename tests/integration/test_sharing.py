"""Devices that are held, outside their hours, or in somebody else's use."""

import json
import shlex
import subprocess
import time

import pytest

from support import BUILD, fake_runner, kbenchd, wait_until, write_json
from support.command import environment
from support.fake_nvml import FakeNvml, Gpu


def spins(*lengths):
    spin = {"operator": "spin", "params": {"ns": lengths}, "sample_time_s": 0.001}
    return {"spins": {"benchmarks": [spin]}}


@pytest.fixture
def driver(tmp_path):
    return FakeNvml(tmp_path)


@pytest.fixture
def serve_gpus(tmp_path, serve, driver):
    binary = fake_runner.install(tmp_path, BUILD)
    return lambda **config: serve(config=config, suites=spins(1, 2), env=driver.env, binary=binary)


def devices_used(service, run):
    return [result["device_id"] for result in service.results(run["id"])]


def setting_processes(driver, running, ended):
    """A launcher that sets the first GPU's process count while its runner lives, and after."""
    change = "sed -i '1s/ [0-9] 0 / {} 0 /' " + shlex.quote(str(driver.state))
    return ["sh", "-c", f'{change.format(running)}; "$0"; {change.format(ended)}']


def test_a_job_takes_the_gpu_of_its_model_that_nobody_is_using(serve_gpus, driver):
    driver.show(Gpu("GPU-a", processes=1), Gpu("GPU-b"))
    service = serve_gpus()
    assert devices_used(service, service.run("spins")) == ["GPU-b"] * 2
    assert service.get("devices/GPU-a")["state"] == "busy"


def test_a_job_waits_for_a_busy_gpu_and_runs_once_it_is_free(serve_gpus, driver):
    driver.show(Gpu("GPU-a", processes=1))
    service = serve_gpus()
    run = service.post("runs", {"suite": "spins"})
    wait_until(lambda: "somebody else is using it" in service.run_log(run["id"]), "the job to wait")
    assert service.get(f"runs/{run['id']}")["state"] == "queued"
    driver.show(Gpu("GPU-a"))
    assert service.wait(run["id"])["counts"]["measured"] == 2


def test_only_after_the_limit_are_the_cases_skipped_as_busy(serve_gpus, driver):
    driver.show(Gpu("GPU-a", processes=1), Gpu("GPU-b", processes=2))
    service = serve_gpus(busy_wait="2s")
    start = time.monotonic()
    run = service.run("spins")
    assert time.monotonic() - start >= 1.99
    assert run["state"] == "done"
    assert [result["reason"] for result in service.results(run["id"])] == ["busy"] * 2


def test_a_driver_that_hangs_does_not_block_writes(serve_gpus, driver):
    driver.show(Gpu("GPU-a", processes=1), Gpu("GPU-b", processes=1))
    service = serve_gpus(busy_wait="1s")
    driver.show(Gpu("GPU-a", processes=1), Gpu("GPU-b", processes=99))
    try:
        run = service.post("runs", {"suite": "spins"})
        wait_until(
            lambda: "somebody else is using it" in service.run_log(run["id"]), "the job to wait"
        )
        time.sleep(2)  # Past busy_wait, GPU-a's worker asks the driver whether GPU-b is free.
        assert service.post(f"runs/{run['id']}/cancel", {})["state"] == "cancelled"
    finally:
        driver.show(Gpu("GPU-a"), Gpu("GPU-b"))


@pytest.mark.parametrize("processes", [1, 3])
def test_our_runner_and_its_children_are_not_somebody_else(serve_gpus, driver, processes):
    driver.show(Gpu("GPU-a"))
    launcher = setting_processes(driver, processes, 0)
    service = serve_gpus(
        devices=[{"id": "a", "kind": "cuda", "uuid": "GPU-a", "launcher": launcher}]
    )
    run = service.run("spins")
    assert run["counts"]["measured"] == 2
    assert "somebody" not in service.run_log(run["id"])


@pytest.mark.parametrize(("processes", "flags"), [(1, ["leak"]), (2, ["shared_gpu"])])
def test_run_flags_a_gpu_that_it_shares_and_then_no_leak(tmp_path, driver, processes, flags):
    driver.show(Gpu("GPU-a", processes=processes))
    suite = write_json(tmp_path / "spins.json", spins(fake_runner.LEAK)["spins"])
    command = [fake_runner.install(tmp_path, BUILD), "run", suite, "--json"]
    result = json.loads(subprocess.check_output(command, env=environment(driver.env)))
    assert [flag["code"] for flag in result.get("flags", [])] == flags


def test_resident_processes_are_not_somebody_else(serve_gpus, driver):
    driver.show(Gpu("GPU-a", processes=1))
    service = serve_gpus(devices=[{"id": "a", "kind": "cuda", "resident_processes": 1}])
    assert service.run("spins")["counts"]["measured"] == 2


def test_a_case_during_which_somebody_arrives_is_measured_again_elsewhere(serve_gpus, driver):
    driver.show(Gpu("GPU-a"), Gpu("GPU-b"))
    invaded = {"id": "a", "kind": "cuda", "uuid": "GPU-a"}
    invaded["launcher"] = setting_processes(driver, 2, 1)
    service = serve_gpus(devices=[invaded, {"id": "b", "kind": "cuda"}])
    service.post("devices/b/hold", {"for": "1h"})
    run = service.post("runs", {"suite": "spins"})
    wait_until(
        lambda: "pauses on a for somebody" in service.run_log(run["id"]), "the job to give way"
    )
    service.post("devices/b/release")
    assert devices_used(service, service.wait(run["id"])) == ["b", "b"]


def test_limits_measured_beside_somebody_else_are_measured_again(serve_gpus, driver, tmp_path):
    driver.show(Gpu("GPU-a"))
    launcher = setting_processes(driver, 2, 1)
    once = shlex.quote(str(tmp_path / "once"))
    launcher[2] = f'mkdir {once} || exec "$0"; {launcher[2]}'
    service = serve_gpus(
        devices=[{"id": "a", "kind": "cuda", "uuid": "GPU-a", "launcher": launcher}]
    )
    run = service.post("runs", {"suite": "spins"})
    wait_until(
        lambda: "pauses on a for somebody" in service.run_log(run["id"]), "the job to give way"
    )
    driver.show(Gpu("GPU-a"))
    seen = service.results(service.wait(run["id"])["id"])[0]["seen"]
    assert seen["limits"]["measured_by"] == seen["pid"]


def test_a_hold_takes_a_device_between_cases_and_survives_a_restart(serve):
    service = serve(suites=spins(*range(20_000_000, 20_000_012)))
    run = service.post("runs", {"suite": "spins", "device": "host"})
    wait_until(lambda: service.results(run["id"]), "a first result")
    done = service.client("hold", "host", "--for", "2h", "--reason", "<mine>", status=0)
    assert "host is yours until" in done.stdout
    measured = len(service.results(run["id"]))

    device = service.restart().get("devices/host")
    assert (device["state"], device["hold"]["reason"]) == ("held", "<mine>")
    assert device["available_time"] == device["hold"]["until"]
    service.get(f"runs/{run['id']}", wait=0.5)
    assert len(service.results(run["id"])) == measured

    service.client("hold", "host", "--release", status=0)
    assert service.wait(run["id"])["counts"]["measured"] == 12


def test_a_hold_ends_by_itself(serve):
    service = serve(suites=spins(1))
    until = service.post("devices/host/hold", {"for": "1s"}).get("available_time", "")
    assert service.run("spins", device="host")["started_time"][:19] >= until[:19]
    assert "hold" not in service.get("devices/host")


def test_a_device_outside_its_hours_leaves_the_job_to_another(serve):
    hour = (time.gmtime().tm_hour + 12) % 24
    devices = [
        {"id": "night", "kind": "host", "allowed_hours": f"{hour}:00-{hour}:30"},
        {"id": "always", "kind": "host", "allowed_hours": ["sun-sat 00:00-24:00"]},
    ]
    service = serve(config={"devices": devices}, suites=spins(1), env={"TZ": "UTC"})
    night = service.get("devices/night")
    assert night["state"] == "off_hours"
    assert night["available_time"].endswith(f"T{hour:02}:00:00Z")
    for _ in range(3):
        assert devices_used(service, service.run("spins", device=night["model"])) == ["always"]


def test_bad_holds_are_refused_with_the_cause(service):
    def refusal(path, body, status):
        return service.request("POST", path, body).expect(status).json["error"]["message"]

    assert "no device" in refusal("devices/nope/hold", {"for": "1h"}, 404)
    assert "for" in refusal("devices/host/hold", {"for": "2"}, 400)
    assert "366 days" in refusal("devices/host/hold", {"for": "9999h"}, 400)
    service.request("POST", "devices/host/hold", {"for": "1h"}, signed_in=False).expect(401)
    assert "--for 2h" in service.client("hold", "host", status=2).stderr


@pytest.mark.parametrize(
    "hours", ["22-07", "25:00-07:00", "9:00-9:00", "fry 1:00-2:00", "1:00", []]
)
def test_bad_hours_are_refused_with_their_place(tmp_path, hours):
    config = {"devices": [{"id": "a", "kind": "host", "allowed_hours": hours}]}
    done = kbenchd("check", write_json(tmp_path / "config.json", config), status=2)
    assert "devices[0].allowed_hours" in done.stdout + done.stderr
