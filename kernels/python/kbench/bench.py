"""kbench.bench: measures one function in the user's own process, and publishes the result."""

import itertools
import json
import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal

from . import abi, arrays, errors, interrupts
from .declare import Input, OperatorDeclaration, Tensor, Tolerance
from .errors import Error
from .fresh_evidence import measure_on_fresh_inputs
from .guest_case import ask_runner
from .guest_device import device_and_timing
from .sticky_error import sticky_error
from .subject import Subject

_CACHES = ("cold", "cold-dirty", "warm")
_serials = itertools.count()


def _unmeasured(error: BaseException) -> dict[str, Any]:
    skips = {abi.KB_UNSUPPORTED: "unsupported", abi.KB_OUT_OF_MEMORY: "memory"}
    reason = skips.get(errors.status_of(error))
    message = errors.explain(error, 8192)
    return {
        "status": "skipped" if reason else "error",
        "reason": reason or ("cuda_error" if sticky_error() else "exception"),
        "message": message,
    }


def identity(name: str, impl: str, params: Mapping[str, object]) -> dict[str, Any]:
    if not (isinstance(name, str) and name and isinstance(impl, str) and impl):
        raise Error("name and impl must be text that is not empty")

    def convert(value: Any) -> object:
        if isinstance(value, os.PathLike) or type(value).__name__ == "dtype":
            return str(value).removeprefix("torch.")
        if getattr(value, "shape", None) == ():
            return value.item()
        raise TypeError(f"a {type(value).__name__} cannot identify a series")

    try:
        plain = json.loads(json.dumps(dict(params), default=convert, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise Error(f"params: {error}") from None
    return {"operator": name, "impl": impl, "params": plain}


def publish(result: dict[str, Any]) -> None:
    if path := os.environ.get("KBENCH_RESULTS"):
        with open(path, "ab", buffering=0) as results:  # One write, so that a line stays whole.
            results.write(json.dumps(result).encode() + b"\n")


@interrupts.deferred()
def measure(
    subject: Subject,
    settings: dict[str, Any],
    reference: object = None,
    tolerance: Tolerance | None = None,
    bytes: float = 0,
    flops: float = 0,
) -> tuple[dict[str, Any], BaseException | None]:
    """What became of the case, and the exception behind an error. It releases the subject."""
    expected = None if reference is None else subject.current_expected

    def ask() -> dict[str, Any]:
        name, tensors = f"kbench.bench.{next(_serials)}", dict[str, Tensor](outputs)
        declared = OperatorDeclaration(name, expected, tensors, bytes=bytes, flops=flops)
        if subject.inputs.changed:
            # The runner tries fresh inputs only if the case has an input that it can generate.
            tensors["kbench.inputs"], declared.draw = Input(1), subject.draw
        return ask_runner(subject, declared, settings)

    try:
        try:
            start_ns = time.monotonic_ns()
            outputs = subject.declare_outputs(reference, tolerance)
            first_call_ns = time.monotonic_ns() - start_ns
            outcome = measure_on_fresh_inputs(subject, ask, outputs)
        finally:
            subject.release()  # After a GPU fault this raises too.
        if "prepare_ns" in outcome:
            outcome["prepare_ns"] += first_call_ns
    except Exception as error:
        outcome = _unmeasured(error)
        if outcome["status"] == "error":
            errors.failures.append(error)
    finally:
        cause = errors.failures[0] if errors.failures else None
        errors.failures.clear()
    if cause and not isinstance(cause, Exception):
        raise cause
    return outcome, cause


def bench(
    fn: Callable[[], object],
    name: str,
    params: Mapping[str, object] | None = None,
    *,
    reference: object = None,
    impl: str = "default",
    tolerance: Tolerance | None = None,
    outputs: object = (),
    restore: object = (),
    inputs: object = (),
    bytes: float = 0,
    flops: float = 0,
    graph: bool = False,
    cache: Literal["cold", "cold-dirty", "warm"] = "cold",
    sample_time_s: float = 0.25,
    device: Literal["cuda", "host"] | None = None,
) -> dict[str, Any]:
    """Times `fn()`, checks its answer against `reference`, and returns the result.

    The result is also appended to the file that KBENCH_RESULTS names. A wrong answer warns, a skip
    has no time, and an error is raised.
    """
    result = identity(name, impl, params or {})
    if cache not in _CACHES:
        raise Error(f"cache is one of {', '.join(_CACHES)}, not {cache!r}")
    if not 0 < sample_time_s < float("inf"):
        raise Error("sample_time_s must be above 0")
    if reference is None and (tolerance or arrays.flatten(outputs)):
        raise Error("tolerance and outputs need a reference")
    if arrays.flatten(inputs) and reference is not None and not callable(reference):
        raise Error("with inputs, the reference must be a function, to be run again on new ones")
    settings = {"graph": bool(graph), "cache": cache, "sample_time_s": sample_time_s}
    needs_torch = reference is not None or bool(arrays.flatten([restore, inputs]))
    result |= device_and_timing(settings, device, needs_torch)

    subject = Subject(fn, outputs, restore, inputs)
    outcome, cause = measure(subject, settings, reference, tolerance, bytes, flops)
    result |= outcome
    publish(result)
    if result["status"] == "error":
        raise cause or Error(result["message"])
    if result.get("verdict") not in ("pass", "unchecked"):
        what = result.get("verdict", "skipped")
        warnings.warn(f"{name} {result['params']}: {what}: {result['message']}", stacklevel=2)
    return result
