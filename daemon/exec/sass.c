#include "exec/sass.h"

#include <errno.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "util/strv.h"

enum { TIMEOUT_S = 30 };

/* A file in memory with the decoded bytes, or -1. */
static int decode_to_file(const char *base64)
{
    size_t size = 0;
    uint8_t *bytes = alloc_zeroed(BASE64_DECODE_LENGTH(strlen(base64)) + 1, 1);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    errno = EINVAL;
    int file = base64_decode_update(&decoder, &size, bytes, strlen(base64), base64)
                   ? memfd_create("code", MFD_CLOEXEC)
                   : -1;
    if (file >= 0 && write(file, bytes, size) != (ssize_t)size) {
        close(file);
        file = -1;
    }
    free(bytes);
    return file;
}

/* An instruction's line has its address in a comment, and ends with a semicolon. */
static char *keep_instructions(char *listing)
{
    text_buffer sass = {0};
    for (char *line; (line = strsep(&listing, "\n"));) {
        const char *start = strstr(line, "*/"), *end = strrchr(line, ';');
        if (!start || !end || end < start)
            continue;
        start += 2 + strspn(start + 2, " ");
        while (end > start && end[-1] == ' ')
            end--;
        if (!text_starts_with(start, "NOP")) /* padding */
            text_appendf(&sass, "%.*s\n", (int)(end - start), start);
    }
    return text_take(&sass);
}

char *sass_disassemble(const char *arch, const char *base64, const runner_code *code,
                       const child_watch *watch, kb_error *err)
{
    const int file = decode_to_file(base64);
    if (file < 0) {
        error_set(err, ERROR_UNAVAILABLE, "cannot read the machine code: %s", strerror(errno));
        return NULL;
    }
    char *path = text_format("/proc/self/fd/%d", file), *option = text_format("--binary=%s", arch);
    const child_options options = {.argv = STRV("nvdisasm", option, "/dev/stdin"),
                                   .input_file = path,
                                   .user = code ? code->user : NULL,
                                   .confinement = code ? code->confinement : NULL};
    text_buffer listing = {0};
    const child_result ran = child_run("nvdisasm", &options, TIMEOUT_S, watch, &listing, err);
    char *sass = ran.outcome == CHILD_SUCCEEDED ? keep_instructions(listing.data) : NULL;
    free(listing.data);
    free(option);
    free(path);
    close(file);
    return sass;
}

static const struct {
    const char *kind;
    const char *opcodes; /* each between spaces */
    bool by_width;
} KINDS[] = {
    {"global_load", " LDG LDGSTS ", true},
    {"global_store", " STG ", true},
    {"shared_load", " LDS ", true},
    {"shared_store", " STS ", true},
    {"local_load", " LDL ", true},
    {"local_store", " STL ", true},
    {"generic_load", " LD ", true},
    {"generic_store", " ST ", true},
    {"shared_matrix", " LDSM STSM ", false},
    {"async_copy", " LDGSTS ", false},
    {"bulk_copy", " UTMALDG UTMASTG UTMAREDG UBLKCP UBLKRED ", false},
    {"atomic", " ATOM ATOMG ATOMS RED REDG ", false},
    {"tensor",
     " HMMA IMMA DMMA BMMA QMMA OMMA HGMMA IGMMA QGMMA BGMMA UTCHMMA UTCIMMA UTCQMMA"
     " UTCOMMA ",
     false},
    {"barrier", " BAR UCGABAR_WAIT ", false},
    {"fence", " MEMBAR ", false},
    {"fp64", " DADD DMUL DFMA DSETP ", false},
    {"special", " MUFU ", false},
};

/* `parts` is an opcode and its modifiers, such as " LDG E 128 ". */
static int width_in_bits(const char *parts)
{
    return strstr(parts, " 256 ")                             ? 256
           : strstr(parts, " 128 ")                           ? 128
           : strstr(parts, " 64 ")                            ? 64
           : strstr(parts, " U16 ") || strstr(parts, " S16 ") ? 16
           : strstr(parts, " U8 ") || strstr(parts, " S8 ")   ? 8
                                                              : 32;
}

static void count(cJSON *counts, const char *kind)
{
    json_set_integer(counts, kind, json_integer(counts, kind, 0) + 1);
}

static void count_instruction(cJSON *counts, const char *line)
{
    if (text_starts_with(line, "@!PT ")) /* It never runs. */
        return;
    if (*line == '@')
        line += strcspn(line, " \n") + (line[strcspn(line, " \n")] == ' ');
    char opcode[32], parts[128], kind[32];
    snprintf(opcode, sizeof opcode, " %.*s ", (int)strcspn(line, ". \n"), line);
    snprintf(parts, sizeof parts, " %.*s ", (int)strcspn(line, " \n"), line);
    for (char *dot; (dot = strchr(parts, '.'));)
        *dot = ' ';
    count(counts, "all");
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (!strstr(KINDS[i].opcodes, opcode))
            continue;
        snprintf(kind, sizeof kind, "%s_%d", KINDS[i].kind, width_in_bits(parts));
        count(counts, KINDS[i].by_width ? kind : KINDS[i].kind);
    }
}

cJSON *sass_count_instructions(const char *sass)
{
    cJSON *counts = cJSON_CreateObject();
    for (const char *end; (end = strchr(sass, '\n')); sass = end + 1)
        count_instruction(counts, sass);
    json_sort_keys(counts);
    return counts;
}
