"""Other libraries' sdpa_fp8."""

import functools
from collections.abc import Callable
from typing import Any

import torch

import kbench

# cuDNN multiplies p, which is at most 1, by this before rounding it to e4m3.
P_SCALE = 256.0
CUDNN_SCALARS = ("descale_q", "descale_k", "descale_v", "scale_o", "amax_o")
CUDNN_OUTPUTS = ("o", "amax_o")

Layout = tuple[str, torch.Size, tuple[int, ...], torch.dtype]  # name, shape, strides, dtype


def writes_bf16(out_dtype: str) -> None:
    if out_dtype != "bf16":
        raise kbench.Unsupported("this peer writes only bf16")


@kbench.peer(
    "sdpa_fp8",
    "fa3",
    requires=["flash_attn_interface"],
    supports=writes_bf16,
    outputs=["o"],
    setup=True,
)
def fa3(
    case: kbench.Case, left: int, right: int, scale: float | None
) -> Callable[[], torch.Tensor]:
    """FlashAttention 3. It takes a descale for each sequence and key head, and no scale_o."""
    from flash_attn_interface import flash_attn_func

    tensors = case.tensors
    q, k, v = (tensors[name] for name in "qkv")
    descales = {name: tensors[f"descale_{name}"] for name in "qk"}
    descales["v"] = tensors["descale_v"] * tensors["scale_o"]
    return functools.partial(
        flash_attn_func,
        q,
        k,
        v,
        softmax_scale=scale,
        causal=left < 0 and right == 0,
        window_size=(left, right),
        **{f"{name}_descale": x.repeat(k.size(0), k.size(2)) for name, x in descales.items()},
    )


def has_cudnn_mask(sq: int, sk: int | None, left: int, right: int) -> None:
    if left >= 0 or right > 0 or (right == 0 and sk not in (None, sq)):
        raise kbench.Unsupported("this peer's only mask is causal, with sq = sk")


@functools.cache
def cudnn_handle() -> Any:
    import cudnn

    return cudnn.create_handle()


@functools.lru_cache(maxsize=1)
def cudnn_graph(layouts: tuple[Layout, ...], scale: float, causal: bool) -> tuple[Any, Any]:
    """The graph, and its tensors by name. Building it compiles a kernel."""
    import cudnn

    fp32 = cudnn.data_type.FLOAT
    graph = cudnn.pygraph(
        io_data_type=cudnn.data_type.FP8_E4M3,
        intermediate_data_type=fp32,
        compute_data_type=fp32,
        handle=cudnn_handle(),
    )
    nodes = {name: graph.tensor(*layout) for name, *layout in layouts if name not in CUDNN_OUTPUTS}
    nodes["o"], _, amax_s, nodes["amax_o"] = graph.sdpa_fp8(
        **nodes, generate_stats=False, attn_scale=scale, use_causal_mask=causal
    )
    for name, shape, strides, dtype in layouts:
        if name in CUDNN_OUTPUTS:
            nodes[name].set_output(True).set_dim(shape).set_stride(strides).set_data_type(dtype)
    amax_s.set_output(False).set_dim([1] * 4).set_stride([1] * 4).set_data_type(fp32)
    try:
        graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    except cudnn.cudnnGraphNotSupportedError as refusal:  # on Hopper, any o but e4m3
        raise kbench.Unsupported(f"cuDNN: {refusal}") from refusal
    return graph, nodes


@kbench.peer(
    "sdpa_fp8",
    "cudnn",
    requires=["cudnn"],
    supports=has_cudnn_mask,
    outputs=CUDNN_OUTPUTS,
    setup=True,
)
def cudnn_fp8(case: kbench.Case, d: int, right: int, scale: float | None) -> Callable[[], None]:
    """cuDNN's FP8 attention, which PyTorch does not offer, through nvidia-cudnn-frontend."""
    import cudnn

    tensors = {name: case.tensors[name] for name in CUDNN_SCALARS}
    tensors["scale_s"] = torch.full_like(tensors["scale_o"], P_SCALE)
    tensors["descale_s"] = 1 / tensors["scale_s"]
    tensors = {name: x.view(1, 1, 1, 1) for name, x in tensors.items()}
    tensors |= {name: case.tensors[name].transpose(1, 2) for name in "qkvo"}
    layouts = tuple((name, x.shape, x.stride(), x.dtype) for name, x in tensors.items())
    graph, nodes = cudnn_graph(layouts, scale or d**-0.5, right == 0)
    buffers = {nodes[name]: x for name, x in tensors.items()}
    workspace = torch.empty(graph.get_workspace_size(), dtype=torch.uint8, device=case.device)
    handle = cudnn_handle()

    def launch() -> None:
        cudnn.set_stream(handle, torch.cuda.current_stream().cuda_stream)
        graph.execute(buffers, workspace, handle=handle)

    return launch


def cudnn_bf16_supports(sq: int, sk: int | None, left: int, right: int, out_dtype: str) -> None:
    writes_bf16(out_dtype)
    has_cudnn_mask(sq, sk, left, right)


@kbench.peer("sdpa_fp8", "cudnn_bf16", supports=cudnn_bf16_supports, outputs=["o"], setup=True)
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
