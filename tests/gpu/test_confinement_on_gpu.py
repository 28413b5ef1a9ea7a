"""Confined projects on a real GPU."""

import importlib.util
import statistics
import sys

import pytest

from support import BINARY, kbenchd
from support.repository import Repository
from support.restricted import MOUNT, wrapper

PLUGIN = """
import os, sys, kbench, triton, triton.language as tl
from built import BLOCK

seen = os.system("cat ../../../../token >/dev/null 2>&1") == 0
print("the runner sees the token:", seen, file=sys.stderr)

TENSORS = {"x": kbench.Input("n"), "y": kbench.Input("n"), "out": kbench.Output("n")}

@kbench.operator("add", params={"n": 1 << 20}, tensors=TENSORS)
def add(x, y):
    return x + y

@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)

@kbench.impl("add", "triton", kinds=["cuda"])
def add_triton(x, y, out, n):
    add_kernel[(triton.cdiv(n, BLOCK),)](x, y, out, n, BLOCK)
"""
BUILD_LINE = """echo 'BLOCK = 1024' > built.py
if cat ../../../../token >/dev/null 2>&1; then seen=True; else seen=False; fi
echo "the build sees the token: $seen\""""


@pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
@pytest.mark.parametrize(("method", "refused"), [("namespaces", ()), ("Landlock", (MOUNT,))])
def test_a_confined_project_builds_and_runs_a_triton_kernel(serve, tmp_path, method, refused):
    repo = Repository(tmp_path / "lib")
    suite = {"benchmarks": [{"operator": "add", "impls": ["triton"]}]}
    manifest = {"build": BUILD_LINE, "plugins": ["add.py"]}
    repo.commit("Start", {"kbench.json": manifest, "add.py": PLUGIN, "suites/s.json": suite})
    binary = wrapper(tmp_path / "start", BINARY, refused)
    service = serve(config={"projects": [repo.project(python=sys.executable)]}, binary=binary)
    if f"{method}\n" not in service.stderr:
        pytest.skip(f"this kernel does not allow {method}: {service.stderr}")
    run = service.run("s", project="lib")
    log = service.request("GET", f"runs/{run['id']}/log").text
    print(log)
    result, memory = service.results(run["id"])
    assert memory["metric"] == "peak_memory"
    assert (result["verdict"], result["timing"][:5]) == ("pass", "cupti")
    assert "the build sees the token: False" in log
    assert "the runner sees the token: False" in log
    assert "token: True" not in log
    assert list((service.data / "projects/lib/cache").rglob("*.cubin"))


def test_confinement_does_not_change_a_plug_ins_figure(serve, tmp_path):
    kbenchd("new", tmp_path / "lib", status=0)
    repo = Repository(tmp_path / "lib")
    repo.commit("Start")
    projects = [repo.project(name="confined"), repo.project(name="open", confine=False)]
    service = serve(config={"projects": projects})
    if "is confined by" not in service.stderr:
        pytest.skip("this kernel cannot confine")
    figures = {"confined": [], "open": []}
    for name in [*figures] * 3:
        run = service.run("smoke", project=name, filter="impl=gpu n=65536")
        result = service.results(run["id"])[0]
        assert result["verdict"] == "pass"
        figures[name].append(result["median_ns"])
    print(figures)
    confined, unconfined = map(statistics.median, figures.values())
    assert confined == pytest.approx(unconfined, rel=0.05)
