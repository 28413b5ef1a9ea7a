/* reader.h: all that a format needs. A format is one file, import/formats/NAME.c, that defines
 * `const import_format NAME_format`, and one line in formats.def.
 * Errors are sticky: the job keeps the first one, emits nothing after it, and stops at the end of
 * the row or JSON value. An error needs no place, since the line being read is put before it. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "import/headings.h"
#include "import/options.h"
#include "import/table.h"
#include "util/disk_map.h"
#include "util/strmap.h"

typedef struct import_job import_job;
typedef struct table_reader table_reader; /* see columns.h */

/* A format is JSON, a table, or both. JSON comes one value at a time: each line of JSON Lines, or
 * each element of a list. A table comes one row at a time, once every column has its role. */
typedef struct {
    const char *id;
    bool (*is_json)(const cJSON *first);
    void (*read_json)(import_job *job, cJSON *value);

    const char *const *marks; /* headings that its tables all have; or else: */
    bool (*is_header)(const strv *row);
    const char *layout;                  /* built-in roles, in the syntax of `columns` */
    void (*give_roles)(table_reader *r); /* optional; to the columns that `layout` leaves */
    void (*read_row)(table_reader *r);
    void (*finish)(import_job *job); /* optional */

    bool takes_columns; /* the uploader's `columns` holds, and other roles are guessed */
    bool is_native;     /* its results are whole, and it may be of any size */
} import_format;

typedef struct {
    cJSON *result;
    double *values;
    size_t count, capacity;
} import_group;

struct import_job {
    const import_defaults *defaults;
    cJSON *options, *unused;   /* the defaults by name, and those that no result has needed */
    const char *unit, *better; /* of the options, to look at without using them */
    cJSON *columns;            /* the uploader's `columns` and `params`, as roles by heading */
    const import_format *format;
    kb_error error;
    cJSON *kept;        /* an array in which a format may keep things until it finishes */
    size_t kept_values; /* also for the format's own use */
    strmap notes;       /* likewise */
    line_cursor json;   /* the whole of a JSON file; likewise */
    char *operator_name;

    import_visitor visit;
    void *context;
    cJSON *warnings;
    size_t emitted;
    bool has_run; /* visit_run() has taken one, so the file needs no results */
    kb_error first_left_out;
    disk_map *surveyed;
    strmap seen, group_index, param_types;
    import_group *groups;
    size_t group_capacity;
};

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Takes the kind and the message, as error_set() does. */
#define import_fail(job, ...) (void)((job)->error.kind || error_set(&(job)->error, __VA_ARGS__))

/* A repeated warning is kept only once. */
void import_warn(import_job *job, const char *format, ...) PRINTF_LIKE(2);

/* The number in `notes` under this key. It starts as 0. */
int64_t *import_note(import_job *job, const char *format, ...) PRINTF_LIKE(2);

/* Whether an earlier result of the case whose hash is `key` had another `cell` under this name. A
 * harness that tunes a count of iterations changes it a little between repeats of a case, so only
 * a large step in a count is a sweep over it. */
bool import_varies(import_job *job, uint64_t key, const char *name, const char *cell,
                   bool is_count);

/* What the uploader gave under this name, or NULL. Asking counts as using it. */
const char *import_use_option(import_job *job, const char *name);

/* The operator of a file that does not name it. One that is made from `name` is kept in
 * `operator_name`. */
const char *import_operator_of_file(import_job *job);

/* A result to be filled in. Here and below, a string that is NULL or empty is left unset. */
cJSON *import_result(const char *operator_name, const char *impl);
void import_set_text(cJSON *result, const char *key, const char *text);

/* Keeps a number or a truth value as one, however it is spelled. */
void import_set_param(cJSON *result, const char *name, const char *text);
void import_set_cell_param(cJSON *result, const char *name, const table *rows, const char *cell);

/* Keeps a cell in `extra_info`, where it is no part of the series. */
void import_set_info(cJSON *result, const char *name, const table *rows, const char *cell);

/* With no `metric`, a time becomes `median_ns`, and any other measurement is named after its unit.
 * A `value` that is NaN only says which series a skip or an error belongs to. */
void import_set_figure(cJSON *result, const char *metric, double value, const char *unit);

/* The same for a measurement in JSON. One that is no number makes the result an error. */
void import_read_figure(cJSON *result, const char *metric, const cJSON *written, const char *unit);

/* Keeps a measurement beside the result, without a series of its own. */
void import_set_counter(cJSON *result, const char *name, double value);

/* Applies what the file says of a result that has its measurement, if any. `why` may be NULL. A
 * skip or an error whose `why` says that memory ran out is a `memory` skip. */
void import_set_outcome(cJSON *result, cell_outcome says, const char *why);

/* For a measurement that is NaN. `written` is what the file has in its place, or NULL. */
void import_set_no_figure(cJSON *result, const char *written);
void import_set_accuracy(cJSON *result, bool passed);

/* Whether a measurement's unit and direction are known. If not, warns that the measurement was left
 * out. That warning becomes the error if the file has no other results. */
bool import_can_read(import_job *job, const char *metric, const char *unit);

/* Both take ownership of `result`. import_emit() passes it to the visitor at once.
 * import_add_sample() collects it, and import_emit_medians() later emits each case's median. */
void import_emit(import_job *job, cJSON *result);
void import_add_sample(import_job *job, cJSON *result);
void import_emit_medians(import_job *job);

/* As import_emit(), but borrows. */
void import_visit(import_job *job, cJSON *result);

/* The two halves of checking a result and filling in what it lacks, as import_visitor promises. */
bool import_complete_series(import_job *job, cJSON *result, kb_error *err);
bool import_complete_outcome(import_job *job, cJSON *result, kb_error *err);

/* A JSON number, or text that is one; else NaN. */
double import_number(const cJSON *value);
