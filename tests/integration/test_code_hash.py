"""The `code_hash` of kernels that nvcc compiles. It needs no GPU."""

import ctypes
import random
import shutil
import subprocess

import pytest

from support import ROOT
from support.command import environment

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")

KERNELS = """
__constant__ float table[8], other_table[8];
__constant__ float steps[2] = {1, FACTOR};
__device__ const float lookup[64] = {1, FACTOR};
__device__ float total;
__device__ __noinline__ float helper(float x) { return x * HELPER_FACTOR; }
extern "C" __global__ void plain(float *x) { x[threadIdx.x] *= FACTOR; }
extern "C" __global__ void reads_table(float *x) { *x = table[PLACE] + other_table[0] + total; }
extern "C" __global__ void calls(float *x) { x[threadIdx.x] = helper(*x); }
extern "C" __global__ void prints(float *x) { printf("%f", *x); }
extern "C" __global__ void indexes(int *x) { volatile int a[25]; a[x[0]] = 1; x[1] = a[x[2]]; }
extern "C" __global__ void asserts(float *x) { assert(*x > 0); }
extern "C" __global__ void reads_steps(float *x) { *x *= steps[1]; }
extern "C" __global__ void looks_up(float *x) { *x = lookup[threadIdx.x]; }
"""
NEIGHBOURS = """
__constant__ float earlier[24] = {9};
__device__ int count;
extern "C" __global__ void before(float *x) { *x = earlier[3] + count; printf("%d", count); }
"""
AFTER = """
__constant__ int later[6];
__device__ int n;
extern "C" __global__ void after() { n = later[1]; }
"""
NAMES = ["plain", "reads_table", "calls", "prints", "asserts", "reads_steps", "looks_up"]


class Span(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class Hash(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char * 17),)


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    library = tmp_path_factory.mktemp("cubin") / "cubin.so"
    sources = ["runner/cubin.c", "base/alloc.c", "base/text.c"]
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-I.", *sources, "-lnettle", "-lm"]
    subprocess.run([*command, "-o", library], cwd=ROOT / "kernels", env=environment({}), check=True)
    return ctypes.CDLL(str(library))


@pytest.fixture(scope="module")
def hash_of(reader):
    function = reader.cubin_kernel_hash
    function.restype = Hash
    return lambda cubin, name: function(Span(cubin, len(cubin)), name.encode()).text.decode()


def compile_cubin(file, text, *flags, **values):
    file.write_text(f"#include <assert.h>\n#include <stdio.h>\n{text}")
    values = {"FACTOR": 2, "HELPER_FACTOR": 3, "PLACE": 1} | values
    flags = [*flags, *(f"-D{name}={value}" for name, value in values.items())]
    command = ["nvcc", "-cubin", "-arch=sm_90", *flags, file, "-o", file.with_suffix(".cubin")]
    subprocess.run(command, env=environment({}), check=True)
    return file.with_suffix(".cubin").read_bytes()


@pytest.fixture(scope="module")
def cubin(tmp_path_factory):
    return compile_cubin(tmp_path_factory.mktemp("first") / "a.cu", KERNELS)


def test_lines_paths_and_neighbours_do_not_move_it(hash_of, cubin, tmp_path):
    moved = compile_cubin(tmp_path / "b.cu", NEIGHBOURS + KERNELS + AFTER, "-lineinfo")
    hashes = [hash_of(cubin, name) for name in NAMES]
    assert len(set(hashes) - {""}) == len(NAMES)
    assert [hash_of(moved, name) for name in NAMES] == hashes
    assert hash_of(cubin, "before") == ""


def test_a_literal_an_index_a_table_and_a_callee_each_move_it(hash_of, cubin, tmp_path):
    edited = compile_cubin(tmp_path / "a.cu", KERNELS, FACTOR=5, HELPER_FACTOR=7, PLACE=2)
    unmoved = [name for name in NAMES if hash_of(edited, name) == hash_of(cubin, name)]
    assert unmoved == ["prints", "asserts"]


def test_an_index_into_a_constant_table_covers_its_offset_and_the_values(hash_of, tmp_path):
    text = """
    __constant__ float other[8], table[8] = {FACTOR};
    extern "C" __global__ void first(float *x) { *x = other[(int)threadIdx.x - PLACE]; }
    extern "C" __global__ void second(float *x, int i) { *x = table[i]; }
    """
    cubins = [
        compile_cubin(tmp_path / "a.cu", text, "-arch=sm_100", **values)
        for values in ({}, {"PLACE": 2}, {"FACTOR": 5})
    ]
    assert hash_of(cubins[0], "first") != hash_of(cubins[1], "first")
    assert hash_of(cubins[0], "second") != hash_of(cubins[2], "second")


def test_an_array_outside_the_registers_counts_as_local_memory(reader, cubin):
    whole = Span(cubin, len(cubin))
    sizes = [reader.cubin_kernel_stack_bytes(whole, name) for name in (b"plain", b"indexes", b"no")]
    assert sizes == [0, 104, 0]


def test_a_damaged_cubin_has_a_hash_or_none(reader, hash_of, cubin):
    rng = random.Random(1)
    lengths = set()
    for _ in range(1000):
        damaged = bytearray(cubin[: rng.choice([len(cubin), rng.randrange(1, len(cubin))])])
        for _ in range(40):
            damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        lengths.add(len(hash_of(bytes(damaged), rng.choice(NAMES))))
        assert reader.cubin_kernel_stack_bytes(Span(bytes(damaged), len(damaged)), b"indexes") >= 0
    assert lengths == {0, 16}
