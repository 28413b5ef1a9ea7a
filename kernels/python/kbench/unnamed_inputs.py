"""Which tensors kbench.bench may change where the script names none, and what that leaves in doubt.

The evidence for `pass` is that the function agrees with its reference when its inputs change. That
cannot be had for every input: the reference may be a tensor, or the script may have derived one
input from another, as it does a packed weight. Then the evidence is that the function has nowhere
to remember a result, and that its answer depends on each such input."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import fresh_inputs, reachable
from .answers import Answer
from .fresh_inputs import (
    Change,
    is_ascending,
    is_constant,
    is_float,
    same_but_for_rounding,
    size_bytes,
)
from .setup_work import may_be_converted

_MAX_PROBES = 32  # of the largest tensors that the reference does not reach. Each costs a call.
_MAX_PACKING = 16  # from fp32 to two bits


@dataclasses.dataclass(eq=False)
class Probe:
    """What became of one call on changed tensors."""

    tensors: list[Any]
    moved: bool  # the function's answer
    overwritten: bool  # all the tensors, by the function, and with no effect on its answer
    agrees: bool | None = None  # None if there is no reference for these values
    reference_moved: bool = False
    overwritten_by_reference: bool = False  # any of the tensors


@dataclasses.dataclass
class Plan:
    """How to make the fresh inputs that are timed."""

    tensors: list[Any]
    change: Change
    with_reference: bool
    doubt: str | None  # why even a launch that confirms the time gives no `pass`


# Takes the tensors, the change and whether to run the reference. None if the function raised.
Prober = Callable[[list[Any], Change, bool], Probe | None]


def _overlapping(tensors: Iterable[Any], others: Iterable[Any], wanted: bool = True) -> list[Any]:
    spans = set(map(reachable.addresses, others))

    def overlaps(own: range) -> bool:
        return own in spans or any(own.start < it.stop and it.start < own.stop for it in spans)

    return [each for each in tensors if overlaps(reachable.addresses(each)) == wanted]


def _apart_from(tensors: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    return _overlapping(tensors, others, wanted=False)


def _describe(tensor: Any) -> str:
    return f"a {list(tensor.shape)} tensor of {str(tensor.dtype).removeprefix('torch.')}"


def _is_lock(tensor: Any) -> bool:
    return not is_float(tensor) and is_constant(tensor) and not tensor[(0,) * tensor.dim()].item()


def _is_setting(tensor: Any) -> bool:
    """Offsets are fixed for a declared operator too, and a library may keep tables for them."""
    return not is_float(tensor) and (is_constant(tensor) or is_ascending(tensor))


def _has_copy(tensor: Any, others: list[Any]) -> bool:
    """Transposed, packed or quantised."""
    sized = (each for each in others if 1 <= size_bytes(tensor) / size_bytes(each) <= _MAX_PACKING)
    return any(may_be_converted(each, [tensor]) for each in sized)


class Survey:
    """Sorts the function's tensors into inputs, which the script made, and state, which the
    function may have made itself."""

    def __init__(self, function: Callable[[], object], reference: object) -> None:
        """Before either runs, and so before it can have saved anything."""
        self.function = function
        self.before = reachable.tensors_of(function)
        self.of_reference = reachable.tensors_of(reference) if callable(reference) else []
        self.arrays = reachable.arrays_given_to(function)
        self.float_count = reachable.count_floats(function)
        self.graph: list[Any] = []  # of a backward pass whose forward pass the script ran
        self.written: list[Any] = []  # which turned out to be buffers, not inputs

    def watch_first_call(self, call: Callable[[], object]) -> None:
        ran: list[object] = []
        with contextlib.ExitStack() as hooks:
            for node in filter(None, (getattr(each, "grad_fn", None) for each in self.arrays)):
                hooks.enter_context(node.register_prehook(lambda _: ran.append(None)))
            self.before = fresh_inputs.unchanged_by(call, self.before)
        tracked = [each for each in self.arrays if getattr(each, "requires_grad", False)]
        self.graph = reachable.views_of(tracked) if ran else []

    def sort_tensors(self, call: Callable[[], object], outputs: Iterable[Any]) -> list[Any]:
        """Gives all that may be changed. That excludes state that every call moves on, such as a
        counter, which must never be set back."""
        now = _apart_from(reachable.tensors_of(self.function), outputs)
        only_reference = _apart_from(self.of_reference, [*now, *outputs])
        steady = fresh_inputs.unchanged_by(call, now + only_reference)
        self.moving = _apart_from(now, steady)
        self.only_reference = _overlapping(steady, only_reference)
        self.given = reachable.views_of(self.arrays)
        known = _overlapping(self.before, self.given + self.of_reference)
        self.inputs = _overlapping(_overlapping(steady, now), known)
        others = _apart_from(steady, self.inputs + only_reference)
        self.state = [each for each in others if not _is_lock(each)]
        self.is_opaque = reachable.may_keep_state(self.function)
        self.is_opaque |= reachable.count_floats(self.function) > self.float_count
        self.is_opaque |= not reachable.can_write_all(self.arrays)
        return steady

    def plans(self, probe: Prober, answer: Answer) -> Iterator[Plan]:
        """Each changes the function's answer, or nothing if the function has no inputs."""
        self.set_answers_aside(answer)
        # The replay of a CUDA graph reaches none of the tensors that it reads.
        for candidates in (self.inputs, self.only_reference):
            yield from self.plans_for(probe, candidates, not any(map(is_float, answer.values())))
            if _apart_from(candidates, self.written):
                return
        yield Plan([], fresh_inputs.vary, False, self.doubt(probe, [], []))

    def plans_for(self, probe: Prober, candidates: list[Any], with_nan: bool) -> Iterator[Plan]:
        may_remember = self.state or self.is_opaque or self.graph
        # A new layer's weight is all ones and its bias all zeros, which a kernel could leave out.
        constants = candidates if may_remember else _overlapping(candidates, self.of_reference)
        for tensors, change in fresh_inputs.changes_for(candidates, constants, with_nan):
            probes = self.take_probes(probe, tensors, change)
            self.written += [it for each in probes if each.overwritten for it in each.tensors]
            agreeing = [each for each in probes if each.agrees]
            if any(each.moved for each in agreeing):
                checked = [tensor for each in agreeing for tensor in each.tensors]
                yield Plan(checked, change, True, self.doubt(probe, checked, probes))
            elif any(each.moved or each.reference_moved for each in probes):
                yield Plan(tensors, change, False, self.doubt(probe, [], probes))

    def set_answers_aside(self, answer: Answer) -> None:
        """An input that equals the answer is a saved one, unless the function is a copy."""
        saved = [
            each
            for each in self.inputs
            if any(same_but_for_rounding(each, it) for it in answer.values())
        ]
        others = _apart_from(self.inputs, saved)
        if not all(map(is_constant, others)):
            self.inputs, self.state = others, self.state + saved

    def take_probes(self, probe: Prober, tensors: list[Any], change: Change) -> list[Probe]:
        """One for all that the reference reaches, if it then agrees, and one for each other tensor.
        There are none if the function refuses the change."""
        shared = _overlapping(tensors, self.of_reference)
        together = probe(shared, change, True) if shared else None
        is_enough = len(shared) == 1 or (together and together.agrees and together.moved)
        probes = [together] if is_enough else [probe([each], change, True) for each in shared]
        others = sorted(_apart_from(tensors, shared), key=size_bytes, reverse=True)
        probes += [probe([each], change, False) for each in others[:_MAX_PROBES]]
        return [] if None in probes else list(filter(None, probes))

    def doubt(self, probe: Prober, checked: list[Any], probes: list[Probe]) -> str | None:
        """`checked` are the tensors whose changes the reference will judge."""
        unchecked = _apart_from(self.inputs, checked + self.written + self.graph)
        all_agree = all(each.agrees or each.overwritten for each in probes)
        if checked and all_agree and all(map(_is_setting, unchecked)):
            return None
        if kept := self.state_in_use(probe, self.state + _apart_from(unchecked, self.given)):
            return f"the function reads {_describe(kept[0])}, which it may have saved earlier"
        if self.is_opaque:
            return "the function may keep results between calls, in a variable or in compiled code"
        is_read = (each for each in probes if each.moved and not each.reference_moved)
        derived = [tensor for each in is_read for tensor in each.tensors]
        for each in probes:
            if each.agrees or _overlapping(each.tensors, self.written + self.graph):
                continue
            when = f"when {_describe(each.tensors[0])} changes"
            if each.moved and each.overwritten_by_reference:
                return f"the function reads {_describe(each.tensors[0])} that the reference writes"
            if not each.moved and not _has_copy(each.tensors[0], derived):
                return f"the function's answer stays the same {when}"
            # A derived tensor explains a disagreement only if the two agree on another change.
            if each.reference_moved and not (derived and checked):
                return f"the function and the reference disagree {when}"
        return None

    def advice(self) -> str:
        if _overlapping(self.of_reference, self.before):
            return (
                "list in inputs= the tensors that vary between real calls, "
                "except those from which the script derives others"
            )
        return "make the reference a function that computes the answer from the same tensors"

    def state_in_use(self, probe: Prober, state: list[Any]) -> list[Any]:
        """Empty if it is only scratch space or unused. Its integers are not safe to change, and a
        tensor that has been replaced since may have been the entry of a cache."""
        if not state or len(state) > _MAX_PROBES:
            return state
        for tensor in state:
            changed = probe([tensor], fresh_inputs.vary, False) if is_float(tensor) else None
            if changed is None or changed.moved:
                return [tensor]
        return _apart_from(state, reachable.tensors_of(self.function))
