/*
 * Reads the events of a .NET EventPipe session, in the format "nettrace", versions 4 and 5.
 *
 * The bytes are untrusted, and may come in any pieces. Lists of fields are skipped: the runtime's
 * own events have no such list, so their reader has to know their layout.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

enum nettrace_provider {
    NETTRACE_OTHER,
    NETTRACE_RUNTIME,
    NETTRACE_RUNDOWN, /* describes, as a session ends, what is loaded */
    NETTRACE_SAMPLER, /* the runtime's own, which stops all threads for each round */
    NETTRACE_SESSION, /* EventPipe itself */
};

#define NETTRACE_MAGIC "Nettrace"
#define NETTRACE_RUNTIME_NAME "Microsoft-Windows-DotNETRuntime"

/* Its cursors hold until the next event is taken. */
struct nettrace_event {
    enum nettrace_provider provider;
    uint32_t id, version;
    uint64_t time;   /* nanoseconds; on Linux, of the process's monotonic clock */
    uint64_t thread; /* as the process's own PID namespace has it */
    struct cursor payload;
    struct cursor stack; /* return addresses into managed code, innermost first */
};

/* What the start of a stream says. */
struct nettrace_facts {
    int32_t pid;
    uint32_t pointer_size; /* 4 or 8 */
    uint64_t frequency;    /* of the clock */
    uint64_t start_time;
    uint64_t start_date;      /* the same in nanoseconds since 1970, to a millisecond */
    uint64_t sampling_period; /* what the runtime's sampler aims at */
};

/* The fields of the latest event. The next one has only those that differ. */
struct nettrace_header {
    uint64_t kind, ticks, size, thread, writing_thread, stack;
    uint32_t sequence;
};

/* A zeroed one stands at the start of a stream. */
struct nettrace {
    uint64_t offset; /* of the first byte that is not taken yet */
    bool has_ended, is_damaged;
    struct nettrace_facts facts; /* zeros until they have come */
    uint64_t sorted_until;       /* no event that is yet to come is older */
    uint64_t lost;               /* events that the runtime has dropped, for lack of room */

    struct map kinds;     /* from the number in an event's header to what that stands for */
    struct map sequences; /* the latest number of each thread */
    struct map stacks;    /* by id: the position and the size in `stack_bytes` */
    struct buffer stack_bytes;
    struct cursor block; /* what is left of the present one */
    struct nettrace_header header;
};

void nettrace_free(struct nettrace *trace);

/*
 * Takes the next event. `bytes` stand at `trace->offset`, and are moved past each whole block. They
 * must stay in place until this gives false, which it does when it needs more, at the end, and on
 * damage. Events of different threads are not in time order.
 */
bool nettrace_next(struct nettrace *trace, struct cursor *bytes, struct nettrace_event *event);

/* Steps over a field of UTF-16 that ends with a NUL, and adds it as UTF-8. */
void nettrace_take_text(struct cursor *payload, struct buffer *text);
