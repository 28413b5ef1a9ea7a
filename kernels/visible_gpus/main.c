/* Prints the UUID of each GPU that CUDA shows, in CUDA's order, without "GPU-" or "MIG-". It is a
 * program of its own because kbenchd never loads CUDA. It makes no context on any GPU. */
#include <dlfcn.h>
#include <stdio.h>

enum { CUDA_OK = 0, CUDA_NO_DEVICE = 100, UUID_BYTES = 16 };

int main(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*init)(unsigned) = dlsym(driver, "cuInit");
    int (*get_count)(int *) = dlsym(driver, "cuDeviceGetCount");
    int (*get_device)(int *, int) = dlsym(driver, "cuDeviceGet");
    /* The first version gives a MIG slice the UUID of its whole GPU. */
    int (*get_uuid)(unsigned char *, int) = dlsym(driver, "cuDeviceGetUuid_v2");
    int count = 0, status = init && get_count && get_device && get_uuid ? init(0) : -1;
    if (status == CUDA_OK)
        status = get_count(&count);
    for (int index = 0; status == CUDA_OK && index < count; index++) {
        int device = 0;
        unsigned char uuid[UUID_BYTES];
        if ((status = get_device(&device, index)) || (status = get_uuid(uuid, device)))
            break;
        for (int i = 0; i < UUID_BYTES; i++)
            printf(i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
        printf("\n");
    }
    if (status == CUDA_OK || status == CUDA_NO_DEVICE)
        return 0;
    fprintf(stderr, "the CUDA driver gave error %d\n", status);
    return 1;
}
