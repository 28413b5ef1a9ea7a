"""Real gates of a real git project: how often equal code fails, and a small slowdown is caught."""

import argparse
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import ROOT, Service, has_gpu, kbenchd
from support.repository import Repository

GPU_SIZES = [mib << 20 for mib in (40, 42, 44, 46, 48, 50, 52, 56, 60, 64)]
HOST_SIZES = [400 * n for n in range(50, 70)]
# The tag of each slowed commit, and the one size that it slows on either kind of device.
SLOWED = {f"slow{i}": (size, HOST_SIZES[i]) for i, size in enumerate(GPU_SIZES)}
# With --tensor-cores, two matrix products of about 1 and 2 ms are added, and slowed instead.
GEMM_KS = [6144, 12288]
SLOWED_GEMMS = {f"slow-gemm{i}": (k, k) for i, k in enumerate(GEMM_KS)}
OPERATORS = ROOT / "kernels/operators"
BRIEF_S = 0.02  # a twelfth of the default, which is quicker and only adds noise

# Impls of the built-in `rewrite`, whose reference runs on the GPU and so costs little.
# Every block is resident from the start, and idles for a share of its own time.
GPU = """#include <kbench.h>
#include "slowdown.h"

static __global__ void negate(float4 *buffer, int64_t count, float idle)
{
    const long long start = clock64();
    const int64_t step = gridDim.x * blockDim.x;
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
        const float4 v = buffer[i];
        buffer[i] = {-v.x, -v.y, -v.z, -v.w};
    }
    const long long now = clock64(), end = now + (long long)(idle * (now - start));
    while (clock64() < end)
        continue;
}

extern "C" kb_status negate_on_gpu(kb_call *call)
{
    const int64_t bytes = call->params[0].integer;
    negate<<<call->device->sm_count, 1024, 0, (cudaStream_t)call->stream>>>(
        (float4 *)call->tensors[0].data, bytes / sizeof(float4), SLOWDOWN(bytes));
    return cudaGetLastError() == cudaSuccess ? KB_OK : kb_fail(call, KB_FAILED, "no launch");
}
"""
# The built-in kernel of `grouped_gemm`, built anew for each commit, and then a share of its time.
GEMM = """#include "grouped_gemm/persistent_tiles.cu"
#include "slowdown.h"

tile_size grouped_gemm_choose_tile(const kb_call *) { return TILE_128_BY_256; }

static __device__ uint64_t start_ns;

static __device__ uint64_t now_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

static __global__ void note_start() { start_ns = now_ns(); }

static __global__ void idle_for(float share)
{
    const uint64_t now = now_ns(), end = now + (uint64_t)(share * (now - start_ns));
    while (now_ns() < end)
        continue;
}

extern "C" kb_status multiply_on_gpu(kb_call *call)
{
    note_start<<<1, 1, 0, (cudaStream_t)call->stream>>>();
    const kb_status status = grouped_gemm_persistent_tiles(call);
    idle_for<<<1, 1, 0, (cudaStream_t)call->stream>>>(SLOWDOWN(call->params[ROWS_OF_B].integer));
    return status;
}
"""
CPU = """#include <kbench.h>
#include "slowdown.h"

static kb_status negate_on_cpu(kb_call *call)
{
    const int64_t bytes = call->params[0].integer, n = bytes / (int64_t)sizeof(float);
    volatile float *buffer = call->tensors[0].data;
    const int64_t more = (int64_t)(n * SLOWDOWN(bytes));
    for (int64_t i = 0; i < n + more; i++)
        buffer[i % n] *= i < n ? -1 : 1;
    return KB_OK;
}

#define IMPL(op, own_name, kind, function)                                       \\
    &(const kb_impl){.size = sizeof(kb_impl), .operator_name = op, .name = own_name, \\
                     .kinds = kind, .deterministic = true, .launch = function}

__attribute__((weak)) kb_status negate_on_gpu(kb_call *call), multiply_on_gpu(kb_call *call);
static const kb_impl *const impls[] = {IMPL("rewrite", "cpu", KB_HOST, negate_on_cpu),
                                       IMPL("rewrite", "gpu", KB_CUDA, negate_on_gpu),
                                       IMPL("grouped_gemm", "gpu", KB_CUDA, multiply_on_gpu), NULL};
static const kb_operator *const operators[] = {NULL};
KB_PLUGIN(operators, impls);
"""


def suite(sample_time_s: float, tensor_cores: bool) -> object:
    gemms = {
        "operator": "grouped_gemm",
        "devices": ["cuda"],
        "impls": ["gpu"],
        "params": {"groups": 1, "n": 8192, "k": GEMM_KS},
        "shapes": [{"rows": [8192]}],
    }
    return {
        "benchmarks": [
            *([gemms] if tensor_cores else []),
            {
                "operator": "rewrite",
                "devices": ["cuda"],
                "impls": ["gpu"],
                "params": {"bytes": GPU_SIZES},
                "sample_time_s": sample_time_s,
            },
            {
                "operator": "gdn_decode",
                "devices": ["cuda"],
                "impls": ["tuned"],
                "params": {"batch": [1, 4, 16, 32, 64], "layout": ["vk", "kv"]},
                "sample_time_s": sample_time_s,
            },
            {
                "operator": "rewrite",
                "devices": ["host"],
                "impls": ["cpu"],
                "params": {"bytes": HOST_SIZES},
                "sample_time_s": 0.002,
                "min_change": "20%",  # a shared CPU only shows that this script works
            },
        ]
    }


def slowed_tags(tensor_cores: bool) -> dict[str, tuple[int, int]]:
    return SLOWED_GEMMS if tensor_cores else SLOWED


def make_project(folder: Path, options: argparse.Namespace) -> None:
    """Each tag has its library, so measuring needs no compiler."""
    kbenchd("new", folder, status=0)
    for starter in [folder / "operator.c", folder / "axpy.h", *folder.glob("suites/*")]:
        starter.unlink()
    repo = Repository(folder)
    (folder / ".gitignore").write_text("*.o\n")
    (folder / "gpu.cu").write_text(GPU)
    (folder / "cpu.c").write_text(CPU)
    make = ["make", "-sB", *(["NVCC="] if options.device == "host" else [])]
    if options.tensor_cores:
        (folder / "gemm.cu").write_text(GEMM)
        make.append(f"NVCCFLAGS=-O3 -std=c++20 -gencode arch=compute_90a,code=sm_90a -I{OPERATORS}")
    slowdown = options.slowdown / 100
    tags = {"base": (0, 0), "same": (0, 0), **slowed_tags(options.tensor_cores)}
    for tag, (on_gpu, on_host) in tags.items():
        (folder / "slowdown.h").write_text(
            f"#define SLOWDOWN(n) ((n) == {on_gpu} || (n) == {on_host} ? {slowdown:f}f : 0)\n"
        )
        subprocess.run(make, cwd=folder, check=True)
        manifest = {"plugins": ["build/kernels.so"]}
        gate = suite(options.sample_time, options.tensor_cores)
        repo.commit(tag, {"kbench.json": manifest, "suites/gate.json": gate})
        repo.git("tag", tag)


@dataclass
class Gate:
    head: str
    run: int
    verdict: str
    seconds: float
    slowed: list[Any]  # the report's items
    others: list[Any]

    @property
    def rounds(self) -> int:
        return int(max(item["attempts"] for item in self.slowed + self.others))

    @property
    def caught(self) -> bool:
        return self.verdict == "fail" and [i["change"] for i in self.slowed] == ["regressed"]


def is_slowed(head: str, case: Any) -> bool:
    size = case["params"].get("k" if head in SLOWED_GEMMS else "bytes")
    return size in (SLOWED | SLOWED_GEMMS).get(head, ())


def run_gate(service: Service, device: str, head: str) -> Gate:
    start = time.monotonic()
    run = service.run("gate", timeout_s=1800, device=device, commit=head, base="base")
    report = service.get("compare", run=run["id"])
    if run["state"] != "done" or report["geomean_cases"] < 20:
        sys.exit(f"the gate did not measure its cases: {report['reasons']} {run.get('message')}")
    gate = Gate(head, run["id"], report["gate"], time.monotonic() - start, [], [])
    for item in report["items"]:
        (gate.slowed if is_slowed(head, item) else gate.others).append(item)
    print(f"{head}: {gate.verdict}, {gate.rounds} rounds, {gate.seconds:.1f} s", flush=True)
    return gate


def describe(gates: list[Gate], items: list[Any]) -> None:
    times_us = [item["base"]["value"] / 1000 for item in items]
    print(
        f"  cases of {min(times_us):.1f} to {max(times_us):.1f} µs,"
        f" {statistics.mean(item['attempts'] for item in items):.2f} attempts each;"
        f" {statistics.mean(gate.rounds for gate in gates):.1f} rounds"
        f" and {statistics.mean(gate.seconds for gate in gates):.1f} s a gate"
    )
    others = [item for gate in gates for item in gate.others]
    changed = sum(item["change"] != "unchanged" for item in others)
    print(f"  {changed} of {len(others)} cases of equal code were not called unchanged")


def reading(result: Any) -> str:
    """The level and its error in ns, as daemon/gate/pooled.c takes them."""
    middle = result["quantiles_ns"][2:-2]
    level = (sum(middle) - (middle[0] + middle[-1]) / 2) / (len(middle) - 1)
    return f"{level:.0f} {(result['ci_high_ns'] - result['ci_low_ns']) / (2 * 1.96):.0f}"


def write_noise(path: Path, runs: list[tuple[str, list[Any]]]) -> None:
    """Only first attempts of equal code, since a case gets later ones for having been noisy."""
    readings: dict[str, list[str]] = {}
    for head, results in runs:
        for result in sorted(results, key=lambda result: result["side"]):
            if result["attempt"] == 1 and not is_slowed(head, result):
                readings.setdefault(str(result["params"]), []).append(reading(result))
    path.write_text("".join(" ".join(case) + "\n" for case in readings.values()))


def measure(service: Service, device: str, options: argparse.Namespace) -> bool:
    count, noise = options.gates, options.noise
    slowed_count = count if options.slowed is None else options.slowed
    heads = itertools.cycle(slowed_tags(options.tensor_cores))
    equal, slowed = [], []
    for i in range(count):
        if len(slowed) * count <= i * slowed_count:
            slowed.append(run_gate(service, device, next(heads)))
        equal.append(run_gate(service, device, "same"))
    if noise:
        write_noise(noise, [(gate.head, service.results(gate.run)) for gate in equal + slowed])

    failed = sum(gate.verdict != "pass" for gate in equal)
    print(f"equal code: {failed} of {count} gates did not pass (allowed: 1 in 100)")
    describe(equal, [item for gate in equal for item in gate.others])

    caught = sum(gate.caught for gate in slowed)
    items = [item for gate in slowed for item in gate.slowed]
    change = statistics.median(item["ratio"] for item in items) - 1
    print(f"one case {change:.2%} slower: {caught} of {len(slowed)} gates caught it (needed: 95%)")
    describe(slowed, items)
    return failed <= count // 100 and caught >= 0.95 * len(slowed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=100, help="of equal code")
    parser.add_argument("--slowed", type=int, help="gates with a slowdown, if fewer than those")
    parser.add_argument("--tensor-cores", action="store_true", help="slow a GEMM; needs Hopper")
    parser.add_argument("--device", help="by default the first GPU")
    parser.add_argument("--slowdown", type=float, default=2, help="percent, for a new project")
    parser.add_argument("--sample-time", type=float, default=BRIEF_S, help="for a new project")
    parser.add_argument("--project", type=Path, help="keep the project here, or use the one here")
    parser.add_argument("--noise", type=Path, help="write the input of bench_gate_simulated here")
    options = parser.parse_args()
    if not options.device and not options.project and not has_gpu():
        print("skipped: no GPU; try --device host --slowdown 50 --gates 5")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.project or Path(scratch) / "lib").resolve()
        if not folder.exists():
            make_project(folder, options)
        if options.gates == 0:
            return 0
        config = {"projects": [{"name": "lib", "repository": str(folder)}]}
        with Service(Path(scratch) / "service", config=config) as service:
            gpus = [dev["id"] for dev in service.items("devices") if dev["kind"] == "cuda"]
            held = measure(service, options.device or gpus[0], options)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
