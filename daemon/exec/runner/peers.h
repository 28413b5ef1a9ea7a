/* peers.h: other libraries' impls of the built-in operators. They are written in Python, but their
 * names are read from the text of their files, so a suite is valid without an interpreter. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* Adds the peers to the `operators` of a describe reply, with `"peer": true` and empty `kinds`.
 * Whether a peer works is known only by running it, so it runs only if a suite names it. */
bool peers_describe(cJSON *operators, kb_error *err);

/* The path of the file that declares this impl, valid for the life of the process. NULL if the impl
 * is no peer, or has none for this kind of device. */
const char *peers_file(const char *operator_name, const char *impl_name, const char *kind);

typedef struct {
    char operator_name[65], impl[65];
    const char *path;
    bool on_host;
} peer;

/* Start from {0}, and free `items`. */
typedef struct {
    peer *items;
    size_t count, capacity;
} peer_list;

/* Adds the peers that one file's text declares. They borrow `path`. */
void peers_scan(peer_list *found, const char *text, const char *path);
