/* build_info.h: the sources that this binary was built from. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *commit;     /* the full hash, with "-dirty" after it; outside git, "v0.1.0" */
    const char *branch;     /* NULL where unknown */
    int64_t commit_time_ms; /* 0 where unknown */
    bool dirty;             /* tracked files differed from the commit */
} build_info;

extern const build_info this_build;
