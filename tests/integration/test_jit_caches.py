"""JIT caches: each commit is measured with the binary that its own sources compile to."""

import json
import os
import subprocess
import sys
import tempfile

import pytest

from support import kbenchd, sanitizer
from support.command import BUILD, environment, wait_until, write_json
from support.gated import HOST, scripted_project
from support.repository import Repository

# As home-made JITs do, it compiles only if its cache has no such file.
JIT = """
import ctypes, hashlib, os, subprocess

def kernel_ns(place):
    digest = hashlib.sha256(open("k.c", "rb").read()).hexdigest()
    path = os.path.expanduser(os.path.expandvars(place)).format(digest=digest)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        subprocess.run(["cc", "-shared", "-o", f"{path}.{os.getpid()}", "k.c"], check=True)
        os.rename(f"{path}.{os.getpid()}", path)
    return ctypes.CDLL(path).ns()
"""
SCRIPT = """
import json, os, jit

with open(os.environ["KBENCH_RESULTS"], "a") as results:
    for name, place in json.load(open("places.json")).items():
        print(json.dumps({"operator": name, "median_ns": jit.kernel_ns(place)}), file=results)
"""
# Slows a C impl, since one in Python would make each process import PyTorch.
PLUGIN = """
import json, jit, kbench.host

def prepare(host, request, real=kbench.host.Host.prepare):
    return real(host, request | {"params": {"ns": jit.kernel_ns(*json.load(open("places.json")))}})

kbench.host.Host.prepare = prepare
"""
GATE = ["gate", "--local", "--device", "host", "--format", "json"]
WRAPPER = BUILD / "lib/kbenchd/python/startup/build-home"
REFUSAL = "was loaded from a cache that commits share"
FAST, SLOW = {"k.c": "int ns(void) { return 10000; }"}, {"k.c": "int ns(void) { return 100000; }"}


def project(folder, places, plugin=False):
    spin = {"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001}
    script = {"name": "bench", "command": ["python3", "bench.py"]}
    files = {"jit.py": JIT, "bench.py": SCRIPT, "plugin.py": PLUGIN, "places.json": places}
    files["kbench.json"] = {"plugins": ["plugin.py"] if plugin else []}
    files["suites/s.json"] = {"benchmarks": [spin if plugin else script]}
    repo = Repository(folder / "lib")
    repo.commit("Start", files | FAST)
    return repo


@pytest.fixture
def env(tmp_path):
    (tmp_path / "home").mkdir()
    python = sanitizer.python("/usr/bin/python3")
    return {"HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "xdg", "KBENCHD_PYTHON": python}


def gate_slowdown(repo, env, status):
    write_json(repo.folder / "k.c", SLOW["k.c"])
    return kbenchd(*GATE, cwd=repo.folder, env=env, status=status)


def compile_by_hand(repo, env, place):
    command = [sys.executable, "-Bc", f"import jit; jit.kernel_ns({place!r})"]
    subprocess.run(command, cwd=repo.folder, env=environment(env), check=True)


def test_a_slowdown_shows_through_every_cache_under_home(tmp_path, env):
    used = {"used": "~/.cache/used/k.so", "used_dot": "~/.used/sm90/k.so", "file": "~/.cache/k.so"}
    places = used | {
        "cache": "~/.cache/mylib/k.so",
        "dot": "~/.mylib/k.so",
        "xdg": "$XDG_CACHE_HOME/mylib/k.so",
        "temporary": "$TMPDIR/k.so",
        "torch": "$TORCH_EXTENSIONS_DIR/k/k.so",
        "flashinfer": "~/.cache/flashinfer/90a/cached_ops/k/k.so",
        "by_content": f"{tmp_path}/fixed/{{digest}}.so",
    }
    repo = project(tmp_path, places)
    write_json(env["HOME"] / ".cache/flashinfer/flashinfer_jit.log", "")
    for place in used.values():
        compile_by_hand(repo, env, place)
    items = json.loads(gate_slowdown(repo, env, status=1).stdout)["items"]
    assert {item["operator"]: item["ratio"] for item in items} == dict.fromkeys(places, 10)


def test_a_plug_in_has_its_own_cache_too(tmp_path, env):
    repo = project(tmp_path, ["~/.cache/mylib/k.so"], plugin=True)
    [item] = json.loads(gate_slowdown(repo, env, status=1).stdout)["items"]
    assert item["change"] == "regressed"


@pytest.mark.parametrize(("plugin", "by_hand"), [(False, True), (True, False)])
def test_a_binary_at_a_fixed_path_never_passes(tmp_path, env, plugin, by_hand):
    place = f"{env['HOME']}/.fixed/k.so" if by_hand else f"{tmp_path}/fixed/k.so"
    repo = project(tmp_path, [place] if plugin else {"k": place}, plugin)
    if by_hand:
        compile_by_hand(repo, env, place)
    done = gate_slowdown(repo, env, status=None)
    assert json.loads(done.stdout)["gate"] == "inconclusive"
    assert f"{place} {REFUSAL}" in done.stdout


def test_history_gets_each_commits_own_time_or_an_error(tmp_path, env, serve):
    fixed = tmp_path / "fixed/k.so"
    repo = project(tmp_path, {"k": "~/.cache/mylib/k.so"})
    service = serve(config={"devices": HOST, "projects": [repo.project(bisect=False)]}, env=env)

    def night(files):
        run = service.run("s", project="lib", commit=repo.commit("Change", files))
        return [r.get("median_ns") or r["message"] for r in service.results(run["id"])]

    assert (night({}), night(SLOW)) == ([10000], [100000])
    assert night({"places.json": {"k": str(fixed)}}) == [100000]
    assert REFUSAL in night(FAST)[0]


def test_a_commits_home_has_the_users_files_downloads_and_installations(tmp_path, env):
    home, checkout = env["HOME"], tmp_path / "a checkout"
    kept = [
        *(".netrc", ".aws/credentials", "data sets/k.so", ".cache/my-models/weights.pt"),
        *(".cache/huggingface/hub/k.so", ".pyenv/versions/3/lib/k.so", ".tilelang/cache/k.so"),
        ".cache/vouched/k.so",
    ]
    for name in [*kept, ".deep_gemm/cache/k.cubin", ".mine/k.cubin"]:
        write_json(home / name, "")
    (checkout / "third_party/deep_gemm").mkdir(parents=True)

    def run(line):
        variables = {"PATH": "/usr/bin:/bin", "HOME": home}
        variables["KBENCH_SHARED_CACHES"] = home / ".cache/vouched"
        command = [WRAPPER, checkout, "sh", "-c", f"cd && {line}"]
        return subprocess.check_output(command, env=variables, text=True).splitlines()

    assert sorted(run("find -L . -type f -printf '%P\\n'")) == sorted(kept)
    write_json(home / ".later", "token")
    assert run("echo > .cache/torch/model.pt; cat .later") == ["token"]
    assert (home / ".cache/torch/model.pt").exists()


def test_a_script_that_is_not_python_has_its_own_temporary_folder(tmp_path, env):
    repo = scripted_project(tmp_path / "lib")
    once = 'k=${TMPDIR:-/tmp}/k.cubin; [ -e "$k" ] || cp source "$k"; cat "$k"'
    # A socket's path has at most 107 bytes, far fewer than a build's folder may have.
    build = "python3 -c 'import multiprocessing; multiprocessing.Manager().shutdown()'"
    repo.commit(
        "Compile once", {"times/a": once, "source": "1000", "kbench.json": {"build": build}}
    )
    write_json(repo.folder / "source", "2000")
    with tempfile.TemporaryDirectory() as usual:
        kbenchd(*GATE, cwd=repo.folder, env=env | {"TMPDIR": usual}, status=1)
        assert not os.listdir(usual)


def test_a_build_that_walks_or_cleans_its_checkout_does_not_meet_the_home(tmp_path, env, serve):
    names = (".netrc", "notes/k.cu", ".cache/huggingface/model")
    files = [write_json(env["HOME"] / name, "mine") for name in names]
    for file in files:
        file.chmod(0o400)
    repo = scripted_project(tmp_path / "lib")
    # setuptools' `global-include` and shutil.copytree() follow links too.
    build = "! find -L . -name k.cu | grep . && git clean -xfdq && cat ~/.netrc"
    project = repo.project(keep_builds=1, bisect=False)
    service = serve(config={"devices": HOST, "projects": [project]}, env=env)
    for number in range(2):
        commit = repo.commit("Change", {"kbench.json": {"build": f"{build} # {number}"}})
        assert service.run("s", project="lib", commit=commit)["state"] == "done"
    builds = service.data / "projects/lib/builds"
    wait_until(lambda: {p.stem for p in builds.iterdir()} == {commit}, "the first build to go")
    assert {(file.read_text(), file.stat().st_mode & 0o777) for file in files} == {("mine", 0o400)}


def test_without_a_home_variable_the_accounts_packages_are_still_found(tmp_path):
    tools = tmp_path / "bin"
    write_json(tools / "getent", f"#!/bin/sh\necho 'me:x:1:1::{tmp_path}/me:/bin/sh'").chmod(0o755)
    command = [WRAPPER, tmp_path / "checkout", "/usr/bin/python3", "-m", "site", "--user-base"]
    found = subprocess.check_output(command, env={"PATH": f"{tools}:/usr/bin:/bin"}, text=True)
    assert found == f"{tmp_path}/me/.local\n"
