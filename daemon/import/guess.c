/* Guesses the roles of a plain table's columns from their headings, cells and positions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "import/columns.h"
#include "import/units.h"
#include "import/words.h"

/* "ms", "(ms)" or "[ms]" gives "ms"; anything else NULL. The caller frees it. */
static char *unit_in_cell(const char *cell)
{
    return unit_better(cell) ? text_dup(cell) : strspn(cell, "([") ? unit_in_name(cell) : NULL;
}

bool columns_is_units_row(const strv *row)
{
    bool has_unit = false;
    for (size_t i = 0; i < row->count; i++) {
        char *unit = unit_in_cell(row->items[i]);
        has_unit |= unit != NULL;
        const bool is_data = !unit && (!isnan(number_parse(row->items[i], MARK_POINT)) ||
                                       cell_outcome_of(row->items[i]));
        free(unit);
        if (is_data)
            return false;
    }
    return has_unit;
}

static bool take_units_row(table_reader *r)
{
    const bool has_units =
        columns_next_row(r) && !r->rows->records && columns_is_units_row(&r->rows->row);
    EACH_COLUMN (c, r) {
        char *unit = has_units ? unit_in_cell(c->cell) : NULL;
        c->says.unit = unit && !c->says.unit ? text_dup(unit) : c->says.unit;
        const bool differs = unit && !strcasestr(c->title, unit) && !text_equal(unit, c->says.unit);
        free(unit);
        if (differs)
            return error_set(&r->job->error, ERROR_INVALID,
                             "%.80s: the row of units says \"%.40s\"", c->title, c->cell);
    }
    if (has_units)
        r->rows->body = r->rows->cursor;
    table_rewind(r->rows);
    return true;
}

static void survey_cell(const table *rows, const char *cell, column *c)
{
    /* "256 MB" is a measurement under `memory`, and may be a param under any other heading. */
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
        c->has_small_number |= number < 1e9;
        c->has_count |= number != 0 && number != 1;
        c->has_outcome |= (number == 0 || number == 1) && !words_match(c->title, "result +status");
        c->has_fraction |= unit || number != floor(number);
        c->has_many_digits = c->has_many_digits || number_has_many_digits(number);
    } else if (table_is_missing(cell) || strcasecmp(cell, "inf") == 0) {
        c->has_gap = true;
    } else {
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
        if (!c->only_text)
            c->only_text = text_dup(cell);
        else if (!text_equal(cell, c->only_text))
            *c->only_text = '\0';
    }
}

static bool is_numeric(const column *c)
{
    return c->has_number || !c->has_text;
}

/* A size is a param in `size_mb,time_ms` and a measurement in `N,time_ms,peak_mb`. */
static bool has_figure_unit(const table_reader *r, const column *c)
{
    const column *figure = columns_first(r, ROLE_VALUE);
    const bool is_first = c == r->at && *c->says.subject;
    if (text_equal(c->says.subject, "size") && measure_of_unit(c->says.unit) == MEASURE_MEMORY &&
        !c->says.measure && !c->says.unit_in_parens)
        return false;
    if (words_match(c->title, "flops qps rps ns_steps") && !c->has_fraction && !figure &&
        c[1].title)
        return false; /* the size of the problem, or the load that was offered */
    if (is_first && r->at[r->count - 1].says.unit && !c->says.measure &&
        !(unit_marks_figures(c->says.unit) ? c->has_fraction : c->has_many_digits))
        return false;
    if (c->says.unit_in_parens || c->says.measure || unit_marks_figures(c->says.unit) ||
        unit_in_ns(c->says.unit) > 0 || (figure && figure < c))
        return true;
    for (const column *later = c + 1; later < r->at + r->count; later++) {
        const bool is_impl = later->has_fraction && !later->says.unit &&
                             (!later->says.role || later->says.role == ROLE_PARAM);
        if (unit_marks_figures(later->says.unit) || later->says.unit_in_parens ||
            (is_impl && !c->has_fraction))
            return false;
    }
    return !is_first;
}

/* `N,cpu,gpu` has two impls and `pass` may hold fwd and bwd, so a name alone settles nothing. */
static column_role role_by_heading(const table_reader *r, const column *c, bool takes_names)
{
    const column_role role = c->says.role;
    const bool is_free = !columns_first(r, role), is_text = c->has_text && !c->has_number;
    const bool may_be_figure =
        is_numeric(c) || c->has_outcome || c->says.unit_in_parens || c->says.measure;
    if (c->says.unit && role != ROLE_INFO)
        return may_be_figure && has_figure_unit(r, c) ? ROLE_VALUE : ROLE_UNKNOWN;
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
    EACH_COLUMN (c, r) {
        if (!c->role)
            c->role = role_by_heading(r, c, takes_names);
    }
    EACH_COLUMN (c, r) {
        if (c->is_given || !is_numeric(c) || (c->role && c->role != ROLE_VALUE))
            continue;
        const bool lacks_direction = text_equal(c->says.unit, "%") && !r->job->defaults->better;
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
    bool is_leading = !r->job->defaults->params;
    for (column *c = r->at; last && c <= last; c++) {
        if (c->role)
            continue;
        is_leading = is_leading && (c == start || (c != last && !c->has_fraction && !c->has_gap));
        if (c->has_failure && !c->has_number)
            continue;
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
    columns_take_settings(r);
}

/* A long table may name the unit of each row. */
static bool lacks_unit(const table_reader *r, const column *c)
{
    return c->role == ROLE_VALUE && !c->says.unit && !c->has_units &&
           !columns_first(r, ROLE_UNIT) && !columns_first(r, ROLE_METRIC) &&
           !(r->job->defaults->unit &&
             (c->is_given || heading_fits_unit(&c->says, r->job->defaults->unit)));
}

static bool may_be_date(const table_reader *r, const column *c)
{
    return c->role == ROLE_VALUE && !c->is_given && c->has_number && !c->has_small_number &&
           !c->says.unit && !c->has_units && !columns_first(r, ROLE_UNIT) &&
           words_match(c->title, "time") && !text_equal(r->job->defaults->unit, "ns");
}

static void refuse_repeated_params(table_reader *r)
{
    EACH_COLUMN (c, r)
        for (const column *earlier = r->at; c->role == ROLE_PARAM && earlier < c; earlier++)
            if (earlier->role == ROLE_PARAM && text_equal(earlier->title, c->title))
                import_fail(r->job, ERROR_INVALID,
                            "columns %td and %td are both the param \"%.60s\"; rename one",
                            earlier - r->at + 1, c - r->at + 1, c->title);
}

static void settle_the_rest(table_reader *r)
{
    take_settings(r, columns_first(r, ROLE_VALUE));
    const bool rows_differ = !r->job->defaults->params && columns_tell_rows_apart(r, ROLE_UNKNOWN);
    columns_take_sweeps(r, columns_first(r, ROLE_VALUE));
    text_buffer doubtful = {0}, kept = {0};
    bool wants_unit = false;
    EACH_COLUMN (c, r) {
        wants_unit |= lacks_unit(r, c) && !r->job->defaults->unit;
        if (may_be_date(r, c))
            text_appendf(&doubtful, ",%.60s=time", c->title);
        else if (lacks_unit(r, c))
            text_appendf(&doubtful, ",%.60s=value:UNIT", c->title);
        else if (!c->role && c->has_no && !r->job->defaults->params)
            text_appendf(&doubtful, ",%.60s=%s", c->title,
                         c->has_failure || !rows_differ ? "verdict" : "param");
        else if (!c->role && (rows_differ || c->has_fraction))
            text_appendf(&doubtful, ",%.60s=%s", c->title, c->has_fraction ? "ROLE" : "param");
        c->role = c->role ? c->role : ROLE_INFO;
        if (c->role == ROLE_INFO && !c->is_given && (c->has_text || c->has_number))
            text_appendf(&kept, ", \"%.60s\"", c->title);
    }
    if (doubtful.data)
        import_fail(
            r->job, ERROR_INVALID,
            "the file leaves the role or unit of columns in doubt; give %s`columns`, where a "
            "role may be param, verdict, ignore, or value with a unit such as ms or GB/s: %s",
            wants_unit ? "`unit` if one serves all values, or " : "", doubtful.data + 1);
    else if (kept.data)
        import_warn(r->job, "kept in extra_info, unless `columns` gives other roles: %s",
                    kept.data + 2);
    refuse_repeated_params(r);
    free(doubtful.data);
    free(kept.data);
}

void columns_guess(table_reader *r)
{
    if (!take_units_row(r))
        return;
    column *start = r->at;
    if (r->count && (!*start->title || text_equal(start->title, "Unnamed: 0")))
        start++->role = ROLE_IGNORE; /* the index that pandas writes */
    columns_take_given(r);
    while (columns_next_row(r)) {
        EACH_COLUMN (c, r)
            survey_cell(r->rows, c->cell, c);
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
    if (columns_first(r, ROLE_VALUE))
        settle_the_rest(r);
}
