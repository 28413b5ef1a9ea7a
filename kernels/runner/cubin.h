/* cubin.h: one kernel's machine code within a cubin. Pure, so it builds and is tested without CUDA.
 * Any bytes are safe to pass: what is not a cubin has no kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const void *data;
    size_t size;
} byte_span;

typedef struct {
    char text[17];
} code_hash;

/* The instructions of the kernel with this mangled name, within `cubin`; empty if it has none. */
byte_span cubin_kernel_code(byte_span cubin, const char *name);

/* The local memory that each thread of it needs, for spills and arrays; 0 if that is not known. */
int32_t cubin_kernel_stack_bytes(byte_span cubin, const char *name);

/* Covers the kernel's instructions, its literals, the initial values of its variables and the
 * functions that it calls. It does not depend on names, line numbers, or where the module's other
 * kernels pushed its variables. The text is empty if there is no such kernel. */
code_hash cubin_kernel_hash(byte_span cubin, const char *name);
