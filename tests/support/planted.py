"""What must become of the Python impls in python/planted.py, on any device."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from .command import ROOT, kbenchd, write_json
from .runner import flags, torch_python

PLANTED = ROOT / "tests/support/python/planted.py"
PACKAGE = ROOT / "kernels/python"

_NOTES = {"unguarded_outputs", "untimed_setup", "partial_outputs", "own_tolerance"}

# For each impl of axpy, its verdict and what the result says about it.
MEASURED = {
    "in_place": ("pass", set()),
    "returns": ("pass", {"unguarded_outputs"}),
    "chatty": ("pass", {"unguarded_outputs"}),
    "destroys": ("pass", {"unguarded_outputs"}),
    "random": ("pass", {"unguarded_outputs"}),
    "backward": ("pass", {"unguarded_outputs", "untimed_setup"}),
    "partial": ("pass", {"unguarded_outputs", "partial_outputs"}),
    "rough": ("pass", {"unguarded_outputs", "own_tolerance"}),
    "wrong": ("mismatch", {"unguarded_outputs"}),
    "cached": ("mismatch", {"unguarded_outputs"}),
    "forgetful": ("unwritten", set()),
    "clobber": ("input_modified", {"unguarded_outputs"}),
}


def judgement(result: Any) -> tuple[str, set[str]]:
    return result.get("verdict") or result["message"], flags(result) & _NOTES


# The verdict or reason for each call of kbench.bench in python/script.py.
SCRIPT = {
    "default": "pass",
    "graph": "pass",
    "wrong": "mismatch",
    "writes": "pass",
    "stale": "nonfinite",
    "in_place": "pass",
    "unchecked": "unchecked",
    "greedy": "memory",
    "dict": "pass",
    "dict_swapped": "mismatch",
    "none": "pass",
    "complex": "pass",
    "complex_wrong": "mismatch",
    "complex_stale": "nonfinite",
    "bool_wrong": "mismatch",
    "bool_stale": "mismatch",
    "dlpack": "pass",
    "dlpack_wrong": "mismatch",
    "dlpack_stale": "nonfinite",
    "numpy": "pass",
    "skips": "nonfinite",
    "inputs": "pass",
    "inputs_in_place": "pass",
    "inputs_ignored": "mismatch",
    "remembers": "memoized",
    "sorts": "pass",
    "sorted_once": "mismatch",
    "shares_a_cache": "memoized",
    "remembers_unnamed": "memoized",
    "compares_unnamed": "memoized",
    "never_recomputes": "unchecked",
    "both_stale": "unchecked",
    "argmax": "pass",
    "integers": "pass",
    "zeros": "pass",
    "copy": "pass",
    "module": "pass",
    "derived_copy": "unchecked",
    "returns_buffer": "pass",
    "refuses_changes": "unchecked",
    "idempotent": "pass",
    "own_state": "pass",
    "converges": "unchecked",
    "float_mask": "pass",
    "definite": "pass",
    "singular": "pass",
    "selects": "pass",
    "dead_proxy": "pass",
    "expanded": "pass",
    "negated_view": "pass",
    "reference_adds_up": "unchecked",
    "adds_up": "pass",
    "reference_fills_it": "unchecked",
    "keeps_a_number": "unchecked",
    "missing": "exception",
    "raises": "exception",
    "afterwards": "pass",
    "rescales inputs": "mismatch",
}
# For those in python/unnamed_script.py: with a function as the reference, and with a tensor.
UNNAMED = {
    "packed_weight": ("pass", "pass"),
    "both_weights": ("pass", "pass"),
    "saved_rstd": ("pass", "pass"),
    "backward": ("pass", "pass"),
    "own_table": ("pass", "unchecked"),
    "finds_nan": ("pass", "pass"),
    "no_inputs": ("pass", "pass"),
    "shares_a_buffer": ("pass", "unchecked"),  # The tensor is what the function itself wrote.
    "ignores_ones": ("unchecked", "pass"),  # A tensor says nothing of other weights.
    "caches_product": ("unchecked", "unchecked"),
    "caches_out_of_reach": ("unchecked", "unchecked"),
    "caches_rstd": ("unchecked", "unchecked"),
    "fills_a_buffer": ("unchecked", "unchecked"),
    "registers_a_buffer": ("unchecked", "unchecked"),
    "sets_a_number": ("unchecked", "unchecked"),
    "caches_a_number": ("unchecked", "unchecked"),
    "caches_unpacking": ("unchecked", "unchecked"),
    "rescales": ("unchecked", "unchecked"),
    "right_on_own_values": ("unchecked", "pass"),  # It remembers nothing, so its time is true.
    "caches_without_inputs": ("unchecked", "unchecked"),
}
for name, (with_function, with_tensor) in UNNAMED.items():
    SCRIPT |= {f"{name} function": with_function, f"{name} tensor": with_tensor}


def run_project(
    folder: Path, plugin: Path, benchmarks: list[Any], *options: str, status: int
) -> subprocess.CompletedProcess[str]:
    """`kbenchd run` in a new project that has one Python file and one suite."""
    write_json(folder / "kbench.json", {"name": "mine", "plugins": ["mine.py"], "suites": "suites"})
    write_json(folder / "suites/s.json", {"name": "s", "benchmarks": benchmarks})
    shutil.copy(plugin, folder / "mine.py")
    arguments = ["run", "s", "--python", torch_python(), *options]
    return kbenchd(*arguments, cwd=folder, env={"XDG_CACHE_HOME": folder / "cache"}, status=status)
