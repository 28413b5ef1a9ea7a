/* files.h: paths and files, without the functions that hooks.c replaces. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    const char *data; /* NULL for a file that is empty or cannot be read */
    size_t size;
} file_bytes;

int file_open(const char *path, int flags);
FILE *file_stream(const char *path, int flags); /* for O_RDONLY, or else for writing */
bool file_is_regular(int fd, struct statx *status);
file_bytes file_map(int fd);
void file_unmap(file_bytes bytes);

/* One write, so that the lines of parallel processes stay whole. Gives up past `max_bytes`. */
void file_append_line(const char *path, const char *line, size_t max_bytes);

/* What follows `folder` in `path`, from its slash on; NULL if `path` is not in that folder. */
const char *path_below(const char *path, const char *folder);

/* The same for the first folder, in a variable's list of them, that holds the real path `path`. */
const char *path_below_variable(const char *path, const char *variable);

bool path_is_c_source(const char *path); /* also C++ and CUDA, but not a header */
