"""Other libraries' rms_norm. Each backward pass is given the operator's rstd, as `tuned` is."""

from collections.abc import Callable

import torch
from torch import Tensor

import kbench

Launch = Callable[[], object]


@kbench.peer("rms_norm", "torch")
def eager(x: Tensor, w: Tensor, rstd: Tensor, dy: Tensor | None, eps: float) -> dict[str, Tensor]:
    """The kernels behind torch.nn.functional.rms_norm and its autograd."""
    if not hasattr(torch.ops.aten, "_fused_rms_norm_backward"):
        raise kbench.Unsupported("this PyTorch has no fused rms_norm")
    if dy is None:
        y, rstd = torch.ops.aten._fused_rms_norm(x, w.shape, w, eps)
        return {"y": y, "rstd": rstd}
    dx, dw = torch.ops.aten._fused_rms_norm_backward(dy, x, w.shape, rstd[:, None], w, [True, True])
    return {"dx": dx, "dw": dw}


@torch.compile(dynamic=False, fullgraph=True)
def forward(x: Tensor, w: Tensor, eps: float) -> dict[str, Tensor]:
    wide = x.float()
    rstd = torch.rsqrt(wide.square().mean(1, keepdim=True) + eps)
    return {"y": (wide * rstd * w.float()).to(x.dtype), "rstd": rstd}


@torch.compile(dynamic=False, fullgraph=True)
def backward(x: Tensor, w: Tensor, rstd: Tensor, dy: Tensor) -> dict[str, Tensor]:
    z, f = x.float() * rstd, dy.float() * w.float()
    dx = rstd * (f - z * (f * z).mean(1, keepdim=True))
    return {"dx": dx.to(x.dtype), "dw": (dy.float() * z).sum(0).to(x.dtype)}


@kbench.peer("rms_norm", "torch_compile")
def compiled(x: Tensor, w: Tensor, rstd: Tensor, dy: Tensor | None, eps: float) -> object:
    return forward(x, w, eps) if dy is None else backward(x, w, rstd[:, None], dy)


@kbench.peer("rms_norm", "liger", requires=["liger_kernel"], setup=True)
def liger(case: kbench.Case, x: Tensor, w: Tensor, dy: Tensor | None, eps: float) -> Launch:
    """Its casting mode `gemma` is the one that rounds once. By default it writes dx over dy."""
    from liger_kernel.ops.rms_norm import rms_norm_backward, rms_norm_forward

    def run_forward() -> dict[str, Tensor]:
        y, _, rstd, *_ = rms_norm_forward(x, w, eps, 0.0, "gemma", None)
        return {"y": y, "rstd": rstd}

    if dy is None:
        return run_forward
    *_, block_size, warps, mode = rms_norm_forward(x, w, eps, 0.0, "gemma", None)
    own_dy, rstd = case.restored(dy.clone()), case.tensors["rstd"]
    return lambda: rms_norm_backward(own_dy, x, w, rstd, 0.0, mode, block_size, warps, True, None)
