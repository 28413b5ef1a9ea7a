"""Other libraries' layer_norm. Each backward pass is given the operator's mu and rstd."""

import torch
from torch import Tensor

import kbench

Outputs = dict[str, Tensor]


def tensors(case: kbench.Case, names: str) -> list[Tensor]:
    return [case.tensors[name] for name in names.split()]


@kbench.peer("layer_norm", "torch")
def eager(case: kbench.Case, x: Tensor, w: Tensor, eps: float) -> object:
    """The kernels behind torch.nn.functional.layer_norm and its autograd."""
    if case.params["pass"] == "fwd":
        y, mu, rstd = torch.native_layer_norm(x, w.shape, w, case.tensors["bias"], eps)
        return {"y": y, "mu": mu, "rstd": rstd}
    dy, mu, rstd = tensors(case, "dy mu rstd")
    # It reads only the shape and type of the bias, so w stands in.
    return torch.ops.aten.native_layer_norm_backward(dy, x, w.shape, mu, rstd, w, w, [True] * 3)


@torch.compile(dynamic=False, fullgraph=True)
def forward(x: Tensor, w: Tensor, bias: Tensor, eps: float) -> Outputs:
    variance, mu = torch.var_mean(x.float(), 1, correction=0, keepdim=True)
    rstd = torch.rsqrt(variance + eps)
    y = (x.float() - mu) * rstd * w.float() + bias.float()
    return {"y": y.to(x.dtype), "mu": mu, "rstd": rstd}


@torch.compile(dynamic=False, fullgraph=True)
def backward(x: Tensor, w: Tensor, dy: Tensor, mu: Tensor, rstd: Tensor) -> Outputs:
    z, f = (x.float() - mu[:, None]) * rstd[:, None], dy.float() * w.float()
    dx = rstd[:, None] * (f - f.mean(1, keepdim=True) - z * (f * z).mean(1, keepdim=True))
    gradients = {"dx": dx, "dw": (dy.float() * z).sum(0), "db": dy.float().sum(0)}
    return {name: gradient.to(x.dtype) for name, gradient in gradients.items()}


@kbench.peer("layer_norm", "torch_compile")
def compiled(case: kbench.Case, x: Tensor, w: Tensor, eps: float) -> object:
    if case.params["pass"] == "fwd":
        return forward(x, w, case.tensors["bias"], eps)
    return backward(x, w, *tensors(case, "dy mu rstd"))


@kbench.peer("layer_norm", "liger", requires=["liger_kernel"])
def liger(case: kbench.Case, x: Tensor, w: Tensor, eps: float) -> object:
    """Its forward pass rounds mu and rstd to the type of x: the suite `norms` allows for that."""
    from liger_kernel.ops.layer_norm import layer_norm_backward, layer_norm_forward

    if case.params["pass"] == "fwd":
        y, _, mu, rstd, *_ = layer_norm_forward(x, w, case.tensors["bias"], eps)
        return {"y": y, "mu": mu, "rstd": rstd}
    dy, mu, rstd = tensors(case, "dy mu rstd")
    # It reads only the type of the bias, so w stands in.
    return layer_norm_backward(dy, x, w, w, mu, rstd)
