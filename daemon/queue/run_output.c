#include "queue/run_output.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "store/runs/run_log.h"
#include "util/log.h"

/* The first few lines of a burst are written at once, since a long silence may follow them. */
enum { FLUSH_MS = 250, FLUSH_BYTES = 64 << 10, EAGER_LINES = 4 };

void run_output_flush(run_output *output)
{
    if (output->waiting.length == 0)
        return;
    char *text = text_take(&output->waiting);
    kb_error err;
    store_tx *tx = store_write(output->db);
    store_log_text(tx, output->run, text);
    if (!store_end(tx, &err))
        log_warning("run %" PRId64 ": part of its log is lost: %s", output->run, err.message);
    free(text);
}

void run_output_add_line(void *context, const char *line)
{
    run_output *output = context;
    if (!output->run)
        return;
    text_appendf(&output->waiting, "%s\n", line);
    const int64_t now_ns = clock_monotonic_ns();
    if (now_ns - output->burst_start_ns >= FLUSH_MS * INT64_C(1000000)) {
        output->burst_start_ns = now_ns;
        output->burst_lines = 0;
    }
    if (++output->burst_lines <= EAGER_LINES || output->waiting.length >= FLUSH_BYTES)
        run_output_flush(output);
}

void run_output_switch(run_output *output, int64_t run)
{
    run_output_flush(output);
    output->run = run;
}
