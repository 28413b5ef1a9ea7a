"""Other libraries' kernels for the gated delta rule over a few tokens."""

from typing import Any

from torch import Tensor

import kbench


def inputs_of(case: kbench.Case) -> dict[str, Any]:
    """The arguments that all of the libraries name alike."""
    return {name: case.tensors[name] for name in ["q", "k", "v", "dt_bias"]} | {
        "A_log": case.tensors["a_log"],
        "initial_state": case.tensors["pool"],
        "scale": case.params["scale"] or case.params["dk"] ** -0.5,
    }


def flashinfer_arguments(case: kbench.Case) -> dict[str, Any]:
    return inputs_of(case) | {
        "a": case.tensors["a"],
        "b": case.tensors["b"],
        "initial_state_indices": case.tensors["idx"],
        "output": case.tensors["out"],
        "intermediate_states_buffer": case.tensors.get("cache"),
        "disable_state_update": not case.params["update_state"],
        "use_qk_l2norm": case.params["l2norm"],
    }


def flashinfer_supports(dk: int, dv: int, dtype: str, indices: str) -> None:
    if (dk, dv, dtype) != (128, 128, "bf16") or indices == "padded":
        raise kbench.Unsupported("this peer takes bf16 heads of 128 x 128, without padding")


@kbench.peer(
    "gdn_mtp", "flashinfer", requires=["flashinfer", "cutlass"], supports=flashinfer_supports
)
def flashinfer(case: kbench.Case) -> None:
    from flashinfer.gdn_decode import gated_delta_rule_mtp

    gated_delta_rule_mtp(**flashinfer_arguments(case))


def baseline_supports(indices: str) -> None:
    if indices != "in_order":
        raise kbench.Unsupported(
            "the baseline indexes its cache by slot, and does not support padding"
        )


@kbench.peer(
    "gdn_mtp", "flashinfer_triton", requires=["gdn_triton_reference"], supports=baseline_supports
)
def flashinfer_triton(case: kbench.Case) -> None:
    """The baseline in FlashInfer's `benchmarks` folder, which the interpreter must find."""
    from gdn_triton_reference import triton_gdn_mtp

    triton_gdn_mtp(**flashinfer_arguments(case))


def fla_supports(batch: int, slots: int | None, cache_states: bool, indices: str) -> None:
    if cache_states or indices != "in_order" or slots not in (None, batch):
        raise kbench.Unsupported("FLA has neither a cache nor a pool with indices")


@kbench.peer("gdn_mtp", "fla", requires=["fla"], supports=fla_supports)
def fla(case: kbench.Case, a: Tensor, b: Tensor, update_state: bool) -> dict[str, Tensor]:
    """It writes the last state to a buffer of its own."""
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule

    out, new_pool = fused_recurrent_gated_delta_rule(
        **inputs_of(case),
        g=a,
        beta=b,
        output_final_state=update_state,
        use_qk_l2norm_in_kernel=case.params["l2norm"],
        use_gate_in_kernel=True,
        use_beta_sigmoid_in_kernel=True,
        state_v_first=True,
    )
    return {"out": out, "pool": new_pool} if update_state else {"out": out}
