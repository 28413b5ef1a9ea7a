"""Other libraries' rotary embeddings. Each serves both passes."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import kbench

Pair = tuple[Tensor, Tensor]
ROUNDS_TERMS = "it rounds both products to 16 bits before adding them"


def inputs_of(case: kbench.Case) -> Pair:
    q, k = ("gq", "gk") if case.params["pass"] == "bwd" else ("q", "k")
    return case.tensors[q], case.tensors[k]


def rounded_terms(dtype: str) -> kbench.Tolerance | None:
    """Each of the two terms is below 8 in magnitude, so rounding it costs at most 4 * unit."""
    unit = {"bf16": 2**-8, "fp16": 2**-11}.get(dtype)
    return kbench.Tolerance(rtol=2 * unit, atol=8 * unit, norm=2 * unit) if unit else None


def quarter_turn(x: Tensor) -> Tensor:
    low, high = x.chunk(2, dim=-1)
    return torch.cat((-high, low), dim=-1)


def rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, backward: bool) -> Pair:
    """The backward pass is written out, which costs no more than what autograd derives."""
    cos, sin = cos.unsqueeze(1), sin.unsqueeze(1)
    if backward:
        return q * cos - quarter_turn(q * sin), k * cos - quarter_turn(k * sin)
    return q * cos + quarter_turn(q) * sin, k * cos + quarter_turn(k) * sin


@functools.cache
def rotate_compiled() -> Callable[..., Pair]:
    """Made on first use, as the other peers also work with a PyTorch that cannot compile."""
    compiled_function: Callable[..., Pair] = torch.compile(rotate)
    return compiled_function


@kbench.peer("rope", "torch", kinds=["host", "cuda"], tolerance=rounded_terms, why=ROUNDS_TERMS)
def eager(case: kbench.Case, cos: Tensor, sin: Tensor) -> Pair:
    return rotate(*inputs_of(case), cos, sin, case.params["pass"] == "bwd")


@kbench.peer("rope", "torch_compile", requires=["triton"])
def compiled(case: kbench.Case, cos: Tensor, sin: Tensor) -> Pair:
    return rotate_compiled()(*inputs_of(case), cos, sin, case.params["pass"] == "bwd")


def liger_supports(tables: str) -> None:
    if tables != "angles":
        raise kbench.Unsupported("Liger reads only the first half of each table")


def liger_rotation(case: kbench.Case, q: Tensor, k: Tensor) -> Callable[[], Pair]:
    from liger_kernel.ops.rope import rope_backward, rope_forward

    turn = rope_backward if case.params["pass"] == "bwd" else rope_forward
    return lambda: turn(q, k, case.tensors["cos"], case.tensors["sin"])[:2]


LIGER: dict[str, Any] = {
    "requires": ["liger_kernel"],
    "supports": liger_supports,
    "setup": True,
    "tolerance": rounded_terms,
    "why": ROUNDS_TERMS,
}


@kbench.peer("rope", "liger", **LIGER)
def liger(case: kbench.Case) -> Callable[[], Pair]:
    """It copies q and k to its layout, unless one head or position makes the layouts equal."""
    return liger_rotation(case, *(case.restored(x.clone()) for x in inputs_of(case)))


@kbench.peer("rope", "liger_in_place", **LIGER)
def liger_in_place(case: kbench.Case) -> Callable[[], Pair]:
    """Liger's best case: tensors that are already stored as [batch, t, heads, d]."""
    stored = (
        x.transpose(1, 2).clone(memory_format=torch.contiguous_format) for x in inputs_of(case)
    )
    return liger_rotation(case, *(case.restored(x).transpose(1, 2) for x in stored))
