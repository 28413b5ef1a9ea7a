#include "exec/disassembly.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/machine.h"
#include "base/text.h"
#include "util/thread.h"

enum { MAX_EXTRA_THREADS = 15 };

typedef struct disassembly_kernel {
    char *hash, *arch, *base64;
    cJSON **results;
    size_t result_count, result_capacity;
    char *sass; /* or NULL, with the cause in `failure` */
    kb_error failure;
} disassembly_kernel;

void disassembly_add(disassembly *pending, cJSON *result, const char *hash, const char *arch,
                     const char *base64)
{
    size_t at = 0;
    while (at < pending->count && !text_equal(pending->kernels[at].hash, hash))
        at++;
    if (at == pending->count) {
        pending->kernels =
            alloc_grow(pending->kernels, at, &pending->capacity, sizeof *pending->kernels);
        pending->kernels[pending->count++] = (disassembly_kernel){
            .hash = text_dup(hash), .arch = text_dup(arch), .base64 = text_dup(base64)};
    }
    disassembly_kernel *kernel = &pending->kernels[at];
    kernel->results = (cJSON **)alloc_grow((void *)kernel->results, kernel->result_count,
                                           &kernel->result_capacity, sizeof *kernel->results);
    kernel->results[kernel->result_count++] = result;
}

typedef struct {
    disassembly *pending;
    atomic_size_t next;
    const runner_code *code;
    child_watch watch; /* without a log, since only the caller's thread may write to that */
} shared_work;

static void *disassemble_kernels(void *context)
{
    shared_work *work = context;
    for (size_t at; (at = work->next++) < work->pending->count;) {
        disassembly_kernel *kernel = &work->pending->kernels[at];
        kernel->sass = sass_disassemble(kernel->arch, kernel->base64, work->code, &work->watch,
                                        &kernel->failure);
    }
    return NULL;
}

static void disassemble_in_parallel(shared_work *work)
{
    pthread_t threads[MAX_EXTRA_THREADS];
    const size_t cpus = (size_t)machine_cpu_count();
    size_t count = 0;
    while (count < MAX_EXTRA_THREADS && count + 1 < cpus && count + 1 < work->pending->count &&
           thread_start(&threads[count], disassemble_kernels, work, &(kb_error){0}))
        count++;
    disassemble_kernels(work);
    while (count > 0)
        pthread_join(threads[--count], NULL);
}

static void add_to_results(const disassembly_kernel *kernel)
{
    for (size_t i = 0; i < kernel->result_count; i++) {
        cJSON *entry =
            json_object_at(json_object_at(kernel->results[i], "machine_code"), kernel->hash);
        json_set(entry, "instructions", sass_count_instructions(kernel->sass));
        json_set_string(entry, "sass", kernel->sass);
    }
}

void disassembly_finish(disassembly *pending, const runner_code *code, const child_watch *watch)
{
    disassemble_in_parallel(&(shared_work){
        .pending = pending, .code = code, .watch = {.interrupt_fd = watch->interrupt_fd}});
    size_t failures = 0;
    for (size_t i = 0; i < pending->count; i++) {
        disassembly_kernel *kernel = &pending->kernels[i];
        if (kernel->sass)
            add_to_results(kernel);
        else if (failures++ == 0)
            child_watch_note(watch, "no SASS: %s", kernel->failure.message);
        free(kernel->sass);
        free((void *)kernel->results);
        free(kernel->base64);
        free(kernel->arch);
        free(kernel->hash);
    }
    free(pending->kernels);
    *pending = (disassembly){0};
}
