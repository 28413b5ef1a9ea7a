#include "store/results/package_lists.h"

#include <stdlib.h>

#include "model/packages.h"
#include "store/db.h"

void store_packages_save(store_tx *tx, const cJSON *result)
{
    char *text = json_print(json_get(result, "packages"));
    db_exec(tx, "INSERT OR IGNORE INTO package_lists VALUES (?, ?)",
            db_text(packages_digest(json_get(result, "software"))), db_text(text));
    free(text);
}

const cJSON *store_packages_collect(store_tx *tx, cJSON *lists, const cJSON *software)
{
    const char *digest = packages_digest(software);
    if (!digest || json_get(lists, digest))
        return NULL;
    char *text = db_first_text(
        tx, db_query(tx, "SELECT list_json FROM package_lists WHERE digest = ?", db_text(digest)));
    cJSON *list = text ? json_parse(text) : NULL;
    json_set(lists, digest, list);
    free(text);
    return list;
}
