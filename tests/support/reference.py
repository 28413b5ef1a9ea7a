"""A built-in operator's plan, draw and reference, called in its real plug-in with fp64 tensors."""

import ctypes as c
import functools
import itertools
import json
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

from . import kbench_abi as abi
from . import sanitizer
from .command import BUILD


class RefusedError(Exception):
    """The plug-in returned a status other than KB_OK, with this message."""


@functools.cache
def _load(operator: str) -> Any:
    path = BUILD / "lib/kbenchd/operators" / f"{operator}.so"
    if sanitizer.name() and not sanitizer.is_in_this_process():
        raise AssertionError("this Python lacks the build's sanitizer: see tests/run.py")
    return abi.Plugin.in_dll(c.CDLL(str(path)), "kbench_plugin")


def _names(array: Any) -> list[str]:
    """Of a C array of strings that ends with NULL."""
    return [name.decode() for name in itertools.takewhile(bool, array)]


def _value(param: abi.Param, given: Any) -> abi.Value:
    if given is None and not param.default_json:
        return abi.Value()
    value = json.loads(param.default_json) if given is None else given
    if param.type == abi.KB_CHOICE:
        return abi.Value(True, _names(param.choices).index(value), text=value.encode())
    if param.type == abi.KB_INT_LIST:
        return abi.Value(True, list=(c.c_int64 * len(value))(*value), list_length=len(value))
    return abi.Value(True, int(value), float(value))


class Planned:
    """An operator planned for some params. Tensors go in and out as flat row-major lists."""

    def __init__(self, operator: str, **params: Any) -> None:
        self._plugin = _load(operator)
        self._operator = self._plugin.operators[0].contents
        declared = list(itertools.takewhile(lambda param: param.name, self._operator.params))
        values = [_value(param, params.pop(param.name.decode(), None)) for param in declared]
        if params:
            raise TypeError(f"{operator} has no params {sorted(params)}")
        self._names = _names(self._operator.tensors)
        tensors = (abi.Tensor * len(self._names))()
        self._message = c.create_string_buffer(512)
        self._call = abi.Call(
            size=c.sizeof(abi.Call),
            device=c.pointer(abi.Device(c.sizeof(abi.Device), abi.KB_HOST, b"test")),
            params=(abi.Value * len(values))(*values),
            tensors=tensors,
            message=self._message,
            message_capacity=len(self._message),
        )
        self.plan = abi.Plan(size=c.sizeof(abi.Plan), tensors=tensors, checked_share=1)
        self._check(self._operator.plan(self._call, self.plan))
        self.tensors = dict(zip(self._names, tensors, strict=True))
        self._data = {name: self._allocate(name) for name in self._names}

    def _check(self, status: int) -> None:
        if status != abi.KB_OK:
            raise RefusedError(self._message.value.decode())

    def _allocate(self, name: str) -> "c.Array[c.c_double]":
        tensor, shape = self.tensors[name], self.shape(name)
        data = (c.c_double * math.prod(shape))()
        tensor.data, tensor.dtype = c.addressof(data), abi.KB_F64
        for dim in range(tensor.rank):
            tensor.strides[dim] = math.prod(shape[dim + 1 :])
        return data

    def shape(self, name: str) -> list[int]:
        return list(self.tensors[name].shape[: self.tensors[name].rank])

    def count(self, name: str) -> int:
        return len(self._data[name])

    def get(self, name: str) -> list[float]:
        return list(self._data[name])

    def get_bytes(self, name: str) -> bytes:
        """For a tensor whose dtype the test has changed."""
        return bytes(self._data[name])

    def set(self, name: str, values: Sequence[float]) -> None:
        self._data[name][:] = list(values)

    def draw(self, seed: int) -> "Planned":
        """Fills the inputs as the operator asks."""
        rng = random.Random(seed)
        distributions: list[Callable[[], float]] = [lambda: rng.gauss(0, 1), rng.random, lambda: 0]
        for name, tensor in self.tensors.items():
            if tensor.role in (abi.KB_INPUT, abi.KB_IN_PLACE):
                draw, sample = tensor.draw, distributions[tensor.draw.distribution]
                self.set(name, [draw.offset + draw.scale * sample() for _ in self._data[name]])
        self._call.seed = seed
        if self._operator.draw:
            self._check(self._operator.draw(self._call))
        return self

    def launch(self, impl: str) -> None:
        """Runs an impl that needs neither a workspace nor `prepare`."""
        impls = (each.contents for each in itertools.takewhile(bool, self._plugin.impls))
        self._check(next(each for each in impls if each.name.decode() == impl).launch(self._call))

    def reference(self, name: str) -> list[float]:
        """One output, asked for in up to three windows, as the runner does with a large one."""
        slices = math.prod(self.shape(name)[: self.tensors[name].slice_rank])
        edges = sorted({0, slices // 3, slices - 1, slices})
        width = self.count(name) // slices
        found: list[float] = []
        for first, end in itertools.pairwise(edges):
            values = (c.c_double * ((end - first) * width))()
            values[:] = [math.nan] * len(values)
            window = abi.Window(
                size=c.sizeof(abi.Window),
                tensor=self._names.index(name),
                first_slice=first,
                slice_count=end - first,
                first_element=first * width,
                element_count=len(values),
                values=values,
            )
            self._call.window = c.pointer(window)
            status = self._operator.reference(self._call)
            self._call.window = None
            self._check(status)
            found += values
        return found

    def accepts(self, name: str, got: Sequence[float]) -> bool:
        """Whether the operator's default tolerance would pass `got` as that output."""
        expected, bound = self.reference(name), self.tensors[name].tolerance
        each = bound.rtol < 0 or all(
            abs(x - y) <= bound.atol + bound.rtol * abs(y)
            for x, y in zip(got, expected, strict=True)
        )
        whole = bound.norm < 0 or math.dist(got, expected) <= bound.norm * math.hypot(*expected)
        return bool(each and whole)
