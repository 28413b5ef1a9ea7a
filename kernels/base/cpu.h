/* cpu.h: what the host device is. */
#pragma once

#include <stddef.h>

/* The CPU's product name, or its architecture where the kernel gives none, as on Arm. */
void cpu_model_name(char *name, size_t capacity);
