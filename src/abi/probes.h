/* What the BPF programs on probes share with src/sources/probes. */
#pragma once

#include "abi/types.h"

/* They go on from `enum record_kind`. */
enum probe_record_kind {
    RECORD_CALL = 16,
    RECORD_FIELDS = 17,
};

/* What it means for a thread to reach a probe of `trace`. */
enum call_step_kind {
    STEP_ENTRY,
    STEP_RETURN,      /* at a return instruction */
    STEP_WHOLE_CALL,  /* both, in a function too short for two probes */
    STEP_RETURN_SITE, /* in the caller, just after a call */
    STEP_THROW,
    STEP_CATCH,
};

enum probe_flags {
    PROBE_IN_GO = 1,
    PROBE_IS_STEPPED = 2, /* the kernel has to single-step its instruction, which is slow */
    /* It is in every process that maps the file. It counts until probe_control.is_narrowed. */
    PROBE_IS_SHARED = 4,
    PROBE_IS_SUCCESSOR = 8, /* of such a probe, in one process. It counts from then on. */
    /* These two are only in records. */
    PROBE_MAY_BE_NESTED = 16, /* a call is open somewhat higher on the stack */
    PROBE_HAS_NEW_CALLER = 32,
};

enum {
    FOLLOWED_CACHE_SIZE = 64,
    PAGE_OFFSETS = 4096,
    /*
     * Without uprobe links, a program finds its cookie in a table, by the probe's offset in its
     * page. So there are several copies of the program, each with a table, called banks.
     */
    CALL_BANKS = 8,
    EVENT_BANKS = 2,
    KERNEL_FUNCTION_SLOTS = 8,
};

#define FOR_EACH_OF_EIGHT(ACTION)                                                                  \
    ACTION(0) ACTION(1) ACTION(2) ACTION(3) ACTION(4) ACTION(5) ACTION(6) ACTION(7)

/* What a program is told of the probe that has fired. */
union probe_cookie {
    uint64_t word;
    struct {
        uint8_t step, flags;
        uint16_t page_offset;
        union {
            struct {
                int16_t frame_offset; /* from the stack pointer to that before the call */
                uint16_t distance;    /* from a return site to the probe */
            };
            uint32_t fetch_plan; /* for an event */
        };
    };
};

struct probe_control {
    uint32_t is_off, is_narrowed;
    uint32_t has_met_stranger; /* a shared probe has fired outside the target */
    /* A cache of the target's processes, which the recorder empties when one ends. */
    uint32_t followed[FOLLOWED_CACHE_SIZE];
};

/* One step of a call. An entry may be followed by a window. */
struct call_record {
    uint32_t kind;
    uint8_t step, flags;
    uint16_t lost_entries; /* a running count, for calls with this frame and a few others */
    int32_t pid, tid;
    uint64_t time;
    uint64_t address; /* of the probe */
    /*
     * The stack pointer before the call, which tells it from all other open calls of the process.
     * Go moves its stacks, so there it is an address that is made up from goroutine and depth.
     */
    uint64_t frame;
    uint64_t return_address, frame_pointer;
};

enum {
    CALL_WINDOW_MAX = 16384,
    NESTING_REACH = 128 * 1024, /* calls that are further apart on a stack do not find each other */
};

/* A copy of the stack from a call's return address up to the open call above it. */
struct call_window {
    uint64_t origin, size;
    uint8_t bytes[];
};

/* The key under which entries are counted that found the ring full. */
struct lost_call {
    uint64_t pid, address;
};

enum {
    FETCHES_MAX = 12,
    KERNEL_ARGUMENTS_MAX = 6,
    FETCHED_TEXTS_MAX = 4,
    FETCHED_TEXT_SIZE = 256,
    FETCH_PLANS_MAX = 4096,
    NO_FETCH_REGISTER = 63,
};

/*
 * How to get one field of an event: base + (index << scale) + offset, or the memory there. The
 * registers have their DWARF numbers. For a kernel function, its arguments stand for them.
 */
struct fetch {
    int64_t offset;
    uint8_t base, index, scale;
    uint8_t memory_size; /* 0 if the sum is the value */
    uint8_t text;        /* if not 0, the value points to a string, which goes into text - 1 */
};

struct fetch_plan {
    uint32_t count, text_count;
    struct fetch fetches[FETCHES_MAX];
};

/*
 * It follows the capture of its thread, unless that found no room. After it come FETCHED_TEXT_SIZE
 * bytes for each text of its plan.
 */
struct fields_record {
    uint32_t kind, plan;
    int32_t pid, tid, cpu;
    uint32_t failures; /* a bit for each fetch whose memory could not be read */
    uint64_t time;
    uint64_t values[FETCHES_MAX];
};
