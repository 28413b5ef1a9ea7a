#include "store/tokens.h"

#include "base/clock.h"
#include "store/db.h"
#include "util/digest.h"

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
    sqlite3_stmt *query = db_query(
        tx, "SELECT name, scope = 'write' FROM tokens WHERE digest = ? AND revoked_time_ms IS NULL",
        db_text(digest.text));
    if (!db_next(tx, query))
        return false;
    text_copy(token->name, sizeof token->name, db_column_text(query, 0));
    token->may_write = sqlite3_column_int(query, 1);
    db_done(query);
    return true;
}
