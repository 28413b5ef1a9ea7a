"""Python impls, operators and peers on the host, with real PyTorch, which is slow to import."""

import ctypes
import json
import re
import shutil
import subprocess

import pytest

from kbench import abi, library
from support import BUILD, ROOT, json_lines, kbenchd, write_json
from support.command import PATIENCE_S, environment
from support.planted import MEASURED, PACKAGE, PLANTED, SCRIPT, judgement, run_project
from support.runner import Runner, flags, torch_python

QUICK = {"sample_time_s": 0.002}


def test_python_impls_get_the_runners_checks_and_say_what_they_did():
    with Runner("host", [PLANTED]) as runner:
        results = {impl: runner.result("axpy", impl, **QUICK) for impl in MEASURED}
        assert {impl: judgement(result) for impl, result in results.items()} == MEASURED

        returns = results["returns"]
        assert returns["config"] == {"tile": [8, 16]}
        assert (returns["bytes"], returns["flops"]) == (16000, 2000)
        assert returns["prepare_ns"] > 0
        assert {"kbenchd", "python", "torch"} <= set(returns["software"])
        assert [output["name"] for output in results["partial"]["accuracy"]["outputs"]] == ["y"]
        assert "rounds to bf16" in json.dumps(results["rough"]["flags"])

        strict = runner.result("axpy", "rough", tolerance={"y": {"norm": 1e-5}}, **QUICK)
        assert (strict["verdict"], "own_tolerance" in flags(strict)) == ("mismatch", False)
        for case in [
            ("axpy", "returns", {"dtype": "bf16", "a": -0.3}),
            ("axpy", "returns", {"n": 0}),
            ("axpy", "picky", {"n": 2}),
            ("unit", "ones"),
            ("rewrite", "negate", {"bytes": 4096}),
            ("rewrite", "simple", {"bytes": 4096}),
        ]:
            assert runner.result(*case, **QUICK).get("verdict") == "pass", case

        (axpy,) = [op for op in runner.expect("describe")["operators"] if op["name"] == "axpy"]
        assert axpy["summary"] == "Scales x, and adds it to a total."
        assert [param["type"] for param in axpy["params"]] == ["int", "float", "choice"]

        for impl, status, reason, words in [
            ("picky", "skipped", "unsupported", "n must be even"),
            ("optional", "skipped", "unsupported", '"no_such_package" is not installed'),
            ("greedy", "skipped", "memory", "ran out of memory"),
            ("undeclared", "error", "exception", "No module named 'no_such_package'; install it"),
            ("half_installed", "error", "exception", "json.no_such_module"),
            ("raises", "error", "exception", 'in raises\n    raise ValueError("planted: ünïcode")'),
            ("exits", "error", "exception", "SystemExit"),
            ("misshapen", "error", "exception", 'shape [6] for "y", which is [7]'),
            ("typo", "error", "exception", 'did you mean "total"?'),
        ]:
            result = runner.result("axpy", impl, {"n": 7}, **QUICK)
            assert (result["status"], result["reason"]) == (status, reason), result
            assert words in result["message"]
            assert "median_ns" not in result


def test_a_projects_python_kernels_run_and_the_case_after_an_exception_is_unharmed(tmp_path):
    benchmark = {"operator": "axpy", "impls": ["wrong", "raises", "returns"], **QUICK}
    done = run_project(tmp_path, PLANTED, [benchmark], "--device", "host", "--json", status=1)
    wrong, raises, returns = json_lines(done.stdout)
    assert (wrong["verdict"], raises["reason"]) == ("mismatch", "exception")
    assert (returns["verdict"], returns["config"]) == ("pass", {"tile": [8, 16]})
    assert returns["params"] == {"a": 2, "dtype": "fp32", "n": 1000}


def test_the_table_shows_a_flag_that_warns_but_not_unguarded_outputs(tmp_path):
    benchmark = {"operator": "axpy", "impls": ["backward"], **QUICK}
    table = run_project(tmp_path, PLANTED, [benchmark], "--device", "host", status=0).stdout
    assert "untimed_setup" in table
    assert "unguarded" not in table


def refusal(path, **hello):
    with Runner(None, [path]) as runner:
        return runner.ask("hello", protocol=1, plugins=[str(path)], **hello).get("error")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("import no_such_package", "line 2, in <module>"),
        ("def broken(:", "SyntaxError"),
        ("kbench.impl('spun', 'mine')(print)", 'unknown operator "spun"'),
        ("kbench.impl('spin', 'simple')(print)", 'has an impl "simple" already'),
        ("kbench.impl('spin', 'mine', requires='fla')(print)", 'write requires=["fla"]'),
        ("kbench.impl('spin', 'a', tolerance=kbench.Tolerance(norm=1))(print)", "why"),
        ("kbench.operator('op', tensors={}, params={'mode': 'a'})(print)", "choices"),
    ],
)
def test_a_bad_python_plugin_is_refused_with_its_file_and_the_cause(tmp_path, text, words):
    path = write_json(tmp_path / "my kernels.py", f"import kbench\n{text}\n")
    message = refusal(path)
    assert str(path) in message
    assert words in message


def test_a_plugin_that_another_imports_is_declared_once(tmp_path):
    write_json(tmp_path / "lib/__init__.py", "")
    first = write_json(tmp_path / "lib/first.py", "from . import second")
    second = write_json(tmp_path / "lib/second.py", "import kbench\nkbench.impl('spin', 'a')(dict)")
    with Runner("host", [first, second]) as runner:
        (spin,) = [op for op in runner.expect("describe")["operators"] if op["name"] == "spin"]
    assert [impl["name"] for impl in spin["impls"]].count("a") == 1
    assert not list(tmp_path.rglob("__pycache__"))


CHANGES_SETTINGS = """
import kbench, torch
kbench.operator("idle", params={}, tensors={})(lambda: None)
kbench.impl("idle", "harmless")(lambda: None)
kbench.impl("idle", "tf32")(lambda: torch.set_float32_matmul_precision("high"))
kbench.impl("idle", "no_denormals")(lambda: torch.set_flush_denormal(True) and None)
"""


def test_a_setting_that_outlasts_its_case_asks_for_a_fresh_process(tmp_path):
    with Runner("host", [write_json(tmp_path / "mine.py", CHANGES_SETTINGS)]) as runner:
        impls = ["harmless", "tf32", "harmless", "no_denormals"]
        outcomes = [runner.outcome("idle", impl, **QUICK) for impl in impls]
    assert [outcome["result"]["status"] for outcome in outcomes] == ["measured"] * 4
    assert ["restart" in outcome for outcome in outcomes] == [False, True, False, True]


def test_tuning_caches_persist_from_one_process_to_the_next(tmp_path):
    plugin = write_json(
        tmp_path / "tuner.py",
        "import os, tempfile\n"
        "for name in ('TRITON_CACHE_DIR', 'TORCHINDUCTOR_CACHE_DIR'):\n"
        "    tempfile.mkstemp(dir=os.environ[name])\n",
    )
    cache = tmp_path / "cache/model"
    counts = []
    for _ in range(2):
        assert refusal(plugin, cache_directory=str(cache)) is None
        counts.append(len(list(cache.glob("*/tmp*"))))
    assert counts == [2, 4]


# A mock with the limits of Triton's disk cache. tests/gpu/test_python.py runs the real one.
AUTOTUNER = """
import hashlib, json, os, pathlib

class Config:
    def __init__(self, kwargs, pre_hook=None):
        self.kwargs, self.pre_hook = kwargs, pre_hook
    def __str__(self): return str(self.kwargs)
    def __hash__(self): return hash(str(self))
    def __eq__(self, other): return self.kwargs == other.kwargs

class Autotuner:
    def check_disk_cache(self, key, configs, benchmark):
        name = hashlib.sha256(str([key, *map(str, configs)]).encode()).hexdigest()
        file = pathlib.Path(os.environ["TRITON_CACHE_DIR"], name)
        if file.exists():
            rows = json.loads(file.read_text())[1:]
            self.configs_timings = {Config(kwargs): ms for kwargs, ms in rows}
            self.cache[key] = min(self.configs_timings, key=self.configs_timings.get)
            return True
        benchmark()
        if not any(config.pre_hook for config in configs):
            rows = [(config.kwargs, ms) for config, ms in self.configs_timings.items()]
            file.write_text(json.dumps([key, *rows]))
        return False
"""
TUNED = """
import pathlib
from triton.runtime.autotuner import Autotuner, Config

configs = [Config({"tile": (n, n), "dtype": float, "act": lambda: 0}, print) for n in (1, 2, 3)]
tuner, key = Autotuner(), (64, float)
tuner.cache = {}

def benchmark():
    tuner.configs_timings = dict(zip(configs, [[5], [4], [float("inf")]]))
    tuner.cache[key] = configs[1]
    with open(pathlib.Path(__file__).with_name("log"), "a") as log:
        log.write("tuned ")

tuner.check_disk_cache(key, configs, benchmark)
assert tuner.cache[key] is configs[1]
"""


def test_a_triton_config_that_json_cannot_hold_is_tuned_once_by_impls_and_scripts(tmp_path):
    write_json(tmp_path / "triton/__init__.py", "")
    write_json(tmp_path / "triton/runtime/__init__.py", "")
    write_json(tmp_path / "triton/runtime/autotuner.py", AUTOTUNER)
    plugin = write_json(tmp_path / "tuned.py", TUNED)
    for _ in range(2):
        assert refusal(plugin, cache_directory=str(tmp_path / "cache")) is None
    script_env = {"PYTHONPATH": PACKAGE / "startup", "TRITON_CACHE_DIR": tmp_path / "cache/triton"}
    subprocess.run([torch_python(), plugin], env=environment(script_env), check=True)
    assert (tmp_path / "log").read_text() == "tuned "


PEERS = """
import kbench
import torch

@kbench.peer("rewrite", "torch", kinds=["host"])
@kbench.peer(
    "rewrite",
    "absent",
    kinds=["host"],
    requires=["no_such_package"],
)
@kbench.peer("rewrite", "gpu_only")
def negate(buffer):
    return torch.neg(buffer)
"""


@pytest.fixture
def run_peers(tmp_path):
    """Runs a benchmark of `rewrite` in a copy of the installation, which has the peers above."""
    shutil.copy(BUILD / "kbenchd", tmp_path)
    shutil.copytree(BUILD / "lib", tmp_path / "lib")
    write_json(tmp_path / "lib/kbenchd/peers/rewrite.py", PEERS)

    def run(python, **benchmark):
        benchmark |= {"operator": "rewrite", "params": {"bytes": 4096}, **QUICK}
        suite = write_json(tmp_path / "s.json", {"name": "s", "benchmarks": [benchmark]})
        done = subprocess.run(
            [tmp_path / "kbenchd", "run", suite, "--device", "host", "--json"],
            capture_output=True,
            text=True,
            env=environment({"KBENCHD_PYTHON": python}),
            timeout=PATIENCE_S,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return {result["impl"]: result for result in json_lines(done.stdout)}

    return run


def test_a_peer_is_measured_where_a_suite_names_it(run_peers):
    results = run_peers(torch_python(), impls=["simple", "absent"], baseline="torch")
    assert results["simple"]["verdict"] == results["torch"]["verdict"] == "pass"
    assert "torch" in results["torch"]["software"]
    assert "torch" not in results["simple"]["software"]
    assert results["absent"]["reason"] == "unsupported"
    assert "no_such_package" in results["absent"]["message"]


def test_without_python_or_pytorch_a_peer_is_a_skip_that_says_so(run_peers, tmp_path):
    bare = write_json(tmp_path / "bare", f'#!/bin/sh\nexec {torch_python()} -S "$@"\n')
    bare.chmod(0o755)
    for python, absent in [(tmp_path / "nowhere", "nowhere"), (bare, '"torch" is not installed')]:
        results = run_peers(python, impls=["torch", "simple"])
        assert (results["torch"]["status"], results["simple"]["verdict"]) == ("skipped", "pass")
        assert absent in results["torch"]["message"]


def test_python_starts_only_for_a_peer_that_is_named_and_may_run_on_the_device(run_peers, tmp_path):
    spy = write_json(tmp_path / "spy", '#!/bin/sh\ntouch "$0.started"\n')
    spy.chmod(0o755)
    assert list(run_peers(spy)) == ["simple"]
    assert run_peers(spy, impls=["simple", "gpu_only"])["gpu_only"]["reason"] == "unsupported"
    assert not (tmp_path / "spy.started").exists()


def test_kbenchd_lists_every_peer_that_the_shipped_files_declare(tmp_path):
    script = (
        "import json, runpy, sys, torch\n"
        "torch.compile = lambda function=None, **options: function or (lambda later: later)\n"
        "from kbench.declare import new_impls\n"
        "for path in sys.argv[1:]: runpy.run_path(path)\n"
        "print(json.dumps([{'operator': i.operator, 'impls': [i.name]} for i in new_impls]))"
    )
    files = sorted(ROOT.glob("kernels/operators/*/peers.py"))
    benchmarks = json.loads(python("-c", script, *files).stdout)
    assert len(benchmarks) >= len(files)
    kbenchd(
        "check", write_json(tmp_path / "s.json", {"name": "s", "benchmarks": benchmarks}), status=0
    )


def python(*args, **env):
    env |= {"PYTHONPATH": PACKAGE, "KBENCH_LIBRARY": BUILD / "lib/kbenchd/libkbench.so"}
    done = subprocess.run(
        [torch_python(), *args],
        capture_output=True,
        text=True,
        env=environment(env),
        timeout=PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_bench_times_and_checks_a_scripts_own_tensors_and_reports_them(tmp_path):
    path = tmp_path / "results.jsonl"
    done = python(ROOT / "tests/support/python/script.py", "host", KBENCH_RESULTS=path)
    returned, written = json_lines(done.stdout), json_lines(path.read_text())
    assert returned == [result for result in written if result["status"] != "error"]
    assert {
        result["impl"]: result.get("verdict") or result["reason"] for result in written
    } == SCRIPT
    assert written[0]["params"] == {"n": 4096, "dtype": "float32"}
    assert (written[0]["operator"], written[0]["timing"]) == ("double", "wall")
    assert "mismatch" in done.stderr
    assert "unguarded" not in done.stderr
    by_impl = {result["impl"]: result for result in written}
    assert "first_launches" not in flags(by_impl["converges"]) | flags(by_impl["float_mask"])
    assert [out["name"] for out in by_impl["dict"]["accuracy"]["outputs"]] == ["more.1.0", "y"]
    assert "the reference has [0], [1] and the function [0]:" in by_impl["missing"]["message"]


INTERRUPTED = """
import itertools, signal, sys, torch, kbench
signal.signal(signal.SIGINT, signal.default_int_handler)
x, y = torch.randn(2, 64)
before = torch.stack([x, y])
for turn in itertools.count():
    calls = itertools.count()
    def interrupt(frame, event, _):
        is_ours = event == "call" and frame.f_code.co_name in ("step", "restore", "write", "ask")
        if is_ours and next(calls) == turn + turn * turn // 8:
            signal.raise_signal(signal.SIGINT)
    sys.setprofile(interrupt)
    try:
        result = kbench.bench(lambda: y.add_(x), "add", reference=lambda: x + y, restore=[y],
                              sample_time_s=1e-5, device="host")
    except KeyboardInterrupt:
        result = None
    sys.setprofile(None)
    assert torch.stack([x, y]).equal(before), turn
    if result:
        assert next(calls) <= turn + turn * turn // 8, f"interrupt {turn} was lost"
        break
assert turn > 20 and result["verdict"] == "pass", (turn, result)
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
"""


def test_ctrl_c_anywhere_in_bench_is_raised_and_leaves_the_tensors_and_the_runner_as_they_were():
    assert "Exception ignored" not in python("-c", INTERRUPTED).stderr


def test_fp4_is_unpacked_low_bits_first():
    script = (
        "import torch\n"
        "from kbench.arrays import unpack_fp4\n"
        "print(unpack_fp4(torch.tensor([[0x21, 0xF7], [0x0B, 0x54]], dtype=torch.uint8)).tolist())"
    )
    assert json.loads(python("-c", script).stdout) == [[0.5, 1, 6, -6], [-1.5, 0, 2, 3]]


def test_bench_needs_no_pytorch_and_reads_a_known_wait():
    script = (
        "import kbench, sys, time\n"
        "result = kbench.bench(lambda: time.sleep(0.002), 'nap', device='host')\n"
        "assert result['median_ns'] >= 2e6 and result['verdict'] == 'unchecked', result\n"
        "print('torch' in sys.modules)"
    )
    assert python("-c", script).stdout == "False\n"


def test_bench_works_in_a_locale_with_a_decimal_comma_and_leaves_it_set(tmp_path):
    numeric = 'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    source = write_json(tmp_path / "source", numeric)
    # It exits with 1 for the categories that are left out, and writes the locale all the same.
    subprocess.run(["localedef", "-c", "-i", source, tmp_path / "comma"], check=False)
    script = (
        "import kbench, locale, time\n"
        "locale.setlocale(locale.LC_NUMERIC, 'comma')\n"
        "nap = lambda: time.sleep(0.001)\n"
        "result = kbench.bench(nap, 'nap', bytes=1000.5, sample_time_s=0.01, device='host')\n"
        "print(result['bytes'], locale.str(0.5))"
    )
    assert python("-c", script, LOCPATH=tmp_path).stdout == "1000.5 0,5\n"


def test_the_package_mirrors_the_header_and_the_version(tmp_path):
    structs = "Param Value Draw Tolerance Tensor Device Window Call Plan Needs Operator Impl Plugin"
    claims = ['#include "kbench.h"']
    for name in structs.split():
        mirror, struct = getattr(abi, name), f"kb_{name.lower()}"
        claims.append(f'_Static_assert(sizeof({struct}) == {ctypes.sizeof(mirror)}, "{name}");')
        for field, _ in mirror._fields_:
            offset = getattr(mirror, field).offset
            claims.append(f'_Static_assert(offsetof({struct}, {field}) == {offset}, "{field}");')
    source = write_json(tmp_path / "claims.c", "\n".join(claims))
    subprocess.run(["cc", "-fsyntax-only", "-I", ROOT / "kernels/include", source], check=True)
    assert re.search(
        rf"\b{re.escape(library.VERSION)}\b", (ROOT / "kernels/base/version.h").read_text()
    )
