#include <stdio.h>

#include "base/alloc.h"
#include "cli/command.h"
#include "cli/table.h"
#include "store/auth/tokens.h"
#include "util/digest.h"
#include "util/names.h"

static const cli_option options[] = {
    {.name = "data", .value = "DIR", .help = "the service's data folder (default ./data)"},
    {.name = "scope", .value = "SCOPE", .help = "for create: read (the default), write or patch"},
    {0},
};

static bool create(store *db, const char *name, const char *scope, kb_error *err)
{
    if (!name_check(name, err))
        return false;
    /* The next start would give this name back to the file's secret, even a revoked one. */
    if (text_equal(name, "first"))
        return error_set(err, ERROR_INVALID,
                         "\"first\" is the service's own; to renew it, delete the file \"token\" "
                         "in the data folder and restart");
    if (!text_equal(scope, "read") && !text_equal(scope, "write") && !text_equal(scope, "patch"))
        return error_set(err, ERROR_INVALID, "--scope must be read, write or patch, got \"%s\"",
                         scope);
    const hex_text secret = random_secret();
    store_tx *tx = store_write(db);
    store_token_create(tx, name, secret.text, scope);
    if (!store_end(tx, err))
        return false;
    fprintf(stderr, "\"%s\" may %s. Keep the token now: it cannot be shown again.\n", name, scope);
    return (puts(secret.text) >= 0 && fflush(stdout) == 0) ||
           error_set(err, ERROR_UNAVAILABLE, "cannot print the token; revoke it and make another");
}

static bool revoke_named(store *db, const char *name, kb_error *err)
{
    store_tx *tx = store_write(db);
    store_token_revoke(tx, name);
    if (!store_end(tx, err))
        return false;
    printf("\"%s\" is revoked\n", name);
    return true;
}

static bool list(store *db, kb_error *err)
{
    static const table_column columns[] = {
        {.title = "name"}, {.title = "scope"}, {.title = "created"}, {.title = "revoked"}};
    static const char *const fields[] = {"name", "scope", "created_time", "revoked_time"};
    store_tx *tx = store_read(db);
    cJSON *tokens = store_token_list(tx);
    const bool ok = store_end(tx, err);
    if (ok) {
        text_table table = {.columns = columns, .column_count = COUNT_OF(columns)};
        const cJSON *item;
        cJSON_ArrayForEach (item, tokens) {
            for (size_t i = 0; i < COUNT_OF(fields); i++)
                table_add(&table, json_string(item, fields[i]));
        }
        table_print(&table);
    }
    cJSON_Delete(tokens);
    return ok;
}

static exit_status token(const cli_args *args)
{
    kb_error err;
    const char *action = cli_operand(args, 0), *name = cli_operand(args, 1);
    const char *scope = cli_value(args, "scope"), *data = cli_value(args, "data");
    const bool creates = text_equal(action, "create") && name;
    const bool revokes = text_equal(action, "revoke") && name && !scope;
    const bool lists = text_equal(action, "list") && !name && !scope;
    if (!creates && !revokes && !lists) {
        error_set(&err, ERROR_INVALID,
                  "say one of: kbenchd token create NAME [--scope write], kbenchd token revoke "
                  "NAME, kbenchd token list");
        return cli_fail(&err);
    }
    store *db = store_attach(data ? data : "data", &err);
    const bool ok = db && (creates   ? create(db, name, scope ? scope : "read", &err)
                           : revokes ? revoke_named(db, name, &err)
                                     : list(db, &err));
    store_close(db);
    return ok ? EXIT_FINE : cli_fail(&err);
}

const cli_command token_command = {
    .name = "token",
    .operands = "create NAME | revoke NAME | list",
    .summary = "Make, revoke and list a service's tokens",
    .details = "Works on the data folder, so run it as the service's user. A running service sees\n"
               "the change at once. create prints the token, and nothing else, on stdout.",
    .options = options,
    .min_operands = 1,
    .max_operands = 2,
    .run = token,
};
