#include "util/mask.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "util/strv.h"

/* Shorter values, such as "1" and "false", are settings and occur everywhere. */
enum { MIN_SECRET_BYTES = 6 };

/* No other lock is taken under this one. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static strv secrets;

void mask_add(const char *secret)
{
    char *lines = text_dup(secret), *rest = NULL;
    pthread_mutex_lock(&mutex);
    for (char *line = strtok_r(lines, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        if (strlen(line) >= MIN_SECRET_BYTES && !strv_has(&secrets, line))
            strv_add(&secrets, line);
    }
    pthread_mutex_unlock(&mutex);
    free(lines);
}

/* HF_TOKEN, PGPASSWORD and api_key_2, but not TOKENIZERS_PARALLELISM or KEYBOARD. */
static bool looks_secret(const char *name)
{
    static const char *const words[] = {"TOKEN",  "SECRET", "SECRETS",    "PASSWORD",
                                        "PASSWD", "_PASS",  "PASSPHRASE", "KEY",
                                        "_PAT",   "_AUTH",  "CREDENTIAL", "CREDENTIALS"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        for (const char *at = name; (at = strcasestr(at, words[i])); at++) {
            if (strchr("_0123456789", at[strlen(words[i])]) && !text_ends_with(name, "_SOCK"))
                return true;
        }
    }
    return false;
}

/* Over HTTP, a user without a password is a token. */
static void add_url_passwords(const char *text)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        const bool is_http = (at - text >= 4 && strncasecmp(at - 4, "http", 4) == 0) ||
                             (at - text >= 5 && strncasecmp(at - 5, "https", 5) == 0);
        at += strlen("://");
        const char *end = memrchr(at, '@', strcspn(at, "/ ")),
                   *colon = end ? memchr(at, ':', (size_t)(end - at)) : NULL;
        if (!colon && !(end && is_http))
            continue;
        const char *start = colon ? colon + 1 : at;
        char *password = text_format("%.*s", (int)(end - start), start);
        mask_add(password);
        free(password);
    }
}

void mask_add_variable(const char *entry)
{
    const char *equals = strchr(entry, '=');
    if (!equals)
        return;
    char *name = text_format("%.*s", (int)(equals - entry), entry);
    if (looks_secret(name))
        mask_add(equals + 1);
    add_url_passwords(equals + 1);
    free(name);
}

/* Says for each byte whether it is part of a secret, since secrets may overlap; NULL if none is. */
static bool *find_secrets(const char *text)
{
    bool *is_secret = NULL;
    pthread_mutex_lock(&mutex);
    for (size_t i = 0; i < secrets.count; i++) {
        for (const char *at = text; (at = strstr(at, secrets.items[i])); at++) {
            is_secret = is_secret ? is_secret : alloc_zeroed(strlen(text), sizeof *is_secret);
            memset(is_secret + (at - text), true, strlen(secrets.items[i]));
        }
    }
    pthread_mutex_unlock(&mutex);
    return is_secret;
}

void mask_add_environment(void)
{
    for (char **entry = environ; *entry; entry++)
        mask_add_variable(*entry);
}

char *mask_text(char *text)
{
    bool *is_secret = find_secrets(text);
    if (!is_secret)
        return text;
    text_buffer masked = {0};
    for (size_t i = 0; text[i]; i++) {
        if (!is_secret[i])
            text_append(&masked, &text[i], 1);
        else if (i == 0 || !is_secret[i - 1])
            text_appendf(&masked, "***");
    }
    free(is_secret);
    free(text);
    return text_take(&masked);
}

/* The last place at which a cut splits nothing that is, or may become, a secret; else `length`. */
static size_t find_cut(const char *bytes, size_t length)
{
    size_t cut = length;
    pthread_mutex_lock(&mutex);
    for (size_t at = length; at-- > 0;) {
        for (size_t i = 0; i < secrets.count; i++) {
            const char *secret = secrets.items[i];
            const size_t size = secret[0] == bytes[at] ? strlen(secret) : 0;
            if (at + size > cut &&
                memcmp(bytes + at, secret, size < length - at ? size : length - at) == 0)
                cut = at;
        }
    }
    pthread_mutex_unlock(&mutex);
    return cut > 0 ? cut : length;
}

char *mask_take_line(text_buffer *pending, bool goes_on)
{
    const size_t cut = goes_on ? find_cut(pending->data, pending->length) : pending->length;
    char *line = mask_text(text_clean_utf8(pending->data, cut));
    pending->length -= cut;
    memmove(pending->data, pending->data + cut, pending->length);
    return line;
}

void mask_messages(cJSON *json)
{
    for (cJSON *item = json->child; item; item = item->next) {
        if (cJSON_IsString(item) &&
            (text_equal(item->string, "message") || text_equal(item->string, "error")))
            item->valuestring = mask_text(item->valuestring);
        mask_messages(item);
    }
}
