"""A new user's project on a real GPU."""

import shutil

import pytest

from support import json_lines, kbenchd


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "mylib"
    kbenchd("new", folder, status=0)
    return folder


def test_the_starters_kernel_builds_and_passes(project):
    results = json_lines(kbenchd("run", "smoke", "--json", cwd=project, status=0).stdout)
    assert {(result["impl"], result["verdict"], result["timing"]) for result in results} == {
        ("gpu", "pass", "cupti-cold-graph")
    }


def test_the_python_starters_kernel_passes_and_a_wrong_one_does_not(tmp_path):
    pytest.importorskip("triton")
    kbenchd("new", "--python", tmp_path, status=0)
    results = json_lines(kbenchd("run", "smoke", "--json", cwd=tmp_path, status=0).stdout)
    assert sorted((r["impl"], r["verdict"], r["timing"]) for r in results) == [
        (impl, "pass", "cupti-cold-graph") for impl in ("torch", "torch", "triton", "triton")
    ]
    kernel = tmp_path / "triton_softmax.py"
    kernel.write_text(kernel.read_text().replace('-float("inf")', "0.0"))
    done = kbenchd("run", "smoke", "--json", "--filter", "impl=triton cols=1000", cwd=tmp_path)
    assert [result["verdict"] for result in json_lines(done.stdout)] == ["mismatch"]


@pytest.mark.skipif(not shutil.which("ncu"), reason="Nsight Compute is not on PATH")
def test_a_case_is_profiled_under_nsight_compute(project):
    done = kbenchd("run", "smoke", "--filter", "impl=gpu n=65536", "--profile", cwd=project)
    if "ERR_NVGPUCTRPERM" in done.stderr:
        pytest.skip("this user may not read the GPU's counters")
    assert done.returncode == 0, done.stderr
    assert (project / "axpy-gpu.ncu-rep").stat().st_size > 0
