"""What an optimiser would do to the harness, and the honest kernels that look like it."""

import os
import subprocess

import pytest

from support import BINARY, json_lines, kbenchd, write_json
from support.runner import torch_python


def test_each_run_checks_on_new_inputs_which_its_repeat_command_replays():
    command = ("run", "selftest", "--device", "host", "--filter", "impl=cached", "--json")
    first, second = (json_lines(kbenchd(*command, status=1).stdout)[0] for _ in range(2))
    assert first["seed"] != second["seed"] and first["message"] != second["message"]
    env = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    replay = subprocess.run(
        f"{first['repeat_command']} --json", shell=True, env=env, capture_output=True, text=True
    )
    (again,) = json_lines(replay.stdout)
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
