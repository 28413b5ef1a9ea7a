"""`make install`, `deb` and `wheel` from a clone that is then deleted, and what they compile."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import ROOT, Service
from support.command import environment, json_lines, write_json
from support.gated import scripted_project

# One build serves the package and the installation, and no optimiser keeps it short.
UPLOT_DIR = ROOT / os.environ.get("UPLOT_DIR", "web/node_modules/uplot/dist")
QUICK = ["NVCC=", "CFLAGS=-O0", f"UPLOT_DIR={UPLOT_DIR}"]
# What the make that runs the tests hands down.
NOT_INHERITED = re.compile("MAKE|MFLAGS|GIT_|BUILD$|CC$|CFLAGS|NVCC|CUDA_ARCHS|PREFIX|DESTDIR")
ORDINARY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.geteuid() == 0)
BUILD_PATIENCE_S = 900
EVERY_SYSTEM_HAS = {"c", "m", "z", "resolv"}
SCRIPT = """
import sys, time, kbench
print("prefix", sys.prefix)
kbench.do_bench(lambda: time.sleep(0.001))
"""


def run(*argv, status=0, cwd=None, **env):
    inherited = {k: v for k, v in environment().items() if not NOT_INHERITED.match(k)}
    done = subprocess.run(
        list(map(str, argv)),
        cwd=cwd,
        env=inherited | {name: str(value) for name, value in env.items()},
        capture_output=True,
        text=True,
        timeout=BUILD_PATIENCE_S,
        check=False,
    )
    assert done.returncode == status, f"{argv}\n{done.stdout}{done.stderr}"
    return done


def clone_of_the_working_tree(top):
    origin = top / "origin"
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run(*git, "init", "-b", "main")
    run(*git, "add", ".")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "All")
    run("git", "clone", origin.as_uri(), top / "clone")
    commit = run(*git, "rev-parse", "HEAD").stdout.strip()
    shutil.rmtree(origin)
    return top / "clone", commit


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def check_the_life_of_a_staged_installation(make, stage):
    place = [f"DESTDIR={stage}", "PREFIX=/opt/kb"]
    prefix = stage / "opt/kb"
    make("install", *place)
    assert "prefix=/opt/kb\n" in (prefix / "share/pkgconfig/kbenchd.pc").read_text()

    own = {"etc/kbenchd/kbenchd.jsonc", "share/kbenchd/suites/own.jsonc"}
    outdated = "lib/kbenchd/operators/outdated.so"
    for name in [*own, outdated]:
        (prefix / name).write_text("// kept")
    with open(prefix / "share/kbenchd/installed-files", "a") as listed:
        print(outdated, file=listed)
    make("install", *place)
    assert not (prefix / outdated).exists()

    make("uninstall", *place)
    assert files_under(prefix) == own
    assert all((prefix / name).read_text() == "// kept" for name in own)
    assert not (prefix / "lib/kbenchd").exists()
    assert "has put nothing" in make("uninstall", *place, status=2).stderr
    assert "absolute" in make("uninstall", "PREFIX=opt", status=2).stderr


def check_that_it_runs_smoke_and_serves_its_pages(user, commit):
    results = json_lines(user.run("kbenchd", "run", "smoke", "--device", "host", "--json").stdout)
    assert {(result["verdict"], result["commit"]) for result in results} == {("pass", commit)}

    launcher = user.home / "as-user"
    words = [*ORDINARY, "env", f"HOME={user.home}", str(user.prefix / "bin/kbenchd")]
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    launcher.chmod(0o755)
    args = ["--config", user.config] if user.config else []
    with Service(user.home, binary=launcher, args=args) as service:
        assert (service.data / "kbenchd.db").stat().st_uid != 0
        assert "main.js" in service.request("GET", "/").expect(200).text
        for path in ["/main.js", "/uplot/uPlot.esm.js", "/api/v1/openapi.json"]:
            service.request("GET", path).expect(200)
        finished = service.run("smoke", device="host", filter="spin")
        assert {result["verdict"] for result in service.results(finished["id"])} == {"pass"}


def check_that_the_parts_for_kernel_authors_work(user):
    user.run("kbenchd", "new", "mylib")
    project = user.home / "mylib"
    user.run("make", "NVCC=", cwd=project)
    measured = user.run("kbenchd", "run", "smoke", "--no-build", "--device", "host", cwd=project)
    assert "pass" in measured.stdout

    found = {"PKG_CONFIG_PATH": user.prefix / "share/pkgconfig"}
    flags = run("pkg-config", "--cflags", "kbenchd", **found).stdout.split()
    user.run("cc", *flags, "-fsyntax-only", project / "operator.c")
    version = run("pkg-config", "--modversion", "kbenchd", **found).stdout.strip()
    assert user.run("kbenchd", "--version").stdout.startswith(f"kbenchd {version} (")

    python = run("pkg-config", "--variable=pythondir", "kbenchd", **found).stdout.strip()
    probe = "from kbench import library; print(library.load()._name)"
    loaded = run(sys.executable, "-B", "-c", probe, PYTHONPATH=python, cwd=user.home).stdout
    assert loaded.strip() == str(user.prefix / "lib/kbenchd/libkbench.so")
    peers = {f"{path.parent.name}.py" for path in ROOT.glob("kernels/operators/*/peers.py")}
    assert files_under(user.prefix / "lib/kbenchd/peers") == peers


def check_that_the_wheel_measures_a_script_and_gates_an_edit(user):
    project = scripted_project(user.home / "lib").folder
    write_json(project / "bench.py", SCRIPT)
    write_json(project / "times/a", "echo 2000")
    if ORDINARY:
        run("chown", "-R", "65534:65534", project)

    # Neither command has the environment on its PATH.
    def outside(name, *args, status=0):
        program = user.prefix / "bin" / name
        return user.run("env", "PATH=/usr/bin:/bin", program, *args, cwd=project, status=status)

    measured = outside("kbenchd", "run", "bench.py", "--device", "host", "--json")
    assert json_lines(measured.stdout)[0]["median_ns"] > 1e6
    assert f"prefix {user.prefix}\n" in measured.stderr
    assert "regressed" in outside("kbenchd", "gate", "--local", "--device=host", status=1).stdout
    loaded = outside("python", "-c", "from kbench import library; print(library.load()._name)")
    assert loaded.stdout.startswith(str(user.prefix))


def check_that_the_wheel_has_the_libraries_that_a_bare_machine_lacks(prefix):
    (program,) = prefix.glob("lib/*/site-packages/kbenchd/bin/kbenchd")
    found = re.findall(r"lib([a-z+]+)\S* => (\S+)", run("ldd", program).stdout)
    assert {name for name, path in found if not path.startswith(str(prefix))} <= EVERY_SYSTEM_HAS
    assert "microhttpd" in dict(found)


def bash_offers(user, *words):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _kbenchd; echo ${COMPREPLY[@]}'
    )
    completion = user.prefix / "share/bash-completion/completions/kbenchd"
    return set(user.run("bash", "-c", script, completion, "kbenchd", *words).stdout.split())


def check_that_the_man_page_and_completion_agree_with_help(user):
    commands = re.findall(r"^  (\w+) ", user.run("kbenchd", "--help").stdout, re.MULTILINE)
    assert "serve" in commands
    assert bash_offers(user, "") == set(commands)
    page = (user.prefix / "share/man/man1/kbenchd.1").read_text().replace("\\-", "-")
    sections = dict(re.findall(r"^\.SS kbenchd (\w+)(.*?)(?=^\.S[SH])", page, re.M | re.S))
    for command in commands:
        text = user.run("kbenchd", command, "--help").stdout.split("\nOptions:\n")[1]
        options = set(re.findall(r"^  (--\S+)", text, re.MULTILINE))
        assert bash_offers(user, command, "--") == options
        in_page = re.findall(r"^\.TP\n\\fB(--[\w-]+)", sections[command], re.MULTILINE)
        assert {*in_page, "--help"} == options
    assert bash_offers(user, "run", "smo") == {"smoke"}
    assert bash_offers(user, "serve", "--data", "=", "myl") == {"mylib"}


def check_that_systemd_accepts_the_unit_and_it_hides_no_gpu(prefix):
    unit = prefix / "lib/systemd/system/kbenchd.service"
    hiding = "PrivateDevices|DevicePolicy|DeviceAllow|ProtectClock|ProcSubset|MemoryDeny"
    assert not re.search(f"^({hiding})", unit.read_text(), re.MULTILINE)
    assert "kbenchd" not in run("systemd-analyze", "verify", "--man=no", unit).stderr
    run("systemd-analyze", "security", "--offline=yes", "--threshold=30", unit)


def ordinary_user_of(prefix, config, home):
    home.mkdir()
    if ORDINARY:
        os.chown(home, 65534, 65534)

    def run_as_user(*argv, cwd=home, status=0):
        env = {
            "HOME": home,
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "XDG_CACHE_HOME": home / "cache",
        }
        return run(*ORDINARY, *argv, cwd=cwd, status=status, **env)

    return SimpleNamespace(prefix=prefix, config=config, home=home, run=run_as_user)


@pytest.fixture
def top():
    """Unlike tmp_path, another user can reach it."""
    with tempfile.TemporaryDirectory(prefix="kbenchd-install-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder).resolve()


# It is one test because each of pytest's workers would otherwise make the build for itself.
@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="dpkg-dev is not installed")
def test_the_packages_and_an_installation_work_for_an_ordinary_user_without_the_checkout(top):
    clone, commit = clone_of_the_working_tree(top)

    def make(*args, status=0):
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        return run("make", "-s", jobs, *QUICK, *args, cwd=clone, status=status)

    def make_from_that_build(*args, status=0):
        return make("BUILD=build/package", *args, status=status)

    make("deb")
    (package,) = clone.glob("build/kbenchd_*.deb")
    run("dpkg-deb", "--extract", package, top / "root")
    assert "libmicrohttpd" in run("dpkg-deb", "--field", package, "Depends").stdout
    (clone / ".tools").symlink_to(ROOT / ".tools")
    make("wheel")
    (wheel,) = clone.glob("build/kbenchd-*-manylinux*.whl")
    run("/usr/bin/python3", "-m", "venv", top / "venv")
    run(top / "venv/bin/pip", "install", "--no-index", wheel)
    make_from_that_build("install", f"PREFIX={top}/local")
    check_the_life_of_a_staged_installation(make_from_that_build, top / "a stage")
    shutil.rmtree(clone)

    config = "etc/kbenchd/kbenchd.jsonc"
    packaged = ordinary_user_of(top / "root/usr", top / "root" / config, top / "one")
    installed = ordinary_user_of(top / "local", top / "local" / config, top / "other")
    check_that_it_runs_smoke_and_serves_its_pages(packaged, commit)
    check_that_it_runs_smoke_and_serves_its_pages(installed, commit)
    from_wheel = ordinary_user_of(top / "venv", None, top / "third")
    check_that_it_runs_smoke_and_serves_its_pages(from_wheel, commit)
    check_that_the_wheel_measures_a_script_and_gates_an_edit(from_wheel)
    check_that_the_wheel_has_the_libraries_that_a_bare_machine_lacks(from_wheel.prefix)
    check_that_the_parts_for_kernel_authors_work(installed)
    check_that_the_man_page_and_completion_agree_with_help(installed)
    check_that_systemd_accepts_the_unit_and_it_hides_no_gpu(installed.prefix)


def cuda_commands(tmp_path, *args, status=0, **env):
    plugin = tmp_path / "lib/kbenchd/operators/spin.so"
    return run("make", "-n", f"BUILD={tmp_path}", plugin, *args, cwd=ROOT, status=status, **env)


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_all_architectures_are_those_of_nvcc_from_ampere_on(tmp_path):
    commands = cuda_commands(tmp_path, "CUDA_ARCHS=all", "NVCC=nvcc").stdout
    known = {int(n) for n in re.findall(r"sm_(\d+)", run("nvcc", "--list-gpu-code").stdout)}
    wanted = {"90a" if number == 90 else str(number) for number in known if number >= 80}
    assert set(re.findall(r"code=sm_(\w+)", commands)) == wanted
    assert "code=compute_80" in commands


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_another_toolkit_in_cuda_home_is_not_mixed_with_that_of_nvcc(tmp_path):
    other = tmp_path / "other-toolkit"
    (other / "include").mkdir(parents=True)
    (other / "include/cuda_runtime.h").touch()
    assert str(other) not in cuda_commands(tmp_path, "NVCC=nvcc", CUDA_HOME=other).stdout


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_the_toolkit_is_found_behind_a_script_that_starts_nvcc(tmp_path):
    script = tmp_path / "bin/nvcc"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(shutil.which("nvcc"))} "$@"\n')
    script.chmod(0o755)
    includes_cuda_and_cupti = tmp_path / "obj/kernels/runner/cuda/tracing.o"
    run("make", f"BUILD={tmp_path}", f"NVCC={script}", includes_cuda_and_cupti, cwd=ROOT)
    through_script = cuda_commands(tmp_path, f"NVCC={script}").stdout
    directly = cuda_commands(tmp_path, "NVCC=nvcc").stdout
    assert through_script.replace(str(script), "nvcc") == directly


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
def test_another_toolkit_or_other_gpus_rebuild_what_was_built(tmp_path):
    def compiles(*args):
        target = tmp_path / "obj/kernels/base/order.o"
        return " -c " in run("make", f"BUILD={tmp_path}", target, *args, cwd=ROOT).stdout

    steps = [["NVCC="], ["NVCC="], [], [], ["CUDA_ARCHS=all"], []]
    assert [compiles(*args) for args in steps] == [True, False, True, False, True, True]


def test_a_compiler_that_is_not_cuda_12_or_13_is_refused(tmp_path):
    assert "CUDA 12 or 13" in cuda_commands(tmp_path, "NVCC=true", status=2).stderr


@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
@pytest.mark.parametrize(
    ("words", "gpus", "built", "wanted"),
    [
        ("run", "", None, None),
        ("test", "", None, None),
        ("run", "9.0 8.6 9.0", None, "86 90a"),
        ("run", "99.0", None, "80"),
        ("run", "9.0", "", "90a"),
        ("run NVCC=", "9.0", None, None),
        ("run NVCC=nvcc", "", None, "80 90a"),
        ("run CUDA_ARCHS=89", "9.0", "80", "89"),
        ("test", "", "80 90a", "80 90a"),
        ("run", "8.9", "80 90a", "80 90a"),
        ("run", "8.6", "86 90a", "86 90a"),
        ("run", "8.6", "90a", "86 90a"),
        ("wheel", "8.6", None, "80 90a"),
        ("deb", "", None, "all"),
        ("deb CUDA_ARCHS=89", "", None, "89"),
    ],
)
def test_device_code_is_compiled_for_the_gpus_that_will_run_it(
    tmp_path, words, gpus, built, wanted
):
    nvidia_smi = write_json(tmp_path / "bin/nvidia-smi", f"#!/bin/sh\nprintf '%s\\n' {gpus}")
    nvidia_smi.chmod(0o755)

    def make(*args):
        path = f"{nvidia_smi.parent}:{os.environ['PATH']}"
        return run("make", f"BUILD={tmp_path}", "SETUP=true", *args, cwd=ROOT, PATH=path).stdout

    if built is not None:
        make(tmp_path / "obj/kernels/base/order.o", f"CUDA_ARCHS={built}" if built else "NVCC=")
    planned = make("-n", "MAKE=true", *words.split())
    nvcc, archs = re.search(r"NVCC='(.*?)'.*?CUDA_ARCHS=' *(.*?)'", planned, re.DOTALL).groups()
    assert (archs if nvcc else None) == wanted
