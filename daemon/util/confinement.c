#include "util/confinement.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "supervisor/protocol.h"

bool confinement_is_in_force(const confinement *c)
{
    return c && c->method != CONFINED_BY_NOTHING;
}

const char *confinement_method_name(const confinement *c)
{
    static const char *const names[] = {[CONFINED_BY_NOTHING] = "nothing",
                                        [CONFINED_BY_NAMESPACES] = "user and mount namespaces",
                                        [CONFINED_BY_LANDLOCK] = "Landlock"};
    return names[c->method];
}

void confinement_seal(confinement *c, const char *const *writable, const char *scratch)
{
    strv_add(&c->read_only, "/");
    strv_free(&c->writable);
    strv_add_all(&c->writable, writable);
    /* CUDA opens its devices for writing, and names its threads in /proc. */
    strv_add_all(&c->writable, STRV(scratch, "/dev", "/proc"));
    free(c->scratch);
    c->scratch = text_dup(scratch);
    c->is_sealed = true;
}

static void add_each(strv *words, const char *option, const strv *paths)
{
    for (size_t i = 0; i < paths->count; i++)
        strv_addf(words, "%s%s", option, paths->items[i]);
}

void confinement_add_options(const confinement *c, strv *words)
{
    add_each(words, SUPERVISOR_HIDDEN, &c->hidden);
    add_each(words, SUPERVISOR_READ_ONLY, &c->read_only);
    add_each(words, SUPERVISOR_WRITABLE, &c->writable);
    if (c->scratch)
        strv_addf(words, SUPERVISOR_SCRATCH "%s", c->scratch);
}

bool confinement_read_option(confinement *c, const char *word)
{
    strv *list = text_starts_with(word, SUPERVISOR_HIDDEN)      ? &c->hidden
                 : text_starts_with(word, SUPERVISOR_READ_ONLY) ? &c->read_only
                 : text_starts_with(word, SUPERVISOR_WRITABLE)  ? &c->writable
                                                                : NULL;
    if (list)
        strv_add(list, strchr(word, '=') + 1);
    else if (text_starts_with(word, SUPERVISOR_SCRATCH) && !c->scratch)
        c->scratch = text_dup(word + strlen(SUPERVISOR_SCRATCH));
    else
        return false;
    return true;
}

confinement *confinement_copy(const confinement *c)
{
    if (!c)
        return NULL;
    confinement *copy = alloc_zeroed(1, sizeof *copy);
    *copy = (confinement){
        .scratch = text_dup(c->scratch), .is_sealed = c->is_sealed, .method = c->method};
    strv_add_all(&copy->hidden, c->hidden.items);
    strv_add_all(&copy->read_only, c->read_only.items);
    strv_add_all(&copy->writable, c->writable.items);
    return copy;
}

void confinement_free(confinement *c)
{
    if (!c)
        return;
    strv_free(&c->hidden);
    strv_free(&c->read_only);
    strv_free(&c->writable);
    free(c->scratch);
    free(c);
}
