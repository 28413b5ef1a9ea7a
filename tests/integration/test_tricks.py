"""What an optimiser would do to the harness, and the honest kernels that look like it."""

import os
import subprocess

import pytest

from support import BINARY, json_lines, kbenchd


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
