#include "fuzz/scratch.h"

#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/fakes.h"
#include "fuzz/fuzz.h"
#include "store/auth/tokens.h"
#include "support/folder.h"
#include "util/file.h"

enum { USES = 300, MAX_FIXTURE_BYTES = 16 << 20 };

static const char settings[] =
    "{\"devices\": [{\"id\": \"cpu\", \"kind\": \"host\", \"model\": \"Test CPU\"},"
    "  {\"id\": \"pool\", \"kind\": \"cuda\", \"model\": \"GPU\", \"slurm\": {\"gres\": \"gpu\"}},"
    "  {\"id\": \"box\", \"kind\": \"host\", \"model\": \"CPU\","
    "   \"remote\": {\"launcher\": [\"false\"]}}],"
    " \"projects\": [{\"name\": \"lib\", \"repository\": \"/nonexistent\"}]}";

static service svc;

static void load_fixture(const char *folder)
{
    kb_error err;
    glob_t found;
    fuzz_require(glob("tests/fixtures/schema-*.sql", 0, NULL, &found) == 0, "there is no fixture");
    char *sql = file_read_text(found.gl_pathv[found.gl_pathc - 1], MAX_FIXTURE_BYTES, &err);
    char *path = text_format("%s/kbenchd.db", folder);
    sqlite3 *db = NULL;
    fuzz_require(sql && sqlite3_open(path, &db) == SQLITE_OK &&
                     sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK,
                 "the fixture cannot be loaded");
    sqlite3_close(db);
    free(path);
    free(sql);
    globfree(&found);
}

static void configure(void)
{
    kb_error err = {0};
    jsonc *doc = jsonc_parse("settings", settings, strlen(settings), &err);
    fuzz_require(doc && (svc.cfg = config_from_jsonc(doc, &err)), err.message);
    svc.operators = fakes_describe_built_in();
    svc.devices = device_discover(svc.cfg, false);
    svc.suites_folder = text_dup("suites");
    svc.events = event_bus_new();
    atexit(scratch_close);
}

const service *scratch_open(void)
{
    if (!svc.cfg)
        configure();
    kb_error err = {0};
    const char *temporary = getenv("TMPDIR");
    svc.data_folder = text_format("%s/kbenchd-fuzz-XXXXXX", temporary ? temporary : "/tmp");
    fuzz_require(mkdtemp(svc.data_folder) != NULL, "there is no temporary folder");
    load_fixture(svc.data_folder);
    fuzz_require((svc.db = store_open(svc.data_folder, &err)) != NULL, err.message);
    store_tx *tx = store_write(svc.db);
    store_token_put(tx, "writer", "write", "write");
    store_token_put(tx, "reader", "read", "read");
    fuzz_require(store_end(tx, &err), err.message);
    return &svc;
}

void scratch_close(void)
{
    store_close(svc.db);
    if (svc.data_folder)
        remove_folder(svc.data_folder);
    free(svc.data_folder);
    svc.db = NULL;
    svc.data_folder = NULL;
}

bool scratch_is_worn(void)
{
    static unsigned uses;
    return ++uses % USES == 0;
}
