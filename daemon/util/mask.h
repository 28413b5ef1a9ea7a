/* mask.h: the secrets that no log or message of this process may show. Any thread may call these.
 */
#pragma once

#include "base/json.h"
#include "base/text.h"

/* Each line of it is masked from now on, unless that is too short to tell from other text. */
void mask_add(const char *secret);

/* For "NAME=value": the value if the name looks like a secret's, and the password of a URL in it.
 */
void mask_add_variable(const char *entry);
void mask_add_environment(void); /* the same for each variable of this process */

/* Takes `text`, and gives it back with "***" for each secret. The caller frees that. */
char *mask_text(char *text);

/* Moves a line of output from `pending` to masked, valid UTF-8, which the caller frees. Where the
 * line `goes_on`, an end that may be the start of a secret stays in `pending`. */
char *mask_take_line(text_buffer *pending, bool goes_on);

/* As mask_text(), for every "message" and "error" at any depth. */
void mask_messages(cJSON *json);
