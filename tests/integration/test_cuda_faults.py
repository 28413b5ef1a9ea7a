"""A Python exception is a `cuda_error` if the driver has a sticky error, however it is worded."""

import subprocess

import pytest

from support import json_lines, kbenchd, sanitizer, write_json

ILLEGAL_ADDRESS, NOT_READY = 700, 600
PLUGIN = """
import kbench
def supports():
    {failure}
@kbench.impl("spin", "mine", supports=supports)
def mine():
    pass
"""
BOTH = pytest.mark.parametrize(
    ("status", "reason"), [(ILLEGAL_ADDRESS, "cuda_error"), (NOT_READY, "exception")]
)


def failure(folder, status):
    """A line of Python that loads a stand-in for the driver, and raises."""
    source = write_json(folder / "driver.c", f"int cuStreamQuery(void *s) {{ return {status}; }}")
    library = folder / "libcuda.so.1"
    command = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-o", library]
    subprocess.run(command, check=True)
    return f"import ctypes; ctypes.CDLL('{library}'); raise RuntimeError('launch went wrong')"


def reason_of(folder, manifest, benchmark):
    write_json(folder / "kbench.json", manifest)
    write_json(folder / "suites/s.json", {"benchmarks": [benchmark]})
    python = sanitizer.python("/usr/bin/python3")
    project = {"name": folder.name.lower(), "repository": str(folder), "python": python}
    config = write_json(folder / "config.json", {"projects": [project]})
    words = ["run", "s", "--config", config, "--device", "host", "--json"]
    done = kbenchd(*words, cwd=folder, env={"XDG_CACHE_HOME": folder / "cache"}, status=1)
    (result,) = json_lines(done.stdout)
    assert "launch went wrong" in result["message"]
    assert not list(folder.glob(".kbench-*"))
    return result["reason"]


@BOTH
def test_a_script_that_ends_in_an_exception(tmp_path, status, reason):
    script = {"name": "mine", "command": ["python", "-c", failure(tmp_path, status)]}
    assert reason_of(tmp_path, {}, script) == reason


@BOTH
def test_an_impl_that_raises(tmp_path, status, reason):
    write_json(tmp_path / "plugin.py", PLUGIN.format(failure=failure(tmp_path, status)))
    benchmark = {"operator": "spin", "impls": ["mine"]}
    assert reason_of(tmp_path, {"plugins": ["plugin.py"]}, benchmark) == reason
