"""A project whose impls of `spin` each wait for their own share of the time that is asked for."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .command import ROOT, write_json

# Each process notes its impls in the file `launched`. `wrong_later` is right in the first alone.
SOURCE = """
#include <kbench.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static int64_t now_ns()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static const bool is_first_process = access("launched", F_OK) != 0;
static const int64_t loaded_ns = now_ns();

static bool note(const char *impl)
{
    FILE *file = fopen("launched", "a");
    fprintf(file, "%ld %s\\n", loaded_ns, impl);
    return fclose(file) == 0;
}

#ifdef __CUDACC__
template <int variant> __global__ void watch(int64_t *waited, int64_t answer, int64_t ns)
{
    int64_t start_ns, later_ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns)::"memory");
    *waited = answer;
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(later_ns)::"memory");
    while (later_ns - start_ns < ns);
}
#endif

template <int variant> kb_status spin(kb_call *call, const char *impl, double share, bool wrong)
{
    static const bool noted = note(impl);
    int64_t *waited = (int64_t *)call->tensors[0].data, ns = call->params[0].integer;
    const int64_t answer = wrong && !is_first_process ? -ns : ns;
#ifdef __CUDACC__
    watch<variant><<<1, 1, 0, (cudaStream_t)call->stream>>>(waited, answer, ns * share);
#else
    *waited = answer;
    for (const int64_t end_ns = now_ns() + ns * share; now_ns() < end_ns;)
        continue;
#endif
    return KB_OK;
}

#define VARIANT(NUMBER, NAME, SHARE, WRONG) \\
    static const kb_impl NAME = {.size = sizeof(kb_impl), .operator_name = "spin", \\
        .name = #NAME, .kinds = KB_HOST | KB_CUDA, \\
        .launch = [](kb_call *call) { return spin<NUMBER>(call, #NAME, SHARE, WRONG); }};
"""
COMPILERS = {
    "host": ["c++", "-fPIC"],
    "cuda": ["nvcc", "-x", "cu", "-arch=native", "-Xcompiler", "-fPIC"],
}


def write_project(
    folder: Path, shares: Mapping[str, float], benchmarks: Sequence[dict[str, Any]], kind: str
) -> None:
    """Builds it for a kind of device. Its suite `s` has the benchmarks, with every impl."""
    lines = [
        f"VARIANT({number}, {name}, {share}, {int(name == 'wrong_later')})"
        for number, (name, share) in enumerate(shares.items())
    ]
    listed = "".join(f"&{name}, " for name in shares)
    lines += [f"static const kb_impl *const impls[] = {{{listed}NULL}};", "KB_PLUGIN(NULL, impls);"]
    source = write_json(folder / "variants.cpp", SOURCE + "\n".join(lines))
    flags = ["-std=c++20", "-shared", f"-I{ROOT}/kernels/include", "-o", "variants.so"]
    subprocess.run([*COMPILERS[kind], *flags, source], cwd=folder, check=True)
    common = {"operator": "spin", "impls": list(shares), "sample_time_s": 0.01}
    write_json(folder / "suites/s.json", {"benchmarks": [common | each for each in benchmarks]})
    write_json(folder / "kbench.json", {"plugins": ["variants.so"]})
