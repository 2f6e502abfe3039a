/*
 * Follows the live blocks through their births and deaths, and makes samples of memory from them.
 *
 * | Type     | Has a block that...                 | --time keeps it if...                    |
 * | alloc_*  | was born                            | it was born in the range                 |
 * | inuse_*  | outlived its process or the input   | it was born in the range                 |
 * | peak_*   | was live when the heap was largest  | that is the largest in the range         |
 *
 * The heap is that of the processes which --pid keeps. Every other filter only chooses among the
 * blocks of its peak, so that parts add up to the whole. Inputs are replayed one after the other,
 * so the peak of several is the highest of them. Memory follows the number of live blocks.
 */
#pragma once

#include "analysis/heap/footprint.h"
#include "base/map.h"
#include "profile/event.h"

/* A birth, with the ids of the replay's profile. */
struct block {
    struct event birth;
    uint64_t samples; /* 1, but for a peak that another tool has summed */
    bool is_kept;     /* by the filters, apart from --time */
    bool is_in_range; /* the replay sets this and the rest */
    double doubt;     /* see `struct pool_state` */
    uint64_t serial;
};

struct pool_state {
    uint64_t live;
    /*
     * The variance of the heavy samples. The highest of many noisy sums reads high, and one heavy
     * sample of a short-lived block would make a peak by itself. So a moment counts for less by
     * that.
     */
    double doubt;
    double peak_height;
    uint64_t peak_size, peak_serial;
    VECTOR(struct block) passed; /* the blocks of the peak that have died since */
};

enum replay_output {
    REPLAY_SUMS,        /* timed samples of what is allocated, and sums of the rest */
    REPLAY_BIRTH_TIMES, /* the same, but what is in use has the time of its birth, out of order */
    REPLAY_BLOCKS,      /* the events as they come, but for those that are not kept */
};

/* Set the first group, and zero the rest. */
struct heap_replay {
    struct profile *profile;
    struct sink *next;
    enum replay_output output;
    const char *only_event; /* or NULL */
    uint64_t from, to;      /* of --time, from the start */

    struct heap_summary summary;
    struct pool_state pools[POOL_COUNT];
    uint64_t serial;

    /* Of the present input */
    struct map blocks;    /* of struct block, by id */
    struct map residents; /* of struct resident, by pid */
    struct footprint now;
    struct heap_summary input;
    uint64_t highest_heap, latest_time;
    bool has_reached_range, has_peak, is_closing;
};

void heap_replay_free(struct heap_replay *replay);

/* `elapsed` is an event's time from the start of its input. */
bool heap_replay_birth(struct heap_replay *replay, struct block block, uint64_t elapsed,
                       struct error *error);
/* For an EVENT_DEATH or an EVENT_RESIDENT. */
bool heap_replay_accept(struct heap_replay *replay, const struct event *event, uint64_t elapsed,
                        struct error *error);
/* A sum of a type with TYPE_AT_PEAK, as from a pprof file. It is passed on if its input is highest.
 */
void heap_replay_add_peak(struct heap_replay *replay, const struct event *sum, bool is_kept);

/* What is still live has outlived the input. */
bool heap_replay_end_input(struct heap_replay *replay, struct error *error);
/* After the last input: passes on the peaks. */
bool heap_replay_finish(struct heap_replay *replay, struct error *error);
