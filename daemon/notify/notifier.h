/* notifier.h: all that the service says to other services. It works from the store on threads of
 * its own, so nothing else ever waits for it. Any thread may call it. */
#pragma once

#include "base/text.h"
#include "service/service.h"

typedef struct notifier notifier;

/* Fails where a secret that the configuration names cannot be read. */
notifier *notifier_start(const service *svc, kb_error *err);
void notifier_stop(notifier *self); /* accepts NULL */

void notifier_wake(notifier *self); /* after a delivery was changed in the store */
/* After store_delivery_retry(): wakes the sender, even if the other side has asked it to wait. */
void notifier_retry(notifier *self, const char *name);
bool notifier_has_destination(const notifier *self, const char *name);

/* Each with its `name`, `kind`, counts and `problem`. The caller frees the list. */
cJSON *notifier_describe_destinations(const notifier *self, store_tx *tx);

/* A webhook of GitHub's is only a hint to look at its API, so a replayed, repeated or lost one does
 * no harm. `signature` is the X-Hub-Signature-256 header, or NULL. */
bool notifier_take_github_hint(notifier *self, const char *project, const char *signature,
                               const text_buffer *body, kb_error *err);
