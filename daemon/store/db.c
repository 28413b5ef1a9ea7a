#include "store/db.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/iso_time.h"

bool store_ok(const store_tx *tx)
{
    return tx->error.kind == ERROR_NONE;
}

void store_fail(store_tx *tx, kb_error_kind kind, const char *format, ...)
{
    if (!store_ok(tx))
        return;
    va_list args;
    va_start(args, format);
    char *message = text_vformat(format, args);
    va_end(args);
    error_set(&tx->error, kind, "%s", message);
    free(message);
}

db_value db_int(int64_t integer)
{
    return (db_value){.type = SQLITE_INTEGER, .integer = integer};
}

db_value db_int_or_null(int64_t integer)
{
    return (db_value){.type = integer ? SQLITE_INTEGER : SQLITE_NULL, .integer = integer};
}

db_value db_real(double real)
{
    return (db_value){.type = isnan(real) ? SQLITE_NULL : SQLITE_FLOAT, .real = real};
}

db_value db_text(const char *text)
{
    return (db_value){.type = text ? SQLITE_TEXT : SQLITE_NULL, .text = text};
}

static void fail_as_sqlite_says(store_tx *tx)
{
    const int code = sqlite3_errcode(tx->connection) & 0xff;
    if (tx->is_damaged && (code == SQLITE_CORRUPT || code == SQLITE_NOTADB))
        *tx->is_damaged = true;
    const bool may_pass = code == SQLITE_FULL || code == SQLITE_BUSY || code == SQLITE_IOERR;
    store_fail(tx, may_pass ? ERROR_UNAVAILABLE : ERROR_INTERNAL, "database: %s",
               sqlite3_errmsg(tx->connection));
}

/* A statement that is in mid-step belongs to a caller further up, and is neither lent nor evicted.
 */
static sqlite3_stmt *prepare(store_tx *tx, const char *sql)
{
    for (size_t i = 0; i < DB_CACHED_STATEMENTS && tx->statements[i]; i++) {
        sqlite3_stmt *cached = tx->statements[i];
        if (strcmp(sqlite3_sql(cached), sql) == 0 && !sqlite3_stmt_busy(cached))
            return cached;
    }
    sqlite3_stmt *fresh = NULL;
    if (sqlite3_prepare_v3(tx->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &fresh, NULL)) {
        fail_as_sqlite_says(tx);
        return NULL;
    }
    sqlite3_stmt **slot;
    do
        slot = &tx->statements[tx->next_to_evict++ % DB_CACHED_STATEMENTS];
    while (sqlite3_stmt_busy(*slot));
    sqlite3_finalize(*slot);
    *slot = fresh;
    return fresh;
}

void db_forget_statements(store_tx *tx)
{
    for (size_t i = 0; i < DB_CACHED_STATEMENTS; i++) {
        sqlite3_finalize(tx->statements[i]);
        tx->statements[i] = NULL;
    }
    tx->next_to_evict = 0;
}

static int bind_value(sqlite3_stmt *query, int position, const db_value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(query, position, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(query, position, value->real);
    case SQLITE_TEXT:
        // NOLINTNEXTLINE(performance-no-int-to-ptr): how SQLite spells "take a copy"
        return sqlite3_bind_text(query, position, value->text, -1, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_null(query, position);
    }
}

sqlite3_stmt *db_bind(store_tx *tx, const char *sql, const db_value *values, size_t count)
{
    sqlite3_stmt *query = store_ok(tx) ? prepare(tx, sql) : NULL;
    if (!query)
        return NULL;
    assert((size_t)sqlite3_bind_parameter_count(query) == count);
    for (size_t i = 0; i < count; i++) {
        if (bind_value(query, (int)i + 1, &values[i]) != SQLITE_OK) {
            fail_as_sqlite_says(tx);
            return NULL;
        }
    }
    return query;
}

bool db_next(store_tx *tx, sqlite3_stmt *query)
{
    const int code = query && store_ok(tx) ? sqlite3_step(query) : SQLITE_DONE;
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        fail_as_sqlite_says(tx);
    db_done(query);
    return false;
}

void db_done(sqlite3_stmt *query)
{
    sqlite3_reset(query);
}

int64_t db_run(store_tx *tx, sqlite3_stmt *query)
{
    while (db_next(tx, query))
        continue;
    return store_ok(tx) ? sqlite3_changes64(tx->connection) : 0;
}

int64_t db_inserted_id(store_tx *tx)
{
    return store_ok(tx) ? sqlite3_last_insert_rowid(tx->connection) : 0;
}

void db_script(store_tx *tx, const char *sql)
{
    if (store_ok(tx) && sqlite3_exec(tx->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_as_sqlite_says(tx);
}

const char *db_column_text(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

int64_t db_first_int(store_tx *tx, sqlite3_stmt *query)
{
    const int64_t integer = db_next(tx, query) ? sqlite3_column_int64(query, 0) : 0;
    db_done(query);
    return integer;
}

char *db_first_text(store_tx *tx, sqlite3_stmt *query)
{
    char *text = db_next(tx, query) ? text_dup(db_column_text(query, 0)) : NULL;
    db_done(query);
    return text;
}

cJSON *db_first_json(store_tx *tx, sqlite3_stmt *query)
{
    cJSON *row = db_next(tx, query) ? db_row_json(query) : NULL;
    db_done(query);
    return row;
}

cJSON *db_all_json(store_tx *tx, sqlite3_stmt *query)
{
    cJSON *rows = cJSON_CreateArray();
    while (db_next(tx, query))
        json_append(rows, db_row_json(query));
    return rows;
}

cJSON *db_all_texts(store_tx *tx, sqlite3_stmt *query)
{
    cJSON *texts = cJSON_CreateArray();
    while (db_next(tx, query))
        json_append_string(texts, db_column_text(query, 0));
    return texts;
}

static void set_column(cJSON *object, sqlite3_stmt *query, int column, int type)
{
    char name[64];
    text_copy(name, sizeof name, sqlite3_column_name(query, column));
    char *key = name;
    for (char *dot; (dot = strchr(key, '.')); key = dot + 1) {
        *dot = '\0';
        object = json_object_at(object, key);
    }
    if (text_cut_suffix(key, "_json"))
        json_set(object, key, json_parse(db_column_text(query, column)));
    else if (text_cut_suffix(key, "_ms"))
        json_set_string(object, key, iso_time_format(sqlite3_column_int64(query, column)).text);
    else if (type == SQLITE_TEXT)
        json_set_string(object, key, db_column_text(query, column));
    else
        json_set_number(object, key, sqlite3_column_double(query, column));
}

cJSON *db_row_json(sqlite3_stmt *query)
{
    cJSON *row = cJSON_CreateObject();
    for (int column = 0; column < sqlite3_column_count(query); column++) {
        const int type = sqlite3_column_type(query, column);
        if (type != SQLITE_NULL)
            set_column(row, query, column, type);
    }
    return row;
}

void db_filter_sql(db_filter *filter, const char *sql)
{
    text_append(&filter->sql, sql, strlen(sql));
}

void db_filter_add(db_filter *filter, const char *sql, db_value value)
{
    if (value.type == SQLITE_NULL)
        return;
    assert(filter->count < DB_FILTER_VALUES);
    db_filter_sql(filter, sql);
    filter->values[filter->count++] = value;
}

sqlite3_stmt *db_filter_query(store_tx *tx, db_filter *filter)
{
    char *sql = text_take(&filter->sql);
    sqlite3_stmt *query = db_bind(tx, sql, filter->values, filter->count);
    free(sql);
    return query;
}

cJSON *db_filter_page(store_tx *tx, db_filter *filter, store_page *page)
{
    /* One row more than is wanted tells whether another page follows. */
    db_filter_add(filter, " LIMIT ?", db_int(page->limit + 1));
    sqlite3_stmt *query = db_filter_query(tx, filter);
    cJSON *rows = cJSON_CreateArray();
    int64_t last_key = 0;
    page->next = 0;
    for (int count = 0; db_next(tx, query); count++) {
        if (count == page->limit) {
            page->next = last_key;
            break;
        }
        last_key = sqlite3_column_int64(query, 0);
        json_append(rows, db_row_json(query));
    }
    db_done(query);
    return rows;
}
