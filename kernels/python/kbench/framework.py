"""PyTorch over the runner's memory and stream. Nothing here imports it before a tensor is due."""

import ctypes
import functools
import gc
import importlib.util
import operator
import sys
from types import SimpleNamespace
from typing import Any

from . import abi
from .errors import Error, Unsupported

# PyTorch's process-wide settings that choose other kernels or change their answers.
_GLOBAL_SETTINGS = (
    "get_default_dtype",
    "get_float32_matmul_precision",
    "get_num_threads",
    "is_grad_enabled",
    "is_autocast_enabled",
    "are_deterministic_algorithms_enabled",
    "backends.cuda.matmul.allow_fp16_reduced_precision_reduction",
    "backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    "backends.cuda.matmul.allow_fp16_accumulation",
    "backends.cuda.flash_sdp_enabled",
    "backends.cuda.mem_efficient_sdp_enabled",
    "backends.cuda.cudnn_sdp_enabled",
    "backends.cuda.math_sdp_enabled",
    "backends.cudnn.enabled",
    "backends.cudnn.benchmark",
    "backends.cudnn.deterministic",
    "backends.cudnn.allow_tf32",
)


def torch() -> Any:
    if "torch" not in sys.modules and not importlib.util.find_spec("torch"):
        raise Error(f"{sys.executable} has no PyTorch: set the project's python to one that has")
    return importlib.import_module("torch")


def torch_on_gpu() -> Any:
    """PyTorch if it is loaded and can use a GPU, else None."""
    loaded = sys.modules.get("torch")
    return loaded if loaded and loaded.cuda.is_available() else None


def global_settings() -> list[object]:
    """Empty where PyTorch is not loaded."""

    def read(path: str) -> object:
        try:
            value = operator.attrgetter(path)(sys.modules["torch"])
            return value() if callable(value) else value
        except Exception:  # Not in this version of PyTorch, or set through a newer API.
            return None

    return [read(path) for path in _GLOBAL_SETTINGS] if "torch" in sys.modules else []


def view_array(value: Any) -> Any:
    """A tensor over the memory of a tensor, or of an array with DLPack; None if there is none."""
    if torch().is_tensor(value):
        return value
    # PyTorch has no negative strides, and aborts the process when DLPack gives it one.
    if not hasattr(value, "__dlpack__") or _has_negative_stride(value):
        return None
    return torch().from_dlpack(value)


def read_array(value: Any) -> Any:
    """As view_array(), but it may copy, and so takes any array."""
    # NumPy's DLPack refuses read-only arrays and bools before 2.1, and its scalars have none.
    if isinstance(getattr(value, "__array_interface__", None), dict) and hasattr(value, "copy"):
        return torch().tensor(value.copy())
    return view_array(value.copy() if _has_negative_stride(value) else value)


def detached(tensor: Any) -> Any:
    """Through the class, since any method can be replaced on one tensor."""
    return torch().Tensor.detach(tensor)


def _has_negative_stride(array: object) -> bool:
    return any(stride < 0 for stride in getattr(array, "strides", None) or ())


def dtype_index(dtype: object) -> int:
    """The kb_dtype of one of our names, or of a torch.dtype."""
    for index, (name, torch_name) in enumerate(abi.DTYPES.items()):
        if str(dtype) in (name, f"torch.{torch_name}"):
            return index
    raise Error(f"the dtype {dtype} is none of {', '.join(abi.DTYPES)}")


def _torch_dtype(index: int) -> Any:
    name = list(abi.DTYPES.values())[index]
    if not hasattr(torch(), name):
        raise Unsupported(f"PyTorch {torch().__version__} has no {name}")
    return getattr(torch(), name)


def use_stream(call: abi.Call) -> None:
    """Makes the runner's stream PyTorch's current one."""
    if call.stream and (loaded := torch_on_gpu()):
        loaded.cuda.set_stream(loaded.cuda.ExternalStream(call.stream))


def wrap(address: int, dtype: int, shape: list[int], strides: list[int], kind: str) -> Any:
    """A tensor over memory that stays the runner's."""
    if kind == "cuda" and not torch().cuda.is_available():
        raise Unsupported(f"PyTorch {torch().__version__} cannot use this GPU")
    if 0 in shape:
        device = "cuda" if kind == "cuda" else "cpu"
        return torch().empty(shape, dtype=_torch_dtype(dtype), device=device)
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    size_bytes = span * abi.DTYPE_BYTES[dtype]
    if kind == "cuda":
        offer = {"shape": (size_bytes,), "typestr": "|u1", "data": (address, False), "version": 2}
        raw = torch().as_tensor(SimpleNamespace(__cuda_array_interface__=offer), device="cuda")
    else:
        memory = (ctypes.c_char * size_bytes).from_address(address)
        raw = torch().frombuffer(memory, dtype=torch().uint8)
    return raw.view(_torch_dtype(dtype)).as_strided(shape, strides).detach()


def copy_of(tensor: Any) -> Any:
    """Unlike clone(), it keeps the strides of a view with gaps."""
    return tensor.new_empty_strided(tensor.shape, tensor.stride()).copy_(tensor)


def overwrite(target: Any, source: Any) -> None:
    """Bypasses autograd, which would refuse a saved tensor whose version counter has changed."""
    target.data.copy_(source.detach())


def release_cached_blocks() -> None:
    if loaded := torch_on_gpu():
        loaded.cuda.empty_cache()


@functools.lru_cache(maxsize=1)
def _spare_modules_from_collection(_count: int) -> None:
    """Garbage collection would take longer than a case to visit all that Dynamo imports. This is
    cached, so it runs only when the number of modules changes."""
    gc.freeze()


def release_memory() -> None:
    """Only between cases: a graph may refer to cuBLAS's workspace."""
    gc.collect()
    held_bytes = 0
    if (loaded := torch_on_gpu()) and loaded.cuda.is_initialized():
        loaded._C._cuda_clearCublasWorkspaces()
        held_bytes = loaded.cuda.memory_allocated()
    release_cached_blocks()
    if held_bytes < 2**20:  # A tensor that is spared now might never be freed.
        _spare_modules_from_collection(len(sys.modules))


def forget_compiled() -> None:
    """Else Dynamo would compile a second shape with dynamic sizes, and a ninth not at all."""
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset()
