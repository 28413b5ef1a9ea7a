"""What must become of the Python impls in python/planted.py, on any device."""

from typing import Any

from .command import ROOT
from .runner import flags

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
    "raises": "exception",
    "afterwards": "pass",
}
