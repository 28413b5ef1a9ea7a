"""A C plug-in that compiles a cubin at run time, and lets the driver read it from a cache."""

import json

from support import kbenchd
from support.command import write_json
from support.repository import Repository

KERNEL = """
extern "C" __global__ void wait(long long *waited, long long ns)
{
    for (const long long start = clock64(); clock64() - start < 20000;)
        continue;
    *waited = ns;
}
"""
PLUGIN = r"""
#include <cuda.h>
#include <kbench.h>
#include <stdlib.h>

static CUfunction kernel;

static kb_status prepare(kb_call *call)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/k.cubin", getenv(CACHE));
    setenv("CUBIN", path, 1);
    CUmodule module;
    if (system("[ -e $CUBIN ] || nvcc -arch=native -cubin -o $CUBIN k.cu") != 0 ||
        cuModuleLoad(&module, path) || cuModuleGetFunction(&kernel, module, "wait"))
        return kb_fail(call, KB_FAILED, "cannot load %s", path);
    return KB_OK;
}

static kb_status launch(kb_call *call)
{
    void *arguments[] = {(void *)&call->tensors[0].data, (void *)&call->params[0].integer};
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, call->stream, arguments, 0) ? KB_FAILED
                                                                                   : KB_OK;
}

static const kb_impl jit = {.size = sizeof jit, .operator_name = "spin", .name = "jit",
                            .kinds = KB_CUDA, .prepare = prepare, .launch = launch};
static const kb_impl *const impls[] = {&jit, NULL};
KB_PLUGIN(NULL, impls);
"""
BUILD = "nvcc -shared -cudart none -Xcompiler -fPIC -I$KBENCH_INCLUDE -o p.so p.c -lcuda"


def gate_slowdown(folder, cache_variable, status):
    repo = Repository(folder / "lib")
    files = {"k.cu": KERNEL, "p.c": PLUGIN.replace("CACHE", f'"{cache_variable}"')}
    files["kbench.json"] = {"build": BUILD, "plugins": ["p.so"]}
    files["suites/s.json"] = {"benchmarks": [{"operator": "spin", "impls": ["jit"]}]}
    repo.commit("Start", files)
    write_json(repo.folder / "k.cu", KERNEL.replace("20000", "40000"))
    env = {"XDG_CACHE_HOME": folder / "cache", "KBENCH_FIXED": folder}
    done = kbenchd("gate", "--local", "--format", "json", cwd=repo.folder, env=env, status=status)
    return json.loads(done.stdout)


def test_a_cubin_at_a_fixed_path_is_named_and_does_not_pass(tmp_path):
    report = gate_slowdown(tmp_path, "KBENCH_FIXED", status=3)
    assert f"{tmp_path}/k.cubin was loaded from a cache that commits share" in str(report)


def test_a_cubin_in_the_temporary_folder_shows_its_slowdown(tmp_path):
    [item] = gate_slowdown(tmp_path, "TMPDIR", status=1)["items"]
    assert 1.7 < item["ratio"] < 2.1
