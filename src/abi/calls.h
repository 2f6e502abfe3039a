/*
 * How the call hooks in a target talk to `stackwell trace`.
 *
 * Each process passes shared memory of its own in a hello (abi/agent.h). All that it has counted is
 * in there at every instant, so nothing has to be written out when it ends, however it ends.
 * Times are in ticks of cycle_counter().
 */
#pragma once

#include "abi/agent.h"

/* Its value is an invitation, as for the sampler, with the mode in place of the period. */
#define CALLS_VARIABLE "STACKWELL_TRACE"
/* The patterns of --only, each followed by a newline. Empty if all functions are wanted. */
#define CALLS_ONLY_VARIABLE "STACKWELL_TRACE_ONLY"
#define CALLS_MEMORY_NAME "stackwell-calls"
#define CALLS_LIBRARY "libstackwell-calls.so"

/* A bit of the invitation's `permitted`: events are shown live, so a paused pager pauses them. */
#define CALLS_MAY_WAIT_LONG 8u

enum calls_mode {
    CALLS_SUMMED = 1,
    CALLS_TIMELINE = 2,
};

enum {
    /* A 32-bit process has little address space to spare. */
    CALLS_SCALE = sizeof(void *) == 8 ? 16 : 1,
    CALLS_THREADS_MAX = CALLS_SCALE * 256, /* at one time */
    CALLS_FUNCTIONS_MAX = CALLS_SCALE << 15,
    CALLS_TEXT_SIZE = CALLS_SCALE << 21,
    CALLS_STRING_MAX = 4096, /* with its NUL */
    CALLS_NODES_MAX = CALLS_SCALE << 18,
    /* Past either of these, a call keeps its direct caller but not the whole path. */
    CALLS_PATHS_MAX = CALLS_NODES_MAX / 2,
    CALLS_DEPTH_MAX = 2000,
    /* Past this, calls are still counted by their site, but share one path and its time. */
    CALLS_SITE_PATHS_MAX = CALLS_NODES_MAX / 16,
    /* The first threads get the large rings. */
    CALLS_LARGE_RINGS = 2 * CALLS_SCALE,
    CALLS_LARGE_RING_EVENTS = 1 << 17,
    CALLS_SMALL_RING_EVENTS = 1 << 12,
    CALLS_PER_CALIBRATION = 256, /* the calls that `cost` is for */
    CALLS_THREAD_OF_CALIBRATION = 0,
};

enum hook_kind {
    HOOK_INSTRUMENTED, /* -finstrument-functions */
    HOOK_GPROF,        /* -pg */
    HOOK_PYTHON,
    HOOK_DOTNET,
    HOOK_KIND_COUNT
};

/* The ways in which a call can pass the hooks. Each has its own cost. */
enum call_way {
    WAY_USUAL,
    WAY_CALLBACK, /* of native code, from code without hooks: its caller is searched for */
    WAY_LEFT_OUT, /* by --only */
    CALL_WAY_COUNT
};

/* Bits of `facts`. */
enum calls_fact {
    CALLS_PYTHON_REFUSED = 1,
    CALLS_PYTHON_HOOKED = 2,
    CALLS_DOTNET_HOOKED = 4,
    CALLS_NO_TIMER = 8, /* so -pg code has counts but no time */
    CALLS_DOTNET_SEEN = 16,
    CALLS_DOTNET_TAIL_CALLS = 32,
    CALLS_INLINED_EXIT_SKIPPED = 64, /* so some calls may have had the wrong caller */
    /* With these two, the trace of a process has ended before the process. */
    CALLS_LEFT_SANDBOX = 1 << 7,
    CALLS_LEFT_UNREAD = 1 << 8, /* its ring was full, and the stackwell process stopped */
    CALLS_CHILD_MISSED = 1 << 9,
    CALLS_VERDICT_MISSED = 1 << 10, /* so --only has left out less than it should */
    CALLS_SHARED_LIMIT = 1 << 11,   /* the hooks' memory counts against a limit of the program's */
    CALLS_STACKS_SWITCHED = 1 << 12,
    CALLS_EVALUATOR_REPLACED = 1 << 13, /* Python's, which is the hook before 3.12 */
    CALLS_PROGRAM_MISSED = 1 << 14,     /* if a process with a filter has started one */
    CALLS_SUBINTERPRETER_SEEN = 1 << 15,
    CALLS_SITES_SHARE_PATHS = 1 << 16,
    CALLS_DOTNET_EXPRESSIONS = 1 << 17, /* it may have compiled some before the trace */
};

/* Why calls of a function that is wanted are missing. */
enum calls_omission {
    OMITTED_WITHOUT_IL,
    OMITTED_INTRINSIC,
    OMITTED_TRANSIENT, /* its module can be unloaded, or is built by the program */
    OMITTED_REFUSED,
    OMITTED_FIXED_INLINER,    /* this names the caller, which cannot be compiled again */
    OMITTED_UNKNOWN_INLINERS, /* this names a module */
    OMITTED_IN_RUNNING_LOOP,
    OMISSION_COUNT
};

enum {
    CALLS_OMITTED_NAMES = 8,
    CALLS_OMITTED_NAME_SIZE = 256,
    CALLS_ATTACHED_MAX = 50000, /* the functions that may match in a running process */
};

struct omitted_functions {
    _Atomic uint32_t count;
    char names[CALLS_OMITTED_NAMES][CALLS_OMITTED_NAME_SIZE]; /* of the first */
};

/*
 * With a running process, the stackwell process has a connection. The hello comes on that, and then
 * one of these as a byte. It answers CALLS_READY with any byte, and gets another CALLS_READY once
 * calls are counted. When it stops writing, the process takes its hooks out and hangs up.
 */
enum calls_readiness {
    CALLS_READY,
    CALLS_NONE_MATCH,
    CALLS_TOO_MANY_MATCH,
    CALLS_COMPILER_BUSY,
    CALLS_CANNOT_REWRITE,
};

enum call_verdict {
    VERDICT_NONE,
    VERDICT_WANTED,
    VERDICT_UNWANTED,
};

/* Function 0 means none. */
/* It may follow a name twice, before the signature and before the variant of `struct function`. */
#define CALLS_NAME_SEPARATOR "\x1f"

struct call_function {
    uint64_t address;                    /* of native code; somewhere inside it */
    uint64_t mapping_start, mapping_end; /* around that, in an answer */
    /*
     * Of other code: where its name is in `text`. Its file or module comes next. Of native code: 0,
     * or if no answer came, where a time and that mapping's line of /proc/PID/maps are.
     */
    uint32_t text;
    uint32_t line;
    uint32_t kind;
    _Atomic uint32_t verdict;
};

/* These stand in a node in place of a function. */
#define CALLS_ROOT 0u
#define CALLS_GAP ((uint32_t)CALLS_FUNCTIONS_MAX)

/*
 * A call's site is where its caller has made it: a line of Python, a return address in native code,
 * or 0. An inlined function has no return address. Its site is that of its hook, with this bit.
 */
#define CALLS_SITE_INLINED (UINT64_C(1) << 63)

/*
 * The calls of one function from one site on one path, in one thread's tree. Node 0 means none.
 * Under a gap come callers, which are never entered, and under those their callees.
 */
struct call_node {
    uint64_t calls;
    uint64_t self; /* for summed -pg code, nanoseconds of samples */
    uint32_t parent, function;
    _Atomic uint32_t next; /* the one that this thread made next */
    uint16_t depth;
    uint16_t is_under_gap;
};

enum call_event_kind {
    CALL_ENTERED,
    CALL_LEFT,
    CALL_CONTINUED, /* it was counted earlier: before a fork, or before a yield */
};

struct call_event {
    uint64_t time;
    uint32_t node, kind;
};

enum call_thread_state {
    THREAD_FREE,
    THREAD_CLAIMED,
    THREAD_RUNNING,
    THREAD_ENDED, /* the stackwell process takes what it has left, and frees it */
};

/* The tree and the ring stay with the slot, and the next thread adds to them. */
struct call_thread {
    _Alignas(64) uint64_t since; /* the latest entry or exit */
    uint32_t charged;            /* the node that has been running since */
    _Atomic uint32_t head;
    _Atomic uint32_t is_stamping; /* it has an event's time, but the ring does not have the event */
    _Atomic uint32_t state;
    int32_t tid; /* in its own PID namespace */
    uint32_t root;
    uint32_t deferred;         /* calls of signal handlers that are not in the tree yet */
    _Atomic uint32_t question; /* the function for whose mapping and verdict it waits, or 0 */
    char name[AGENT_NAME_SIZE];
    _Alignas(64) _Atomic uint32_t tail; /* a futex */
    /* Counts for the estimate of the hooks' cost. The first two are by the kind of native hook. */
    uint64_t callbacks[HOOK_GPROF + 1], left_out[HOOK_GPROF + 1];
    uint64_t python_resumptions, dotnet_resumptions;
};

/* The stackwell process trusts nothing in here. */
struct call_memory {
    /* Written by the hooks. A count can run past its limit. */
    _Atomic uint32_t thread_count, function_count, text_size, node_count;
    _Atomic uint32_t facts;
    _Atomic uint32_t asked;
    _Atomic uint32_t unloads; /* a count of the times that code was unloaded */
    _Atomic uint64_t lost;    /* calls for which there was no room */
    uint64_t python_left_out; /* calls; the interpreter's lock guards it */
    uint64_t cost[HOOK_KIND_COUNT][CALL_WAY_COUNT]; /* or 0 */
    _Atomic uint64_t left_at;                       /* when the hooks stopped counting, or 0 */
    _Atomic uint64_t exited_at;                     /* when the program called exit(), or 0 */
    _Atomic uint64_t unsampled; /* nanoseconds of threads with -pg code that no tick met */

    /* Written by the stackwell process. */
    _Alignas(64) _Atomic uint32_t answered; /* a futex: it has seen all from before this question */
    _Atomic uint32_t heartbeat;
    _Atomic uint32_t stopped;

    struct call_thread threads[CALLS_THREADS_MAX];
    struct call_function functions[CALLS_FUNCTIONS_MAX];
    char text[CALLS_TEXT_SIZE];
    _Alignas(64) struct call_node nodes[CALLS_NODES_MAX];
    uint64_t sites[CALLS_NODES_MAX]; /* by node */
    struct omitted_functions omitted[OMISSION_COUNT];
    _Alignas(64) struct call_event events[]; /* only for a timeline */
};

ABI_INLINE uint32_t calls_ring_size(uint32_t slot)
{
    return slot < CALLS_LARGE_RINGS ? CALLS_LARGE_RING_EVENTS : CALLS_SMALL_RING_EVENTS;
}

/* Where a thread's ring is in `events`. */
ABI_INLINE size_t calls_ring_start(uint32_t slot)
{
    size_t large = slot < CALLS_LARGE_RINGS ? slot : CALLS_LARGE_RINGS;
    return large * CALLS_LARGE_RING_EVENTS + (slot - large) * CALLS_SMALL_RING_EVENTS;
}

ABI_INLINE size_t calls_memory_size(enum calls_mode mode)
{
    size_t events = mode == CALLS_TIMELINE ? calls_ring_start(CALLS_THREADS_MAX) : 0;
    return sizeof(struct call_memory) + events * sizeof(struct call_event);
}

ABI_INLINE bool hook_is_native(uint32_t kind)
{
    return kind == HOOK_INSTRUMENTED || kind == HOOK_GPROF;
}
