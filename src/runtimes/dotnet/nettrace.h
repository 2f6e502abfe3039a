/*
 * Reads the events of a .NET EventPipe session, in the format "nettrace", versions 4 and 5.
 *
 * The bytes are untrusted, and may come in any pieces. Stacks and lists of fields are skipped: the
 * runtime's own events have no such list, so their reader has to know their layout.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

enum nettrace_provider {
    NETTRACE_OTHER,
    NETTRACE_RUNTIME,
    NETTRACE_RUNDOWN, /* describes, as a session ends, what is loaded */
};

#define NETTRACE_RUNTIME_NAME "Microsoft-Windows-DotNETRuntime"

struct nettrace_event {
    enum nettrace_provider provider;
    uint32_t id;
    uint64_t time; /* on Linux, nanoseconds of the monotonic clock */
    struct cursor payload;
};

struct method_events;

/* A zeroed one stands at the start of a stream. */
struct nettrace {
    uint64_t offset; /* of the first byte that is not taken yet */
    bool has_ended, is_damaged;
    struct map kinds; /* from the number in an event's header to its provider and id */
};

void nettrace_free(struct nettrace *trace);

/*
 * Takes the whole blocks in `bytes`, which begin at `trace->offset`, and gives their size. Events
 * of different threads are not in time order.
 */
size_t nettrace_parse(struct nettrace *trace, struct cursor bytes, struct method_events *events);

/* Steps over a field of UTF-16 that ends with a NUL, and adds it as UTF-8. */
void nettrace_take_text(struct cursor *payload, struct buffer *text);
