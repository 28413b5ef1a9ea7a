"""The function that kbench.bench measures, with its tensors, reference and answers."""

from collections.abc import Callable
from typing import Any

from . import arrays, framework, fresh_inputs, interrupts, reachable
from .answers import Answer, Usual, count_nonfinite
from .declare import Output, Tolerance
from .errors import Error
from .fresh_inputs import Change, FreshInputs, same_values
from .guest_device import opened, wait_for_device
from .unnamed_inputs import Probe, Survey

_PROBE_SEED = 0  # so that a verdict repeats. The inputs that are timed have secret seeds.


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
    if got.is_cuda and opened["kind"] == "host":
        raise Error('a wall clock cannot time a GPU: leave out device="host"')
    return Output(
        *arrays.shape_for_runner(values),
        dtype=values.dtype,
        tolerance=tolerance or arrays.default_tolerance(got),
        may_be_infinite=wanted.is_floating_point() and bool(wanted.float().isinf().any()),
    )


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
        wait_for_device()
        returned = interrupts.call(self.fn)
        wait_for_device()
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
