/*
 * Puts probes into files. Each is held by a descriptor of ours alone, so the kernel removes it when
 * we end in any way. Nothing is defined in tracefs, and no target inherits an event.
 */
#pragma once

#include "base/map.h"
#include "sources/kernel/bpf_program.h"

struct probe_site {
    uint64_t offset, semaphore; /* in the file; the second is 0 unless a USDT probe has one */
    union probe_cookie cookie;  /* without its page offset */
};

typedef VECTOR(struct probe_site) site_list;
typedef VECTOR(int) descriptor_list;

struct uprobes {
    struct probe_handles handles;
    struct map bank_entries; /* the cookies that the banks hold */
};

void uprobes_free(struct uprobes *uprobes);

struct uprobe_batch {
    const struct binary *file;
    const struct probe_site *sites;
    size_t count;
    int32_t pid;   /* 0 for every process */
    uint8_t flags; /* to add to each cookie */
};

/* Appends to `held`, also what it has placed before a failure. The error has the errno. */
bool uprobes_place(struct uprobes *uprobes, const struct uprobe_batch *batch, descriptor_list *held,
                   struct error *error);
/* Empties the list. The kernel takes tens of milliseconds for each, so other threads wait for that.
 */
void uprobes_remove(descriptor_list *held, bool waits);
