#include "cache_guard/writers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cache_guard/files.h"

/* A command that reads more, as a large build does, has unknown inputs. */
enum { MAX_READS_BYTES = 256 << 10 };
enum { MAX_HASHED_BYTES = 64 << 20, LINE_BYTES = PATH_MAX + 64, HASH_DIGITS = 16 };

void writer_note_read(const writer *self, const char *path_in_checkout)
{
    file_append_line(self->reads, path_in_checkout, MAX_READS_BYTES);
}

void writer_note_load(const writer *self)
{
    writer_note_read(self, "");
}

static FILE *open_record(const writer *self, const struct statx *file, int flags)
{
    char path[LINE_BYTES];
    snprintf(path, sizeof path, "%s/%x-%x-%llx", self->records, file->stx_dev_major,
             file->stx_dev_minor, (unsigned long long)file->stx_ino);
    return file_stream(path, flags);
}

/* It tells a file from an earlier one with the same inode. Gives the length. */
static size_t print_birth(char line[LINE_BYTES], const struct statx *file)
{
    const struct statx_timestamp birth =
        file->stx_mask & STATX_BTIME ? file->stx_btime : (struct statx_timestamp){0};
    return (size_t)snprintf(line, LINE_BYTES, "%lld.%09u ", (long long)birth.tv_sec, birth.tv_nsec);
}

static FILE *start_record(const writer *self, const struct statx *file, const char *checkout)
{
    FILE *record = open_record(self, file, O_WRONLY | O_CREAT | O_TRUNC);
    char birth[LINE_BYTES];
    print_birth(birth, file);
    if (record)
        fprintf(record, "%s%s\n", birth, checkout);
    return record;
}

/* FNV-1a. A larger file is data, and only its size counts. */
static uint64_t hash_input(const writer *self, const char *name, int length)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%.*s", self->checkout, length, name);
    const int fd = file_open(path, O_RDONLY);
    const file_bytes bytes = file_map(fd);
    uint64_t hash = UINT64_C(0xcbf29ce484222325) ^ bytes.size;
    for (size_t i = 0; bytes.size <= MAX_HASHED_BYTES && i < bytes.size; i++)
        hash = (hash ^ (unsigned char)bytes.data[i]) * UINT64_C(0x100000001b3);
    file_unmap(bytes);
    if (fd >= 0)
        close(fd);
    return hash;
}

static void print_inputs(const writer *self, file_bytes reads, FILE *record)
{
    bool for_earlier_binary = false;
    for (size_t end = reads.size; end > 0;) { /* from the last line back */
        const char *before = memrchr(reads.data, '\n', end - 1),
                   *start = before ? before + 1 : reads.data;
        char name[PATH_MAX];
        const int length = (int)(reads.data + end - 1 - start);
        snprintf(name, sizeof name, "%.*s", length, start);
        for_earlier_binary |= length == 0;
        if (length > 0 && !(for_earlier_binary && path_is_c_source(name)))
            fprintf(record, "%016" PRIx64 "%s\n", hash_input(self, name, length), name);
        end = (size_t)(start - reads.data);
    }
}

void writer_note_created(const writer *self, const struct statx *file)
{
    FILE *record = start_record(self, file, self->checkout);
    if (!record)
        return;
    const int fd = file_open(self->reads, O_RDONLY);
    const file_bytes reads = file_map(fd);
    if (reads.size <= MAX_READS_BYTES)
        print_inputs(self, reads, record);
    file_unmap(reads);
    if (fd >= 0)
        close(fd);
    fclose(record);
}

static bool read_line(FILE *record, char line[LINE_BYTES])
{
    const bool has_line = fgets(line, LINE_BYTES, record) != NULL;
    line[has_line ? strcspn(line, "\n") : 0] = '\0';
    return has_line;
}

static bool has_same_inputs(const writer *self, FILE *record)
{
    char line[LINE_BYTES], hash[HASH_DIGITS + 1];
    bool has_inputs = false;
    while (read_line(record, line)) {
        const char *name = strchrnul(line, '/');
        snprintf(hash, sizeof hash, "%016" PRIx64, hash_input(self, name, (int)strlen(name)));
        if (strncmp(line, hash, HASH_DIGITS) != 0)
            return false;
        has_inputs = true;
    }
    return has_inputs;
}

provenance writer_look_up(const writer *self, const struct statx *file)
{
    FILE *record = open_record(self, file, O_RDONLY);
    if (!record)
        return WRITTEN_BY_NO_COMMIT;
    char birth[LINE_BYTES], line[LINE_BYTES];
    const size_t length = print_birth(birth, file);
    const provenance found = !read_line(record, line) ? WRITTEN_FROM_OTHER_INPUTS /* just now */
                             : strncmp(line, birth, length) != 0          ? WRITTEN_BY_NO_COMMIT
                             : strcmp(line + length, self->checkout) == 0 ? WRITTEN_BY_THIS_COMMIT
                             : has_same_inputs(self, record)              ? WRITTEN_FROM_SAME_INPUTS
                                                             : WRITTEN_FROM_OTHER_INPUTS;
    futimens(fileno(record), NULL); /* build-home removes the records that nobody reads. */
    fclose(record);
    return found;
}

void writer_disown(const writer *self, const struct statx *file)
{
    FILE *record = start_record(self, file, "");
    if (record)
        fclose(record);
}
