#include "util/digest.h"

#include <nettle/base16.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hex_text to_hex(const uint8_t *bytes, size_t length)
{
    hex_text hex = {0};
    base16_encode_update(hex.text, length, bytes);
    return hex;
}

hex_text digest_bytes(const void *bytes, size_t length)
{
    struct sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    sha256_init(&context);
    sha256_update(&context, length, bytes);
    sha256_digest(&context, sizeof digest, digest);
    return to_hex(digest, sizeof digest);
}

hex_text digest_text(const char *text)
{
    return digest_bytes(text, strlen(text));
}

hex_text digest_sign(const char *secret, const void *bytes, size_t length)
{
    struct hmac_sha256_ctx context;
    uint8_t digest[SHA256_DIGEST_SIZE];
    hmac_sha256_set_key(&context, strlen(secret), (const uint8_t *)secret);
    hmac_sha256_update(&context, length, bytes);
    hmac_sha256_digest(&context, sizeof digest, digest);
    return to_hex(digest, sizeof digest);
}

bool digest_matches(hex_text expected, const char *text)
{
    const size_t length = strlen(expected.text);
    return strlen(text) == length && memeql_sec(expected.text, text, length);
}

/* Carrying on with a guessable token would be worse than stopping. */
static void fill_random(uint8_t *bytes, size_t length)
{
    if (getentropy(bytes, length) != 0) {
        perror("kbenchd: no random numbers");
        abort();
    }
}

hex_text random_secret(void)
{
    uint8_t bytes[24];
    fill_random(bytes, sizeof bytes);
    return to_hex(bytes, sizeof bytes);
}

hex_text random_uuid(void)
{
    uint8_t bytes[16];
    fill_random(bytes, sizeof bytes);
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    const hex_text plain = to_hex(bytes, sizeof bytes);
    const char *hex = plain.text;
    hex_text uuid;
    snprintf(uuid.text, sizeof uuid.text, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12,
             hex + 16, hex + 20);
    return uuid;
}
