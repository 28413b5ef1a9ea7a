#include "cache_guard/writers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cache_guard/files.h"

/* A command that reads more, as a large build does, has unknown inputs. */
enum { MAX_READS_BYTES = 256 << 10 };
enum { MAX_HASHED_BYTES = 64 << 20, LINE_BYTES = PATH_MAX + 64, HASH_DIGITS = 16 };
enum { BLOCK_BYTES = 4096, REMEMBERED_HASHES = 4096 };

void writer_note_read(const writer *self, const char *path_in_checkout)
{
    file_append_line(self->reads, path_in_checkout, MAX_READS_BYTES);
}

void writer_note_load(const writer *self)
{
    writer_note_read(self, "");
}

static void print_record_path(char path[LINE_BYTES], const writer *self, const struct statx *file)
{
    snprintf(path, LINE_BYTES, "%s/%x-%x-%llx", self->records, file->stx_dev_major,
             file->stx_dev_minor, (unsigned long long)file->stx_ino);
}

/* The birth time tells a file from an earlier one with the same inode. Where the file system has
 * none, a disowned file has the time of its last change. Gives the length. */
static size_t print_first_line(char line[LINE_BYTES], const struct statx *file,
                               const char *checkout)
{
    const struct statx_timestamp birth = file->stx_mask & STATX_BTIME ? file->stx_btime
                                         : *checkout                  ? (struct statx_timestamp){0}
                                                                      : file->stx_mtime;
    return (size_t)snprintf(line, LINE_BYTES, "%lld.%09u %s\n", (long long)birth.tv_sec,
                            birth.tv_nsec, checkout);
}

static int start_record(const writer *self, const struct statx *file, const char *checkout)
{
    char text[LINE_BYTES];
    print_record_path(text, self, file);
    const int record = file_open(text, O_WRONLY | O_CREAT | O_TRUNC);
    (void)!write(record, text, print_first_line(text, file, checkout));
    return record;
}

/* Not mapped, since a parallel build may truncate the file. Of a larger one, only the size counts.
 */
static uint64_t hash_file(const char *path, off_t size)
{
    uint64_t hash = (uint64_t)size;
    const int fd = size <= MAX_HASHED_BYTES ? file_open(path, O_RDONLY) : -1;
    if (fd < 0)
        return hash;
    char block[BLOCK_BYTES];
    for (ssize_t count; (count = read(fd, block, sizeof block)) > 0;)
        hash = hash_bytes(hash, block, (size_t)count);
    close(fd);
    return hash;
}

/* A process may create thousands of files, so it remembers hashes. It needs no lock for that: an
 * entry that two threads have mixed up matches no key. */
static uint64_t hash_input(const char *path)
{
    static struct {
        _Atomic uint64_t hash, hash_xor_key;
    } known[REMEMBERED_HASHES];
    struct statx file;
    if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, &file) != 0 || !S_ISREG(file.stx_mode))
        return 0;
    const uint64_t key = file_version(&file), slot = key % REMEMBERED_HASHES;
    uint64_t hash = known[slot].hash;
    if ((hash ^ known[slot].hash_xor_key) != key) {
        hash = hash_file(path, (off_t)file.stx_size);
        known[slot].hash = hash;
        known[slot].hash_xor_key = hash ^ key;
    }
    return hash;
}

/* Gives the length. */
static size_t print_input(char line[LINE_BYTES], const writer *self, const char *name, int length)
{
    snprintf(line, LINE_BYTES, "%s%.*s", self->checkout, length, name);
    snprintf(line, LINE_BYTES, "%016" PRIx64 "%.*s\n", hash_input(line), length, name);
    return strlen(line);
}

static void write_inputs(const writer *self, file_bytes reads, int record)
{
    bool for_earlier_binary = false;
    for (size_t end = reads.size; end > 0;) { /* from the last line back */
        const char *before = memrchr(reads.data, '\n', end - 1),
                   *start = before ? before + 1 : reads.data;
        char line[LINE_BYTES];
        const int length = (int)(reads.data + end - 1 - start);
        snprintf(line, sizeof line, "%.*s", length, start);
        for_earlier_binary |= length == 0;
        if (length > 0 && !(for_earlier_binary && path_is_c_source(line)))
            (void)!write(record, line, print_input(line, self, start, length));
        end = (size_t)(start - reads.data);
    }
}

void writer_note_created(const writer *self, const struct statx *file)
{
    const int record = start_record(self, file, self->checkout);
    if (record < 0)
        return;
    const int fd = file_open(self->reads, O_RDONLY);
    const file_bytes reads = file_map(fd);
    if (reads.size <= MAX_READS_BYTES)
        write_inputs(self, reads, record);
    file_unmap(reads);
    if (fd >= 0)
        close(fd);
    close(record);
}

static provenance compare_inputs(const writer *self, FILE *record)
{
    char theirs[LINE_BYTES], ours[LINE_BYTES];
    bool has_inputs = false, differs = false;
    while (fgets(theirs, sizeof theirs, record)) {
        theirs[strcspn(theirs, "\n")] = '\0';
        const char *name = strchrnul(theirs, '/');
        print_input(ours, self, name, (int)strlen(name));
        const bool is_same = strncmp(theirs, ours, HASH_DIGITS) == 0;
        if (!is_same && path_is_source(name))
            return WRITTEN_FROM_OTHER_SOURCES;
        differs |= !is_same;
        has_inputs = true;
    }
    return has_inputs && !differs ? WRITTEN_FROM_SAME_INPUTS : WRITTEN_FROM_SAME_SOURCES;
}

static provenance read_record(const writer *self, const struct statx *file, FILE *record)
{
    char line[LINE_BYTES], wanted[LINE_BYTES];
    if (!fgets(line, sizeof line, record))
        return WRITTEN_FROM_OTHER_SOURCES; /* just now */
    print_first_line(wanted, file, "");
    if (strcmp(line, wanted) == 0)
        return WRITTEN_AND_DISOWNED;
    print_first_line(wanted, file, self->checkout);
    if (strcmp(line, wanted) == 0)
        return WRITTEN_BY_THIS_COMMIT;
    const bool is_same_file = strncmp(line, wanted, strcspn(wanted, " ") + 1) == 0;
    return is_same_file ? compare_inputs(self, record) : WRITTEN_BY_NO_COMMIT;
}

provenance writer_look_up(const writer *self, const struct statx *file)
{
    char path[LINE_BYTES];
    print_record_path(path, self, file);
    FILE *record = file_stream(path);
    if (!record)
        return WRITTEN_BY_NO_COMMIT;
    const provenance found = read_record(self, file, record);
    futimens(fileno(record), NULL); /* build-home removes the records that nobody reads. */
    fclose(record);
    return found;
}

void writer_disown(const writer *self, const struct statx *file)
{
    const int record = start_record(self, file, "");
    if (record >= 0)
        close(record);
}
