"""Other libraries' impls of mamba2_chunk_scan."""

import functools

import torch

import kbench


@functools.lru_cache(maxsize=1)
def tune_for(_shape: torch.Size) -> None:
    """Its autotuner ignores batch and length, so a time would depend on which shape came first."""
    from mamba_ssm.ops.triton.ssd_chunk_scan import _chunk_scan_fwd_kernel

    _chunk_scan_fwd_kernel.cache.clear()


@kbench.peer("mamba2_chunk_scan", "mamba", requires=["mamba_ssm"])
def mamba(case: kbench.Case) -> torch.Tensor:
    from mamba_ssm.ops.triton.ssd_chunk_scan import _chunk_scan_fwd

    tune_for(case.tensors["x"].shape)
    inputs = (case.tensors[name] for name in ["cb", "x", "dt", "da", "cm", "prev"])
    out: torch.Tensor = _chunk_scan_fwd(*inputs, D=case.tensors["skip"])[0]
    return out
