"""Measures a subject on changed inputs, and withholds `pass` where they leave a doubt."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from . import errors, fresh_inputs, interrupts
from .answers import Answer, Usual, is_as_easy
from .declare import Output
from .fresh_inputs import FreshInputs
from .guest_device import wait_for_device
from .subject import Subject
from .unnamed_inputs import Plan, Survey

Outcome = dict[str, Any]
Tolerances = dict[str, Any]  # by output
Ask = Callable[[], Outcome]  # has the runner measure the subject


@contextlib.contextmanager
def _changing(subject: Subject, tensors: list[Any]) -> Iterator[None]:
    subject.inputs = FreshInputs(tensors)
    try:
        yield
    finally:
        subject.write_inputs(None)
        subject.inputs, subject.fresh_answer, subject.judge_fresh_answer = FreshInputs(), {}, None
        wait_for_device()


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


def measure_on_fresh_inputs(subject: Subject, ask: Ask, outputs: dict[str, Output]) -> Outcome:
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
