/* integrations.h: checks the configuration's keys for reaching other services: `public_url`,
 * `notifications`, and a project's `github`. Each node may be NULL. */
#pragma once

#include "util/jsonc.h"

enum { GITHUB_DEFAULT_POLL_MS = 60000 };

bool config_check_url(const jsonc *doc, const cJSON *node, kb_error *err);
bool config_check_github(const jsonc *doc, const cJSON *node, kb_error *err);
bool config_check_notifications(const jsonc *doc, const cJSON *list, kb_error *err);

int64_t config_github_poll_ms(const cJSON *github); /* 0 where it does not poll */
