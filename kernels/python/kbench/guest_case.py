"""A subject as the runner's operator and impl, inside the user's own process."""

import os
from typing import Any

from . import arrays, framework, interrupts, library
from .declare import ImplDeclaration, OperatorDeclaration
from .guest_device import own_stream_afterwards
from .impl_steps import ImplSteps
from .operator_steps import OperatorSteps
from .subject import Subject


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


def ask_runner(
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
    with own_stream_afterwards():
        reply = library.ask({"request": "prepare", **case})
        if reply.get("ready"):
            reply = library.ask({"request": "measure"})
    outcome: dict[str, Any] = reply["result"]
    outcome.pop("input_hash", None)  # It is that of a stand-in.
    for output in outcome.get("accuracy", {}).get("outputs", []):
        output.pop("reference_sketch", None)  # The seed does not determine a script's inputs.
    return outcome
