/* reader.h: all that a format needs. A format is one file, import/formats/NAME.c, that defines
 * `const import_format NAME_format`, and one line in formats.def. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "import/headings.h"
#include "import/options.h"
#include "import/table.h"
#include "util/digest.h"
#include "util/strmap.h"

typedef struct import_job import_job;

/* A format is JSON, a table, or both. JSON comes one value at a time: each line of JSON Lines, or
 * each element of a list. An error needs no place, since the line being read is put before it. */
typedef struct {
    const char *id;
    bool (*is_json)(const cJSON *first);
    bool (*read_json)(import_job *job, cJSON *value, kb_error *err);
    bool (*is_header)(const table_row *row);
    /* Either reads the whole table, or is called for each row. */
    bool (*read_table)(import_job *job, table *rows, kb_error *err);
    bool (*read_row)(import_job *job, const table *rows, const table_row *row, kb_error *err);
    bool (*finish)(import_job *job, kb_error *err); /* optional */
    /* Optional. Sees values before any is read, for as long as it returns true. */
    bool (*survey_json)(import_job *job, cJSON *value);
    const char *layout; /* built-in roles, in the syntax of `columns` */
    bool takes_columns;
    bool is_native;    /* its results are whole, and it may be of any size */
    bool has_no_marks; /* other tables look like it, so it is tried last */
} import_format;

typedef struct {
    cJSON *result;
    double *values;
    size_t count, capacity;
} import_group;

struct import_job {
    const import_defaults *defaults;
    const import_format *format;
    cJSON *kept;  /* an array in which a format may keep things until it finishes */
    strmap names; /* also for the format's own use */
    size_t kept_values;

    import_visitor visit;
    void *context;
    cJSON *warnings;
    size_t emitted, held_bytes;
    bool has_run; /* visit_run() has taken one, so the file needs no results */
    unsigned used_defaults;
    kb_error first_left_out;
    strmap seen, group_index, param_types;
    import_group *groups;
    size_t group_count, group_capacity;
};

typedef enum {
    DEFAULT_PROJECT,
    DEFAULT_OPERATOR,
    DEFAULT_COMMIT,
    DEFAULT_BRANCH,
    DEFAULT_DEVICE,
    DEFAULT_TIME,
    DEFAULT_UNIT,
    DEFAULT_BETTER,
    DEFAULT_PARAMS,
    DEFAULT_COLUMNS,
    DEFAULT_NAME,
} import_default;

/* What the uploader gave, or NULL. Asking counts as using it. */
const char *import_use_default(import_job *job, import_default which);
void import_warn_of_unused_defaults(import_job *job);

/* Gives a result the project, operator, commit, branch, device and time that it lacks. False if it
 * lacked none. */
bool import_fill_defaults(import_job *job, cJSON *result);

/* A repeated warning is kept only once. */
void import_warn(import_job *job, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A result to be filled in. Here and below, a string that is NULL or empty is left unset. */
cJSON *import_result(const char *operator_name, const char *impl);
void import_set_text(cJSON *result, const char *key, const char *text);

/* Keeps a number or a truth value as one, however it is spelled. */
void import_set_param(cJSON *result, const char *name, const char *text);
void import_set_cell_param(cJSON *result, const char *name, const table *rows, const char *cell);

/* Keeps a cell in `extra_info`, where it is no part of the series. */
void import_set_info(cJSON *result, const char *name, const table *rows, const char *cell);

/* With no `metric`, a time becomes `median_ns`, and any other figure is named after its unit.
 * A `value` that is NaN only says which series a skip or an error belongs to. */
void import_set_figure(cJSON *result, const char *metric, double value, const char *unit);

/* Keeps a figure beside the result, without a series of its own. */
void import_set_counter(cJSON *result, const char *name, double value);

/* Either gives a `memory` skip where the message says that memory ran out. */
void import_set_skipped(cJSON *result, const char *reason, const char *message);
void import_set_error(cJSON *result, const char *message);
/* For a figure that is NaN. `written` is what the file has in its place, or NULL. */
void import_set_no_figure(cJSON *result, const char *written, const char *message);
void import_set_accuracy(cJSON *result, bool passed);

/* Applies what the file says of a result that has its figure, if any. `why` may be NULL. */
void import_set_outcome(cJSON *result, cell_outcome says, const char *why);
void import_add_flag(cJSON *result, const char *code, const char *message);

/* The operator of a file that does not name it. The caller frees it. */
char *import_operator_of_file(import_job *job);

/* Whether a figure's unit and direction are known. If not, import_can_read() also warns
 * that the figure was left out. That warning becomes the error if the file has no other results. */
bool import_knows_unit(const import_job *job, const char *unit);
bool import_can_read(import_job *job, const char *metric, const char *unit);

/* Both take ownership of `result`. import_emit() passes it to the visitor at once.
 * import_add_sample() collects it, and import_emit_medians() later emits each case's median. */
bool import_emit(import_job *job, cJSON *result, kb_error *err);
bool import_add_sample(import_job *job, cJSON *result, kb_error *err);
bool import_emit_medians(import_job *job, kb_error *err);
void import_drop_samples(import_job *job);

/* Equal for two results only if they are the same case of the same run. */
hex_text import_case_key(const cJSON *result);

/* Checks a result and fills in what it lacks, as import_visitor promises. */
bool import_complete(import_job *job, cJSON *result, kb_error *err);

/* As import_emit(), but borrows. */
bool import_visit(import_job *job, cJSON *result, kb_error *err);

/* A JSON number, or text that is one; else NaN. */
double import_number(const cJSON *value);
