/*
 * Makes frames of the code that a process generates as it runs.
 *
 * A frame whose code is not listed yet stays without a name for a while, since some runtimes
 * write their lists late. So does one whose lines are yet to come. Each process has a module of its
 * own for these, so none gets the name of another's code.
 */
#pragma once

#include "base/map.h"
#include "unwind/unwinder.h"

struct jit_process;

/* The part of a `struct jit_process` that refers to the profile. A zeroed one is empty. */
struct jit_naming {
    module_id module;
    /* Unlisted frames get a new module when code is replaced, or one would keep its old name. */
    module_id unlisted_module;
    uint64_t replacements;
    VECTOR(struct waiting_frame) waiting;
    struct map waiting_rows;   /* by frame, counted from 1 */
    struct map awaited_pieces; /* by address: the last whose lines a frame has waited for */
    struct map unnamed;        /* the frames that have got their address for a name */
    uint64_t uses, unnamed_uses, doubtful_uses;
    bool lacks_tiers; /* a function has seemed to call itself, which may be for that reason */
    size_t next_watched;
};

/* For a native frame that is generated. `callee` is the next one inwards, or NULL. */
frame_id jit_add_frame(struct jit_process *process, const struct native_frame *native,
                       const struct native_frame *callee, uint64_t time);

/* Takes in late names, and gives up on the frames that have waited too long. */
void jit_naming_sweep(struct jit_process *process, uint64_t time);
/* Names the frames that wait only for their lines, without those. */
void jit_naming_hurry(struct jit_process *process);
/* After a renewal of the profile. */
void jit_naming_forget_ids(struct jit_process *process);
/* Names the frames that still wait, and adds notes on what lacks names. */
void jit_naming_finish(struct jit_process *process);
