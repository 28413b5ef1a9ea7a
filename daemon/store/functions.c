#include "store/functions.h"

#include "base/alloc.h"
#include "base/filter.h"
#include "model/gate.h"
#include "model/result.h"
#include "store/db.h"

static const char *text_of(sqlite3_value *value)
{
    return (const char *)sqlite3_value_text(value);
}

static void sql_is_good(sqlite3_context *call, int count, sqlite3_value **args)
{
    (void)count;
    const result_outcome outcome =
        outcome_parse(text_of(args[0]), text_of(args[1]), text_of(args[2]));
    sqlite3_result_int(call, outcome_kind_of(outcome) == OUTCOME_GOOD);
}

static void sql_is_cut_short(sqlite3_context *call, int count, sqlite3_value **args)
{
    (void)count;
    const result_outcome outcome = outcome_parse(text_of(args[0]), text_of(args[1]), NULL);
    sqlite3_result_int(call, outcome_is_cut_short(outcome));
}

static void sql_verdict_has_failed(sqlite3_context *call, int count, sqlite3_value **args)
{
    (void)count;
    const result_outcome outcome = outcome_parse(NULL, NULL, text_of(args[0]));
    sqlite3_result_int(call, verdict_has_failed(outcome.verdict));
}

/* A run that is done has its verdict stored. For any other, the cases make no difference. */
static void sql_run_gate(sqlite3_context *call, int count, sqlite3_value **args)
{
    (void)count;
    const gate_evidence evidence = {.progress =
                                        gate_progress_of(run_state_parse(text_of(args[0])),
                                                         run_side_parse(text_of(args[1])), false)};
    if (evidence.progress == PROGRESS_COMPLETE || evidence.progress == PROGRESS_RUNNING)
        sqlite3_result_value(call, args[2]);
    else
        sqlite3_result_text(call, gate_outcome_names[gate_judge(evidence).outcome], -1,
                            SQLITE_STATIC);
}

static void sql_pair_holds(sqlite3_context *call, int count, sqlite3_value **args)
{
    (void)count;
    cJSON *params = json_parse(text_of(args[3]));
    sqlite3_result_int(
        call, filter_pair_holds(text_of(args[0]), text_of(args[1]), text_of(args[2]), params));
    cJSON_Delete(params);
}

void db_add_functions(store_tx *tx)
{
    static const struct {
        const char *name;
        int argument_count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } functions[] = {{"is_good", 3, sql_is_good},
                     {"is_cut_short", 2, sql_is_cut_short},
                     {"verdict_has_failed", 1, sql_verdict_has_failed},
                     {"pair_holds", 4, sql_pair_holds},
                     {"run_gate", 3, sql_run_gate}};
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY;
    for (size_t i = 0; store_ok(tx) && i < COUNT_OF(functions); i++) {
        if (sqlite3_create_function(tx->connection, functions[i].name, functions[i].argument_count,
                                    flags, NULL, functions[i].call, NULL, NULL) != SQLITE_OK)
            store_fail(tx, ERROR_UNAVAILABLE, "database: %s", sqlite3_errmsg(tx->connection));
    }
}
