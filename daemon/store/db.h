/* db.h: how the store's own files talk to SQLite. Nothing outside daemon/store includes it. */
#pragma once

#include <sqlite3.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/text.h"
#include "store/tx.h"

/* Ends the query of a MATERIALIZED table. SQLite 3.37 takes that word only as a hint, and would run
 * the table's subqueries again for each row that it is joined to. It never inlines an OFFSET. */
#define RUN_ONCE " LIMIT -1 OFFSET 0"

enum { DB_CACHED_STATEMENTS = 128, DB_FILTER_VALUES = 32 };

struct store_tx {
    store *owner;
    atomic_bool *is_damaged; /* the owner's flag; NULL without an owner */
    sqlite3 *connection;
    kb_error error;
    bool in_use;
    sqlite3_stmt *statements[DB_CACHED_STATEMENTS];
    size_t next_to_evict;
};

typedef struct {
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT, SQLITE_TEXT or SQLITE_NULL */
    int64_t integer;
    double real;
    const char *text;
} db_value;

db_value db_int(int64_t integer);
db_value db_int_or_null(int64_t integer); /* 0 is stored as NULL */
db_value db_real(double real);            /* NaN is stored as NULL */
db_value db_text(const char *text);       /* NULL is stored as NULL */

/* A prepared and cached statement with its values bound, or NULL once the transaction has failed.
 * Hand it to one of the functions below, which all accept NULL. */
#define db_query(tx, sql, ...)                                                                     \
    db_bind(tx, sql, (const db_value[]){{0}, __VA_ARGS__} + 1,                                     \
            sizeof((const db_value[]){{0}, __VA_ARGS__}) / sizeof(db_value) - 1)
sqlite3_stmt *db_bind(store_tx *tx, const char *sql, const db_value *values, size_t count);

/* Steps to the next row. Call db_done() to stop before the last. */
bool db_next(store_tx *tx, sqlite3_stmt *query);
void db_done(sqlite3_stmt *query);

/* Each runs a statement and finishes it. */
int64_t db_run(store_tx *tx, sqlite3_stmt *query);       /* the number of rows changed */
int64_t db_first_int(store_tx *tx, sqlite3_stmt *query); /* 0 with no row */
char *db_first_text(store_tx *tx, sqlite3_stmt *query);  /* NULL with no row */
cJSON *db_first_json(store_tx *tx, sqlite3_stmt *query); /* NULL with no row */
cJSON *db_all_json(store_tx *tx, sqlite3_stmt *query);
cJSON *db_all_texts(store_tx *tx, sqlite3_stmt *query); /* the first column, as an array */

#define db_exec(tx, ...) db_run(tx, db_query(tx, __VA_ARGS__))
int64_t db_inserted_id(store_tx *tx);

/* Runs statements that take no values. */
void db_script(store_tx *tx, const char *sql);

/* The current row as an object keyed by column name. NULL columns are left out; "a.b" nests;
 * "x_json" is parsed and "x_ms" formatted as a time, both under "x". */
cJSON *db_row_json(sqlite3_stmt *query);
const char *db_column_text(sqlite3_stmt *query, int column);

/* A query put together from the conditions that apply. Start from {0}. */
typedef struct db_filter {
    text_buffer sql;
    db_value values[DB_FILTER_VALUES];
    size_t count;
} db_filter;

void db_filter_sql(db_filter *filter, const char *sql);

/* Appends `sql`, which has one "?", unless the value is NULL. */
void db_filter_add(db_filter *filter, const char *sql, db_value value);

/* Keeps a query of series to those that have all the words. Cuts up and borrows `words`, or NULL.
 */
void db_filter_search(store_tx *tx, db_filter *filter, char *words);

/* Each uses up the filter. A page's query is ordered by its first column, and has no LIMIT. */
sqlite3_stmt *db_filter_query(store_tx *tx, db_filter *filter);
cJSON *db_filter_page(store_tx *tx, db_filter *filter, store_page *page);

void db_forget_statements(store_tx *tx);
