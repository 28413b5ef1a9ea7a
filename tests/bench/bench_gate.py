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

# Each slowed gate tries all of these, to spare starts of the runner. 25 to 70 µs on an H200.
SLOWED = [n << 20 for n in (8, 10, 12, 16, 24)]
OTHERS = [n << 16 for n in (1, 4, 16, 32, 64)]
HOST_SIZES = [100 * n for n in range(50, 70)]
SUITE = {
    "benchmarks": [
        {"operator": "axpy", "devices": ["cuda"], "params": {"n": OTHERS + SLOWED}},
        {
            "operator": "gdn_decode",
            "devices": ["cuda"],
            "impls": ["tuned"],
            "params": {"batch": [1, 4, 16, 32, 64], "layout": ["vk", "kv"]},
        },
        {
            "operator": "axpy",
            "devices": ["host"],
            "params": {"n": HOST_SIZES},
            "sample_time_s": 0.002,
            "min_change": "20%",  # a shared CPU only shows that this script works
        },
    ]
}

# Bound by memory. Every block is resident from the start, and idles for a share of its own time.
GPU = """#include "axpy.h"
#include "slowdown.h"

static __global__ void axpy(int64_t n, float a, const float *x, const float *y, float *out,
                            float idle)
{
    const long long start = clock64();
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        out[i] = a * x[i] + y[i];
    const long long now = clock64(), end = now + (long long)(idle * (now - start));
    while (clock64() < end)
        continue;
}

kb_status axpy_on_gpu(kb_call *call)
{
    const int64_t n = call->params[PARAM_N].integer;
    int sms = 0;
    cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
    axpy<<<sms, 1024, 0, (cudaStream_t)call->stream>>>(
        n, (float)call->params[PARAM_A].real, (const float *)call->tensors[TENSOR_X].data,
        (const float *)call->tensors[TENSOR_Y].data, (float *)call->tensors[TENSOR_OUT].data,
        n >= FIRST_SLOWED ? SLOWDOWN : 0);
    return cudaGetLastError() == cudaSuccess ? KB_OK : kb_fail(call, KB_FAILED, "no launch");
}
"""
CPU = """#include "axpy.h"
#include "slowdown.h"

kb_status axpy_on_cpu(kb_call *call)
{
    const int64_t n = call->params[PARAM_N].integer;
    const float a = (float)call->params[PARAM_A].real;
    const float *x = call->tensors[TENSOR_X].data, *y = call->tensors[TENSOR_Y].data;
    volatile float *out = call->tensors[TENSOR_OUT].data;
    const int64_t again = n >= FIRST_SLOWED_ON_HOST ? (int64_t)(n * SLOWDOWN) : 0;
    for (int64_t i = 0; i < n + again; i++)
        out[i % n] = a * x[i % n] + y[i % n];
    return KB_OK;
}
"""


def make_project(folder: Path, slowdown: float, gpu: bool) -> None:
    """With the tags base, same and slow. Each has its library, so measuring needs no compiler."""
    kbenchd("new", folder, status=0)
    repo = Repository(folder)
    (folder / ".gitignore").write_text("*.o\n")
    (folder / "gpu.cu").write_text(GPU)
    (folder / "cpu.c").write_text(CPU)
    for tag, share in ("base", 0), ("same", 0), ("slow", slowdown):
        (folder / "slowdown.h").write_text(
            f"#define SLOWDOWN {share:f}f\n#define FIRST_SLOWED {SLOWED[0]}\n"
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


def measure(service: Service, device: str, count: int) -> bool:
    sizes = HOST_SIZES[-len(SLOWED) :] if device == "host" else SLOWED
    failed = sum(report["gate"] != "pass" for report in gates(service, device, "same", count))
    print(f"equal code: {failed} of {count} gates did not pass (target: at most 1 in 100)")
    reports = gates(service, device, "slow", -(-count // len(sizes)))
    slowed = [i for r in reports for i in r["items"] if i["params"].get("n") in sizes]
    caught = sum(item["change"] == "regressed" for item in slowed)
    ratio = statistics.median(item["ratio"] for item in slowed)
    print(
        f"slowed by a median {ratio - 1:.2%}: {caught} of {len(slowed)} cases caught (target: 95%)"
    )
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
