#include "store/auth/tokens.h"

#include "base/clock.h"
#include "store/db.h"
#include "util/digest.h"
#include "util/names.h"

void store_token_put(store_tx *tx, const char *name, const char *secret, const char *scope)
{
    const hex_text digest = digest_text(secret);
    db_exec(tx,
            "INSERT INTO tokens (name, digest, scope, created_time_ms) VALUES (?1, ?2, ?3, ?4)"
            " ON CONFLICT (name) DO UPDATE SET digest = ?2, scope = ?3, created_time_ms = ?4,"
            " revoked_time_ms = NULL WHERE digest <> ?2",
            db_text(name), db_text(digest.text), db_text(scope), db_int(clock_epoch_ms()));
}

bool store_token_find(store_tx *tx, const char *secret, store_token *token)
{
    const hex_text digest = digest_text(secret);
    sqlite3_stmt *query = db_query(tx,
                                   "SELECT name, scope = 'write', scope = 'patch' FROM tokens"
                                   " WHERE digest = ? AND revoked_time_ms IS NULL",
                                   db_text(digest.text));
    if (!db_next(tx, query))
        return false;
    text_copy(token->name, sizeof token->name, db_column_text(query, 0));
    token->may_write = sqlite3_column_int(query, 1);
    token->may_patch = sqlite3_column_int(query, 2);
    db_done(query);
    return true;
}

void store_token_create(store_tx *tx, const char *name, const char *secret, const char *scope)
{
    const char *in_use = "SELECT 1 FROM tokens WHERE name = ? AND revoked_time_ms IS NULL";
    if (db_first_int(tx, db_query(tx, in_use, db_text(name))))
        store_fail(tx, ERROR_CONFLICT, "there is a token \"%s\" already; revoke it first", name);
    store_token_put(tx, name, secret, scope);
}

void store_token_revoke(store_tx *tx, const char *name)
{
    if (db_exec(tx,
                "UPDATE tokens SET revoked_time_ms = coalesce(revoked_time_ms, ?) WHERE name = ?",
                db_int(clock_epoch_ms()), db_text(name)))
        return;
    name_search search = {.wanted = name};
    sqlite3_stmt *query = db_query(tx, "SELECT name FROM tokens ORDER BY name");
    while (db_next(tx, query))
        name_search_offer(&search, db_column_text(query, 0));
    kb_error err;
    name_search_fail(&search, "token", ERROR_NOT_FOUND, &err);
    store_fail(tx, err.kind, "%s", err.message);
}

cJSON *store_token_list(store_tx *tx)
{
    return db_all_json(
        tx, db_query(tx, "SELECT name, scope, created_time_ms, revoked_time_ms FROM tokens"
                         " ORDER BY name"));
}
