/* Gives each new call its stack, and the open call that it is under. */
#pragma once

#include "sources/probes/calls/pairing.h"

/* A probed function in one process. */
struct entry_point {
    struct probed_function *function;
    uint64_t bias;
    frame_id frame;
    struct map callers; /* of struct known_caller, by return address */
};

struct known_caller {
    frame_id frame;
    stack_id stack;        /* of a call that is under no other; 0 until it is needed */
    uint64_t watched_from; /* the return site, if the function needs that */
    bool is_direct;
};

struct caller_finder {
    /* Its owner sets the first. */
    struct call_sums *sums;
    unwound_frames frames;
};

/* The frame of the code that has made the call. */
frame_id find_direct_caller(struct caller_finder *finder, const struct entry_point *entry,
                            const struct call_record *record);
/*
 * Fills in the parent and the stacks of a call that has its other fields. `window` may be NULL.
 * Open calls that turn out to be over are abandoned.
 */
void find_place_of_call(struct caller_finder *finder, struct process_calls *calls,
                        const struct entry_point *entry, struct known_caller *caller,
                        const struct call_record *record, const struct call_window *window,
                        struct open_call *call);
