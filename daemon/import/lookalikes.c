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
} lookalikes[] = {
    {"Total Time", "Avg", NSYS},
    {"Total Time", "Average", NSYS},
    {"Total (MB)", "Operation", NSYS},
    {"Start (", "Duration (", NSYS},
    {"Proj Avg", "Range", NSYS},
    {"TAvg (", "Kernel Name", NSYS},
    {"==ERROR==", "", NCU_FAILED},
    {"==WARNING==", "No kernels", NCU_FAILED},
    {"==PROF==", "", "this output of Nsight Compute has no CSV in it; run ncu with --csv"},
    {"Benchmark  ", "  Iterations",
     "this is Google Benchmark's console table; send the file of --benchmark_out"},
    {"Name (time in", "", PYTEST},
    {"stddev", "rounds", PYTEST},
    {"| Samples |", "Noise", "this is NVBench's Markdown; send the file of --json or --csv"},
};

static bool line_has(const line_cursor *line, const char *text)
{
    return memmem(line->at, lines_length(line), text, strlen(text)) != NULL;
}

bool lookalikes_refuse(line_cursor file, kb_error *err)
{
    if (file.end - file.at > MAX_SEARCHED_BYTES)
        file.end = file.at + MAX_SEARCHED_BYTES;
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        for (line_cursor line = file; line.at < line.end; lines_advance(&line)) {
            if (!line_has(&line, lookalikes[i].sign) || !line_has(&line, lookalikes[i].other_sign))
                continue;
            const size_t length =
                lines_length(&line) < QUOTE_BYTES ? lines_length(&line) : QUOTE_BYTES;
            return error_set(err, ERROR_INVALID, "line %zu: %s. The line is: %.*s", line.line,
                             lookalikes[i].message, (int)text_valid_utf8_length(line.at, length),
                             line.at);
        }
    }
    return true;
}

/* It is the plot's name and a colon, then a table of pandas whose first row is number 0. */
bool lookalikes_refuse_printed_table(line_cursor file, kb_error *err)
{
    while (file.at < file.end) {
        const size_t length = lines_length(&file);
        const bool is_name = length > 0 && file.at[length - 1] == ':';
        lines_advance(&file);
        line_cursor first_row = file;
        lines_advance(&first_row);
        if (is_name && lines_start_with(&file, "  ") && lines_start_with(&first_row, "0  "))
            return error_set(err, ERROR_INVALID,
                             "line %zu: this is the table that Triton prints, which may lack rows; "
                             "send the CSV that it writes with save_path",
                             file.line - 1);
    }
    return true;
}
