/* The kernel's uprobe-multi link, which puts any number of probes into one file. */
#pragma once

#include <stdint.h>

enum {
    /* BPF_TRACE_UPROBE_MULTI. Its program must have been loaded with this attach type. */
    UPROBE_LINK_TYPE = 48
};

struct uprobe_link_request {
    int program;
    const char *path;
    int32_t pid; /* 0 for every process */
    uint32_t count;
    const uint64_t *offsets, *semaphores, *cookies; /* the last two may be NULL */
};

/* The probes stay until the descriptor is closed. -1 sets errno. */
int uprobe_link_open(const struct uprobe_link_request *request);
