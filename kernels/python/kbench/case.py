"""One case as Python sees it, and how functions get their arguments and give their answers."""

import difflib
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from . import abi, framework, library
from .errors import Error


def _read_value(kind: int, value: abi.Value) -> object:
    if not value.given:
        return None
    if kind == abi.KB_CHOICE:
        return value.text.decode()
    if kind == abi.KB_INT_LIST:
        return value.list[: value.list_length]
    if kind == abi.KB_BOOL:
        return bool(value.integer)
    return value.real if kind == abi.KB_FLOAT else value.integer


class Case:
    """What an impl gets as its argument `case`."""

    params: dict[str, Any]
    tensors: dict[str, Any]
    device: str
    """`host` or `cuda`."""
    config: dict[str, Any]
    """Put here what a tuner of your own chose. It is stored with the result."""

    def __init__(self, operator_name: str, call: abi.Call) -> None:
        operator = library.find_operator(operator_name)
        params = itertools.takewhile(lambda param: param.name, operator.params)
        self.params = {
            param.name.decode(): _read_value(param.type, call.params[i])
            for i, param in enumerate(params)
        }
        self.device = "cuda" if call.device[0].kind == abi.KB_CUDA else "host"
        self.config = {}
        self.tensors = {}
        self.names = [name.decode() for name in itertools.takewhile(bool, operator.tensors)]
        self.roles = {name: call.tensors[i].role for i, name in enumerate(self.names)}
        self.copies: list[tuple[Any, Any]] = []

    def restored(self, tensor: Any) -> Any:
        """Returns `tensor`, whose current contents will be restored before each launch."""
        self.copies.append((tensor, tensor.detach().clone()))
        return tensor

    def with_role(self, *roles: int) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    def wrap_tensors(self, call: abi.Call) -> None:
        self.tensors = dict.fromkeys(self.names)
        for i, name in enumerate(self.names):
            found = call.tensors[i]
            if found.role != abi.KB_ABSENT:
                shape, strides = found.shape[: found.rank], found.strides[: found.rank]
                self.tensors[name] = framework.wrap(
                    found.data, found.dtype, shape, strides, self.device
                )
        framework.use_stream(call)

    def bind(self, function: Callable[..., Any]) -> Callable[[], Any]:
        """`function` with the arguments that it names. Tensors are on offer once wrapped."""
        offered = {"case": self, **self.params, **self.tensors}
        chosen = {}
        for name, wanted in inspect.signature(function).parameters.items():
            if wanted.kind == wanted.VAR_KEYWORD:
                return functools.partial(function, **offered)
            if name in offered or wanted.default is wanted.empty:
                label = getattr(function, "__name__", "the function")
                check_names([name], offered, f"{label}() has the argument")
                chosen[name] = offered[name]
        return functools.partial(function, **chosen)

    def evaluate(self, value: Any) -> Any:
        return self.bind(value)() if callable(value) else value


def check_names(names: Iterable[str], known: Iterable[str], preamble: str) -> None:
    choices = list(known)
    for name in names:
        if name not in choices:
            near = difflib.get_close_matches(str(name), choices, 1)
            hint = f'; did you mean "{near[0]}"?' if near else ""
            raise Error(f'{preamble} "{name}", which is none of: {", ".join(choices)}{hint}')


def answers_by_name(returned: object, names: Sequence[str], who: str) -> dict[str, Any]:
    """Matches what a function returned to the outputs that it may return."""
    if isinstance(returned, Mapping):
        check_names(returned, names, f"{who} returned")
        answers = dict(returned)
    else:
        values = returned if isinstance(returned, tuple | list) else [returned]
        if any(value is not None for value in values[len(names) :]):
            raise Error(f"{who} returned {len(values)} values for the outputs [{', '.join(names)}]")
        answers = dict(zip(names, values, strict=False))
    tensors = {}
    for name, value in answers.items():
        if value is None:
            continue
        tensor = framework.read_array(value)
        if tensor is None:
            raise Error(f'{who} returned a {type(value).__name__} for "{name}", not a tensor')
        tensors[name] = framework.detached(tensor)
    return tensors


def shaped_like(answer: Any, output: Any, name: str, who: str) -> Any:
    if answer.numel() != output.numel():
        shapes = f'the shape {list(answer.shape)} for "{name}", which is {list(output.shape)}'
        raise Error(f"{who} returned {shapes}")
    return answer.reshape(output.shape)
