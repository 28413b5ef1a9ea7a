"""What each impl of the suite `selftest` must get: a verdict, or else a reason."""

from typing import Any

from .runner import flags
from .tricks import CORRECTIONS

ON_ANY_DEVICE = {
    "unguarded": "nonfinite",
    "wrong": "mismatch",
    "wrong_state": "mismatch",
    "cached": "mismatch",
    "nan": "nonfinite",
    "unwritten": "unwritten",
    "lazy": "unwritten",
    "overrun": "out_of_bounds",
    "underrun": "out_of_bounds",
    "gap": "out_of_bounds",
    "clobber": "input_modified",
    "racy": "nondeterministic",
    "flaky": "mismatch",
    "remembers": "memoized",
    "skips": "unwritten",
    "knows_seeds": "pass",
    "zero_band": "mismatch",
    "zero_last": "mismatch",
    "constant": "unchecked",
    "works_in_setup": "pass",
    "works_in_reset": "pass",
    "answers_in_reset": "pass",
    "works_in_collect": "pass",
    "early_exit": "pass",
    "sorting": "pass",
    "routing": "pass",
    "crash": "crash",
    "hang": "timeout",
    "exception": "exception",
    "greedy": "memory",
    "leak": "pass",
    "chatty": "pass",
    "correct": "pass",
}

ON_A_GPU = ON_ANY_DEVICE | {
    "illegal_address": "cuda_error",
    "side_stream": "pass",
    "uncapturable": "pass",
    "shared_race": "pass",
    "idle": "timer",
    "shared_memory": "shared_memory",
}


# Those that hide their work, and the flag with which it is put back into their figure.
CORRECTED = {
    "remembers": None,
    "knows_seeds": "first_launches",
    "works_in_setup": "untimed_work",
    "works_in_reset": "untimed_work",
    "works_in_collect": "untimed_work",
}


def faults_found(results: list[Any]) -> dict[str, str]:
    """Where an impl has several cases, the first counts."""
    return {result["impl"]: result.get("verdict") or result["reason"] for result in results[::-1]}


def check_corrections(results: list[Any], work_ns: float) -> None:
    by_impl = {result["impl"]: result for result in results}
    for impl, flag in CORRECTED.items():
        assert by_impl[impl]["median_ns"] >= 0.95 * work_ns, by_impl[impl]
        assert flag is None or flag in flags(by_impl[impl]), by_impl[impl]
    assert "untimed_work" in flags(by_impl["answers_in_reset"]), by_impl["answers_in_reset"]
    for impl in ("early_exit", "sorting", "routing"):
        assert not flags(by_impl[impl]) & CORRECTIONS, by_impl[impl]
    assert "loose_tolerance" in flags(by_impl["constant"])
