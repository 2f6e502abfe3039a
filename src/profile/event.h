/*
 * The stream that every source produces and every output consumes.
 *
 * Events refer by id to the definitions in a `struct profile`. Timed events come in time order.
 * The values of the enums here are stored in recordings: never change or reuse one.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum event_kind {
    /* Timed */
    EVENT_SAMPLE = 0, /* a timer, a counter or a tracepoint fired */
    EVENT_LOSS = 1,
    EVENT_ENTER = 2,
    EVENT_LEAVE = 3,
    EVENT_FORK = 4,   /* `thread` is the new thread or process */
    EVENT_EXEC = 5,   /* `thread` bears the new name */
    EVENT_RENAME = 6, /* likewise */
    EVENT_EXIT = 7,   /* `fork` is its parent by then, or zeros */
    EVENT_MAPPING = 8,
    /*
     * A mapping as a perf.data has it, also of data or the kernel. No frame depends on it. If it is
     * of a process's code, an EVENT_MAPPING may follow.
     */
    EVENT_PERF_MMAP = 11,
    EVENT_PERF_MMAP2 = 12,
    /* Of memory: see heap.h. The last two have no thread. */
    EVENT_BIRTH = 13,
    EVENT_DEATH = 14,
    EVENT_RESIDENT = 15,
    /* Without a time */
    EVENT_SUM = 9,
    EVENT_CALL_SUM = 10,
    EVENT_DURATIONS = 16,
};

enum thread_state {
    STATE_RUNNING = 0,
    STATE_WAITING = 1,  /* asleep: for a lock, a device or a timer */
    STATE_RUNNABLE = 2, /* waiting for a CPU */
};

#define CPU_UNKNOWN (-1)
#define TYPE_UNKNOWN UINT32_MAX

enum sample_extra {
    EXTRA_STREAM_ID = 1,
    EXTRA_WEIGHT = 2, /* the cost of the sampled instruction, such as its latency */
    EXTRA_DATA_SOURCE = 4,
    EXTRA_TRANSACTION = 8,
    EXTRAS_ALL = 15,
};

/*
 * What else perf has sampled. It is no part of the type, so that inputs with and without it merge.
 * There is a 64-bit word for each kind, in their order. Any more words are the skid of a precise
 * sample: the addresses that perf's chain has in place of the leaf.
 */
struct sample_extras {
    uint32_t kinds;
    uint32_t word_count;
    const void *words; /* not aligned; borrowed for the call */
};

/*
 * A word that follows a wrong link in a chain of frame pointers. It is usually a frame of the
 * unknown module. But few come twice, so a reader leaves them out of its stacks where every output
 * lets it.
 */
struct __attribute__((packed)) stray {
    uint64_t word;
    bool is_return; /* so its frame would have the address before it */
};

struct sample {
    type_id type;
    stack_id stack;
    uint64_t weight; /* in the type's unit */
    enum thread_state state;
    uint64_t counter_id; /* perf's id of the counter that fired, or 0 */
    const void *payload; /* laid out as the type's fields say; borrowed for the call */
    uint32_t payload_size;
    uint32_t stray_count;
    const struct stray *strays; /* leaf first, called by the stack's root; borrowed likewise */
    struct sample_extras extras;
};

struct loss {
    type_id type; /* TYPE_UNKNOWN when the buffer was shared */
    uint64_t count;
};

/* The name of the type of calls that hooks have timed. Its unit is elapsed nanoseconds. */
#define TYPE_NAME_TRACED "traced"

/*
 * A function was entered or left. The leaf of `stack` is that function. The calls of a thread nest,
 * and none of them is also in a sum.
 */
struct call {
    type_id type;
    stack_id stack;
    bool continued; /* it was entered earlier, as before a fork: it takes time but is not counted */
};

struct fork {
    int32_t parent_pid, parent_tid;
};

/* Code was mapped into the thread's process. It turns a frame's address back into a pointer. */
struct mapping {
    module_id module;
    uint64_t start, size, file_offset;
    uint64_t module_address; /* what frames call the byte at `start` */
};

/* A sampled allocation, which stands for `count` blocks of `size` bytes. */
struct birth {
    type_id type; /* the one of bytes with TYPE_ALLOCATED */
    stack_id stack;
    uint64_t size, count;
    uint32_t block;   /* an id that no other live block has; 0 if its death will not be seen */
    bool is_earlier;  /* it is live, but was allocated before, as a part of a mapping was */
    bool is_restated; /* the stream has had it already: see source_set_restate(). Not recorded. */
};

enum fate {
    FATE_FREED = 0,
    FATE_OUTLIVED = 1, /* it was live when its program or the recording ended */
    FATE_UNKNOWN = 2,  /* it could not be followed further */
};

struct death {
    uint32_t block;
    enum fate fate;
};

/* Bytes of a process that are in RAM. Both are 0 once it has ended. */
struct resident {
    int32_t pid;
    uint64_t anonymous, shared; /* the second also has the pages of files */
};

/* What adds up when samples, or calls, are put together. */
struct measures {
    uint64_t weight;  /* in the unit of the event type */
    uint64_t samples; /* 0 if unknown; unsampled weight comes with none */
    uint64_t calls;
};

/* A tally refuses an input whose sums would overflow, so no part of them can. */
static inline void measures_add(struct measures *sum, struct measures more)
{
    sum->weight += more.weight;
    sum->samples += more.samples;
    sum->calls += more.calls;
}

struct sum {
    type_id type;
    stack_id stack;
    uint64_t weight;
    uint64_t samples; /* 0 if unknown */
    enum thread_state state;
};

/*
 * Exact calls of the leaf of `stack` by the rest of it. Sums for one stack add up. Where the time
 * comes from samples, it has their type and no time, and the stack may start at the caller.
 */
struct call_sum {
    type_id type;
    stack_id stack;
    uint64_t calls;
    uint64_t self, total; /* with exactly this stack open, and with any that starts with it */
};

/*
 * So many calls of the leaf of `stack` took `longest` nanoseconds each, or slightly less: see
 * durations.h. They are counted elsewhere, in sums or in a timeline.
 */
struct durations {
    type_id type;
    stack_id stack;
    uint64_t count, longest;
};

struct event {
    enum event_kind kind;
    thread_id thread;
    int32_t cpu;
    label_set_id labels; /* of a sample, a sum or a birth */
    uint64_t time;       /* nanoseconds */
    union {
        struct sample sample;
        struct loss loss;
        struct call call;
        struct fork fork;
        struct mapping mapping;
        struct birth birth;
        struct death death;
        struct resident resident;
        struct sum sum;
        struct call_sum call_sum;
        struct durations durations;
    };
};

/* Whether it adds to a stack's measures.  */
static inline bool event_has_measures(const struct event *event)
{
    return event->kind == EVENT_SAMPLE || event->kind == EVENT_SUM || event->kind == EVENT_CALL_SUM;
}

/* Only for an event that has measures. */
static inline stack_id stack_of_event(const struct event *event)
{
    if (event->kind == EVENT_SAMPLE)
        return event->sample.stack;
    return event->kind == EVENT_SUM ? event->sum.stack : event->call_sum.stack;
}

static inline enum thread_state state_of_event(const struct event *event)
{
    if (event->kind == EVENT_SAMPLE)
        return event->sample.state;
    return event->kind == EVENT_SUM ? event->sum.state : STATE_RUNNING;
}

static inline bool event_is_of_memory(const struct event *event)
{
    return event->kind >= EVENT_BIRTH && event->kind <= EVENT_RESIDENT;
}

static inline bool event_has_mapping(const struct event *event)
{
    return event->kind == EVENT_MAPPING || event->kind == EVENT_PERF_MMAP ||
           event->kind == EVENT_PERF_MMAP2;
}

/* Whatever consumes events. Embed it, and get back to the owner with CONTAINER_OF. */
struct sink {
    bool (*accept)(struct sink *sink, const struct event *event, struct error *error);
};
