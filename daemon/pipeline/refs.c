#include "pipeline/refs.h"

#include <stdlib.h>

#include "store/results/refs.h"
#include "util/git_history.h"

static hex_text digest_of(const git_ref_list *refs, const char *default_tip)
{
    text_buffer all = {0};
    text_appendf(&all, "%s", default_tip ? default_tip : "");
    for (const git_ref *ref = refs->items; ref < refs->items + refs->count; ref++)
        text_appendf(&all, "\n%d %s %s", ref->is_tag, ref->commit.text, ref->name);
    const hex_text digest = digest_text(all.data);
    free(all.data);
    return digest;
}

static bool save(stage_thread *self, git_ref_list *refs, const char *default_tip, kb_error *err)
{
    if (default_tip && !git_refs_mark_merged(&self->repo, refs, default_tip, err))
        return false;
    store_tx *tx = store_write(self->svc->db);
    store_refs_set(tx, self->home.project->name, refs);
    return store_end(tx, err);
}

bool refs_record(stage_thread *self, const char *default_tip, kb_error *err)
{
    git_ref_list refs = {0};
    bool ok = git_refs_read(&self->repo, &refs, err);
    const hex_text digest = digest_of(&refs, default_tip);
    /* Most polls find nothing new, and must then neither walk history nor write. */
    ok = ok &&
         (text_equal(digest.text, self->refs_digest.text) || save(self, &refs, default_tip, err));
    if (ok)
        self->refs_digest = digest;
    git_refs_free(&refs);
    return ok;
}
