"""Impls that are slower where the file `head` lies beside this one. Each is named after the `cause`
that should explain it, and then after its language."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch
import triton
import triton.language as tl

import kbench

HERE = Path(__file__).parent
HEAD = (HERE / "head").exists()
N, WIDTH, SIDE = 1 << 23, 2048, 1024


def operator(name: str, x: kbench.Input, out: kbench.Output, reference: Any) -> None:
    kbench.operator(name, params={}, tensors={"x": x, "out": out})(reference)


def near(norm: float) -> kbench.Tolerance:
    return kbench.Tolerance(norm=norm)


In, Out = kbench.Input, kbench.Output
operator("double", In(N), Out(N), lambda x: 2 * x)
operator("double16", In(2 * N, dtype="fp16"), Out(2 * N, dtype="fp16"), lambda x: 2 * x)
operator("normalize", In(64, N // 64), Out(64, N // 64), lambda x: x / x.abs().sum(0))
operator("transpose", In(N // WIDTH, WIDTH), Out(WIDTH, N // WIDTH), lambda x: x.t())
operator("invert", In(N, draw="uniform", offset=1), Out(N), lambda x: 1 / x)
operator("sum_rows", In(N // WIDTH, WIDTH), Out(N // WIDTH), lambda x: x.sum(1))
operator("softmax", In(512, 16384), Out(512, 16384), lambda x: x.softmax(1))
operator("square", In(SIDE, SIDE), Out(SIDE, SIDE, tolerance=near(3e-3)), lambda x: x @ x)


@functools.cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL(str(HERE / "kernels.so"))


def cuda_impl(operator_name: str, name: str) -> None:
    @kbench.impl(operator_name, f"{name}-cuda", kinds=["cuda"])
    def launch(x: Any, out: Any) -> None:
        spare = torch.empty_like(x)
        pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, out, spare)]
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        getattr(library(), name)(*pointers, x.numel(), stream)


for op, names in {
    "double": "uncoalesced occupancy idle_sms added_copy lost_overlap",
    "double16": "narrow_loads",
    "normalize": "spills",
    "transpose": "bank_conflicts uncoalesced_stores",
    "invert": "barriers instructions divergence fp64",
    "sum_rows": "atomics",
}.items():
    for name in names.split():
        cuda_impl(op, name)


@triton.jit
def softmax_kernel(x: tl.tensor, out: tl.tensor, COLUMNS: tl.constexpr) -> None:
    i = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + i)
    row = tl.exp(row - tl.max(row))
    tl.store(out + i, row / tl.sum(row))


@kbench.impl("softmax", "spills-triton", kinds=["cuda"])
def spills(x: Any, out: Any) -> None:
    softmax_kernel[(len(x),)](x, out, x.shape[1], num_warps=8, maxnreg=32 if HEAD else None)


@triton.jit
def scale_kernel(x: tl.tensor, out: tl.tensor, n: int, factor: float) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i, i < n) * factor, i < n)


def scale(x: Any, out: Any, factor: float, n: int = N) -> Any:
    scale_kernel[(x.numel() // 1024,)](x, out, n, factor)
    return out


@triton.jit
def double_strided_kernel(x: tl.tensor, out: tl.tensor, stride: tl.tensor) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, 2 * tl.load(x + i * stride))


double_any_stride = triton.jit(double_strided_kernel.fn, do_not_specialize=["stride"])


@kbench.impl("double16", "narrow_loads-triton", kinds=["cuda"])
def narrow_loads(x: Any, out: Any) -> None:
    kernel = double_any_stride if HEAD else double_strided_kernel
    kernel[(len(x) // 1024,)](x, out, 1)


@triton.jit
def double_tile_kernel(x: tl.tensor, out: tl.tensor, step: tl.tensor, gap: tl.tensor) -> None:
    i = tl.program_id(0) // 8 * 8192 + tl.program_id(0) % 8 * gap + tl.arange(0, 1024) * step
    tl.store(out + i, 2 * tl.load(x + i))


@kbench.impl("double", "uncoalesced-triton", kinds=["cuda"])
def uncoalesced(x: Any, out: Any) -> None:
    double_tile_kernel[(N // 1024,)](x, out, *((8, 1) if HEAD else (1, 1024)))


@triton.jit
def double_kernel(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i) * 4 * 0.5)


@kbench.impl("double", "fusion_split-triton", kinds=["cuda"])
def fusion_split(x: Any, out: Any) -> None:
    if HEAD:
        scale(scale(x, torch.empty_like(x), 4.0), out, 0.5)
    else:
        double_kernel[(N // 1024,)](x, out)


@kbench.impl("double", "added_copy-triton", kinds=["cuda"])
def added_copy(x: Any, out: Any) -> None:
    scale(x.double().float() if HEAD else x, out, 2.0)


@kbench.impl("double", "synchronization-triton", kinds=["cuda"])
def synchronization(x: Any, out: Any) -> None:
    middle = scale(x, torch.empty_like(x), 4.0)
    if HEAD:
        torch.cuda.current_stream().synchronize()
    scale(middle, out, 0.5)


@triton.jit
def square_kernel(
    x: tl.tensor, out: tl.tensor, n: tl.constexpr, PRECISION: tl.constexpr, TILE: tl.constexpr
) -> None:
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, n, 32):
        k = start + tl.arange(0, 32)
        left, right = tl.load(x + rows * n + k[None, :]), tl.load(x + k[:, None] * n + columns)
        total = tl.dot(left, right, total, input_precision=PRECISION)
    tl.store(out + rows * n + columns, total)


@kbench.impl("square", "tensor_cores-triton", kinds=["cuda"])
def tensor_cores(x: Any, out: Any) -> None:
    square_kernel[(SIDE // 64, SIDE // 64)](x, out, SIDE, "ieee" if HEAD else "tf32", 64)


@kbench.impl("square", "tensor_cores-cublas", kinds=["cuda"])
def library_tensor_cores(x: Any, out: Any) -> None:
    torch.backends.cuda.matmul.allow_tf32 = not HEAD
    torch.mm(x, x, out=out)


tuned_square = triton.autotune(
    [triton.Config({"TILE": tile}) for tile in (16, 64 if HEAD else 32)], key=[], warmup=1, rep=2
)(square_kernel)


@kbench.impl("square", "config-triton", kinds=["cuda"])
def config(x: Any, out: Any) -> None:
    tuned_square[lambda meta: (SIDE // meta["TILE"],) * 2](x, out, SIDE, "tf32")
