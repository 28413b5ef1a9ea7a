/* A stand-in for libcuda.so.1 that only lists GPUs. KBENCH_FAKE_CUDA_ORDER has a digit for each, in
 * CUDA's order: every byte of that GPU's UUID. CUDA_VISIBLE_DEVICES has single digits and commas.
 */
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int cuInit(unsigned flags)
{
    (void)flags;
    return getenv("KBENCH_FAKE_CUDA_ORDER") ? 0 : 999;
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

int cuDeviceGetCount(int *count)
{
    *count = (int)(strlen(setting("CUDA_VISIBLE_DEVICES")) + 1) / 2;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = setting("CUDA_VISIBLE_DEVICES")[2 * (size_t)ordinal] - '0';
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device)
{
    memset(uuid, 0x11 * (setting("KBENCH_FAKE_CUDA_ORDER")[device] - '0'), 16);
    return 0;
}
