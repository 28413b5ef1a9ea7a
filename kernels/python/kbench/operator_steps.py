"""An operator that was declared in Python, as the steps of a kb_operator."""

import ctypes
import inspect
import json
import math
import operator
from typing import Any

from . import abi, framework, seeds
from .case import Case, answers_by_name, check_names, shaped_like
from .declare import OperatorDeclaration, Param, Tensor, Tolerance
from .errors import Error, as_step, encode

# A bound on the norm suits outputs of any size: two roundings in 16 bits, and one in 8.
DEFAULT_NORMS = {
    "fp64": 1e-12,
    "fp32": 1e-5,
    "fp16": 2**-10,
    "bf16": 2**-7,
    "e4m3": 2**-4,
    "e5m2": 2**-3,
}
_NO_LIMIT = 2**53


def _names(names: list[str]) -> Any:
    return (ctypes.c_char_p * (len(names) + 1))(*map(encode, names))


def _param_to_abi(name: str, param: Param) -> abi.Param:
    types = {bool: abi.KB_BOOL, int: abi.KB_INT, float: abi.KB_FLOAT, str: abi.KB_CHOICE}
    kind = types.get(type(param.default), abi.KB_INT_LIST)
    if kind == abi.KB_CHOICE and not param.choices:
        raise Error(
            f'the param "{name}" has a string default, so it needs choices: '
            f'use kbench.Param("{param.default}", choices=[...])'
        )
    if kind != abi.KB_CHOICE and param.choices:
        raise Error(f'the param "{name}" has choices, so its default must be a string')
    declared = abi.Param(name=encode(name), type=kind, choices=_names(list(param.choices)))
    declared.default_json = json.dumps(param.default).encode()
    declared.earlier_json = None if param.earlier is None else json.dumps(param.earlier).encode()
    declared.summary = encode(param.summary) if param.summary else None
    if param.min is not None or param.max is not None:
        declared.min = -_NO_LIMIT if param.min is None else param.min
        declared.max = _NO_LIMIT if param.max is None else param.max
    return declared


def _plan_tensor(case: Case, name: str, tensor: Tensor, planned: abi.Tensor) -> None:
    named = [size for size in tensor.shape if isinstance(size, str)]
    check_names(named, case.params, f'"{name}" has the dimension')
    planned.role = tensor.role
    planned.dtype = framework.dtype_index(case.params.get(str(tensor.dtype), tensor.dtype))
    planned.rank = planned.slice_rank = len(tensor.shape)
    for dim, size in enumerate(tensor.shape):
        value = case.params[size] if isinstance(size, str) else case.evaluate(size)
        planned.shape[dim] = min(operator.index(value), _NO_LIMIT)
    planned.draw = tensor.draw
    planned.may_be_infinite = tensor.may_be_infinite
    norm = DEFAULT_NORMS.get(list(abi.DTYPES)[planned.dtype])
    default = Tolerance(norm=norm) if norm else Tolerance(atol=0)
    planned.tolerance = (case.evaluate(tensor.tolerance) or default).to_abi()


def _moved_bytes(planned: abi.Tensor) -> int:
    passes = 2 if planned.role == abi.KB_IN_PLACE else 1
    return int(passes * math.prod(planned.shape[: planned.rank]) * abi.DTYPE_BYTES[planned.dtype])


class OperatorSteps:
    def __init__(self, declared: OperatorDeclaration) -> None:
        self.declared = declared
        self.expected: dict[str, Any] = {}  # flat, from an output's first window to its last
        self.last_window = (0, 0)

    def plan(self, call: Any, plan: Any) -> None:
        declared = self.declared
        case = Case(declared.name, call[0])
        planned = [plan[0].tensors[i] for i in range(len(declared.tensors))]
        for (name, tensor), into in zip(declared.tensors.items(), planned, strict=True):
            _plan_tensor(case, name, tensor, into)
        counted = case.evaluate(declared.bytes)
        plan[0].bytes = sum(map(_moved_bytes, planned)) if counted is None else counted
        plan[0].flops = case.evaluate(declared.flops)
        plan[0].arithmetic = abi.KB_TENSOR_CORES_16 if declared.tensor_cores else abi.KB_FP32_CORES
        plan[0].loads_libraries = True
        self.expected = {}

    def draw(self, call: Any) -> None:
        case = Case(self.declared.name, call[0])
        case.wrap_tensors(call[0])
        seeds.set_all(call[0].seed, call[0].seed)
        case.evaluate(self.declared.draw)

    def compute(self, case: Case) -> dict[str, Any]:
        names, outputs = case.with_role(abi.KB_OUTPUT, abi.KB_IN_PLACE), case.tensors
        # The reference gets copies of the inputs and none of the outputs, so it can neither
        # overwrite a tensor nor return the impl's answer.
        case.tensors = {
            name: tensor.to(framework.torch().float64, copy=True)
            if tensor.is_floating_point()
            else tensor.clone()
            for name, tensor in case.tensors.items()
            if case.roles[name] != abi.KB_OUTPUT
        }
        answers = answers_by_name(case.evaluate(self.declared.reference), names, "the reference")
        if missing := [name for name in names if name not in answers]:
            raise Error(f"the reference did not return {', '.join(missing)}")
        return {
            name: shaped_like(answer, outputs[name], name, "the reference").reshape(-1)
            for name, answer in answers.items()
        }

    def reference(self, call: Any) -> None:
        case, window = Case(self.declared.name, call[0]), call[0].window[0]
        case.wrap_tensors(call[0])
        name, end = case.names[window.tensor], window.first_element + window.element_count
        # Windows come in order, so a step back starts the check of another launch.
        position = (window.tensor, window.first_element)
        stepped_back, self.last_window = position <= self.last_window, position
        if stepped_back or name not in self.expected:
            self.expected = self.compute(case)
        address = ctypes.addressof(window.values.contents)
        values = framework.wrap(address, abi.KB_F64, [window.element_count], [1], case.device)
        values.copy_(self.expected[name][window.first_element : end])
        if end == self.expected[name].numel():
            del self.expected[name]
        if not self.expected:
            framework.release_cached_blocks()

    def to_abi(self) -> abi.Operator:
        declared = self.declared
        params = [_param_to_abi(name, param) for name, param in declared.params.items()]
        summary = declared.reference and inspect.getdoc(declared.reference)
        return abi.Operator(
            size=ctypes.sizeof(abi.Operator),
            name=encode(declared.name),
            summary=encode(summary.partition("\n")[0]) if summary else None,
            renamed_from=encode(declared.renamed_from) if declared.renamed_from else None,
            params=(abi.Param * (len(params) + 1))(*params),
            tensors=_names(list(declared.tensors)),
            plan=abi.PlanStep(as_step(self.plan)),
            draw=abi.Step(as_step(self.draw)) if declared.draw else abi.Step(),
            reference=abi.Step(as_step(self.reference)) if declared.reference else abi.Step(),
            reference_kinds=abi.KB_HOST | abi.KB_CUDA,
        )
