"""Other libraries' kernels for one token of the gated delta rule. All want a token dimension."""

from typing import Any

from torch import Tensor

import kbench


def scale_of(case: kbench.Case) -> float:
    return float(case.params["scale"] or case.params["dk"] ** -0.5)


def flashinfer_arguments(case: kbench.Case) -> dict[str, Any]:
    tensors = case.tensors
    return {name: tensors[name].unsqueeze(1) for name in ["q", "k", "v", "a", "b"]} | {
        "state": tensors["state"],
        "A_log": tensors["a_log"],
        "dt_bias": tensors["dt_bias"],
        "scale": scale_of(case),
        "output": tensors["out"].unsqueeze(1),
        "use_qk_l2norm": case.params["l2norm"],
    }


def flashinfer_supports(dk: int, dv: int, dtype: str) -> None:
    if min(dk, dv) < 128 or dv % 32 != 0 or dtype != "bf16":
        raise kbench.Unsupported("FlashInfer takes bf16, dk and dv from 128, and dv in steps of 32")


@kbench.peer(
    "gdn_decode", "flashinfer", requires=["flashinfer", "cutlass"], supports=flashinfer_supports
)
def flashinfer(case: kbench.Case, layout: str) -> None:
    from flashinfer.gdn_decode import gated_delta_rule_decode, gated_delta_rule_decode_pretranspose

    step = gated_delta_rule_decode if layout == "kv" else gated_delta_rule_decode_pretranspose
    step(**flashinfer_arguments(case))


@kbench.peer("gdn_decode", "flashinfer_triton", requires=["gdn_triton_reference"])
def flashinfer_triton(case: kbench.Case, layout: str) -> None:
    """The baseline in FlashInfer's `benchmarks` folder, which the interpreter must find."""
    from gdn_triton_reference import triton_gdn_decode, triton_gdn_decode_pretranspose

    step = triton_gdn_decode if layout == "kv" else triton_gdn_decode_pretranspose
    step(**flashinfer_arguments(case))


@kbench.peer("gdn_decode", "fla", requires=["fla"])
def fla(case: kbench.Case, state: Tensor, layout: str, l2norm: bool) -> dict[str, Tensor]:
    """It writes the new state to a buffer of its own."""
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule

    q, k, v, a, b = (case.tensors[name].unsqueeze(1) for name in ["q", "k", "v", "a", "b"])
    out, new_state = fused_recurrent_gated_delta_rule(
        q,
        k,
        v,
        g=a,
        beta=b,
        A_log=case.tensors["a_log"],
        dt_bias=case.tensors["dt_bias"],
        scale=scale_of(case),
        initial_state=state,
        output_final_state=True,
        use_qk_l2norm_in_kernel=l2norm,
        use_gate_in_kernel=True,
        use_beta_sigmoid_in_kernel=True,
        state_v_first=layout == "vk",
    )
    return {"out": out, "state": new_state}
