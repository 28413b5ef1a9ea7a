#include "import/columns.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "import/numbers.h"
#include "import/units.h"
#include "import/words.h"

enum { MAX_COLUMNS = 500, MAX_KEY_BYTES = 16 << 20 };

typedef table_column_use column;
#define EACH_COLUMN(c, roles)                                                                      \
    for (column * (c) = (roles)->at; (c) < (roles)->at + (roles)->count; (c)++)

/* A heading may have commas, so an entry ends at the first comma after its "=". */
static cJSON *split_entries(const char *text)
{
    cJSON *roles = cJSON_CreateObject();
    for (const char *equals; (equals = strchr(text += strspn(text, ", "), '='));) {
        char *title = text_format("%.*s", (int)(equals - text), text);
        text = equals + 1 + strspn(equals + 1, " ");
        json_set_format(roles, title, "%.*s", (int)strcspn(text, ","), text);
        text += strcspn(text, ",");
        free(title);
    }
    if (*text)
        json_set(roles, text, NULL);
    return roles;
}

cJSON *columns_parse(const char *text, kb_error *err)
{
    cJSON *roles = *text == '{' ? json_parse(text) : split_entries(text);
    const cJSON *entry = roles ? roles->child : NULL;
    while (cJSON_IsString(entry) && column_role_check(entry->valuestring, err))
        entry = entry->next;
    if (roles && !entry)
        return roles;
    if (!cJSON_IsString(entry))
        error_set(err, ERROR_INVALID, "give each heading a role, as in gpu=device,t=value:ms");
    error_prefix(err, "columns: %.80s", entry ? entry->string : text);
    cJSON_Delete(roles);
    return NULL;
}

/* "ms", "(ms)" or "[ms]" gives "ms"; anything else NULL. The caller frees it. */
static char *unit_in_cell(const char *cell)
{
    return unit_better(cell)              ? text_dup(cell)
           : *cell == '(' || *cell == '[' ? unit_in_name(cell)
                                          : NULL;
}

bool columns_is_units_row(const table_row *row)
{
    bool has_unit = false;
    for (size_t i = 0; i < row->count; i++) {
        char *unit = unit_in_cell(row->cells[i]);
        has_unit |= unit != NULL;
        const bool is_data = !unit && (!isnan(number_parse(row->cells[i], MARK_POINT)) ||
                                       cell_outcome_of(row->cells[i]));
        free(unit);
        if (is_data)
            return false;
    }
    return has_unit;
}

static bool take_units_row(table *rows, column_roles *roles, kb_error *err)
{
    const table_row *row = table_next(rows);
    const bool has_units = row && !table_has_records(rows) && columns_is_units_row(row);
    for (int i = 0; has_units && i < roles->count; i++) {
        heading *says = &roles->at[i].says;
        char *unit = unit_in_cell(table_cell(row, i));
        const bool differs =
            unit && says->unit &&
            (measure_of_unit(unit) == MEASURE_MEMORY ? strcasecmp(unit, says->unit) != 0
                                                     : unit_in_ns(unit) != unit_in_ns(says->unit));
        if (says->unit)
            free(unit);
        else
            says->unit = unit;
        if (differs)
            return error_set(err, ERROR_INVALID, "%.80s: the row of units says \"%.40s\"",
                             roles->at[i].title, table_cell(row, i));
    }
    if (has_units)
        table_drop_rows_read(rows);
    table_rewind(rows);
    return true;
}

static void survey_cell(const table *rows, const char *cell, column *c)
{
    /* "256 MB" is a figure under `memory`, and may be a param under any other heading. */
    const char *unit = unit_after_number(cell);
    const bool is_named = c->says.role == ROLE_VALUE || c->says.unit || c->role == ROLE_VALUE;
    if (unit && !is_named && (!unit_marks_figures(unit) || *unit == 'x'))
        unit = NULL;
    double number = table_number_before(rows, cell, unit);
    if (isnan(number))
        number = number_parse(cell, MARK_POINT); /* ambiguous: reading the row will say so */
    if (!isnan(number)) {
        c->has_number = true;
        c->has_units |= unit != NULL;
        c->has_count |= number != 0 && number != 1;
        c->has_outcome |= (number == 0 || number == 1) && !words_match(c->title, "result +status");
        c->has_fraction |= unit || number != floor(number);
        c->has_many_digits = c->has_many_digits || number_has_many_digits(number);
    } else if (table_is_missing(cell) || strcasecmp(cell, "inf") == 0) {
        c->has_gap = true;
    } else {
        const cell_outcome says = cell_outcome_of(cell);
        const bool has_samples = table_has_records(rows) && *cell == '[' && strchr(cell, '.');
        c->has_gap |= says == CELL_OUT_OF_MEMORY;
        c->has_text |= says != CELL_OUT_OF_MEMORY;
        c->has_fraction |= has_samples;
        c->has_many_digits |= has_samples;
        c->has_outcome |= says != CELL_OTHER;
        c->has_no |= says == CELL_WRONG;
        c->has_failure |= says == CELL_WRONG && words_match(cell, "fail failed incorrect mismatch");
        c->has_device_index |=
            c->says.role == ROLE_DEVICE && words_match(cell, "cuda* cpu gpu host");
        if (!c->only_text)
            c->only_text = text_dup(cell);
        else if (!text_equal(cell, c->only_text))
            *c->only_text = '\0';
    }
}

static bool give_role(import_job *job, column_roles *roles, const char *title, const char *role)
{
    column *found = NULL;
    EACH_COLUMN (c, roles) {
        if (text_equal(c->title, title) || (!found && table_same_name(c->title, title)))
            found = c;
    }
    if (!found)
        return false;
    found->role = column_role_parse(role);
    found->is_given = true;
    const char *unit = strchr(role, ':');
    if (unit && !found->says.unit)
        found->says.unit = text_dup(unit + 1);
    else if (unit && !text_equal(unit + 1, found->says.unit))
        import_warn(job, "\"%.80s\" is in %.40s, as the file says", title, found->says.unit);
    return true;
}

static bool take_given_roles(import_job *job, column_roles *roles, const char *layout,
                             kb_error *err)
{
    const char *params = import_use_default(job, DEFAULT_PARAMS);
    const char *columns = import_use_default(job, DEFAULT_COLUMNS);
    cJSON *built_in = split_entries(layout ? layout : "");
    cJSON *given = columns_parse(columns ? columns : "", err);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, built_in)
        give_role(job, roles, entry->string, entry->valuestring);
    char *names = text_dup(params), *rest = names;
    bool ok = given != NULL;
    for (const char *name; ok && (name = strsep(&rest, ","));)
        ok = give_role(job, roles, name, "param") ||
             error_set(err, ERROR_INVALID, "params: there is no column \"%.80s\"", name);
    cJSON_ArrayForEach (entry, given)
        ok = ok && (give_role(job, roles, entry->string, entry->valuestring) ||
                    error_set(err, ERROR_INVALID, "columns: there is no column \"%.80s\"",
                              entry->string));
    free(names);
    cJSON_Delete(built_in);
    cJSON_Delete(given);
    return ok;
}

static bool is_numeric(const column *c)
{
    return c->has_number || !c->has_text;
}

static column *first_with(const column_roles *roles, column_role role)
{
    EACH_COLUMN (c, roles) {
        if (c->role == role)
            return c;
    }
    return NULL;
}

/* A size is a param in `size_mb,time_ms` and a figure in `N,time_ms,peak_mb`. */
static bool has_figure_unit(const column_roles *roles, const column *c)
{
    const column *figure = first_with(roles, ROLE_VALUE);
    const bool is_first = c == roles->at && *c->says.subject;
    if (text_equal(c->says.subject, "size") && measure_of_unit(c->says.unit) == MEASURE_MEMORY &&
        !c->says.measure && !c->says.unit_in_parens)
        return false;
    if (is_first && roles->at[roles->count - 1].says.unit && !c->says.measure &&
        !(unit_marks_figures(c->says.unit) ? c->has_fraction : c->has_many_digits))
        return false;
    if (c->says.unit_in_parens || c->says.measure || unit_marks_figures(c->says.unit) ||
        unit_in_ns(c->says.unit) > 0 || (figure && figure < c))
        return true;
    for (const column *later = c + 1; later < roles->at + roles->count; later++) {
        const bool is_impl = later->has_fraction && !later->says.unit &&
                             (!later->says.role || later->says.role == ROLE_PARAM);
        if (unit_marks_figures(later->says.unit) || later->says.unit_in_parens ||
            (is_impl && !c->has_fraction))
            return false;
    }
    return !is_first;
}

/* `N,cpu,gpu` has two impls and `pass` may hold fwd and bwd, so a name alone settles nothing. */
static column_role role_by_heading(const column_roles *roles, const column *c, bool takes_names)
{
    const column_role role = c->says.role;
    const bool is_free = !first_with(roles, role), is_text = c->has_text && !c->has_number;
    const bool may_be_figure =
        is_numeric(c) || c->has_outcome || c->says.unit_in_parens || c->says.measure;
    if (c->says.unit && role != ROLE_INFO)
        return may_be_figure && has_figure_unit(roles, c) ? ROLE_VALUE : ROLE_UNKNOWN;
    switch (role) {
    case ROLE_OPERATOR:
    case ROLE_IMPL:
        return takes_names && is_text && is_free ? role : ROLE_UNKNOWN;
    case ROLE_DEVICE:
    case ROLE_METRIC:
    case ROLE_UNIT:
        return is_text && is_free && !c->has_device_index ? role : ROLE_UNKNOWN;
    case ROLE_VERDICT:
    case ROLE_STATUS:
        /* These names have other uses. Under any other, a cell that is no verdict is refused. */
        if (role == ROLE_VERDICT &&
            !words_match(c->title, "pass result check valid* *accuracy *match *matches"))
            return role;
        if (c->has_count)
            return words_match(c->title, "+accuracy") ? ROLE_INFO : ROLE_UNKNOWN;
        return c->has_outcome ? role : ROLE_UNKNOWN;
    case ROLE_MESSAGE:
    case ROLE_COMMIT:
    case ROLE_TIME:
        return is_free && !(role == ROLE_MESSAGE && c->has_number && !c->has_text) ? role
                                                                                   : ROLE_INFO;
    case ROLE_VALUE:
        if (is_text && words_match(c->title, "time"))
            return ROLE_TIME;
        return is_numeric(c) && (c > roles->at || c->says.measure) ? role : ROLE_UNKNOWN;
    case ROLE_INFO:
        return c->has_many_digits && words_match(c->title, "+version +build") ? ROLE_UNKNOWN : role;
    case ROLE_PARAM:
        return ROLE_UNKNOWN; /* position decides first: `N,a,b` has the impls a and b */
    default:
        return role;
    }
}

static bool is_statistic_of(const column *c, const column *figure)
{
    const heading *its = &c->says, *main = &figure->says;
    /* In `max,time_ms`, max describes the input. */
    if (its->stat <= main->stat || (c < figure && !its->unit && !c->has_fraction) ||
        !(figure->role == ROLE_VALUE || (!figure->role && figure->has_fraction)))
        return false;
    const measure_kind kind = its->unit ? measure_of_unit(its->unit) : its->measure;
    const measure_kind main_kind = main->unit ? measure_of_unit(main->unit) : main->measure;
    return (!kind || !main_kind || kind == main_kind) &&
           (text_equal(its->subject, main->subject) ||
            (!*its->subject && its->stat > STAT_MEAN && !its->unit_in_parens));
}

static void take_headings(const import_job *job, column_roles *roles, bool has_records)
{
    /* In a wide table `kernel` and `backend` are params: its series are known by those. */
    bool takes_names = has_records;
    EACH_COLUMN (c, roles)
        takes_names |= c->says.role == ROLE_VALUE && words_match(c->title, "+value");
    EACH_COLUMN (c, roles) {
        if (!c->role)
            c->role = role_by_heading(roles, c, takes_names);
    }
    EACH_COLUMN (c, roles) {
        if (c->is_given || !is_numeric(c) || (c->role && c->role != ROLE_VALUE))
            continue;
        const bool lacks_direction = text_equal(c->says.unit, "%") && !job->defaults->better;
        EACH_COLUMN (other, roles) {
            if (is_statistic_of(c, other) ||
                (lacks_direction && other->role == ROLE_VALUE && unit_better(other->says.unit)))
                c->role = ROLE_INFO;
        }
    }
}

/* Triton's older tables have no units: leading columns of whole numbers or text are params, and
 * the rest are impls. */
static void take_positions(import_job *job, column_roles *roles, const column *start)
{
    const column *last = NULL, *last_param = NULL;
    EACH_COLUMN (c, roles)
        last = !c->role && is_numeric(c) ? c : last;
    bool is_leading = !job->defaults->params, all_in_seconds = true;
    for (column *c = roles->at; last && c <= last; c++) {
        if (c->role)
            continue;
        is_leading = is_leading && (c == start || (c != last && !c->has_fraction && !c->has_gap));
        if (c->has_failure && !c->has_number)
            continue;
        if (is_leading)
            last_param = c;
        c->role = is_leading ? ROLE_PARAM : is_numeric(c) ? ROLE_VALUE : ROLE_UNKNOWN;
        all_in_seconds &= c->role != ROLE_VALUE || (words_match(c->title, "*[!s]_s"));
    }
    if (last_param && (last_param != start || start->has_fraction))
        import_warn(
            job, "the columns up to \"%.80s\" are taken as params; give `columns` if they are not",
            last_param->title);
    EACH_COLUMN (c, roles) {
        if (all_in_seconds && c->role == ROLE_VALUE && !c->says.unit) {
            c->says.unit = text_dup("s");
            import_warn(job, "the headings that end in _s are taken to be in seconds");
        }
    }
}

/* Beside known figures, the params are the columns on their left, or all the others where the
 * figures come first or the order means nothing. */
static void take_params(import_job *job, column_roles *roles, const column *start, bool has_records)
{
    const column *figure = first_with(roles, ROLE_VALUE);
    /* Triton and the built-in layouts write nothing but params before their figures. */
    const bool is_ordered = figure->says.unit_in_parens || job->format->layout;
    EACH_COLUMN (c, roles) {
        if (c->role)
            continue;
        if (c > figure && c->has_fraction && words_match(c->title, "*_s") && job->defaults->unit) {
            c->role = ROLE_VALUE;
            import_warn(job,
                        "\"%.80s\" is taken to be in `unit`; if it is in seconds, give `columns` "
                        "with %.80s=value:s",
                        c->title, c->title);
            continue;
        }
        const bool is_placed = c < figure || figure == start || has_records;
        const bool is_certain = (c == start && !has_records) || (c < figure && is_ordered);
        const bool is_named = c->says.role == ROLE_PARAM;
        const bool is_likely =
            c->has_fraction ? is_named && is_placed && !c->has_many_digits : is_named || is_placed;
        if (!job->defaults->params && (is_certain || (is_likely && !c->has_failure)))
            c->role = ROLE_PARAM;
        if (c->role && c->has_fraction && !is_ordered && !is_named)
            import_warn(job, "\"%.80s\" is taken as a param; give `columns` if it is not",
                        c->title);
    }
}

/* Whether two rows of one case differ in a column for which `is_tried` holds. */
static bool tell_rows_apart(table *rows, const column_roles *roles,
                            bool (*is_tried)(const column_roles *, const column *))
{
    bool found = false;
    strmap seen = {0};
    for (const table_row *row; !found && seen.bytes < MAX_KEY_BYTES && (row = table_next(rows));) {
        uint64_t of_case = 0, of_tried = 0;
        EACH_COLUMN (c, roles) {
            const uint64_t hash = strmap_hash(table_cell(row, (int)(c - roles->at)));
            if (is_tried(roles, c))
                of_tried = of_tried * 31 + hash;
            else if ((c->role && c->role < ROLE_VALUE) || c->role == ROLE_TIME ||
                     c->role == ROLE_PARAM || c->role == ROLE_COMMIT || c->role >= ROLE_PARAMS)
                of_case = of_case * 31 + hash;
        }
        char key[20];
        snprintf(key, sizeof key, "%" PRIx64, of_case);
        int64_t *earlier = strmap_at(&seen, key);
        const int64_t now = (int64_t)(of_tried >> 2) + 1;
        found = *earlier && *earlier != now;
        *earlier = now;
    }
    strmap_free(&seen);
    table_rewind(rows);
    return found;
}

/* A table may sweep over `iterations`, `bytes` or a kernel's `version`. */
static bool may_be_swept(const column_roles *roles, const column *c)
{
    return (c->role == ROLE_INFO || c->role == ROLE_SAMPLES) && !c->is_given &&
           !c->has_many_digits && !c->says.stat && c < first_with(roles, ROLE_VALUE);
}

/* On the left of the figures, `ratio` or `bytes` describes the input rather than the outcome. */
static bool is_setting(const column_roles *roles, const column *c)
{
    const column *figure = first_with(roles, ROLE_VALUE);
    return c->role == ROLE_INFO && !c->is_given && c < figure &&
           words_match(c->title,
                       "+ratio +pct +percent bytes flops *warmup* +occupancy regs registers") &&
           (!c->has_many_digits || c == roles->at || figure->says.unit_in_parens);
}

/* A long table may name the unit of each row. */
static bool lacks_unit(const import_job *job, const column_roles *roles, const column *c)
{
    return c->role == ROLE_VALUE && !c->says.unit && !c->has_units &&
           !first_with(roles, ROLE_UNIT) && !first_with(roles, ROLE_METRIC) &&
           !(job->defaults->unit &&
             (c->is_given || heading_fits_unit(&c->says, job->defaults->unit)));
}

static bool is_unknown(const column_roles *roles, const column *c)
{
    (void)roles;
    return !c->role;
}

static bool settle_the_rest(import_job *job, table *rows, column_roles *roles, kb_error *err)
{
    if (!first_with(roles, ROLE_VALUE))
        return error_set(
            err, ERROR_INVALID,
            "no column is known to hold figures; give `columns` with HEADING=value:UNIT");
    const bool is_sweep = tell_rows_apart(rows, roles, may_be_swept);
    EACH_COLUMN (c, roles) {
        if ((is_sweep && may_be_swept(roles, c)) ||
            (!table_has_records(rows) && is_setting(roles, c)))
            c->role = ROLE_PARAM;
    }
    const bool rows_differ = !job->defaults->params && tell_rows_apart(rows, roles, is_unknown);
    text_buffer doubtful = {0}, kept = {0};
    bool wants_unit = false;
    EACH_COLUMN (c, roles) {
        wants_unit |= lacks_unit(job, roles, c) && !job->defaults->unit;
        if (lacks_unit(job, roles, c))
            text_appendf(&doubtful, ",%.60s=value:UNIT", c->title);
        else if (!c->role && c->has_no && !job->defaults->params)
            text_appendf(&doubtful, ",%.60s=%s", c->title,
                         c->has_failure || !rows_differ ? "verdict" : "param");
        else if (!c->role && (rows_differ || c->has_fraction))
            text_appendf(&doubtful, ",%.60s=%s", c->title, c->has_fraction ? "ignore" : "param");
        c->role = c->role ? c->role : ROLE_INFO;
        if (c->role == ROLE_INFO && !c->is_given && (c->has_text || c->has_number))
            text_appendf(&kept, ", \"%.60s\"", c->title);
    }
    if (doubtful.data)
        error_set(err, ERROR_INVALID,
                  "the file leaves the role or unit of columns in doubt; give %s`columns`, where a "
                  "role may be param, verdict, ignore, or value with a unit such as ms or GB/s: %s",
                  wants_unit ? "`unit` if one serves all figures, or " : "", doubtful.data + 1);
    else if (kept.data)
        import_warn(
            job,
            "kept in extra_info, as neither params nor figures: %s; `columns` gives other roles",
            kept.data + 2);
    const bool ok = !doubtful.data;
    free(doubtful.data);
    free(kept.data);
    return ok;
}

bool columns_assign(import_job *job, table *rows, const char *layout, column_roles *roles,
                    kb_error *err)
{
    const table_row *header = table_header(rows);
    if (table_width(header) > MAX_COLUMNS)
        return error_set(err, ERROR_TOO_LARGE, "a table may have up to %d columns", MAX_COLUMNS);
    roles->count = (int)table_width(header);
    roles->at = alloc_zeroed((size_t)roles->count + 1, sizeof *roles->at);
    for (int i = 0; i < roles->count; i++)
        roles->at[i] = (column){.title = header->cells[i], .says = heading_read(header->cells[i])};
    if (!take_units_row(rows, roles, err))
        return false;
    column *start = roles->at;
    if (roles->count && (!*start->title || text_equal(start->title, "Unnamed: 0")))
        start++->role = ROLE_IGNORE; /* the index that pandas writes */
    if (!take_given_roles(job, roles, layout, err))
        return false;
    for (const table_row *row; (row = table_next(rows));) {
        for (int i = 0; i < roles->count; i++)
            survey_cell(rows, table_cell(row, i), &roles->at[i]);
    }
    if (!table_check(rows, err))
        return false;
    table_rewind(rows);
    take_headings(job, roles, table_has_records(rows));
    bool has_figures = false, has_fractions = false;
    EACH_COLUMN (c, roles) {
        has_figures |= c->role == ROLE_VALUE && !text_equal(c->says.unit, "x");
        has_fractions |= !c->role && c->has_fraction && c != start;
    }
    /* A speed-up says nothing about the unit of the times beside it. */
    if (has_figures || (!has_fractions && first_with(roles, ROLE_VALUE)))
        take_params(job, roles, start, table_has_records(rows));
    else
        take_positions(job, roles, start);
    if (!settle_the_rest(job, rows, roles, err))
        return false;
    EACH_COLUMN (c, roles)
        roles->figures += c->role == ROLE_VALUE;
    for (column_role role = 0; role < ROLE_COUNT; role++)
        roles->first[role] =
            first_with(roles, role) ? (int)(first_with(roles, role) - roles->at) : -1;

    return true;
}

void columns_free(column_roles *roles)
{
    EACH_COLUMN (c, roles) {
        heading_free(&c->says);
        free(c->only_text);
    }
    free(roles->at);
}
