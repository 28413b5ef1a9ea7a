"""Other libraries' KDA kernels. They take tokens before heads, and log decays or their logits.
Converting the inputs is not timed."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import kbench
from kbench.peer_tuning import tune_for

Launch = Callable[[], tuple[Tensor, Tensor]]

# A decay of zero has no logarithm, and differences of infinite sums would be NaN.
MIN_DECAY = 1e-30
# The faster kernels need 16 tokens' decays to multiply to a normal float.
MIN_BOUNDED_LOG_DECAY = -5.0


def their_inputs(case: kbench.Case) -> dict[str, Tensor]:
    tensors = {name: case.tensors[name] for name in ["q", "k", "v", "beta"]}
    tensors["g"] = case.tensors["decay"].clamp(min=MIN_DECAY).log()
    return {name: tensor.transpose(1, 2).contiguous() for name, tensor in tensors.items()}


def fla_launch(kernel: Callable[..., Any], case: kbench.Case, **options: object) -> Launch:
    call = functools.partial(
        kernel,
        **their_inputs(case),
        scale=1.0,
        initial_state=case.tensors["s0"],
        output_final_state=True,
        **options,
    )

    def launch() -> tuple[Tensor, Tensor]:
        out, s1 = call()
        return out.transpose(1, 2), s1

    return launch


def fla_chunk_launch(case: kbench.Case, **options: object) -> Launch:
    """The best tile of its state kernel depends on the batch, which its autotuner's key lacks."""
    from fla.ops.common.chunk_delta_h import chunk_gated_delta_rule_fwd_kernel_h_blockdim64
    from fla.ops.kda import chunk_kda

    tune_for(chunk_gated_delta_rule_fwd_kernel_h_blockdim64, tuple(case.tensors["s0"].shape))
    return fla_launch(chunk_kda, case, **options)


def tf32_tolerance(dtype: str) -> kbench.Tolerance | None:
    return kbench.Tolerance(norm=5e-3) if dtype == "fp32" else None


FLA_CHUNK: dict[str, Any] = {
    "requires": ["fla"],
    "setup": True,
    "tolerance": tf32_tolerance,
    "why": "Triton truncates the operands of its matmuls to TF32",
}


@kbench.peer("gdn_prefill_channelwise", "fla_chunk", **FLA_CHUNK)
def fla_chunk(case: kbench.Case) -> Launch:
    return fla_chunk_launch(case)


def has_bounded_decays(decay_min: float, outlier_decay: float | None) -> None:
    least = decay_min if outlier_decay is None else min(decay_min, outlier_decay)
    if least < math.exp(MIN_BOUNDED_LOG_DECAY):
        raise kbench.Unsupported(f"this peer takes no decay below exp({MIN_BOUNDED_LOG_DECAY:g})")


@kbench.peer("gdn_prefill_channelwise", "fla_safe_gate", supports=has_bounded_decays, **FLA_CHUNK)
def fla_safe_gate(case: kbench.Case) -> Launch:
    return fla_chunk_launch(case, safe_gate=True, lower_bound=MIN_BOUNDED_LOG_DECAY)


@kbench.peer("gdn_prefill_channelwise", "fla_recurrent", requires=["fla"], setup=True)
def fla_recurrent(case: kbench.Case) -> Launch:
    from fla.ops.kda import fused_recurrent_kda

    return fla_launch(fused_recurrent_kda, case)


def flashkda_supports(case: kbench.Case, decay_min: float, outlier_decay: float | None) -> None:
    has_bounded_decays(decay_min, outlier_decay)
    if [case.params[name] for name in ("dtype", "dk", "dv")] != ["bf16", 128, 128]:
        raise kbench.Unsupported("FlashKDA takes bf16 heads of 128 x 128")
    if case.params["inputs"] != "normal":
        raise kbench.Unsupported("FlashKDA scales q and k to unit length")


@kbench.peer(
    "gdn_prefill_channelwise",
    "flashkda",
    requires=["flash_kda"],
    supports=flashkda_supports,
    setup=True,
)
def flashkda(case: kbench.Case, s0: Tensor, heads: int, dk: int) -> Launch:
    """It applies sigmoids to beta and the gate, so it gets their logits. Its state is [dv, dk]."""
    import flash_kda

    inputs = their_inputs(case)
    for name, share in (("g", inputs["g"] / MIN_BOUNDED_LOG_DECAY), ("beta", inputs["beta"])):
        inputs[name] = share.float().logit(eps=1e-7).bfloat16()
    initial = s0.transpose(2, 3).contiguous()
    out, final = torch.empty_like(inputs["v"]), torch.empty_like(initial)
    gate = {"A_log": s0.new_zeros(heads), "dt_bias": s0.new_zeros(heads, dk)}

    def launch() -> tuple[Tensor, Tensor]:
        flash_kda.fwd(
            **inputs,
            **gate,
            scale=1.0,
            lower_bound=MIN_BOUNDED_LOG_DECAY,
            initial_state=initial,
            final_state=final,
            out=out,
        )
        return out.transpose(1, 2), final.transpose(2, 3)

    return launch
