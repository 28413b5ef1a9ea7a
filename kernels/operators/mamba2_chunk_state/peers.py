"""Other libraries' impls of mamba2_chunk_state."""

import torch

import kbench
from kbench.peer_tuning import tune_for


@kbench.peer("mamba2_chunk_state", "mamba", requires=["mamba_ssm"])
def mamba(
    bm: torch.Tensor, x: torch.Tensor, dt: torch.Tensor, da: torch.Tensor, states: torch.Tensor
) -> None:
    from mamba_ssm.ops.triton.ssd_chunk_state import _chunk_state_fwd, _chunk_state_fwd_kernel

    tune_for(_chunk_state_fwd_kernel, tuple(x.shape))
    _chunk_state_fwd(bm, x, dt, da, states=states)
