/* files.h: paths and files, without the functions that hooks.c replaces. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    const char *data; /* NULL for a file that is empty or cannot be read */
    size_t size;
} file_bytes;

int file_open(const char *path, int flags);
int file_open_at(int folder, const char *path, int flags);
FILE *file_stream(const char *path); /* for reading */
bool file_real_path(int fd, char path[PATH_MAX]);
bool file_is_regular(int fd, struct statx *status);
uint64_t file_version(const struct statx *status); /* changes when the file does */
file_bytes file_map(int fd);
void file_unmap(file_bytes bytes);

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

/* One write, so that the lines of parallel processes stay whole. Gives up past `max_bytes`. */
void file_append_line(const char *path, const char *line, size_t max_bytes);

/* What follows `folder` in `path`, from its slash on; NULL if `path` is not in that folder. */
const char *path_below(const char *path, const char *folder);

/* The same for the first folder, in a variable's list of them, that holds the real path `path`. */
const char *path_below_variable(const char *path, const char *variable);

bool path_is_c_source(const char *path); /* also C++ and CUDA, but not a header */
bool path_is_source(const char *path);   /* those, their headers, and Python */
