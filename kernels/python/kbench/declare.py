"""What users declare. The decorators only take notes, so a file of kernels imports anywhere."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, TypeVar

from . import abi
from .errors import Error

Function = TypeVar("Function", bound=Callable[..., Any])
Dimension = int | str | Callable[..., int]
Count = float | Callable[..., float]


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """|got - ref| <= atol + rtol * |ref| for each element, and ||got - ref|| <= norm * ||ref||.

    A bound that is left out is not applied.
    """

    rtol: float | None = None
    atol: float | None = None
    norm: float | None = None

    def __post_init__(self) -> None:
        given = [bound for bound in (self.rtol, self.atol, self.norm) if bound is not None]
        if not given or not all(0 <= bound < float("inf") for bound in given):
            raise Error("a tolerance needs rtol, atol or norm, each finite and not negative")

    def to_abi(self) -> abi.Tolerance:
        by_element = self.rtol is not None or self.atol is not None
        norm = -1 if self.norm is None else self.norm
        return abi.Tolerance((self.rtol or 0) if by_element else -1, self.atol or 0, norm)


Tolerances = Tolerance | Mapping[str, Tolerance] | None


@dataclass(frozen=True)
class Param:
    """A param of an operator. Its type is that of its default."""

    default: bool | int | float | str | Sequence[int]
    _: KW_ONLY
    choices: Sequence[str] = ()
    min: float | None = None
    max: float | None = None
    summary: str | None = None
    earlier: object = None


class Tensor:
    role: ClassVar[int]

    def __init__(
        self,
        *shape: Dimension,
        dtype: object = "fp32",
        draw: str = "normal",
        scale: float = 1,
        offset: float = 0,
        tolerance: Tolerance | Callable[..., Tolerance] | None = None,
        may_be_infinite: bool = False,
    ) -> None:
        if len(shape) > abi.KB_MAX_RANK:
            raise Error(f"a tensor has at most {abi.KB_MAX_RANK} dimensions")
        if draw not in abi.DISTRIBUTIONS:
            raise Error(f"draw is one of {', '.join(abi.DISTRIBUTIONS)}, not {draw!r}")
        if self.role == abi.KB_INPUT and (tolerance or may_be_infinite):
            raise Error("an Input is not compared, so tolerance and may_be_infinite do not apply")
        if self.role == abi.KB_OUTPUT and (draw, scale, offset) != ("normal", 1, 0):
            raise Error("an Output is not generated, so draw, scale and offset do not apply")
        self.shape = shape
        self.dtype = dtype
        self.draw = abi.Draw(abi.DISTRIBUTIONS.index(draw), scale, offset)
        self.tolerance = tolerance
        self.may_be_infinite = may_be_infinite


class Input(Tensor):
    """A tensor of generated values, which the impl must not change."""

    role = abi.KB_INPUT


class Output(Tensor):
    """A tensor whose every element the impl must write."""

    role = abi.KB_OUTPUT


class InPlace(Tensor):
    """A tensor that is generated, restored before each launch, and checked like an output."""

    role = abi.KB_IN_PLACE


def _files_being_imported() -> list[str]:
    """Innermost first."""
    frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return [frame.f_code.co_filename for frame in frames if frame.f_code.co_name == "<module>"]


@dataclass
class OperatorDeclaration:
    name: str
    reference: Callable[..., Any] | None
    tensors: Mapping[str, Tensor]
    params: Mapping[str, Param] = field(default_factory=dict)
    bytes: Count | None = None
    flops: Count = 0
    tensor_cores: bool = False
    draw: Callable[..., object] | None = None
    renamed_from: str | None = None
    files: Sequence[str] = field(default_factory=_files_being_imported)


@dataclass
class ImplDeclaration:
    operator: str
    name: str
    function: Callable[..., Any]
    kinds: Sequence[str] = tuple(abi.KINDS)
    requires: Sequence[str] = ()
    supports: Callable[..., object] | None = None
    setup: bool = False
    overwrites: Sequence[str] = ()
    outputs: Sequence[str] | None = None
    tolerance: Tolerances | Callable[..., Tolerances] = None
    why: str | None = None
    deterministic: bool = False
    renamed_from: str | None = None
    files: Sequence[str] = field(default_factory=_files_being_imported)

    def __post_init__(self) -> None:
        for option in ("kinds", "requires", "overwrites", "outputs"):
            if isinstance(name := getattr(self, option), str):
                raise Error(f'{option} takes a list of names: write {option}=["{name}"]')
        if not self.kinds or not set(self.kinds) <= set(abi.KINDS):
            raise Error(f'kinds are "host" and "cuda", not {list(self.kinds)}')
        if (self.tolerance is None) != (not self.why):
            raise Error("give both tolerance= and why=, the reason for it, or neither")


# Declared, and not yet handed to the runner.
new_operators: list[OperatorDeclaration] = []
new_impls: list[ImplDeclaration] = []


def operator(
    name: str,
    *,
    tensors: Mapping[str, Tensor],
    params: Mapping[str, Param | bool | int | float | str | Sequence[int]] | None = None,
    bytes: Count | None = None,
    flops: Count = 0,
    tensor_cores: bool = False,
    draw: Callable[..., object] | None = None,
    renamed_from: str | None = None,
) -> Callable[[Function], Function]:
    """Declares an operator whose reference is the decorated function."""
    declared = {
        key: param if isinstance(param, Param) else Param(param)
        for key, param in (params or {}).items()
    }
    for key, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise Error(f'the tensor "{key}" must be a kbench.Input, Output or InPlace')

    def decorate(reference: Function) -> Function:
        new_operators.append(
            OperatorDeclaration(
                name, reference, tensors, declared, bytes, flops, tensor_cores, draw, renamed_from
            )
        )
        return reference

    return decorate


def impl(
    operator: str,
    name: str,
    *,
    kinds: Sequence[str] = ("host", "cuda"),
    requires: Sequence[str] = (),
    supports: Callable[..., object] | None = None,
    setup: bool = False,
    overwrites: Sequence[str] = (),
    outputs: Sequence[str] | None = None,
    tolerance: Tolerances | Callable[..., Tolerances] = None,
    why: str | None = None,
    deterministic: bool = False,
    renamed_from: str | None = None,
) -> Callable[[Function], Function]:
    """Declares the decorated function an impl. It names the tensors and params that it wants."""

    def decorate(function: Function) -> Function:
        new_impls.append(
            ImplDeclaration(
                operator,
                name,
                function,
                kinds=kinds,
                requires=requires,
                supports=supports,
                setup=setup,
                overwrites=overwrites,
                outputs=outputs,
                tolerance=tolerance,
                why=why,
                deterministic=deterministic,
                renamed_from=renamed_from,
            )
        )
        return function

    return decorate


def peer(
    operator: str, name: str, *, kinds: Sequence[str] = ("cuda",), **options: Any
) -> Callable[[Function], Function]:
    """Like `impl`, in the peers.py of a built-in operator."""
    return impl(operator, name, kinds=kinds, **options)
