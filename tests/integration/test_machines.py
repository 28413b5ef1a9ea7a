"""Machines with MIG, mixed GPUs or containers, against stand-ins for the driver and the runner."""

import re
import shutil
import subprocess

import pytest

from support import BUILD, ROOT, fake_runner, kbenchd, wait_until, write_json
from support.command import environment
from support.fake_nvml import FakeNvml, Gpu

SUITES = {"s": {"benchmarks": [{"operator": "spin", "params": {"ns": fake_runner.PLAIN}}]}}


def uuid(digit, prefix="GPU"):
    """As the stand-in for libcuda gives it."""
    return "-".join([prefix, *(str(digit) * length for length in (8, 4, 4, 4, 12))])


SLICES = [
    Gpu(uuid(1), "NVIDIA Big"),
    Gpu(uuid(2, "MIG"), "NVIDIA Big MIG 1g.10gb", total_bytes=10**10, free_bytes=9 * 10**9),
    Gpu(uuid(3, "MIG"), "NVIDIA Big MIG 3g.40gb", total_bytes=4 * 10**10, processes=1),
    Gpu(uuid(4), "NVIDIA Big"),
]
MIXED = [Gpu(uuid(1), "NVIDIA Slow"), Gpu(uuid(2), "NVIDIA Fast"), Gpu(uuid(3), "NVIDIA Fast")]
ALIKE = [Gpu(uuid(digit)) for digit in (1, 2, 3)]


@pytest.fixture
def driver(tmp_path):
    source = ROOT / "tests/support/fake_cuda.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", tmp_path / "libcuda.so.1"], check=True)
    return FakeNvml(tmp_path)


@pytest.fixture
def binary(tmp_path):
    return fake_runner.install(tmp_path, BUILD)


@pytest.fixture
def start(serve, driver, binary):
    def start(gpus, config=None, binary=binary, **env):
        driver.show(*gpus)
        return serve(config=config, suites=SUITES, env=driver.env | env, binary=binary)

    return start


def gpus_of(service):
    return [device for device in service.items("devices") if device["kind"] == "cuda"]


def test_mig_slices_are_devices_with_their_own_model_memory_and_users(start):
    service = start(SLICES)
    assert [(d["id"], d["model"], d["total_bytes"], d["state"]) for d in gpus_of(service)] == [
        (gpu.uuid, gpu.model, gpu.total_bytes, "busy" if gpu.processes else "idle")
        for gpu in SLICES[1:]
    ]


def test_the_device_cuda_is_each_gpu_model_once_and_never_the_host(start):
    service = start(MIXED)
    jobs = service.run("s", device="cuda")["jobs"]
    assert sorted(job["device"] for job in jobs) == ["NVIDIA Fast", "NVIDIA Slow"]
    refused = kbenchd("run", "smoke", "--device=cuda", env={"CUDA_VISIBLE_DEVICES": ""}, status=2)
    assert "needs a GPU" in refused.stderr


def test_a_configured_slice_is_found_and_its_results_are_not_the_whole_gpus(start):
    small = SLICES[1]
    service = start(SLICES, {"devices": [{"id": "g", "kind": "cuda", "uuid": small.uuid}]})
    (result,) = service.results(service.run("s")["id"])
    assert result["device"] == small.model
    assert result["seen"]["env"]["CUDA_VISIBLE_DEVICES"] == small.uuid


@pytest.mark.parametrize(
    ("gpus", "visible", "env", "expected"),
    [
        (MIXED, "0", {"KBENCH_FAKE_CUDA_ORDER": "231"}, [1]),
        (MIXED, "2,1", {"KBENCH_FAKE_CUDA_ORDER": "231"}, [0, 2]),
        (MIXED, "0", {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, [0]),
        (MIXED, "0", {}, []),  # CUDA does not start, so the index is not guessed at
        (ALIKE, "2,0", {}, [2, 0]),
        (ALIKE, "0,-1,1", {}, [0]),
        (SLICES, uuid(3, "MIG"), {}, [2]),
        (SLICES, "0", {"KBENCH_FAKE_CUDA_ORDER": "2"}, [1]),
    ],
)
def test_cuda_visible_devices_means_what_it_does_to_cuda(start, gpus, visible, env, expected):
    service = start(gpus, CUDA_VISIBLE_DEVICES=visible, **env)
    assert [device["id"] for device in gpus_of(service)] == [gpus[at].uuid for at in expected]


READINGS = """
#include <stdio.h>
#include "runner/unified_memory.h"
int main(int count, char **uuids)
{
    nvml_load(&(kb_error){0});
    nvml_gpu *gpu = nvml_gpu_by_uuid(uuids[1]);
    printf("%lld %u", (long long)unified_held_bytes(gpu),
           nvml_throttle_reasons(nvml_whole_gpu(gpu)));
}
"""


def test_the_runners_readings_of_held_memory_and_of_a_slices_throttling(tmp_path, driver):
    """The CUDA backend, which makes these calls, runs only on a GPU."""
    kernels, program = ROOT / "kernels", tmp_path / "readings"
    sources = [write_json(tmp_path / "readings.c", READINGS), kernels / "runner/unified_memory.c"]
    sources += [kernels / f"base/{name}.c" for name in ("nvml", "error", "text", "alloc")]
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", f"-I{kernels}", *sources, "-lm", "-o", program], check=True
    )
    driver.show(
        Gpu("GPU-a", throttle_bits=0x40),
        Gpu("MIG-b", processes=2, process_bytes=500),
        Gpu("GPU-c", processes=1, process_bytes=2**64 - 1),
    )
    for name, expected in (("MIG-b", b"1000 64"), ("GPU-c", b"0 0")):
        assert subprocess.check_output([program, name], env=environment(driver.env)) == expected


@pytest.fixture
def contained(tmp_path, binary):
    """kbenchd, in a PID namespace of its own."""
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs a PID namespace")
    wrapper = write_json(
        tmp_path / "contained", f'#!/bin/sh\nexec {" ".join(unshare)} {binary} "$@"\n'
    )
    wrapper.chmod(0o755)
    return wrapper


def test_in_a_container_a_job_waits_for_load_that_has_no_process(start, driver, contained):
    service = start([Gpu("GPU-a", load_percent=90)], binary=contained)
    try:
        run = service.post("runs", {"suite": "s"})["id"]
        wait_until(lambda: "somebody else" in service.run_log(run), "it to wait")
        assert (gpus_of(service)[0]["state"], service.results(run)) == ("busy", [])
        driver.show(Gpu("GPU-a"))
        assert service.wait(run)["counts"]["measured"] == 1
    finally:
        service.kill()  # unshare passes on no other signal


def test_doctor_says_what_a_container_hides(driver, contained):
    driver.show(Gpu("GPU-a"))
    done = subprocess.run([contained, "doctor"], env=environment(driver.env), capture_output=True)
    assert b"hides the processes of other containers" in done.stdout


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(("archs", "built"), [("90", ["90a"]), ("80 90 90a", ["80", "90a"])])
def test_cuda_archs_90_builds_hoppers_own_instructions(tmp_path, archs, built):
    target = tmp_path / "obj/kernels/runner/cuda/passes.o"
    plan = subprocess.check_output(
        ["make", "--dry-run", f"BUILD={tmp_path}", "NVCC=nvcc", f"CUDA_ARCHS={archs}", target],
        cwd=ROOT,
        env=environment({"MAKEFLAGS": ""}),
        text=True,
    )
    assert re.findall(r"code=sm_(\w+)", plan) == built
