"""Real gates of a real git project: how often equal code fails, and a small slowdown is caught."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from support import Service, has_gpu, kbenchd
from support.repository import Repository

# Each slowed gate tries all of these, to spare starts of the runner.
SLOWED = [mib << 20 for mib in (40, 42, 44, 46, 48, 50, 52, 56, 60, 64)]
BRIEF_S = 0.02  # a twelfth of the default, which is quicker and only adds noise
HOST_SIZES = [400 * n for n in range(50, 70)]
SUITE = {
    "benchmarks": [
        {
            "operator": "rewrite",
            "devices": ["cuda"],
            "impls": ["gpu"],
            "params": {"bytes": SLOWED},
            "sample_time_s": BRIEF_S,
        },
        {
            "operator": "gdn_decode",
            "devices": ["cuda"],
            "impls": ["tuned"],
            "params": {"batch": [1, 4, 16, 32, 64], "layout": ["vk", "kv"]},
            "sample_time_s": BRIEF_S,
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
    negate<<<call->device->sm_count, 1024, 0, (cudaStream_t)call->stream>>>(
        (float4 *)call->tensors[0].data, call->params[0].integer / sizeof(float4), SLOWDOWN);
    return cudaGetLastError() == cudaSuccess ? KB_OK : kb_fail(call, KB_FAILED, "no launch");
}
"""
CPU = """#include <kbench.h>
#include "slowdown.h"

static kb_status negate_on_cpu(kb_call *call)
{
    const int64_t bytes = call->params[0].integer, n = bytes / (int64_t)sizeof(float);
    volatile float *buffer = call->tensors[0].data;
    const int64_t more = bytes >= FIRST_SLOWED_ON_HOST ? (int64_t)(n * SLOWDOWN) : 0;
    for (int64_t i = 0; i < n + more; i++)
        buffer[i % n] *= i < n ? -1 : 1;
    return KB_OK;
}

#define IMPL(own_name, kind, function)                                                  \\
    &(const kb_impl){.size = sizeof(kb_impl), .operator_name = "rewrite", .name = own_name, \\
                     .kinds = kind, .deterministic = true, .launch = function}

#ifdef WITH_CUDA
kb_status negate_on_gpu(kb_call *call);
#else
#define negate_on_gpu NULL
#endif
static const kb_impl *const impls[] = {IMPL("cpu", KB_HOST, negate_on_cpu),
                                       IMPL("gpu", KB_CUDA, negate_on_gpu), NULL};
static const kb_operator *const operators[] = {NULL};
KB_PLUGIN(operators, impls);
"""


def make_project(folder: Path, slowdown: float, gpu: bool) -> None:
    """With the tags base, same and slow. Each has its library, so measuring needs no compiler."""
    kbenchd("new", folder, status=0)
    for starter in [folder / "operator.c", folder / "axpy.h", *folder.glob("suites/*")]:
        starter.unlink()
    repo = Repository(folder)
    (folder / ".gitignore").write_text("*.o\n")
    (folder / "gpu.cu").write_text(GPU)
    (folder / "cpu.c").write_text(CPU)
    for tag, share in ("base", 0), ("same", 0), ("slow", slowdown):
        (folder / "slowdown.h").write_text(
            f"#define SLOWDOWN {share:f}f\n"
            f"#define FIRST_SLOWED_ON_HOST {HOST_SIZES[-len(SLOWED)]}\n"
        )
        subprocess.run(["make", "-sB", *([] if gpu else ["NVCC="])], cwd=folder, check=True)
        repo.commit(
            tag, {"kbench.json": {"plugins": ["build/kernels.so"]}, "suites/gate.json": SUITE}
        )
        repo.git("tag", tag)


def gates(service: Service, device: str, head: str, count: int) -> list[Any]:
    reports = []
    for i in range(count):
        start = time.monotonic()
        run = service.run("gate", timeout_s=1800, device=device, commit=head, base="base")
        report = service.get("compare", run=run["id"])
        if run["state"] != "done" or report["geomean_cases"] < 20:
            sys.exit(
                f"the gate did not measure its cases: {report['reasons']} {run.get('message')}"
            )
        most = max(item["attempts"] for item in report["items"])
        print(
            f"{head} {i + 1}: {report['gate']}, {most} rounds, {time.monotonic() - start:.1f} s",
            flush=True,
        )
        reports.append(report)
    return reports


def describe(items: list[Any]) -> str:
    times_us = [item["base"]["value"] / 1000 for item in items]
    attempts = statistics.mean(item["attempts"] for item in items)
    return f"  cases of {min(times_us):.1f} to {max(times_us):.1f} µs, {attempts:.2f} attempts each"


def measure(service: Service, device: str, count: int) -> bool:
    sizes = HOST_SIZES[-len(SLOWED) :] if device == "host" else SLOWED
    equal = gates(service, device, "same", count)
    failed = sum(report["gate"] != "pass" for report in equal)
    print(f"equal code: {failed} of {count} gates did not pass (target: at most 1 in 100)")
    print(describe([item for report in equal for item in report["items"]]))
    reports = gates(service, device, "slow", -(-count // len(sizes)))
    slowed = [i for r in reports for i in r["items"] if i["params"].get("bytes") in sizes]
    caught = sum(item["change"] == "regressed" for item in slowed)
    ratio = statistics.median(item["ratio"] for item in slowed)
    print(
        f"slowed by a median {ratio - 1:.2%}: {caught} of {len(slowed)} cases caught (target: 95%)"
    )
    print(describe(slowed))
    return failed <= count // 100 and caught >= 0.95 * len(slowed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gates", type=int, default=100, help="of equal code; and slowed cases")
    parser.add_argument("--device", help="by default the first GPU")
    parser.add_argument("--slowdown", type=float, default=2, help="percent, for a new project")
    parser.add_argument("--project", type=Path, help="keep the project here, or use the one here")
    options = parser.parse_args()
    if not options.device and not options.project and not has_gpu():
        print("skipped: no GPU; try --device host --slowdown 50 --gates 5")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.project or Path(scratch) / "lib").resolve()
        if not folder.exists():
            make_project(folder, options.slowdown / 100, gpu=options.device != "host")
        if options.gates == 0:
            return 0
        config = {"projects": [{"name": "lib", "repository": str(folder)}]}
        with Service(Path(scratch) / "service", config=config) as service:
            gpus = [dev["id"] for dev in service.items("devices") if dev["kind"] == "cuda"]
            return 0 if measure(service, options.device or gpus[0], options.gates) else 1


if __name__ == "__main__":
    sys.exit(main())
