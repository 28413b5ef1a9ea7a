"""Other libraries' sdpa_fp8. PyTorch offers no attention on e4m3, so the peer works in bf16."""

from collections.abc import Callable

import torch

import kbench


def cudnn_supports(sq: int, sk: int | None, left: int, right: int, out_dtype: str) -> None:
    if out_dtype != "bf16":
        raise kbench.Unsupported("this peer works in bf16")
    if left >= 0 or right > 0 or (right == 0 and sk not in (None, sq)):
        raise kbench.Unsupported("PyTorch's only mask for cuDNN is causal, aligned at the top left")


@kbench.peer("sdpa_fp8", "cudnn_bf16", supports=cudnn_supports, outputs=["o"], setup=True)
def cudnn_bf16(case: kbench.Case, right: int, scale: float | None) -> Callable[[], torch.Tensor]:
    """The inputs are converted and descaled untimed. The scales are powers of 2, so it is exact."""
    from torch.nn.attention import SDPBackend, sdpa_kernel

    def widened(name: str, factor: float = 1) -> torch.Tensor:
        wide: torch.Tensor = case.tensors[name].to(torch.bfloat16)
        return wide.mul_(factor * case.tensors[f"descale_{name}"].item()).transpose(1, 2)

    q, k, v = widened("q"), widened("k"), widened("v", case.tensors["scale_o"].item())

    def launch() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            o = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, is_causal=right == 0, scale=scale, enable_gqa=q.size(1) != k.size(1)
            )
        return o.transpose(1, 2)

    return launch
