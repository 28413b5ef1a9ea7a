/* writers.h: which commit created a file outside its own folders, and from what.
 *
 * Each such file has a record, which is named by its inode and so follows it through rename(). The
 * first line has the file's birth time and the commit's checkout. Each other line has the hash and
 * the path of an input: a file of that checkout which the command had read by then. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    char checkout[PATH_MAX]; /* a real path */
    char records[PATH_MAX], reads[PATH_MAX];
} writer;

typedef enum {
    WRITTEN_BY_NO_COMMIT,
    WRITTEN_BY_THIS_COMMIT,
    WRITTEN_FROM_SAME_INPUTS,  /* by another commit, and this one has each input unchanged */
    WRITTEN_FROM_SAME_SOURCES, /* by another commit, and no known input that differs is source code
                                */
    WRITTEN_FROM_OTHER_SOURCES,
    WRITTEN_AND_DISOWNED,
} provenance;

void writer_note_read(const writer *self, const char *path_in_checkout);

/* The command has loaded one binary, so the C sources that it has read so far were for that one.
 * Headers and all other files stay inputs of the next. */
void writer_note_load(const writer *self);

/* It allocates nothing, since a signal handler may create a file. */
void writer_note_created(const writer *self, const struct statx *file);
provenance writer_look_up(const writer *self, const struct statx *file);

/* From now on the file is WRITTEN_AND_DISOWNED for every commit, even its writer. */
void writer_disown(const writer *self, const struct statx *file);
