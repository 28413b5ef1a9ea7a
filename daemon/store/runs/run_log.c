#include "store/runs/run_log.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "store/db.h"
#include "store/runs/runs.h"
#include "util/iso_time.h"
#include "util/mask.h"

/* Room for the few lines that follow a run's end, such as its verdict. */
enum { AFTER_END_BYTES = 256 << 10 };

static void append(store_tx *tx, int64_t run, int64_t offset, const char *text)
{
    db_exec(tx, "INSERT INTO run_log (run, offset_bytes, text) VALUES (?, ?, ?)", db_int(run),
            db_int(offset), db_text(text));
    db_exec(tx, "UPDATE runs SET log_bytes = ? WHERE id = ?",
            db_int(offset + (int64_t)strlen(text)), db_int(run));
}

/* A trigger moves the tail into the log when the run ends. */
static void append_to_tail(store_tx *tx, int64_t run, const char *text)
{
    const int64_t offset =
        db_first_int(tx, db_query(tx,
                                  "SELECT offset_bytes + length(CAST(text AS BLOB)) FROM"
                                  " run_log_tails WHERE run = ? ORDER BY offset_bytes DESC LIMIT 1",
                                  db_int(run)));
    db_exec(tx, "DELETE FROM run_log_tails WHERE run = ? AND offset_bytes < ?", db_int(run),
            db_int(offset + (int64_t)strlen(text) - RUN_LOG_TAIL_BYTES));
    db_exec(tx, "INSERT INTO run_log_tails (run, offset_bytes, text) VALUES (?, ?, ?)", db_int(run),
            db_int(offset), db_text(text));
}

void store_log_text(store_tx *tx, int64_t run, const char *text)
{
    if (!*text)
        return;
    const int64_t offset =
        db_first_int(tx, db_query(tx, "SELECT log_bytes FROM runs WHERE id = ?", db_int(run)));
    const char *line_end = text_ends_with(text, "\n") ? "" : "\n";
    const bool is_full = offset >= RUN_LOG_HEAD_BYTES;
    const bool fills =
        !is_full && offset + (int64_t)(strlen(text) + strlen(line_end)) >= RUN_LOG_HEAD_BYTES;
    char *entry = text_format("%s%s%s", text, line_end,
                              fills ? "The log has reached its limit. Only its last 1 MiB "
                                      "follows, once the run has ended.\n"
                                    : "");
    if (is_full && !store_run_has_ended(tx, run))
        append_to_tail(tx, run, entry);
    else if (offset < RUN_LOG_HEAD_BYTES + RUN_LOG_TAIL_BYTES + AFTER_END_BYTES)
        append(tx, run, offset, entry);
    free(entry);
}

void store_log_line(store_tx *tx, int64_t run, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = mask_text(text_vformat(format, args));
    va_end(args);
    char *line = text_format("%s %s", iso_time_format(clock_epoch_ms()).text, message);
    store_log_text(tx, run, line);
    free(line);
    free(message);
}

char *store_log_read(store_tx *tx, int64_t run, int64_t offset_bytes)
{
    store_run_has_ended(tx, run); /* for its error where the run is unknown */
    sqlite3_stmt *query =
        db_query(tx,
                 "SELECT offset_bytes, text FROM run_log WHERE run = ?1 AND offset_bytes >="
                 " (SELECT max(offset_bytes) FROM run_log WHERE run = ?1 AND offset_bytes <= ?2)"
                 " ORDER BY offset_bytes",
                 db_int(run), db_int(offset_bytes));
    text_buffer log = {0};
    while (db_next(tx, query)) {
        const char *text = db_column_text(query, 1);
        const int64_t length = (int64_t)strlen(text);
        const int64_t known = offset_bytes - sqlite3_column_int64(query, 0);
        const int64_t skip = known > 0 ? known : 0;
        if (skip < length)
            text_append(&log, text + skip, (size_t)(length - skip));
    }
    return text_take(&log);
}
