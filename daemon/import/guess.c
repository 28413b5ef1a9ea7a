/* Recognises a plain table, and gives its columns roles by their headings and then by position. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"

enum { MAX_HEADERS_TRIED = 50 };

/* "ms", "(ms)" or "[ms]" gives "ms"; anything else NULL. The caller frees it. */
static char *unit_in_cell(const char *cell)
{
    return unit_better(cell) ? text_dup(cell) : strspn(cell, "([") ? unit_in_name(cell) : NULL;
}

/* Such as "-,-,ms". */
static bool is_units_row(const strv *row)
{
    bool has_unit = false, has_data = false;
    for (size_t i = 0; i < row->count; i++) {
        char *unit = unit_in_cell(row->items[i]);
        has_unit |= unit != NULL;
        has_data |= !unit && (number_is(row->items[i]) || cell_outcome_of(row->items[i]));
        free(unit);
    }
    return has_unit && !has_data;
}

static bool may_be_header(const strv *row)
{
    const size_t width = table_width(row);
    for (size_t i = 1; i < width; i++) {
        /* An impl may be called 64 or 0.5, but not 12.345678. */
        const char *point = strchr(row->items[i], '.');
        if (!*row->items[i] || (point && strlen(point) > 4 && number_is(row->items[i])))
            return false;
    }
    return width >= 2 && !number_is(row->items[0]) && !strspn(row->items[0], "{[\"");
}

bool guess_is_header(void *tries, table *rows)
{
    const strv *row = &rows->row;
    const size_t width = table_width(&rows->header);
    const bool is_near = may_be_header(&rows->header) && ++*(int *)tries <= MAX_HEADERS_TRIED &&
                         table_next(rows) && rows->line - rows->start.line <= 3 &&
                         table_width(row) <= width;
    bool found = is_near && row->count >= width && is_units_row(row);
    for (size_t i = 0; is_near && !found && i < row->count; i++) {
        const char *cell = row->items[i];
        found = number_is(cell) || says_out_of_memory(cell) || unit_after_number(cell) ||
                (text_equal(cell, "-") && row->count == width) ||
                (heading_names_figure(table_cell(&rows->header, (int)i)) &&
                 (table_is_missing(cell) || cell_outcome_of(cell)));
    }
    table_rewind(rows);
    return found;
}

static void take_units_row(table_reader *r)
{
    r->rows->body = r->rows->cursor;
    EACH_COLUMN (c, r) {
        char *unit = unit_in_cell(c->cell);
        if (!c->says.unit)
            c->says.unit = text_dup(unit);
        else if (unit && !strcasestr(c->title, unit) && !text_equal(unit, c->says.unit))
            import_fail(r->job, ERROR_INVALID, "%.80s: the row of units says \"%.40s\"", c->title,
                        c->cell);
        free(unit);
    }
}

static void survey_cell(const table *rows, column *c)
{
    /* "256 MB" is a measurement under `memory`, and may be a param under any other heading. */
    const char *cell = c->cell, *unit = unit_after_number(cell);
    const bool is_named = c->says.role == ROLE_VALUE || c->says.unit || c->role == ROLE_VALUE;
    if (unit && !is_named && (!unit_marks_figures(unit) || *unit == 'x'))
        unit = NULL;
    double number = table_number_before(rows, cell, unit);
    if (isnan(number))
        number = number_parse(cell, MARK_POINT); /* ambiguous: reading the row will say so */
    if (!isnan(number)) {
        c->has_number = true;
        c->has_units |= unit != NULL;
        c->has_small_number |= number < 1e9;
        c->has_count |= number != 0 && number != 1;
        c->has_outcome |= (number == 0 || number == 1) && !words_match(c->title, "result +status");
        c->has_fraction |= unit || number != floor(number);
        c->has_many_digits = c->has_many_digits || number_has_many_digits(number);
    } else if (table_is_missing(cell) || strcasecmp(cell, "inf") == 0) {
        c->has_gap = true;
    } else if (!text_equal(cell, c->only_text)) {
        const cell_outcome says = cell_outcome_of(cell);
        const bool has_samples = rows->records && *cell == '[' && strchr(cell, '.');
        c->has_gap |= says == CELL_OUT_OF_MEMORY;
        c->has_text |= says != CELL_OUT_OF_MEMORY;
        c->has_fraction |= has_samples;
        c->has_many_digits |= has_samples;
        c->has_outcome |= says != CELL_OTHER;
        c->has_no |= says == CELL_WRONG;
        c->has_failure |= says == CELL_WRONG && words_match(cell, "fail failed incorrect mismatch");
        c->has_device_index |= c->says.role == ROLE_DEVICE &&
                               words_match(cell, "cuda* cpu gpu host [nx]pu [nx]pu_? mps");
        if (c->only_text)
            *c->only_text = '\0';
        else
            c->only_text = text_dup(cell);
    }
}

static bool is_numeric(const column *c)
{
    return c->has_number || !c->has_text;
}

/* A size is a param in `size_mb,time_ms` and a measurement in `N,time_ms,peak_mb`. */
static bool has_figure_unit(const table_reader *r, const column *c)
{
    const heading *says = &c->says;
    const bool is_first = c == r->at && *says->subject,
               follows_figure = columns_first(r, ROLE_VALUE);
    const bool is_time_or_rate = unit_marks_figures(says->unit) || unit_in_ns(says->unit) > 0;
    if (words_match(c->title, "flops qps rps ns_steps") && !c->has_fraction && !follows_figure &&
        c[1].title)
        return false; /* the size of the problem, or the load that was offered */
    if (is_first && r->at[r->count - 1].says.unit && !says->measure &&
        !(is_time_or_rate ? c->has_fraction : c->has_many_digits))
        return false;
    if (says->unit_in_parens || says->measure)
        return true;
    bool is_before_figure = is_first;
    for (const column *later = c + 1; later < r->at + r->count; later++) {
        const heading *its = &later->says;
        const bool is_impl =
            later->has_fraction && !its->unit && (!its->role || its->role == ROLE_PARAM);
        is_before_figure |= unit_marks_figures(its->unit) || its->unit_in_parens ||
                            (!c->has_fraction && (is_impl || its->measure == MEASURE_TIME ||
                                                  unit_in_ns(its->unit) > 0));
    }
    return (is_numeric(c) || c->has_outcome) &&
           (is_time_or_rate ||
            (!text_equal(says->subject, "size") && (follows_figure || !is_before_figure)));
}

/* `N,cpu,gpu` has two impls and `pass` may hold fwd and bwd, so a name alone settles nothing. */
static column_role role_by_heading(const table_reader *r, const column *c, bool takes_names)
{
    const column_role role = c->says.role;
    const bool is_free = !columns_first(r, role), is_text = c->has_text && !c->has_number;
    if (c->says.unit && role != ROLE_INFO)
        return has_figure_unit(r, c) ? ROLE_VALUE : ROLE_UNKNOWN;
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
        /* These headings also have other meanings. Under any other heading, a cell that is not a
         * verdict is refused. */
        if (role == ROLE_VERDICT &&
            !words_match(c->title, "pass result outcome check valid* *accuracy +match +matches "
                                   "correct_[!v]*"))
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
        return is_numeric(c) && (c > r->at || c->says.measure) ? role : ROLE_UNKNOWN;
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
    /* A spread, such as a standard deviation, is not a measurement, even if its heading also names
     * the metric. */
    if (c > figure && words_match(c->title, "*_std_?s *_stddev_?s *_stdev_?s") &&
        !its->unit_in_parens)
        return true;
    const measure_kind kind = its->unit ? measure_of_unit(its->unit) : its->measure;
    const measure_kind main_kind = main->unit ? measure_of_unit(main->unit) : main->measure;
    return (!kind || !main_kind || kind == main_kind) &&
           (text_equal(its->subject, main->subject) ||
            (!*its->subject && its->stat > STAT_MEAN && !its->unit_in_parens));
}

static void take_headings(table_reader *r)
{
    /* In a wide table `kernel` and `backend` are params: its series are known by those. */
    bool takes_names = r->rows->records;
    EACH_COLUMN (c, r)
        takes_names |= c->says.role == ROLE_VALUE && words_match(c->title, "+value");
    EACH_COLUMN (c, r)
        c->role = c->role ? c->role : role_by_heading(r, c, takes_names);
    EACH_COLUMN (c, r) {
        if (c->is_given || !is_numeric(c) || (c->role && c->role != ROLE_VALUE))
            continue;
        const bool lacks_direction = text_equal(c->says.unit, "%") && !r->job->better;
        EACH_COLUMN (other, r) {
            if (is_statistic_of(c, other) ||
                (lacks_direction && other->role == ROLE_VALUE && unit_better(other->says.unit)))
                c->role = ROLE_INFO;
        }
    }
}

/* Triton's older tables have no units: leading columns of whole numbers or text are params, and
 * the rest are impls. */
static void take_positions(table_reader *r, const column *start)
{
    const column *last = NULL, *last_param = NULL;
    EACH_COLUMN (c, r)
        last = !c->role && is_numeric(c) ? c : last;
    bool is_leading = !r->job->defaults->params, follows_measured = false;
    for (column *c = r->at; last && c <= last; c++) {
        if (c->role)
            continue;
        is_leading = is_leading && (c == start || (c != last && !c->has_fraction && !c->has_gap));
        if (c->has_failure && !c->has_number)
            continue;
        if (follows_measured && !r->job->defaults->params && c->says.role == ROLE_PARAM &&
            c->has_number && !c->has_fraction)
            import_fail(r->job, ERROR_INVALID,
                        "\"%.80s\" seems to be a param, but comes after the measurements; give "
                        "`params` with the columns that are params",
                        c->title);
        follows_measured |= c->has_many_digits;
        if (is_leading)
            last_param = c;
        c->role = is_leading ? ROLE_PARAM : is_numeric(c) ? ROLE_VALUE : ROLE_UNKNOWN;
    }
    if (last_param && (last_param != start || start->has_fraction))
        import_warn(r->job,
                    "the columns up to \"%.80s\" are taken as params; give `columns` if not",
                    last_param->title);
}

/* Beside known measurements, the params are the columns on their left, or all the others where the
 * measurements come first or the order means nothing. */
static void take_params(table_reader *r, const column *start)
{
    const column *figure = columns_first(r, ROLE_VALUE);
    /* Triton and the built-in layouts write nothing but params before their measurements. */
    const bool is_ordered = figure->says.unit_in_parens || r->job->format->layout;
    EACH_COLUMN (c, r) {
        if (!c->role && c->has_fraction && c > figure && words_match(c->title, "*_s"))
            c->role = ROLE_VALUE; /* in seconds or per second, which lacks_unit() asks */
        if (c->role)
            continue;
        const bool is_placed = c < figure || figure == start || r->rows->records;
        const bool is_certain = (c == start && !r->rows->records) || (c < figure && is_ordered);
        const bool is_named = c->says.role == ROLE_PARAM;
        const bool is_likely =
            c->has_fraction ? is_named && is_placed && !c->has_many_digits : is_named || is_placed;
        if (!r->job->defaults->params && (is_certain || (is_likely && !c->has_failure)))
            c->role = ROLE_PARAM;
        if (c->role && c->has_fraction && !is_ordered && !is_named)
            import_warn(r->job, "\"%.80s\" is taken as a param; give `columns` if it is not",
                        c->title);
    }
}

/* Left of the measurements, `ratio` describes the input, and a table may sweep over a `version`. */
static void take_settings(table_reader *r, const column *figure)
{
    for (column *c = r->at; c < figure; c++) {
        if (c->role != ROLE_INFO || c->is_given)
            continue;
        if (!r->rows->records && c->says.is_setting &&
            (!c->has_many_digits || c == r->at || figure->says.unit_in_parens))
            c->role = ROLE_PARAM;
        else if (!c->has_many_digits && !c->says.stat)
            c->role = ROLE_SETTING;
    }
    columns_take_sweeps(r, figure);
}

/* The role to suggest for a column that is in doubt, or NULL. */
static const char *doubt_of(const table_reader *r, const column *c)
{
    const char *unit = r->job->unit;
    /* A long table may name the unit of each row. */
    if (c->role == ROLE_VALUE && !c->says.unit && !c->has_units && !columns_first(r, ROLE_UNIT)) {
        if (!c->is_given && c->has_number && !c->has_small_number &&
            words_match(c->title, "time") && !text_equal(unit, "ns"))
            return "time";
        if (!columns_first(r, ROLE_METRIC) &&
            !(unit && (c->is_given || heading_fits_unit(&c->says, unit))))
            return "value:UNIT";
    }
    if (c->role || c->has_fraction || r->job->defaults->params)
        return !c->role && c->has_fraction ? "ROLE" : NULL;
    return c->varies && !c->has_failure ? "param" : c->has_no ? "verdict" : NULL;
}

static void settle_the_rest(table_reader *r)
{
    take_settings(r, columns_first(r, ROLE_VALUE));
    text_buffer doubtful = {0}, kept = {0};
    EACH_COLUMN (c, r) {
        if (doubt_of(r, c))
            text_appendf(&doubtful, ",%.60s=%s", c->title, doubt_of(r, c));
        c->role = c->role ? c->role : ROLE_INFO;
        if (c->role == ROLE_INFO && !c->is_given && (c->has_text || c->has_number))
            text_appendf(&kept, ", \"%.60s\"", c->title);
        for (const column *earlier = r->at; c->role == ROLE_PARAM && earlier < c; earlier++) {
            if (earlier->role == ROLE_PARAM && text_equal(earlier->title, c->title))
                import_fail(r->job, ERROR_INVALID,
                            "columns %td and %td are both the param \"%.60s\"; rename one",
                            earlier - r->at + 1, c - r->at + 1, c->title);
        }
    }
    if (doubtful.data)
        import_fail(
            r->job, ERROR_INVALID,
            "the file leaves the role or unit of columns in doubt; give %s`columns`, where a "
            "role may be param, verdict, ignore, or value with a unit such as ms or GB/s: %s",
            strstr(doubtful.data, "=value:") && !r->job->unit
                ? "`unit` if one serves all values, or "
                : "",
            doubtful.data + 1);
    else if (kept.data)
        import_warn(r->job, "kept in extra_info, unless `columns` gives other roles: %s",
                    kept.data + 2);
    free(doubtful.data);
    free(kept.data);
}

void guess_roles(table_reader *r)
{
    if (columns_next_row(r) && !r->rows->records && is_units_row(&r->rows->row))
        take_units_row(r);
    if (r->job->error.kind)
        return;
    table_rewind(r->rows);
    column *start = r->at;
    if (r->count && (!*start->title || text_equal(start->title, "Unnamed: 0")))
        start++->role = ROLE_IGNORE; /* the index that pandas writes */
    columns_take_given(r);
    while (columns_next_row(r)) {
        EACH_COLUMN (c, r)
            survey_cell(r->rows, c);
    }
    if (r->job->error.kind)
        return;
    table_rewind(r->rows);
    take_headings(r);
    bool has_figures = false, has_fractions = false;
    EACH_COLUMN (c, r) {
        has_figures |= c->role == ROLE_VALUE && !text_equal(c->says.unit, "x");
        has_fractions |= !c->role && c->has_fraction && c != start;
    }
    /* A speed-up says nothing about the unit of the times beside it. */
    if (has_figures || (!has_fractions && columns_first(r, ROLE_VALUE)))
        take_params(r, start);
    else
        take_positions(r, start);
    if (!r->job->error.kind && columns_first(r, ROLE_VALUE))
        settle_the_rest(r);
}
