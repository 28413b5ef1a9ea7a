/* digest.h: SHA-256 digests, and random names from the kernel's generator. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char text[65];
} hex_text;

hex_text digest_bytes(const void *bytes, size_t length);
hex_text digest_text(const char *text);

hex_text digest_sign(const char *secret, const void *bytes, size_t length); /* HMAC-SHA256 */
bool digest_matches(hex_text expected, const char *text);                   /* in constant time */

hex_text random_secret(void); /* 192 bits */
hex_text random_uuid(void);   /* version 4 */
