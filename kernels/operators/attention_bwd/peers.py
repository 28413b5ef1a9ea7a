"""Other libraries' attention backward. PyTorch's kernels are given the operator's o and the lse of
their own forward pass, so the verdict `pass` also shows that the two forward passes agree."""

import contextlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

import kbench

Launch = Callable[[], object]
aten = torch.ops.aten


@contextlib.contextmanager
def determinism(wanted: bool) -> Iterator[None]:
    """Sets PyTorch's deterministic mode, but not its fill of new memory, which would be timed."""
    settings = torch.utils.deterministic
    before = torch.are_deterministic_algorithms_enabled(), settings.fill_uninitialized_memory
    torch.use_deterministic_algorithms(wanted)
    settings.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before[0])
        settings.fill_uninitialized_memory = before[1]


def flash_supports(d: int, dv: int | None) -> None:
    if d % 8 or dv not in (None, d):
        raise kbench.Unsupported("PyTorch's flash attention takes d = dv, in multiples of 8")


@kbench.peer("attention_bwd", "flash", supports=flash_supports, setup=True)
def flash(case: kbench.Case, q: Tensor, k: Tensor, v: Tensor, o: Tensor, dout: Tensor) -> Launch:
    """FlashAttention-2, in its deterministic mode where the case asks for that."""
    params = case.params
    causal = params["left"] < 0 and params["right"] == 0
    problem = (None, None, params["sq"], params["sk"], 0.0, causal)
    options = {
        "scale": params["scale"],
        "window_size_left": params["left"],
        "window_size_right": params["right"],
    }
    _, lse, seed, offset, _ = aten._flash_attention_forward(q, k, v, *problem, False, **options)

    def launch() -> object:
        with determinism(params["deterministic"]):
            return aten._flash_attention_backward(
                dout, q, k, v, o, lse, *problem, seed, offset, **options
            )

    return launch


def cudnn_supports(case: kbench.Case, d: int, dv: int | None, left: int, right: int) -> None:
    if case.params["deterministic"]:
        raise kbench.Unsupported("PyTorch has no deterministic cuDNN attention")
    if left >= 0 or right > 0 or (right == 0 and case.params["sq"] != case.params["sk"]):
        raise kbench.Unsupported("PyTorch gives cuDNN no mask but the square causal one")
    if any(width % 8 or width > 128 for width in (d, dv or d)):
        raise kbench.Unsupported("cuDNN takes d and dv in multiples of 8, up to 128")


@kbench.peer("attention_bwd", "cudnn", supports=cudnn_supports, setup=True)
def cudnn(case: kbench.Case, sq: int, sk: int, right: int, scale: float | None) -> Launch:
    """cuDNN takes [batch, heads, tokens, d], which a transposed view gives without a copy."""
    q, k, v, o, dout = (case.tensors[name].transpose(1, 2) for name in ("q", "k", "v", "o", "dout"))
    causal = right == 0
    _, lse, _, _, _, _, seed, offset, _ = aten._scaled_dot_product_cudnn_attention(
        q, k, v, None, True, 0.0, causal, scale=scale
    )

    def launch() -> object:
        gradients = aten._scaled_dot_product_cudnn_attention_backward(
            dout, q, k, v, o, lse, seed, offset, None, None, None, sq, sk, 0.0, causal, scale=scale
        )
        return tuple(gradient.transpose(1, 2) for gradient in gradients)

    return launch


def fa3_supports(d: int, dv: int | None) -> None:
    if d % 8 or dv not in (None, d):
        raise kbench.Unsupported("this peer takes d = dv, in multiples of 8")


@kbench.peer("attention_bwd", "fa3", requires=["flash_attn_interface"], supports=fa3_supports)
def fa3(case: kbench.Case, left: int, right: int, scale: float | None, deterministic: bool) -> None:
    """FlashAttention 3. This is the call that its autograd function makes."""
    from flash_attn_interface import _flash_attn_backward

    tensors = case.tensors
    _flash_attn_backward(
        *(tensors[name] for name in ("dout", "q", "k", "v", "o", "lse")),
        dq=tensors["grad_q"],
        dk=tensors["grad_k"],
        dv=tensors["grad_v"],
        softmax_scale=scale,
        is_causal=left < 0 and right == 0,
        window_size_left=left,
        window_size_right=right,
        deterministic=deterministic,
    )
