/* The server to push to, and all that has to be read for it while we may still be root. */
#pragma once

#include "base/buffer.h"
#include "push/http/credentials.h"
#include "push/options.h"

/* A zeroed one is empty. */
struct destination {
    char *url; /* without /ingest or a closing slash; it holds no credential */
    bool is_loopback;
    struct credentials credentials;
    struct buffer authorities; /* PEM; empty for those of the system */
};

/* Free it even on failure. */
bool destination_load(struct destination *destination, const struct push_options *options,
                      struct error *error);
void destination_free(struct destination *destination);

/* Tells apart servers and accounts, and stays the same when a password or a token is changed. */
uint64_t destination_key(const struct destination *destination);
