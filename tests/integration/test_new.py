"""`kbenchd new` in a repository that has benchmark scripts."""

import json
import re

import pytest

from support import json_lines, kbenchd, sanitizer, write_json
from support.repository import Repository

TIMES = "import kbench\nkbench.do_bench(lambda: None)\n"
MAIN = 'def main():\n    {}\n\nif __name__ == "__main__":\n    main()\n'
DIRECT = "import kbench\n" + MAIN.format("kbench.do_bench(lambda: None)")
INDIRECT = "from shared import measure\n" + MAIN.format("measure()")
LIBRARY = {
    "python/mylib/__init__.py": "def tune(fn):\n    return do_bench(fn)\n",
    "bench/timing.py": "import kbench\ndef time(fn):\n    return kbench.do_bench(fn)\n",
    "bench/shared.py": "import timing\ndef measure():\n    timing.time(lambda: None)\n",
    "bench/bench_add.py": "import mylib\n" + INDIRECT,
    "bench/bench_mul.py": "\ufeff" + DIRECT.replace("\n", "\r\n"),
    "bench/bench_plot.py": "import mylib  # no do_bench() here\n" + MAIN.format("exit(1)"),
    "bench/bench_sweep.py": DIRECT + 'parser.add_argument("--op", required=True)\n',
    "bench/bench_ring.py": "# Start with torchrun.\n" + DIRECT,
    "bench/test_speed.py": DIRECT,
    'bench/"old" ops/bench_add.py': TIMES,
    "examples/demo.py": DIRECT,
    "suites/data.json": [],
    ".gitignore": "scratch/\n",
}


def repository(folder, files):
    repo = Repository(folder)
    repo.commit("Start", files)
    return repo


def scripts_of(suite):
    return re.findall(r'(?m)^ *\{"script": "(.*?)"[,}]', suite.read_text())


def test_only_two_files_are_added_and_they_run_the_scripts_that_time(tmp_path):
    repo = repository(tmp_path / "My lib", LIBRARY)
    write_json(repo.folder / "scratch/bench_try.py", DIRECT)
    advice = kbenchd("new", cwd=repo.folder, status=0).stdout
    added = repo.git("status", "--porcelain", "-uall").splitlines()
    assert added == ["?? kbench.json", "?? kbench_suites/benchmarks.jsonc"]
    assert re.findall(r"Left out (\S+),", advice) == ["bench/bench_ring.py", "bench/bench_sweep.py"]
    assert json.loads(advice[advice.index("{") :])["projects"][0]["name"] == "My-lib"

    write_json(repo.folder / "bench/bench_later.py", DIRECT)
    arguments = ["run", "benchmarks", "--json", "--device", "host"]
    env = {"XDG_CACHE_HOME": tmp_path, "KBENCHD_PYTHON": sanitizer.python("python3")}
    done = kbenchd(*arguments, cwd=repo.folder, env=env, status=0)
    measured = {r["operator"] for r in json_lines(done.stdout) if r["status"] == "measured"}
    assert measured == {
        *(f"bench.bench_{name}" for name in ("add", "mul", "later")),
        "bench.-old--ops.bench_add",
    }
    assert "already" in kbenchd("new", repo.folder, status=2).stderr


def test_a_library_that_is_not_installed_can_ask_for_its_own_version(tmp_path):
    script = "import importlib.metadata as m, kbench\n" + MAIN.format(
        'with kbench.label("v", own=m.version("my-lib"),'
        ' computed=len([*m.distributions(name="part")])):'
        " kbench.do_bench(lambda: None)"
    )
    files = {
        "pyproject.toml": '[project]\nname = "my_lib"\ndependencies = [\n]\nversion = "0.8.2"\n',
        "part/pyproject.toml": '[project]\nname = "part"\n[tool.other]\nversion = "3"\n',
        "bench.py": script,
    }
    repo = repository(tmp_path / "lib", files)
    kbenchd("new", repo.folder, status=0)

    def params():
        arguments = ["run", "benchmarks", "--json", "--device", "host"]
        env = {"XDG_CACHE_HOME": tmp_path, "KBENCHD_PYTHON": sanitizer.python("python3")}
        done = kbenchd(*arguments, cwd=repo.folder, env=env, status=0)
        return json_lines(done.stdout)[0]["params"]

    assert params() == {"own": "0.8.2", "computed": 0}
    write_json(repo.folder / "my_lib-9.dist-info/METADATA", "Name: my_lib\nVersion: 9\n")
    assert params()["own"] == "9"


def test_tutorials_count_where_nothing_is_called_a_benchmark(tmp_path):
    files = {"docs/01.py": TIMES, "docs/02.py": DIRECT, "docs/conf.py": "x = 1\n"}
    repo = repository(tmp_path / "lib", files)
    kbenchd("new", repo.folder, status=0)
    assert scripts_of(repo.folder / "suites/benchmarks.jsonc") == ["docs/01.py", "docs/02.py"]


@pytest.mark.parametrize(("inside", "complaint"), [(".", "has no script"), ("src", "nor the top")])
def test_nothing_is_written_where_there_is_nothing_to_run(tmp_path, inside, complaint):
    repo = repository(tmp_path / "lib", {"src/lib.py": "x = 1\n"})
    assert complaint in kbenchd("new", repo.folder / inside, status=2).stderr
    assert repo.git("status", "--porcelain") == ""
