"""Other libraries' impls of mamba2_chunk_state."""

import functools

import torch

import kbench


@functools.lru_cache(maxsize=1)
def tune_for(_shape: torch.Size) -> None:
    """Its autotuner ignores batch and length, so a time would depend on which shape came first."""
    from mamba_ssm.ops.triton.ssd_chunk_state import _chunk_state_fwd_kernel

    _chunk_state_fwd_kernel.cache.clear()


@kbench.peer("mamba2_chunk_state", "mamba", requires=["mamba_ssm"])
def mamba(
    bm: torch.Tensor, x: torch.Tensor, dt: torch.Tensor, da: torch.Tensor, states: torch.Tensor
) -> None:
    from mamba_ssm.ops.triton.ssd_chunk_state import _chunk_state_fwd

    tune_for(x.shape)
    _chunk_state_fwd(bm, x, dt, da, states=states)
