/* host.h: what Linux says about this machine's CPU and memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

void host_model(char *model, size_t capacity);
int64_t host_total_bytes(void);
int64_t host_free_bytes(void); /* -1 where unknown */
