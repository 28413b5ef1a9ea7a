"""Other libraries' impls of mamba2_chunk_scan."""

import torch

import kbench
from kbench.peer_tuning import tune_for


@kbench.peer("mamba2_chunk_scan", "mamba", requires=["mamba_ssm"])
def mamba(case: kbench.Case) -> torch.Tensor:
    from mamba_ssm.ops.triton.ssd_chunk_scan import _chunk_scan_fwd, _chunk_scan_fwd_kernel

    tune_for(_chunk_scan_fwd_kernel, tuple(case.tensors["x"].shape))
    inputs = (case.tensors[name] for name in ["cb", "x", "dt", "da", "cm", "prev"])
    out: torch.Tensor = _chunk_scan_fwd(*inputs, D=case.tensors["skip"])[0]
    return out
