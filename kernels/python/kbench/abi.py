"""The structs of kernels/include/kbench.h, field for field."""

import ctypes as c

KB_ABI_VERSION = 1
KB_OK, KB_UNSUPPORTED, KB_OUT_OF_MEMORY, KB_FAILED = range(4)
KB_HOST, KB_CUDA = 1, 2
KB_F64 = 1
KB_ABSENT, KB_INPUT, KB_OUTPUT, KB_IN_PLACE = range(4)
KB_INT, KB_FLOAT, KB_BOOL, KB_CHOICE, KB_INT_LIST = range(5)
KB_FP32_CORES, KB_TENSOR_CORES_16 = range(2)
KB_SETUP_UNKNOWN, KB_SETUP_COMPUTES, KB_SETUP_ANSWERS = range(3)
KB_MAX_RANK = 8

KINDS = {"host": KB_HOST, "cuda": KB_CUDA}
DISTRIBUTIONS = ("normal", "uniform", "constant")

# In the order of kb_dtype: our name for each, and PyTorch's.
DTYPES = {
    "fp32": "float32",
    "fp64": "float64",
    "fp16": "float16",
    "bf16": "bfloat16",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "int8": "int8",
    "uint8": "uint8",
    "int16": "int16",
    "int32": "int32",
    "int64": "int64",
}
DTYPE_BYTES = (4, 8, 2, 2, 1, 1, 1, 1, 2, 4, 8)


class Param(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("summary", c.c_char_p),
        ("type", c.c_int),
        ("optional", c.c_bool),
        ("default_json", c.c_char_p),
        ("earlier_json", c.c_char_p),
        ("choices", c.POINTER(c.c_char_p)),
        ("min", c.c_double),
        ("max", c.c_double),
        ("reserved", c.c_uint64 * 4),
    )


class Value(c.Structure):
    _fields_ = (
        ("given", c.c_bool),
        ("integer", c.c_int64),
        ("real", c.c_double),
        ("text", c.c_char_p),
        ("list", c.POINTER(c.c_int64)),
        ("list_length", c.c_int64),
        ("reserved", c.c_uint64 * 2),
    )


class Draw(c.Structure):
    _fields_ = (("distribution", c.c_int), ("scale", c.c_double), ("offset", c.c_double))


class Tolerance(c.Structure):
    _fields_ = (("rtol", c.c_double), ("atol", c.c_double), ("norm", c.c_double))


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("role", c.c_int),
        ("dtype", c.c_int),
        ("rank", c.c_int32),
        ("slice_rank", c.c_int32),
        ("shape", c.c_int64 * KB_MAX_RANK),
        ("strides", c.c_int64 * KB_MAX_RANK),
        ("draw", Draw),
        ("tolerance", Tolerance),
        ("may_be_infinite", c.c_bool),
        ("fixed", c.c_bool),
        ("reserved", c.c_uint64 * 4),
    )


class Device(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("kind", c.c_int),
        ("model", c.c_char_p),
        ("compute_capability", c.c_int32),
        ("sm_count", c.c_int32),
        ("shared_memory_bytes", c.c_int64),
        ("l2_bytes", c.c_int64),
    )


class Window(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("tensor", c.c_int32),
        ("first_slice", c.c_int64),
        ("slice_count", c.c_int64),
        ("first_element", c.c_int64),
        ("element_count", c.c_int64),
        ("values", c.POINTER(c.c_double)),
    )


class Call(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("device", c.POINTER(Device)),
        ("params", c.POINTER(Value)),
        ("tensors", c.POINTER(Tensor)),
        ("stream", c.c_void_p),
        ("workspace", c.c_void_p),
        ("state", c.c_void_p),
        ("window", c.POINTER(Window)),
        ("seed", c.c_uint64),
        ("message", c.POINTER(c.c_char)),
        ("message_capacity", c.c_size_t),
        ("setup_work", c.c_int),
    )


class Plan(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("tensors", c.POINTER(Tensor)),
        ("bytes", c.c_double),
        ("flops", c.c_double),
        ("arithmetic", c.c_int),
        ("checked_share", c.c_double),
        ("loads_libraries", c.c_bool),
    )


class Needs(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("workspace_bytes", c.c_int64),
        ("shared_memory_bytes", c.c_int64),
        ("shared_memory_limit_bytes", c.c_int64),
        ("deterministic", c.c_bool),
        ("loads_libraries", c.c_bool),
        ("omitted_outputs", c.c_uint32),
        ("tolerances", c.POINTER(Tolerance)),
        ("tolerance_why", c.c_char_p),
    )


Step = c.CFUNCTYPE(c.c_int, c.POINTER(Call))
PlanStep = c.CFUNCTYPE(c.c_int, c.POINTER(Call), c.POINTER(Plan))
NeedsStep = c.CFUNCTYPE(c.c_int, c.POINTER(Call), c.POINTER(Needs))
ReleaseStep = c.CFUNCTYPE(None, c.POINTER(Call))
ReportStep = c.CFUNCTYPE(c.c_void_p, c.POINTER(Call))


class Operator(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("name", c.c_char_p),
        ("summary", c.c_char_p),
        ("renamed_from", c.c_char_p),
        ("params", c.POINTER(Param)),
        ("tensors", c.POINTER(c.c_char_p)),
        ("plan", PlanStep),
        ("draw", Step),
        ("reference", Step),
        ("reference_kinds", c.c_uint32),
    )


class Impl(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("operator_name", c.c_char_p),
        ("name", c.c_char_p),
        ("renamed_from", c.c_char_p),
        ("kinds", c.c_uint32),
        ("deterministic", c.c_bool),
        ("needs", NeedsStep),
        ("prepare", Step),
        ("launch", Step),
        ("release", ReleaseStep),
        ("refresh", Step),
        ("reset", Step),
        ("collect", Step),
        ("begin_capture", Step),
        ("end_capture", Step),
        ("report", ReportStep),
    )


class Plugin(c.Structure):
    _fields_ = (
        ("size", c.c_uint32),
        ("abi_version", c.c_uint32),
        ("compiler", c.c_char_p),
        ("operators", c.POINTER(c.POINTER(Operator))),
        ("impls", c.POINTER(c.POINTER(Impl))),
    )
