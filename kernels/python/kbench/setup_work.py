"""What a set-up has done for its launch. Time cannot tell work from a conversion where the operator
is as cheap as one, but the values of the tensors that the set-up leaves can."""

from collections.abc import Callable
from typing import Any

from . import abi, framework, reachable

_PROBED_ELEMENTS = 1024
_SEARCHED_VALUES = 8


def _probe(tensor: Any) -> Any:
    torch = framework.torch()
    count = tensor.numel()
    index = torch.arange(0, count, max(1, count // _PROBED_ELEMENTS) | 1, device=tensor.device)
    return torch.take(tensor, index)


def _can_probe(tensor: Any) -> bool:
    is_real = tensor.element_size() > 1 and not tensor.is_complex()
    return bool(tensor.numel() and is_real and tensor.is_signed())


def _agree(probed: Any, answer: Any) -> bool:
    return bool(probed.shape == answer.shape and probed.to(answer).equal(answer))


def may_be_converted(tensor: Any, inputs: list[Any]) -> bool:
    """Whether its values come from the inputs, however they were moved, padded or rounded."""
    if not tensor.is_floating_point() or not _can_probe(tensor):
        return True  # It may be quantised.
    probed = _probe(tensor)
    probed = probed[(probed != 0) & probed.isfinite()]
    missing = list(probed[:: max(1, len(probed) // _SEARCHED_VALUES)])
    for given in inputs:
        rounded = given.to(tensor)
        missing = [value for value in missing if not (rounded == value).any()]
        if not missing:
            return len(probed) > 0
    return False


def judge(
    timed: Callable[[], object],
    inputs: list[Any],
    outputs: list[Any],
    launch: Callable[[], None],
    reset: Callable[[], None],
) -> int:
    """A kb_setup_work. `timed` has not been called yet. `launch` calls it, and leaves its answers
    in `outputs`."""
    spans = [reachable.addresses(tensor) for tensor in inputs + outputs]
    made = reachable.tensors_of(timed)
    made = [tensor for tensor in made if not any(tensor.data_ptr() in span for span in spans)]
    held = [(tensor, _probe(tensor)) for tensor in made if _can_probe(tensor)]
    given = [_probe(tensor) for tensor in inputs if _can_probe(tensor)]
    # Beside a copy of an input, the other tensors may be those of a forward pass.
    has_copies = any(may_be_converted(tensor, inputs) for tensor in made)
    launch()
    for output, answer in [(each, _probe(each)) for each in outputs if _can_probe(each)]:
        if not answer.any() or any(_agree(each, answer) for each in given):
            continue
        for tensor in (tensor for tensor, before in held if _agree(before, answer)):
            # It may be left over from a call that the set-up made to warm up.
            reset()
            with framework.torch().inference_mode():
                saved = tensor.clone()
                tensor.data.neg_()
            launch()
            is_handed_over = _agree(-answer, _probe(output))
            with framework.torch().inference_mode():
                tensor.data.copy_(saved)  # It may outlive this set-up, as a cached table does.
            if is_handed_over:
                return abi.KB_SETUP_ANSWERS
    has_results = any((before != before[0]).any() for _, before in held)
    return abi.KB_SETUP_COMPUTES if has_results and not has_copies else abi.KB_SETUP_UNKNOWN
