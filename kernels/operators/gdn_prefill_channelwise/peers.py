"""flash-linear-attention's two KDA kernels, on the same fp32 values."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor

import kbench

Launch = Callable[[], tuple[Tensor, Tensor]]

# A decay of zero has no logarithm, and differences of infinite sums would be NaN.
MIN_DECAY = 1e-30


def in_their_layout(kernel: Callable[..., Any], case: kbench.Case) -> Launch:
    """They take tokens before heads, and log decays. Neither change is timed."""
    tensors = {name: case.tensors[name] for name in ["q", "k", "v", "beta"]}
    tensors["g"] = case.tensors["decay"].clamp(min=MIN_DECAY).log()
    call = functools.partial(
        kernel,
        **{name: tensor.transpose(1, 2).contiguous() for name, tensor in tensors.items()},
        scale=1.0,
        initial_state=case.tensors["s0"],
        output_final_state=True,
    )

    def launch() -> tuple[Tensor, Tensor]:
        out, s1 = call()
        return out.transpose(1, 2), s1

    return launch


@kbench.peer(
    "gdn_prefill_channelwise",
    "fla_chunk",
    requires=["fla"],
    setup=True,
    tolerance=kbench.Tolerance(norm=5e-3),
    why="Triton truncates the operands of its matmuls to TF32",
)
def fla_chunk(case: kbench.Case) -> Launch:
    from fla.ops.kda import chunk_kda

    return in_their_layout(chunk_kda, case)


@kbench.peer("gdn_prefill_channelwise", "fla_recurrent", requires=["fla"], setup=True)
def fla_recurrent(case: kbench.Case) -> Launch:
    from fla.ops.kda import fused_recurrent_kda

    return in_their_layout(fused_recurrent_kda, case)
