#include "import/lookalikes.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { MAX_SEARCHED_BYTES = 1 << 20, QUOTE_BYTES = 200 };

#define NSYS                                                                                       \
    "this report of Nsight Systems has no kernel times; send that of `nsys stats --format csv "    \
    "--report cuda_gpu_kern_sum`, or cuda_gpu_trace"
#define NCU_FAILED "Nsight Compute wrote no results"
#define PYTEST "this is a summary by pytest-benchmark; send the file of --benchmark-json"

/* Both signs are on one line. Earlier rows win. */
static const struct {
    const char *sign, *other_sign, *message;
    bool quotes_line;
} lookalikes[] = {
    {"Total Time", "Avg", NSYS, false},
    {"Total Time", "Average", NSYS, false},
    {"Total (MB)", "Operation", NSYS, false},
    {"Start (", "Duration (", NSYS, false},
    {"Proj Avg", "Range", NSYS, false},
    {"TAvg (", "Kernel Name", NSYS, false},
    {"==ERROR==", "", NCU_FAILED, true},
    {"==WARNING==", "No kernels", NCU_FAILED, true},
    {"==PROF==", "", "this output of Nsight Compute has no CSV in it; run ncu with --csv", false},
    {"Benchmark  ", "  Iterations",
     "this is Google Benchmark's console table; send the file of --benchmark_out", false},
    {"Name (time in", "", PYTEST, false},
    {"stddev", "rounds", PYTEST, false},
    {"| Samples |", "Noise", "this is NVBench's Markdown; send the file of --json or --csv", false},
};

static bool line_has(const line_cursor *line, const char *text)
{
    return memmem(line->at, lines_length(line), text, strlen(text)) != NULL;
}

/* The plot's name and a colon, then a table of pandas whose first row is number 0. */
static bool is_printed_by_triton(line_cursor line)
{
    const size_t length = lines_length(&line);
    if (length == 0 || line.at[length - 1] != ':')
        return false;
    lines_advance(&line);
    const bool is_indented = lines_start_with(&line, "  ");
    lines_advance(&line);
    return is_indented && lines_start_with(&line, "0  ");
}

static bool refuse_quoting(const line_cursor *line, const char *message, kb_error *err)
{
    const size_t length = lines_length(line) < QUOTE_BYTES ? lines_length(line) : QUOTE_BYTES;
    return error_set(err, ERROR_INVALID, "line %zu: %s: %.*s", line->line, message,
                     (int)text_valid_utf8_length(line->at, length), line->at);
}

bool lookalikes_refuse(line_cursor file, kb_error *err)
{
    if (file.end - file.at > MAX_SEARCHED_BYTES)
        file.end = file.at + MAX_SEARCHED_BYTES;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        for (line_cursor line = file; line.at < line.end; lines_advance(&line)) {
            if (!line_has(&line, lookalikes[i].sign) || !line_has(&line, lookalikes[i].other_sign))
                continue;
            return lookalikes[i].quotes_line ? refuse_quoting(&line, lookalikes[i].message, err)
                                             : error_set(err, ERROR_INVALID, "line %zu: %s",
                                                         line.line, lookalikes[i].message);
        }
    }
    return true;
}

bool lookalikes_refuse_printed_table(line_cursor file, kb_error *err)
{
    for (; file.at < file.end; lines_advance(&file)) {
        if (is_printed_by_triton(file))
            return error_set(err, ERROR_INVALID,
                             "line %zu: this is the table that Triton prints, which may lack rows; "
                             "send the CSV that it writes with save_path",
                             file.line);
    }
    return true;
}
