"""Python code is the commit's own, whatever else is installed. The library `mylib` has one number,
NS, which benchmarks report as their time: 1000 in the checkout, and 7 in any other copy."""

import os
import subprocess

import pytest

from support import json_lines, kbenchd, sanitizer, write_json
from support.command import PATIENCE_S
from support.gated import HOST
from support.repository import Repository

REPORT = """
import json, os
with open(os.environ["KBENCH_RESULTS"], "a") as file:
    print(json.dumps({"operator": "a", "median_ns": NS}), file=file)
"""
BENCH = "from mylib import NS" + REPORT
PIP = "python -m pip install -q --no-build-isolation --no-index --no-deps"
# As the editable installs of scikit-build-core and meson-python do.
REDIRECT = """
import importlib.util, sys
class Finder:
    def find_spec(self, name, path=None, target=None):
        if name in FILES:
            return importlib.util.spec_from_file_location(name, FILES[name])
sys.meta_path.insert(0, Finder())
"""
# It is refused before any tensor is made, so the test does not wait for PyTorch.
PLUGIN = """
import kbench
{top}
def tell():
    {inner}
    raise kbench.Unsupported(f"NS is {{NS}}")
@kbench.impl("spin", "mine", supports=tell)
def mine():
    pass
"""


def library(folder, ns):
    """`folder` is where the package lies in its project."""
    packaging = f"""
        [build-system]
        build-backend = "setuptools.build_meta"
        requires = []
        [project]
        name = "mylib"
        version = "1"
        [tool.setuptools]
        packages = ["mylib"]
        package-dir = {{ mylib = "{folder}/mylib" }}
    """
    return {"pyproject.toml": packaging, f"{folder}/mylib/__init__.py": f"NS = {ns}"}


def write(folder, files):
    for name, content in files.items():
        write_json(folder / name, content)
    return folder


def suite(*command):
    return {"benchmarks": [{"name": "bench", "command": command or ["python", "bench/b.py"]}]}


class Machine:
    """A virtual environment, a work tree, and a folder for another copy of the library."""

    def __init__(self, folder):
        self.tree, self.other, venv = folder / "tree", folder / "other", folder / "venv"
        command = ["/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages"]
        subprocess.run([*command, venv], check=True, timeout=PATIENCE_S)
        self.python = venv / "bin/python"
        [self.site] = venv.glob("lib/*/site-packages")
        self.settings = {"python": str(self.python)}

    def pip(self, *args):
        command = [self.python, *PIP.split()[1:], *args]
        # `make asan` exports its CFLAGS, and a plain Python could not load what they build.
        subprocess.run(command, check=True, timeout=PATIENCE_S, env=os.environ | {"CFLAGS": ""})

    def install(self, how, folder="."):
        """Gives the file that a plain `import mylib` then reads."""
        file = write(self.other, library(folder, 7)) / folder / "mylib/__init__.py"
        if how == "pth":
            write(self.site, {"mylib.pth": str(file.parents[1])})
        elif how == "redirect":
            self.redirect({"mylib": str(file)})
        elif how == "editable":
            self.pip("-e", self.other)
        elif how == "wheel":
            self.pip(self.other)
            return self.site / "mylib/__init__.py"
        elif how == "PYTHONPATH":
            self.settings["env"] = {"PYTHONPATH": str(file.parents[1])}
        return file

    def redirect(self, files):
        write(self.site, {"hook.py": f"FILES = {files}{REDIRECT}", "hook.pth": "import hook"})

    def kbenchd_run(self, files):
        defaults = {"kbench.json": {}, "suites/s.json": suite(), "bench/b.py": BENCH}
        write(self.tree, defaults | files)
        project = {"name": "tree", "repository": str(self.tree), **self.settings}
        config = write_json(self.tree.parent / "config.json", {"projects": [project]})
        options = ["--config", config, "--device", "host", "--json"]
        env = {"XDG_CACHE_HOME": self.tree.parent / "cache"}
        return kbenchd("run", "s", *options, cwd=self.tree, env=env)

    def run(self, files):
        """The one result's time, or its message."""
        done = self.kbenchd_run(files)
        results = json_lines(done.stdout)
        assert len(results) == 1, done.stdout + done.stderr
        assert done.returncode == {"measured": 0, "error": 1, "skipped": 3}[results[0]["status"]]
        assert not list(self.tree.glob(".kbench-*"))
        return results[0].get("message") or results[0]["median_ns"]

    def run_plugin(self, files, top="", inner=""):
        self.settings["python"] = sanitizer.python(str(self.python))
        plugin = {
            "kbench.json": {"plugins": ["bench/plugin.py"]},
            "bench/plugin.py": PLUGIN.format(top=top, inner=inner),
            "suites/s.json": {"benchmarks": [{"operator": "spin", "impls": ["mine"]}]},
        }
        outcome = self.run(plugin | files)
        self.settings["python"] = str(self.python)
        return outcome


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def assert_names(message, *paths):
    assert all(str(path) in str(message) for path in paths), message


@pytest.mark.parametrize("folder", [".", "src"])
@pytest.mark.parametrize("how", ["pth", "editable", "redirect", "wheel", "PYTHONPATH"])
def test_scripts_plug_ins_and_builds_import_the_checkout(machine, how, folder):
    machine.install(how, folder)
    build = "cd / && python -c 'import mylib; assert mylib.NS == 1000'"
    assert machine.run(library(folder, 1000) | {"kbench.json": {"build": build}}) == 1000
    assert "NS is 1000" in machine.run_plugin({}, top="from mylib import NS")


@pytest.mark.parametrize("folder", ["python", "packages/core"])
@pytest.mark.parametrize("how", ["pth", "redirect", "wheel"])
def test_a_package_outside_python_path_is_an_error_until_its_folder_is_named(machine, how, folder):
    paths = machine.install(how, folder), machine.tree / folder / "mylib/__init__.py"
    assert_names(machine.run(library(folder, 1000)), *paths)
    assert_names(machine.run_plugin({}, top="from mylib import NS"), *paths)
    assert_names(machine.run_plugin({}, inner="from mylib import NS"), *paths)
    build = machine.kbenchd_run({"kbench.json": {"build": "python -c 'import mylib'"}})
    assert build.returncode != 0
    assert_names(build.stderr, *paths)
    assert machine.run({"kbench.json": {"python_path": [folder]}}) == 1000


@pytest.mark.parametrize(
    "script",
    [
        "sys.path.insert(0, OTHER)\nfrom mylib import NS",
        "sys.path.insert(0, OTHER)\ntry: from mylib import NS\nexcept BaseException: NS = 5",
        "sys.path.insert(0, OTHER)\nimport runpy\nNS = runpy.run_module('mylib.x')['NS']",
        f"FILES = {{'mylib': OTHER + '/mylib/__init__.py'}}{REDIRECT}from mylib import NS",
    ],
    ids=["path", "caught", "runpy", "later-finder"],
)
def test_a_script_that_reaches_another_copy_keeps_no_figure(machine, script):
    other = machine.install("nowhere")
    write(machine.other, {"mylib/x.py": "NS = 7"})
    script = f"import sys\nOTHER = {str(machine.other)!r}\n{script}{REPORT}"
    message = machine.run(library(".", 1000) | {"bench/b.py": script})
    assert_names(message, other, machine.tree / "mylib/__init__.py")


def test_a_copy_that_is_imported_at_start_up_is_an_error(machine):
    other = machine.install("pth")
    write(machine.site, {"z.pth": "import mylib"})
    assert_names(machine.run(library(".", 1000)), other, machine.tree / "mylib/__init__.py")


@pytest.mark.parametrize(
    "line",
    [
        "cd bench && python3 b.py",
        "PYTHONPATH=bench python -u -W ignore bench/b.py -I",
        "unset PYTHONPATH; python3 -c 'import runpy; runpy.run_path(\"bench/b.py\")' -E",
        "{python} bench/b.py",
        "python -c 'import os, sys; os.system(sys.executable + \" bench/b.py\")'",
    ],
)
def test_a_python_that_a_shell_starts_imports_the_checkout(machine, line):
    machine.install("pth", "src")
    command = suite("sh", "-c", line.format(python=machine.python))
    assert machine.run(library("src", 1000) | {"suites/s.json": command}) == 1000


@pytest.mark.parametrize(
    "command",
    [["python", "-X", "utf8", "-uI", "bench/b.py"], ["sh", "-c", "python3 -E bench/b.py; true"]],
)
def test_a_python_that_ignores_its_environment_is_refused(machine, command):
    machine.install("pth")
    assert "remove -I" in machine.run(library(".", 1000) | {"suites/s.json": suite(*command)})


def test_the_users_own_sitecustomize_and_pythonpath_still_apply(machine, tmp_path):
    other = str(machine.install("nowhere").parents[1])
    custom = f"import sys\nsys.path.insert(0, {other!r})\nMORE = 20"
    own = write(tmp_path / "own", {"sitecustomize.py": custom, "extra.py": "MORE = 3"})
    machine.settings["env"] = {"PYTHONPATH": f"{own}:{other}"}
    script = "import mylib, extra, sitecustomize\nNS = mylib.NS + extra.MORE + sitecustomize.MORE"
    assert machine.run(library(".", 1000) | {"bench/b.py": script + REPORT}) == 1023


def test_a_namespace_is_shared_but_the_checkouts_part_of_it_is_its_own(machine):
    write(machine.site, {"corp/mylib/__init__.py": "NS = 7", "corp/rest/__init__.py": "MORE = 1"})
    script = "from corp import mylib, rest\nNS = mylib.NS + rest.MORE" + REPORT
    files = {"src/corp/mylib/__init__.py": "NS = 1000", "bench/b.py": script}
    assert machine.run(files) == 1001
    message = machine.run(files | {"kbench.json": {"python_path": []}})
    assert_names(message, machine.site / "corp/mylib", machine.tree / "src/corp/mylib")


def test_a_package_that_lost_its_init_file_is_not_replaced_by_the_installed_one(machine):
    write(machine.site, {"mylib/__init__.py": "", "mylib/core.py": "NS = 7"})
    files = {"mylib/core.py": "NS = 1000", "bench/b.py": "from mylib.core import NS" + REPORT}
    assert_names(machine.run(files), machine.site / "mylib", machine.tree / "mylib")


def test_a_git_submodules_package_is_the_checkouts_too(machine):
    other = machine.install("pth")
    files = {"third_party/dep/.git": "", "third_party/dep/python/mylib/__init__.py": "NS = 1000"}
    assert_names(machine.run(files), other, machine.tree / "third_party/dep/python/mylib")


def test_a_copy_installed_inside_the_checkout_must_be_up_to_date(machine):
    inside = "env/lib/site-packages"
    files = library("python", 1000) | {"kbench.json": {"python_path": [inside]}}
    assert machine.run(files | {f"{inside}/mylib/__init__.py": "NS = 1000"}) == 1000
    write(machine.site, {"inside.pth": str(machine.tree / inside)})
    message = machine.run({f"{inside}/mylib/__init__.py": "NS = 7"})
    assert_names(message, machine.tree / inside, machine.tree / "python/mylib")


def test_names_that_only_look_alike_are_no_error(machine):
    unrelated = ["tests", "benchmarks", "utils", "fastmath", "plotter", "backend"]
    write(
        machine.site,
        {f"{name}/{file}.py": "" for name in unrelated for file in ("__init__", "ops", "x")},
    )
    ours = ["tests/__init__.py", "benchmarks/ops.py", "utils.py", "fastmath/ops.py"]
    ours += ["ops/backend/__init__.py", "src/mylib/plotter/__init__.py"]
    ours += ["profile.py", "src/statistics.py", "types.py", "src/kbench/__init__.py"]
    imports = ", ".join(f"{name}.ops" for name in unrelated if name != "utils")
    script = f"import {imports}, cProfile, statistics, kbench\n{BENCH}"
    files = dict.fromkeys(ours, "raise SystemExit(__file__)") | {"bench/b.py": script}
    files |= library("src", 1000)
    assert machine.run(files | {"kbench.json": {"python_path": ["src"]}}) == 1000
    assert machine.run(files | {"tests/__init__.py": "", "tests/ops.py": ""}) == 1000


def test_a_folder_named_after_a_small_dependency_is_no_copy_of_it(machine):
    write(machine.site, {"mylib/__init__.py": "NS = 1000", "mylib/core.py": ""})
    assert machine.run({"backends/mylib/__init__.py": "# our glue for mylib"}) == 1000


def src_is_the_package(ns):
    packaging = library(".", ns)["pyproject.toml"].replace('"./mylib"', '"src"')
    return {"pyproject.toml": packaging, "src/__init__.py": f"NS = {ns}"}


def module_beside_setup(ns):
    setup = "from setuptools import setup\nNAME = 'my-lib'\n"
    setup += "setup(version=str(1), name=NAME, py_modules=['mylib'])"
    return {"hopper/setup.py": setup, "hopper/mylib.py": f"NS = {ns}"}


def namespace_package(ns):
    return {
        "pyproject.toml": library("packages", ns)["pyproject.toml"],
        "packages/mylib/core.py": f"NS = {ns}",
        "bench/b.py": "from mylib.core import NS" + REPORT,
    }


@pytest.mark.parametrize("options", [[], ["-e"]], ids=["wheel", "editable"])
@pytest.mark.parametrize(
    ("files", "declaration"),
    [
        (src_is_the_package, "pyproject.toml"),
        (module_beside_setup, "hopper/setup.py"),
        (namespace_package, "pyproject.toml"),
    ],
)
def test_a_distribution_that_the_checkout_declares_is_never_the_installed_one(
    machine, files, declaration, options
):
    machine.pip(*options, (write(machine.other, files(7)) / declaration).parent)
    copy = machine.other if options else machine.site
    assert_names(machine.run(files(1000)), copy, machine.tree / declaration)
    build = f"{PIP} --upgrade --target .kbench/site ./{os.path.dirname(declaration)}"
    recipe = {"build": build, "python_path": [".kbench/site"]}
    assert machine.run(files(1000) | {"kbench.json": recipe}) == 1000


def test_a_package_that_was_deleted_is_not_replaced_by_the_installed_one(machine):
    installed = machine.install("wheel")
    packaging = {"pyproject.toml": library(".", 1000)["pyproject.toml"]}
    assert_names(machine.run(packaging), installed, machine.tree / "pyproject.toml")


def test_a_mapped_package_in_a_work_trees_environment_counts_only_if_named(machine):
    inside = machine.tree / ".venv/lib/site-packages"
    machine.pip("--target", inside, write(machine.other, src_is_the_package(7)))
    write(machine.site, {"inside.pth": str(inside)})
    assert_names(machine.run(src_is_the_package(1000)), inside, machine.tree / "pyproject.toml")


def test_what_setup_py_installed_without_pip_is_a_copy_too(machine):
    info = "my_lib-1-py3.egg-info/top_level.txt"
    write(machine.site, {"mylib.py": "NS = 7", info: "mylib\n"})
    assert_names(machine.run(module_beside_setup(1000)), machine.site, machine.tree / "hopper")


def test_looking_for_a_package_is_not_importing_it(machine):
    machine.install("pth")
    script = "import importlib.util\nNS = 5 * bool(importlib.util.find_spec('mylib'))" + REPORT
    assert machine.run(library("python", 1000) | {"bench/b.py": script}) == 5


def test_bytecode_does_not_outlive_an_edit_of_the_same_size_and_time(machine):
    source = write(machine.tree, library(".", 1000)) / "mylib/__init__.py"
    subprocess.run([machine.python, "-m", "py_compile", source], check=True)
    before = source.stat()
    source.write_text("NS = 2000")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert machine.run({}) == 2000


def test_a_plug_in_leaves_bytecode_for_installed_packages_and_none_in_the_checkout(machine):
    write(machine.site, {"slow_to_compile.py": ""})
    top = "import slow_to_compile\nfrom mylib import NS"
    assert "NS is 1000" in machine.run_plugin(library(".", 1000), top=top)
    assert list(machine.site.glob("__pycache__/slow_to_compile.*"))
    assert not list(machine.tree.rglob("__pycache__"))


LOAD_BY_PATH = """
import importlib.util
spec = importlib.util.spec_from_file_location("kernel", "kernel.py")
spec.loader.exec_module(kernel := importlib.util.module_from_spec(spec))
NS = kernel.NS
"""


def test_a_module_that_is_loaded_by_its_path_has_no_bytecode_either(machine):
    assert "NS is 1000" in machine.run_plugin({"kernel.py": "NS = 1000"}, top=LOAD_BY_PATH)
    source = machine.tree / "kernel.py"
    before = source.stat()
    source.write_text("NS = 2000")
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "NS is 2000" in machine.run_plugin({}, top=LOAD_BY_PATH)
    assert machine.run({"bench/b.py": LOAD_BY_PATH + REPORT}) == 2000
    assert not list(machine.tree.rglob("__pycache__"))


EXTENSION = """
#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C"};
PyMODINIT_FUNC PyInit__C(void)
{
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "NS", %d);
    return module;
}
"""
SETUP = """
from setuptools import Extension, setup
setup(name="mylib", packages=["mylib"], package_dir={"": "src"},
      ext_modules=[Extension("mylib._C", ["ext.c"])])
"""


def compiled(ns):
    init = "from ._C import NS"
    return {"setup.py": SETUP, "ext.c": EXTENSION % ns, "src/mylib/__init__.py": init}


def test_a_compiled_part_comes_from_the_commits_build_or_is_an_error(machine):
    write(machine.other, compiled(7))
    machine.pip("-e", machine.other)
    [other] = machine.other.glob("src/mylib/_C*.so")
    machine.redirect({"mylib._C": str(other)})
    assert_names(machine.run(compiled(1000)), other, machine.tree / "src/mylib")
    recipe = {"build": f"{PIP} --upgrade --target .kbench/site .", "python_path": [".kbench/site"]}
    assert machine.run({"kbench.json": recipe}) == 1000
    in_place = {"build": "python setup.py -q build_ext --inplace --force"}
    assert machine.run(compiled(3000) | {"kbench.json": in_place}) == 3000


@pytest.mark.parametrize("options", [[], ["-e"]], ids=["wheel", "editable"])
def test_an_extension_beside_the_package_belongs_to_its_project(machine, options):
    """As flash_attn has flash_attn_2_cuda, of which the checkout holds only the sources."""
    files = compiled(7) | {"setup.py": SETUP.replace("mylib._C", "_C")}
    files["src/mylib/__init__.py"] = "from _C import NS"
    machine.pip(*options, write(machine.other, files))
    [other] = (machine.other / "src" if options else machine.site).glob("_C*.so")
    direct = {"bench/b.py": "from _C import NS" + REPORT}
    assert machine.run(direct) == 7, "to another project it is a dependency"
    only_extension = direct | {"setup.py": files["setup.py"]}
    assert_names(machine.run(only_extension), other, machine.tree / "setup.py")
    assert_names(machine.run(files | {"setup.py": ""}), other, machine.tree / "src/mylib")


def test_what_was_compiled_into_a_work_trees_environment_counts_only_if_named(machine):
    inside = ".venv/lib/site-packages"
    files = compiled(7) | {"src/mylib/__init__.py": "from _C import NS"}
    write(machine.other, files | {"setup.py": SETUP.replace("mylib._C", "_C")})
    machine.pip("--target", machine.tree / inside, machine.other)
    write(machine.site, {"inside.pth": str(machine.tree / inside)})
    assert_names(machine.run(files), machine.tree / inside / "_C", machine.tree / "src/mylib")
    assert machine.run({"kbench.json": {"python_path": [inside]}}) == 7


@pytest.mark.parametrize(("folder", "is_on_path"), [("src", True), ("python", False)])
def test_a_gate_whose_builds_install_into_one_environment_tells_its_sides_apart(
    serve, machine, folder, is_on_path
):
    repo = Repository(machine.tree)
    files = {"kbench.json": {"build": f"{PIP} -e ."}, "suites/s.json": suite(), "bench/b.py": BENCH}
    base = repo.commit("Start", files | library(folder, 1000))
    slow = repo.commit("Slow down", library(folder, 2000))
    service = serve(config={"devices": HOST, "projects": [repo.project(**machine.settings)]})
    run = service.run("s", project="tree", base=base, commit=slow)
    results = service.results(run["id"])
    if is_on_path:
        assert run["gate"] == "fail"
        assert {(r["side"], r["median_ns"]) for r in results} == {("base", 1000), ("head", 2000)}
    else:
        assert run["gate"] != "pass"
        assert_names(next(r["message"] for r in results if r["status"] == "error"), base, slow)


def test_a_gate_whose_builds_install_a_mapped_package_does_not_pass(serve, machine):
    repo = Repository(machine.tree)
    build = {"build": f"{PIP} --force-reinstall ."}
    files = {"kbench.json": build, "suites/s.json": suite(), "bench/b.py": BENCH}
    base = repo.commit("Start", files | src_is_the_package(1000))
    slow = repo.commit("Slow down", src_is_the_package(3000))
    service = serve(config={"devices": HOST, "projects": [repo.project(**machine.settings)]})
    run = service.run("s", project="tree", base=base, commit=slow)
    assert run["gate"] == "inconclusive"
    assert_names(service.results(run["id"])[0]["message"], machine.site, "pyproject.toml")


@pytest.mark.parametrize(
    ("python_path", "cause"),
    [(["../x"], "inside the project"), (["a:b"], "colon"), ("src", "list")],
)
def test_a_bad_python_path_is_refused(machine, python_path, cause):
    done = machine.kbenchd_run({"kbench.json": {"python_path": python_path}})
    assert done.returncode == 2
    assert_names(done.stderr, "python_path", cause)
