"""Devices and runners as `kbenchd run` meets them, against stand-ins for the driver and runner."""

import subprocess

import pytest

from support import BUILD, json_lines, write_json
from support import fake_runner as fake
from support.command import PATIENCE_S, environment
from support.fake_nvml import FakeNvml, Gpu


@pytest.fixture
def driver(tmp_path):
    nvml = FakeNvml(tmp_path)
    nvml.show(Gpu("GPU-a", "NVIDIA One"), Gpu("GPU-b", "NVIDIA One"), Gpu("GPU-c", "NVIDIA Two"))
    return nvml


@pytest.fixture
def run(tmp_path, driver):
    binary = fake.install(tmp_path, BUILD)

    def run(*args, ns=(fake.PLAIN,), devices=None, env=None, **settings):
        suite = {"benchmarks": [{"operator": "spin", "params": {"ns": ns}, **settings}]}
        config = write_json(tmp_path / "config.json", {"devices": devices} if devices else {})
        path = write_json(tmp_path / "suite.json", suite)
        done = subprocess.run(
            [binary, "run", path, "--json", "--config", config, *args],
            env=environment(driver.env | (env or {})),
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
        )
        return done, json_lines(done.stdout)

    return run


@pytest.mark.parametrize(
    ("wanted", "ids"),
    [
        ([], ["GPU-a", "GPU-c"]),
        (["all"], ["GPU-a", "GPU-b", "GPU-c", "host"]),
        (["nvidia two", "host", "host"], ["GPU-c", "host"]),
        (["NVIDIA One", "GPU-b"], ["GPU-b"]),
    ],
)
def test_devices_are_chosen_by_id_model_or_default(run, wanted, ids):
    _, results = run(*(f"--device={name}" for name in wanted))
    assert [result["device_id"] for result in results] == ids


def test_gpus_hidden_by_cuda_visible_devices_are_left_alone(run):
    env = {"CUDA_VISIBLE_DEVICES": "1,GPU-c", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    _, results = run("--device=all", env=env)
    assert [result["device_id"] for result in results] == ["GPU-b", "GPU-c", "host"]


def test_a_run_on_the_host_says_why_there_is_no_gpu(run, driver):
    driver.show()
    assert "driver shows no GPU" in run()[0].stderr
    driver.state.unlink()
    done, (result,) = run()
    assert "Driver Not Loaded" in done.stderr
    assert (result["device_id"], result["timing"]) == ("host", "wall")


def test_the_host_never_stands_in_for_a_configured_gpu(run):
    done, results = run(
        devices=[{"id": "cpu", "kind": "host"}, {"id": "g", "kind": "cuda", "uuid": "GPU-gone"}]
    )
    assert (done.returncode, results) == (2, [])
    assert "no GPU here has the UUID GPU-gone" in done.stderr


def test_a_runner_gets_its_gpu_and_launcher_but_no_secret(run):
    launcher = ["sh", "-c", 'echo Welcome; VIA=launcher exec "$0"']
    device = {"id": "g", "kind": "cuda", "uuid": "GPU-b", "model": "Alias", "launcher": launcher}
    _, (result,) = run(devices=[device], env={"KBENCHD_TOKEN": "x", "CUDA_API_KEY": "x"})
    env = result["seen"]["env"]
    assert (result["device"], env["CUDA_VISIBLE_DEVICES"], env["VIA"]) == (
        "Alias",
        "GPU-b",
        "launcher",
    )
    assert not {"KBENCHD_TOKEN", "CUDA_API_KEY"} & set(env)


def test_a_misbehaving_runner_costs_only_its_own_case(run):
    faults = [fake.GARBAGE, fake.TWO_REPLIES, fake.INCOMPLETE, fake.DIE, fake.REFUSE]
    done, results = run("--device=GPU-a", ns=[*faults, fake.PLAIN])
    assert [r.get("reason") for r in results] == ["crash"] * 4 + ["exception", None]
    assert "SIGABRT" in results[3]["message"] and "last words" in results[3]["message"]
    assert results[-1]["median_ns"] == fake.PLAIN
    assert {result["timing"] for result in results} == {"cupti-cold-graph"}
    assert done.returncode == 1


def test_a_sustained_pace_has_a_timing_of_its_own_and_an_unknown_pace_is_refused(run):
    _, (result,) = run("--device=GPU-a", pace="sustained")
    assert result["timing"] == "cupti-cold-graph-sustained"
    _, (result,) = run("--device=host", pace="sustained")
    assert result["timing"] == "wall"
    done, results = run(pace="fast")
    assert (done.returncode, results) == (2, [])
    assert "sustained" in done.stderr


def test_a_restart_gives_a_fresh_process_with_the_first_limits(run):
    _, results = run("--device=GPU-a", ns=[2000, fake.RESTART, 3000])
    first, second, third = (result["seen"] for result in results)
    assert first["pid"] == second["pid"] != third["pid"]
    assert third["limits"] == {"measured_by": first["pid"]}


def test_retries_are_granted_once_and_a_fallback_changes_the_timing(run):
    done, (fallback, skipped) = run("--device=GPU-a", ns=[fake.NO_GRAPH, fake.ALWAYS_RETRY])
    (flag,) = fallback["flags"]
    assert (fallback["timing"], flag["code"]) == ("cupti-cold", "graph_fallback")
    assert "it synchronised" in flag["message"]
    assert (skipped["reason"], done.stderr.count("an attempt")) == ("memory", 2)


def test_a_device_that_cannot_be_opened_fails_with_the_cause_for_every_case(run, driver):
    driver.show(Gpu("GPU-dead"))
    done, results = run(ns=[2000, 3000])
    assert (done.returncode, len(results)) == (2, 2)
    assert all("fell off the bus" in result["message"] for result in results)
