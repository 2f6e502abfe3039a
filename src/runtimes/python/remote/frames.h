/* Reads the frames of another process one by one: those of threads and of suspended coroutines. */
#pragma once

#include "runtimes/python/codes.h"
#include "runtimes/python/remote/objects.h"

struct python_frame {
    uint64_t address; /* 0 for a coroutine of Cython's, which has only its code */
    uint64_t code;
    struct python_entry entry; /* its key is set by python_frames_identify() */
};

typedef VECTOR(struct python_frame) python_frame_list;

/* The object in a word of a frame, which from 3.14 has tags. */
static inline uint64_t python_untagged(uint64_t word)
{
    return word & ~UINT64_C(3);
}

/* Where a frame's variables begin. Its value stack follows them. */
uint64_t python_frame_variables(const struct python_objects *objects, uint64_t frame);
/* The frame that a frame object stands for. */
uint64_t python_frame_of_object(struct python_objects *objects, uint64_t object,
                                witness_list *witnesses);
/* Where a thread state points to its innermost frame. */
uint64_t python_thread_top_slot(struct python_objects *objects, uint64_t state);

/*
 * Replaces the list by `frame` and its callers, outermost first. It stops at `root`, unless that is
 * 0. False if it has not got there. `witnesses` may be NULL.
 */
bool python_read_callers(struct python_objects *objects, uint64_t frame, uint64_t root,
                         python_frame_list *frames, witness_list *witnesses);

enum coroutine_state {
    COROUTINE_FINISHED,
    COROUTINE_SUSPENDED, /* or not yet started */
    COROUTINE_RUNNING,
    COROUTINE_OPAQUE, /* it was not made by the interpreter, and does not tell */
};

/*
 * Appends the frame of a coroutine, and those of what it awaits in turn. Of one that is running,
 * it gives just the first, and only witnesses that outlast its progress.
 */
enum coroutine_state python_read_coroutine(struct python_objects *objects, uint64_t coroutine,
                                           python_frame_list *frames, witness_list *witnesses);

/* Names frames just as the samplers' walker does. Any number of processes can share one. */
struct frame_namer;

struct frame_namer *frame_namer_new(void);
void frame_namer_free(struct frame_namer *namer);
struct python_codes *frame_namer_codes(struct frame_namer *namer);
/*
 * Call it before the frames of another process or moment. After true, frames that were identified
 * earlier have to be so again before long.
 */
bool frame_namer_restart(struct frame_namer *namer, struct python_objects *objects);
/* Sets the keys, and removes frames of the interpreter's own. Unreadable code gets the key 0. */
void python_frames_identify(struct frame_namer *namer, python_frame_list *frames);
