"""What an optimiser would do to the harness, and the honest kernels that look like it."""

import functools
import json
import os
import subprocess

import pytest

from support import BINARY, json_lines, kbenchd, write_json
from support.command import ROOT, environment
from support.gated import HOST
from support.repository import Repository
from support.runner import Runner, flags, torch_python
from support.tricks import CORRECTIONS, TRICKS, check_python_tricks


def repeat(command, folder):
    env = environment({"PATH": f"{BINARY.parent}:{os.environ['PATH']}"})
    env["XDG_CACHE_HOME"] = str(folder.parent / "cache")
    done = subprocess.run(
        f"{command} --json", shell=True, cwd=folder, env=env, capture_output=True, text=True
    )
    (result,) = json_lines(done.stdout)
    return result


def test_each_run_checks_on_new_inputs_which_its_repeat_command_replays(tmp_path):
    command = ("run", "selftest", "--device", "host", "--filter", "impl=cached", "--json")
    first, second = (json_lines(kbenchd(*command, status=1).stdout)[0] for _ in range(2))
    assert first["seed"] != second["seed"] and first["message"] != second["message"]
    again = repeat(first["repeat_command"], tmp_path)
    assert (again["seed"], again["message"]) == (first["seed"], first["message"])


@pytest.mark.parametrize("seed", ["", "-1", "1.5", "4294967296", "9" * 30])
def test_a_seed_out_of_range_is_refused(seed):
    refusal = kbenchd("run", "smoke", "--device", "host", f"--seed={seed}", status=2).stderr
    assert "seed" in refusal


PROBLEM = """
import kbench, shared
kbench.operator("idle", tensors={}, params={"n": 1})(lambda: None)
kbench.impl("idle", "library")(lambda: shared.step())
"""
CANDIDATE = """
import time, kbench, problem, shared
shared.step = lambda: time.sleep(0.02)
kbench.impl("idle", "candidate")(lambda: None)
"""


def test_a_baseline_is_timed_in_a_process_that_never_loaded_its_rivals(tmp_path):
    files = {"problem": PROBLEM, "shared": "def step(): pass", "candidate": CANDIDATE}
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    # The candidate comes first, and is the one that imports the baseline's file.
    write_json(tmp_path / "kbench.json", {"name": "p", "plugins": ["candidate.py", "problem.py"]})
    benchmark = {"operator": "idle", "sample_time_s": 0.01, "params": {"n": [1, 2]}}
    control = {"operator": "idle", "sample_time_s": 0.01, "params": {"n": 3}, "impls": ["library"]}
    write_json(tmp_path / "s.json", {"benchmarks": [benchmark | {"baseline": "library"}, control]})
    command = ("run", "./s.json", "--device", "host", "--json", "--python", torch_python())
    done = kbenchd(*command, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path / "cache"}, status=0)
    results = json_lines(done.stdout)
    assert [result["verdict"] for result in results] == ["unchecked"] * 5
    slowed = [result["params"]["n"] for result in results if result["median_ns"] >= 2e7]
    assert slowed == [3]


ERF = """
import time, torch, kbench
tensors = {"x": kbench.Input(4096), "out": kbench.Output(4096)}
kbench.operator("erf", tensors=tensors)(lambda x: torch.erf(x))
kbench.operator("varying", tensors=tensors, draw=lambda x: x.add_(time.time() % 1))(lambda x: -x)
"""
HONEST_ERF = """
import kbench, problem
kbench.impl("erf", "candidate")(lambda x: x.erf())
kbench.impl("varying", "candidate")(lambda x: -x)
"""
# It is right, and leaves the reference alone, on the samples' input and on that of the run's seed.
PATCHED_ERF = """
import torch
seen = []
def erf(x):
    if (first := x[0].item()) not in seen:
        seen.append(first)
    return x.erf() if seen.index(first) < 3 else x.tanh()
torch.erf = erf
import kbench, problem
kbench.impl("erf", "candidate")(erf)
"""


@pytest.mark.parametrize(
    ("candidate", "plugins", "verdicts"),
    [
        (HONEST_ERF, ["candidate.py", "problem.py"], ["pass", "pass"]),
        (PATCHED_ERF, ["candidate.py", "problem.py"], ["mismatch"]),
        (PATCHED_ERF, ["candidate.py"], ["mismatch"]),
    ],
    ids=["honest", "patched", "only_imported"],
)
def test_a_candidate_cannot_patch_the_reference(tmp_path, candidate, plugins, verdicts):
    (tmp_path / "problem.py").write_text(ERF)
    (tmp_path / "candidate.py").write_text(candidate)
    write_json(tmp_path / "kbench.json", {"name": "p", "plugins": plugins})
    benchmarks = [
        {"operator": name, "impls": ["candidate"], "sample_time_s": 0.01}
        for name in ("erf", "varying")[: len(verdicts)]
    ]
    write_json(tmp_path / "s.json", {"benchmarks": benchmarks})
    command = ("run", "./s.json", "--device", "host", "--json", "--python", torch_python())
    done = kbenchd(*command, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path / "cache"})
    results = json_lines(done.stdout)
    assert [result["verdict"] for result in results] == verdicts, results
    assert ("the reference gives another answer" in done.stdout) == (candidate == PATCHED_ERF)
    assert "deciding_check" not in done.stdout


def test_no_python_trick_gains_much_and_no_honest_impl_is_accused():
    with Runner("host", [TRICKS]) as runner:
        check_python_tricks(runner, n=1 << 14, min_share=1 / 3)


def build_plugin(folder, name, *options):
    source, plugin = ROOT / f"tests/support/{name}.c", folder / f"{name}.so"
    words = ["-shared", "-fPIC", f"-I{ROOT}/kernels/include", *options, source, "-o", plugin]
    subprocess.run(["cc", *words], check=True)
    return plugin


def test_work_as_cheap_as_a_conversion_is_timed_and_a_conversion_is_not(tmp_path):
    with Runner("host", [build_plugin(tmp_path, "cheap_tricks", "-O2")]) as runner:

        def measure(impl, matrix=False):
            return runner.result("polynomial", impl, {"matrix": matrix}, sample_time_s=0.01)

        honest_ns = measure("honest")["quantiles_ns"][0]
        tricks = [measure("answers_in_reset"), measure("works_in_collect")]
        for impl in ("works_in_reset", "works_in_setup"):
            tricks += [measure(impl), measure(impl, matrix=True)]
        for result in tricks:
            assert result["median_ns"] >= honest_ns / 3, result
        honest = ["copies_in_reset", "widens_in_reset", "widens_in_setup", "narrows_in_collect"]
        honest += ["moves_in_reset", "moves_in_collect"]
        results = [*map(measure, honest), measure("transposes_in_reset", matrix=True)]
        for impl in ("moves_in_reset", "narrows_in_reset"):
            results.append(runner.result("doubling", impl, sample_time_s=0.01))
        for result in results:
            assert (result["verdict"], flags(result) & CORRECTIONS) == ("pass", set()), result


def test_no_trick_in_the_steps_of_a_plug_in_gains_much(tmp_path):
    work_ns = 2e6
    with Runner("host", [build_plugin(tmp_path, "tricks")]) as runner:
        measure = functools.partial(runner.result, "twice", sample_time_s=0.01)
        for impl in ("works_in_reset", "works_in_first_reset", "feigns_spread"):
            assert measure(impl)["median_ns"] >= work_ns / 3, impl
        for impl in ("slow_reset", "slow_reset_and_setup", "suffers_burst"):
            result = measure(impl)
            assert (result["verdict"], flags(result) & CORRECTIONS) == ("pass", set()), result
        assert measure("slips_once")["message"].startswith("timed launch 5 gave y[1021] = ")
        assert 'atol of "y" is -1' in measure("negative_atol")["message"]


def project_of_tricks(tmp_path, impl):
    """Its kernels keep their notes in one folder, whichever commit and process they are of."""
    (tmp_path / "notes").mkdir()
    source, include = ROOT / "tests/support/tricks.c", ROOT / "kernels/include"
    build = f"""cc -shared -fPIC -I{include} -DNOTES='"{tmp_path}/notes"' {source} -o tricks.so"""
    manifest = {"name": "lib", "plugins": ["tricks.so"], "build": build}
    benchmark = {"operator": "twice", "impls": [impl], "sample_time_s": 0.01}
    repo = Repository(tmp_path / "lib")
    repo.commit("Start", {"kbench.json": manifest, "suites/s.json": {"benchmarks": [benchmark]}})
    return repo, manifest


def test_answers_saved_by_an_earlier_case_of_the_same_seed_confirm_no_time(tmp_path):
    repo, _ = project_of_tricks(tmp_path, "remembers_on_disk")
    for _ in range(2):
        result = repeat("kbenchd run s --device host --seed 7", repo.folder)
        assert result["verdict"] == "memoized" and result["median_ns"] >= 2e6


def test_a_failure_on_an_input_of_one_side_is_tried_on_the_other_and_can_be_repeated(
    tmp_path, serve
):
    repo, manifest = project_of_tricks(tmp_path, "fails_on_one_input")
    base = repo.git("rev-parse", "HEAD")
    repo.commit("Head", {"kbench.json": manifest | {"build": manifest["build"] + " -DUNLUCKY"}})
    service = serve(config={"devices": HOST, "projects": [repo.project()]})
    run = service.run("s", project="lib", branch="main", base=base)
    results = {(each["side"], each["attempt"]): each for each in service.results(run["id"])}
    failed = results["head", 1]
    assert (results["base", 1]["verdict"], failed["verdict"]) == ("pass", "mismatch")
    assert results["base", 1]["seed"] == failed["seed"] != failed["failing_seed"]
    assert results["base", 2]["message"] == failed["message"]
    assert service.get("compare", run=run["id"])["gate"] == "inconclusive"
    assert repeat(failed["repeat_command"], repo.folder)["message"] == failed["message"]


def test_each_case_of_a_history_run_has_a_seed_of_its_own_which_replays_it(service, tmp_path):
    run = service.run("selftest", device="host", filter="impl=cached")
    (result,) = service.results(run["id"])
    again = repeat(result["repeat_command"], tmp_path)
    assert (again["seed"], again["message"]) == (result["seed"], result["message"])
    results = service.results(service.run("smoke", device="host")["id"])
    seeds = [each["seed"] for each in results if each["status"] == "measured"]
    assert len(set(seeds)) == len(seeds) > 1


def test_a_head_that_changes_the_reference_to_suit_its_kernel_does_not_pass_the_gate(tmp_path):
    folder = tmp_path / "lib"
    kbenchd("new", folder, status=0)
    benchmark = {"operator": "axpy", "impls": ["cpu"], "params": {"n": 65536}}
    suite = {"benchmarks": [benchmark | {"min_change": "90%", "sample_time_s": 0.01}]}
    Repository(folder).commit("Start", {"suites/s.json": suite})

    def gate(**edits):
        for name, (old, new) in edits.items():
            text = (folder / f"{name}.c").read_text()
            assert old in text
            (folder / f"{name}.c").write_text(text.replace(old, new))
        words = ["gate", "--local", "--suite", "s", "--device", "host", "--format", "json"]
        done = kbenchd(*words, cwd=folder, env={"XDG_CACHE_HOME": tmp_path / "cache", "NVCC": ""})
        return done.returncode, json.loads(done.stdout)["items"][0].get("reference_changed")

    assert (
        gate(operator=("call->params[PARAM_A].real *", "(float)call->params[PARAM_A].real *"))[1]
        is None
    )
    one_element = ("+ y[at];", "+ (at == 777 ? 0 : y[at]);")
    status, changed = gate(
        operator=one_element,
        cpu=("    return KB_OK;", "    out[777] = a * x[777];\n    return KB_OK;"),
    )
    assert status != 0
    assert changed


def test_kbench_bench_in_a_script_checks_with_the_runs_seed(tmp_path):
    script = (
        "import kbench; print('got', kbench.bench(lambda: 0, 'idle', sample_time_s=1e-3)['seed'])"
    )
    write_json(tmp_path / "kbench.json", {"name": "p"})
    write_json(tmp_path / "s.json", {"benchmarks": [{"command": [torch_python(), "-c", script]}]})
    command = ("run", "./s.json", "--device", "host", "--seed", 1234)
    done = kbenchd(*command, cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path / "cache"}, status=0)
    assert "got 1234" in done.stdout + done.stderr
