#include "store/results/brief_results.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "model/accuracy.h"

/* The columns of SELECT_BRIEF. Rows that agree in all before ACCURACY, and in their tolerances,
 * share one detail. */
enum {
    METRIC = 8,
    SOFTWARE = 11,
    CONDITIONS_TYPE,
    SETTINGS,
    ACCURACY,
    HOST_COST,
    ID,
    SERIES,
    RUN,
    OPERATOR,
    IMPL,
    PARAMS,
    VALUE,
    CI_LOW,
    CI_HIGH,
    KERNELS,
    THROTTLED,
    PLANTED,
};
static const char *const NAMES[SOFTWARE] = {"project", "device",  "timing",    "status",
                                            "reason",  "verdict", "device_id", "suite",
                                            "metric",  "unit",    "better"};

/* The members of SETTINGS, in order. */
static const char *const DETAILS[] = {"tick_ns", "min_change", "baseline", "message",
                                      "flags",   "script",     "config"};
static const char *const CONDITIONS[] = {"sm_clock_mhz", "memory_clock_mhz", "throttle_reasons"};

typedef struct {
    store_tx *tx;
    result_list results;
    strmap shared_places; /* by `key`: a place in results.shared, from 1 */
    text_buffer key, last_key;
    size_t last_place;
    /* Of the last row, since its neighbours mostly have the same. */
    char *accuracy_text, *tolerances_text;
    cJSON *tolerances;
    double tolerance_used;
} reading;

cJSON *brief_results_part(store_tx *tx, int64_t id)
{
    char *text = db_first_text(
        tx, db_query(tx, "SELECT part_json FROM shared_parts WHERE id = ?", db_int(id)));
    cJSON *part = text ? json_parse(text) : NULL;
    free(text);
    return part;
}

static void keep_only(cJSON *object, const char *one, const char *other)
{
    for (cJSON *member = object ? object->child : NULL, *next; member; member = next) {
        next = member->next;
        if (!text_equal(member->string, one) && !text_equal(member->string, other))
            cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
    }
}

static void read_accuracy(reading *r, const char *text)
{
    if (text_equal(text, r->accuracy_text))
        return;
    free(r->accuracy_text);
    r->accuracy_text = text_dup(text);
    cJSON *accuracy = json_parse(text), *output;
    r->tolerance_used = accuracy_tolerance_used(accuracy);
    keep_only(accuracy, "outputs", "outputs");
    cJSON_ArrayForEach (output, json_get(accuracy, "outputs"))
        keep_only(output, "name", "tolerance");
    if (!cJSON_Compare(accuracy, r->tolerances, true)) {
        free(r->tolerances_text);
        r->tolerances_text = accuracy ? json_print(accuracy) : NULL;
    }
    cJSON_Delete(r->tolerances);
    r->tolerances = accuracy;
}

static void move_members(cJSON *array, cJSON *object, const char *const *keys, size_t count)
{
    for (size_t i = 0; array && array->child && i < count; i++) {
        cJSON *member = cJSON_DetachItemViaPointer(array, array->child);
        if (cJSON_IsNull(member))
            cJSON_Delete(member);
        else
            json_set(object, keys[i], member);
    }
}

static cJSON *shared_detail(const reading *r, sqlite3_stmt *row)
{
    cJSON *detail = cJSON_CreateObject();
    const bool is_time = text_equal(db_column_text(row, METRIC), "time");
    for (int i = 0; i < (is_time ? METRIC : SOFTWARE); i++) {
        if (db_column_text(row, i))
            json_set_string(detail, NAMES[i], db_column_text(row, i));
    }
    const char *text = db_column_text(row, SETTINGS);
    cJSON *settings = text ? json_parse(text) : NULL;
    move_members(settings, detail, DETAILS, COUNT_OF(DETAILS));
    if (text_equal(db_column_text(row, CONDITIONS_TYPE), "object"))
        move_members(settings, json_object_at(detail, "conditions"), CONDITIONS,
                     COUNT_OF(CONDITIONS));
    cJSON_Delete(settings);
    cJSON *software = brief_results_part(r->tx, sqlite3_column_int64(row, SOFTWARE));
    if (software)
        json_set(detail, "software", software);
    if (r->tolerances)
        json_set(detail, "accuracy", json_copy(r->tolerances));
    return detail;
}

/* Each text follows its length, so that none can run into the next. */
static void add_to_key(text_buffer *key, const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    char digits[16];
    size_t count = 0;
    for (size_t rest = length; rest; rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    digits[count++] = text ? ':' : '-';
    text_append(key, digits, count);
    text_append(key, text ? text : "", length);
}

/* A result with only the fields that the row shares with others. */
static bench_result find_shared(reading *r, sqlite3_stmt *row)
{
    r->key.length = 0;
    for (int i = 0; i < ACCURACY; i++)
        add_to_key(&r->key, db_column_text(row, i));
    add_to_key(&r->key, r->tolerances_text);
    result_list *shared = r->results.shared;
    if (text_equal(r->key.data, r->last_key.data))
        return shared->items[r->last_place];
    int64_t *place = strmap_at(&r->shared_places, r->key.data);
    if (!*place) {
        bench_result *added = result_list_add(shared, shared_detail(r, row));
        added->tick = added->key.metric ? 0 : json_number(added->detail, "tick_ns", 0);
        *place = (int64_t)shared->count;
    }
    const text_buffer spare = r->last_key;
    r->last_key = r->key;
    r->key = spare;
    r->last_place = (size_t)*place - 1;
    return shared->items[r->last_place];
}

static double number_at(sqlite3_stmt *row, int column)
{
    const int type = sqlite3_column_type(row, column);
    return type == SQLITE_FLOAT || type == SQLITE_INTEGER ? sqlite3_column_double(row, column)
                                                          : NAN;
}

static host_cost read_host_cost(const char *text)
{
    double numbers[] = {NAN, NAN, NAN};
    cJSON *array = text_equal(text, "[null,null,null]") ? NULL : json_parse(text);
    for (int i = 0; array && i < (int)COUNT_OF(numbers); i++)
        numbers[i] = cJSON_GetNumberValue(cJSON_GetArrayItem(array, i));
    cJSON_Delete(array);
    return (host_cost){numbers[0], numbers[1], numbers[2]};
}

static bench_result read_row(reading *r, sqlite3_stmt *row)
{
    read_accuracy(r, db_column_text(row, ACCURACY));
    bench_result result = find_shared(r, row);
    result.id = sqlite3_column_int64(row, ID);
    result.series = sqlite3_column_int64(row, SERIES);
    result.run = sqlite3_column_int64(row, RUN);
    result.key.operator_name = strmap_intern(&r->results.names, db_column_text(row, OPERATOR));
    result.key.impl = strmap_intern(&r->results.names, db_column_text(row, IMPL));
    result.key.params_json = text_dup(db_column_text(row, PARAMS));
    result.value = number_at(row, VALUE);
    result.ci_low = number_at(row, CI_LOW);
    result.ci_high = number_at(row, CI_HIGH);
    result.host = read_host_cost(db_column_text(row, HOST_COST));
    result.throttled = sqlite3_column_int(row, THROTTLED);
    result.planted = sqlite3_column_int(row, PLANTED);
    result.brief = (result_brief){sqlite3_column_int64(row, KERNELS), r->tolerance_used};
    return result;
}

result_list brief_results_read(store_tx *tx, sqlite3_stmt *query)
{
    reading r = {.tx = tx,
                 .tolerance_used = NAN,
                 .results = {.shared = alloc_zeroed(1, sizeof(result_list))}};
    result_list *list = &r.results;
    while (db_next(tx, query)) {
        list->items = alloc_grow(list->items, list->count, &list->capacity, sizeof *list->items);
        list->items[list->count++] = read_row(&r, query);
    }
    strmap_free(&r.shared_places);
    free(r.key.data);
    free(r.last_key.data);
    free(r.accuracy_text);
    cJSON_Delete(r.tolerances);
    free(r.tolerances_text);
    return r.results;
}
