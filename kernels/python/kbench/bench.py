"""kbench.bench: the runner inside the user's own process."""

import contextlib
import functools
import itertools
import json
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from . import abi, arrays, errors, framework, fresh_inputs, interrupts, library, reachable
from .answers import Answer, Usual, count_nonfinite, is_as_easy
from .declare import ImplDeclaration, Input, OperatorDeclaration, Output, Tensor, Tolerance
from .errors import Error
from .fresh_inputs import Change, FreshInputs, same_values
from .impl_steps import ImplSteps
from .operator_steps import OperatorSteps
from .sticky_error import sticky_error
from .unnamed_inputs import Plan, Probe, Survey

Outcome = dict[str, Any]
Tolerances = dict[str, Any]  # by output
Ask = Callable[[], Outcome]  # has the runner measure the subject

_CACHES = ("cold", "cold-dirty", "warm")
_PROBE_SEED = 0  # so that a verdict repeats. The inputs that are timed have secret seeds.
_serials = itertools.count()
_opened: dict[str, Any] = {}
_kinds_built: list[str] = []


def _default_kind() -> str:
    if assigned := os.environ.get("KBENCH_DEVICE"):
        return assigned
    if "torch" in sys.modules:
        return "cuda" if framework.torch_on_gpu() else "host"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") != "" and Path("/dev/nvidiactl").exists()
    return "cuda" if visible else "host"


def _open(kind: str | None, needs_torch: bool) -> dict[str, Any]:
    if not _kinds_built:
        hello = library.ask({"request": "hello", "protocol": library.PROTOCOL})
        if hello["version"] != library.VERSION:
            raise Error(f"this is kbench {library.VERSION}, but kbenchd is {hello['version']}")
        _kinds_built.extend(hello["kinds"])
    kind = kind or _opened.get("kind") or _default_kind()
    if needs_torch:
        framework.torch()  # It must load its CUPTI before the timer looks for one.
    torch = framework.torch_on_gpu() if kind == "cuda" else None
    if torch:
        if torch.autograd._profiler_enabled():
            raise Error("torch.profiler is using CUPTI: call kbench.bench before or after it")
        torch.cuda.synchronize()  # It also makes PyTorch's GPU this thread's.
    index = torch.cuda.current_device() if torch else 0
    if not _opened:
        _opened.update(library.ask({"request": "open", "kind": kind, "use": "guest"})["device"])
        _opened["index"] = index
    if (kind, index) != (_opened["kind"], _opened["index"]):
        raise Error(f"a process can use only one device, and this one uses {_opened['model']}")
    return _opened


def _writable(value: object, option: str) -> dict[str, Any]:
    return {
        path: arrays.to_write(array, f"{option}{path}")
        for path, array in arrays.flatten(value).items()
    }


def _readable(value: object, who: str) -> dict[str, Any]:
    return {
        path: arrays.to_read(array, f"{who}{path}") for path, array in arrays.flatten(value).items()
    }


def _declare_output(got: Any, wanted: Any, path: str, tolerance: Tolerance | None) -> Output:
    """`wanted` is comparable already."""
    values = arrays.comparable(got)
    if values.shape != wanted.shape:
        shapes = f"{list(values.shape)}, the reference {list(wanted.shape)}"
        raise Error(f"output{path} is {shapes}")
    if got.is_cuda and _opened["kind"] == "host":
        raise Error('a wall clock cannot time a GPU: leave out device="host"')
    return Output(
        *arrays.shape_for_runner(values),
        dtype=values.dtype,
        tolerance=tolerance or arrays.default_tolerance(got),
        may_be_infinite=wanted.is_floating_point() and bool(wanted.float().isinf().any()),
    )


def _wait_for_device() -> None:
    """Another library may use the tensors on a stream of its own."""
    if _opened["kind"] == "cuda" and (torch := framework.torch_on_gpu()):
        torch.cuda.synchronize()


class Subject:
    """The user's function and tensors. The runner never frees it, so release() drops them."""

    def __init__(
        self, fn: Callable[[], object], outputs: object, restore: object, inputs: object = ()
    ) -> None:
        self.fn = fn
        self.named_inputs = list(map(reachable.unexpanded, _writable(inputs, "inputs").values()))
        self.survey: Survey | None = None
        self.inputs = FreshInputs()
        self.first_answer: Answer = {}  # on the script's own values
        self.fresh_answer: Answer = {}  # of the last launch, on changed tensors that were not named
        self.judge_fresh_answer: Callable[[Answer], None] | None = None
        self.ignored_a_change = self.expected_is_stale = self.is_own_reference = False
        self.reference: object = None
        self.outputs = outputs if arrays.flatten(outputs) else None
        self.names: dict[str, str] = {}  # of the runner's tensors, by path in the answer
        self.expected: dict[str, Any] = {}  # by name
        restored = _writable(restore, "restore").values()
        self.copies = [(tensor, tensor.detach().clone()) for tensor in restored]
        addresses = {tensor.data_ptr() for tensor in restored}
        written = _writable(outputs, "outputs").items()
        self.poisoned = {path: each for path, each in written if each.data_ptr() not in addresses}

    def restore(self) -> None:
        for target, source in self.copies:
            framework.overwrite(target, source)

    def run_reference(self) -> dict[str, Any]:
        reference = self.reference
        given = interrupts.call(reference) if callable(reference) else reference
        wanted = _readable(given, "reference")
        if not wanted:
            raise Error("the reference must be a tensor or several, or return them")
        self.names, self.expected, self.expected_is_stale = {}, {}, False
        for path, tensor in wanted.items():
            name = self.names[path] = arrays.name_of(path, self.expected)
            self.expected[name] = arrays.comparable(tensor).clone()
        self.restore()
        return wanted

    def copy_answer(self, returned: object) -> Answer:
        got = self.read_outputs(returned)
        return {self.names[path]: arrays.comparable(each).clone() for path, each in got.items()}

    def call(self) -> Answer:
        _wait_for_device()
        returned = interrupts.call(self.fn)
        _wait_for_device()
        answer = self.copy_answer(returned)
        self.restore()
        return answer

    def expected_on_changed(self, usual: Answer) -> Answer | None:
        """None if the reference cannot take the changed inputs, as when a matrix has become
        singular. `usual` is what it gives for the script's own values."""
        names = self.names
        try:
            self.restore()
            self.run_reference()
            is_fair = count_nonfinite(self.expected) <= count_nonfinite(usual)
            return self.expected if is_fair and self.expected.keys() == usual.keys() else None
        except Exception:
            return None
        finally:
            self.restore()
            self.names, self.expected = names, usual

    def probe(
        self, usual: Usual, tensors: list[Any], change: Change, with_reference: bool
    ) -> Probe | None:
        """One untimed call on changed tensors. None if the function refuses them."""
        answer: Answer = {}
        expected: Answer = {}

        def run_reference() -> None:
            expected.update(self.expected_on_changed(usual.expected) or {})

        self.inputs.choose(tensors, change)
        try:
            self.write_inputs(_PROBE_SEED, restore_all=False)
            try:
                kept = fresh_inputs.unchanged_by(lambda: answer.update(self.call()), tensors)
            except Exception:
                return None
            moved = usual.function_moved(answer)
            found = Probe(tensors, moved, overwritten=not (kept or moved))
            if with_reference:
                kept = fresh_inputs.unchanged_by(run_reference, tensors)
                found.overwritten_by_reference = len(kept) < len(tensors)
            if expected:
                found.agrees = usual.agree(answer, expected)
                found.reference_moved = moved if found.agrees else usual.reference_moved(expected)
            return found
        finally:
            self.write_inputs(None, restore_all=False)

    def current_expected(self) -> Answer:
        """The reference runs after the launch, so that it fills no cache that the two share."""
        if self.judge_fresh_answer and self.inputs.seed is not None:
            self.judge_fresh_answer(self.fresh_answer)
            return self.first_answer
        if self.expected_is_stale:
            self.restore()
            self.run_reference()
        return self.expected

    def write_inputs(self, seed: int | None, restore_all: bool = True) -> None:
        """An input may be one that is restored, too."""
        self.restore()
        self.expected_is_stale |= (
            seed != self.inputs.seed and self.inputs.change is fresh_inputs.rotate
        )
        self.inputs.write(seed, restore_all)
        self.keep_for_restoring()

    def draw(self, seed: int) -> None:
        """The runner's control launches on the script's own values measure how much a draw delays
        the next launch, so their draws must do the same work."""
        is_fresh = self.inputs.is_fresh(seed)
        if self.inputs.has_been_fresh():
            self.write_inputs(seed)
        if not is_fresh:
            self.write_inputs(None)

    def answer(self, returned: object) -> Answer:
        """What the runner is to compare with current_expected(). It never sees an answer to changed
        tensors that were not named: the change may be unfair, and must not give `mismatch`."""
        if self.judge_fresh_answer and self.inputs.seed is not None:
            self.fresh_answer = self.copy_answer(returned)
            return self.first_answer
        got = self.read_outputs(returned) if self.expected else {}
        answer = {self.names[path]: arrays.comparable(tensor) for path, tensor in got.items()}
        if self.inputs.seed is not None:
            first = self.first_answer
            self.ignored_a_change |= all(same_values(first[name], answer[name]) for name in first)
        return answer

    def keep_for_restoring(self) -> None:
        for target, source in self.copies:
            framework.overwrite(source, target)

    @interrupts.interruptible
    def launch(self) -> object:
        returned = self.fn()
        return returned if self.expected and self.outputs is None else None

    def read_outputs(self, returned: object) -> dict[str, Any]:
        """By path, in the reference's order."""
        got = _readable(returned if self.outputs is None else self.outputs, "output")
        if got.keys() != self.names.keys():
            raise Error(
                f"the reference has {', '.join(self.names)} and the function "
                f"{', '.join(got) or 'nothing'}: return the same from both, or name the tensors "
                "that the function writes in outputs="
            )
        return {path: got[path] for path in self.names}

    def declare_outputs(self, reference: object, tolerance: Tolerance | None) -> dict[str, Output]:
        """Runs the reference, and the function once, to learn the dtypes that it answers in."""
        if reference is None:
            interrupts.call(self.fn)
            return {}
        self.reference = reference
        self.survey = Survey(self.fn, reference)
        wanted = self.run_reference()
        declared = {}

        def first_call() -> None:
            for path, got in self.read_outputs(interrupts.call(self.fn)).items():
                if got.is_complex() != wanted[path].is_complex():
                    raise Error(f"output{path} is {got.dtype}, the reference {wanted[path].dtype}")
                name = self.names[path]
                declared[name] = _declare_output(got, self.expected[name], path, tolerance)
                self.first_answer[name] = arrays.comparable(got).clone()
                is_same = got.numel() > 0 and got.data_ptr() == wanted[path].data_ptr()
                self.is_own_reference |= is_same and not callable(reference)
            self.restore()

        self.survey.watch_first_call(first_call)
        return declared

    def release(self) -> None:
        self.restore()
        self.fn, self.reference = lambda: None, None
        self.named_inputs, self.survey, self.first_answer = [], None, {}
        self.outputs, self.expected, self.copies, self.poisoned = None, {}, [], {}


class _InProcessOperator(OperatorSteps):
    def __init__(self, declared: OperatorDeclaration, subject: Subject) -> None:
        super().__init__(declared)
        self.subject = subject

    def draw(self, call: Any) -> None:
        """It leaves the script's random generators alone."""
        framework.use_stream(call[0])
        self.subject.draw(call[0].seed)


class _InProcessSteps(ImplSteps):
    def __init__(self, operator_name: str, subject: Subject) -> None:
        super().__init__(ImplDeclaration(operator_name, "guest", subject.launch))
        self.subject = subject

    def reset(self, call: Any) -> None:
        interrupts.raise_pending()
        super().reset(call)
        subject = self.subject
        subject.restore()
        for path, tensor in subject.poisoned.items():
            arrays.poison(tensor, subject.expected[subject.names[path]])

    def answers(self) -> object:
        return self.subject.answer(self.returned)

    def report(self, call: Any) -> int:
        self.declared.function = self.subject.fn  # Its packages are the ones in use.
        return super().report(call)

    def release(self, _: Any) -> None:
        """What PyTorch has cached and compiled is the script's own."""
        self.forget()
        self.declared.function = self.subject.launch
        del self.case


@contextlib.contextmanager
def _own_stream_afterwards() -> Iterator[None]:
    torch = framework.torch_on_gpu() if _opened["kind"] == "cuda" else None
    with contextlib.ExitStack() as undo:
        if torch:
            undo.callback(torch.cuda.set_stream, torch.cuda.current_stream())
            torch.cuda.synchronize()
        yield


def _ask_runner(
    subject: Subject, declared: OperatorDeclaration, settings: dict[str, Any]
) -> dict[str, Any]:
    library.add(
        [_InProcessOperator(declared, subject).to_abi()],
        [_InProcessSteps(declared.name, subject).to_abi()],
    )
    case: dict[str, object] = {
        "operator": declared.name,
        "impl": "guest",
        "params": {},
        "settings": settings,
    }
    if seed := os.environ.get("KBENCH_SEED"):
        case["seed"] = int(seed)
    with _own_stream_afterwards():
        reply = library.ask({"request": "prepare", **case})
        if reply.get("ready"):
            reply = library.ask({"request": "measure"})
    outcome: dict[str, Any] = reply["result"]
    outcome.pop("input_hash", None)  # It is that of a stand-in.
    for output in outcome.get("accuracy", {}).get("outputs", []):
        output.pop("reference_sketch", None)  # The seed does not determine a script's inputs.
    return outcome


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


def device_and_timing(
    settings: Mapping[str, Any], kind: str | None = None, needs_torch: bool = False
) -> dict[str, str]:
    """Opens the device, if this is the first case."""
    opened = _open(kind, needs_torch)
    timing = f"cupti-{settings['cache']}{'-graph' if settings['graph'] else ''}"
    timing += "-sustained" if settings.get("pace") == "sustained" else ""
    return {"device": opened["model"], "timing": "wall" if opened["kind"] == "host" else timing}


@contextlib.contextmanager
def _changing(subject: Subject, tensors: list[Any]) -> Iterator[None]:
    subject.inputs = FreshInputs(tensors)
    try:
        yield
    finally:
        subject.write_inputs(None)
        subject.inputs, subject.fresh_answer, subject.judge_fresh_answer = FreshInputs(), {}, None
        _wait_for_device()


def _forgive_failures() -> bool:
    """False after an interrupt."""
    if not all(isinstance(each, Exception) for each in errors.failures):
        return False
    errors.failures.clear()
    return True


def _measure_on_named_inputs(subject: Subject, ask: Ask, tolerances: Tolerances) -> Outcome | None:
    """None if the answer ignores them, or if the reference cannot take them rotated, or gives
    another answer each time, as one does that adds to a gradient."""
    usual = subject.expected
    with _changing(subject, subject.named_inputs):
        subject.inputs.choose(subject.named_inputs, fresh_inputs.rotate)
        outcome = ask()
        if outcome.get("verdict") == "pass":
            return None if subject.ignored_a_change else outcome
        if subject.inputs.seed is None:
            return outcome
        now, again = (subject.expected_on_changed(usual) for _ in range(2))
        first = subject.first_answer
        is_fair = now and again and Usual(first, first, usual, tolerances).agree(again, now)
        if (is_fair and is_as_easy(now or {}, usual)) or not _forgive_failures():
            return outcome
    subject.expected_is_stale = False  # `usual` is in place again.
    return None


def _measure_by_plan(
    subject: Subject, ask: Ask, usual: Usual, plan: Plan
) -> tuple[Outcome, str | None] | None:
    """With what is left in doubt. None if the function refuses the changes, or ignores one."""
    followed = []

    def judge(answer: Answer) -> None:
        if plan.with_reference:
            expected = subject.expected_on_changed(usual.expected)
            followed.append(expected is not None and usual.agree(answer, expected))
        else:
            followed.append(usual.function_moved(answer))

    subject.inputs.choose(plan.tensors, plan.change)
    subject.judge_fresh_answer = judge
    outcome = ask()
    was_refused = outcome["status"] != "measured" and subject.inputs.seed is not None
    subject.write_inputs(None)
    if was_refused and _forgive_failures():
        return None
    if outcome.get("verdict") != "pass":
        return outcome, None
    if any(flag["code"] == "first_launches" for flag in outcome.get("flags", ())):
        # The change may have made more work, as it does for a solver's first guess.
        subject.inputs.choose([], plan.change)
        return ask(), plan.doubt or "the function is slower when its tensors change"
    if plan.doubt or all(followed):
        return outcome, plan.doubt
    return (
        (outcome, "the reference disagrees when the tensors change")
        if plan.with_reference
        else None
    )


def _measure_on_unnamed_inputs(
    subject: Subject, ask: Ask, survey: Survey, tolerances: Tolerances
) -> Outcome:
    second: Answer = {}
    steady = survey.sort_tensors(lambda: second.update(subject.call()), subject.poisoned.values())
    usual = Usual(subject.first_answer, second, subject.current_expected(), tolerances)
    second.clear()
    with fresh_inputs.kept_finite(survey.moving), _changing(subject, steady):
        for plan in survey.plans(functools.partial(subject.probe, usual), usual.first):
            if measured := _measure_by_plan(subject, ask, usual, plan):
                return _with_doubt(survey, *measured)
    return _with_doubt(survey, ask(), "no change to the function's tensors gave a new answer")


def _with_doubt(survey: Survey, outcome: Outcome, doubt: str | None) -> Outcome:
    if doubt and outcome.get("verdict") == "pass":
        message = f"the answer is right, but may be a remembered one: {doubt}; {survey.advice()}"
        outcome["verdict"] = "unchecked"
        outcome.setdefault("flags", []).append({"code": "fixed_inputs", "message": message})
    return outcome


def _measure_on_fresh_inputs(subject: Subject, ask: Ask, outputs: dict[str, Output]) -> Outcome:
    if subject.survey is None:
        return ask()
    if subject.is_own_reference:
        return _with_doubt(subject.survey, ask(), "the reference is the function's own output")
    tolerances = {name: output.tolerance for name, output in outputs.items()}
    outcome = _measure_on_named_inputs(subject, ask, tolerances) if subject.named_inputs else None
    outcome = outcome or _measure_on_unnamed_inputs(subject, ask, subject.survey, tolerances)
    if outcome["status"] == "measured":
        # What it writes is left with the answer to the script's own values.
        interrupts.call(subject.fn)
    return outcome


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
        return _ask_runner(subject, declared, settings)

    try:
        try:
            start_ns = time.monotonic_ns()
            outputs = subject.declare_outputs(reference, tolerance)
            first_call_ns = time.monotonic_ns() - start_ns
            outcome = _measure_on_fresh_inputs(subject, ask, outputs)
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
