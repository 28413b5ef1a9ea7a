/* machine.h: this machine as the host device, as the kernel and a container's limit report it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void machine_cpu_model(char *model, size_t capacity);
int machine_cpu_count(void); /* that this process may use */
int64_t machine_total_bytes(void);
int64_t machine_free_bytes(void);
int64_t machine_own_bytes(void); /* what this process has allocated and touched */
