"""What each impl of the suite `selftest` must get: a verdict, or else a reason."""

from typing import Any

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


def faults_found(results: list[Any]) -> dict[str, str]:
    return {result["impl"]: result.get("verdict") or result["reason"] for result in results}
