/*
 * Chooses the functions whose machine code a profile keeps. It has to choose while the samples
 * come, since a binary or a process may be gone by the end.
 */
#pragma once

#include "base/map.h"
#include "unwind/unwinder.h"

#include <sys/types.h>

/* A zeroed one with `user` set is ready. */
struct hot_code {
    uid_t user; /* gets the profile, and so no code that this user may not read */
    uint64_t stack_count;
    bool has_leaf;         /* of the present stack */
    struct map counts;     /* of the latest stacks, by function */
    struct map chosen;     /* a set of functions */
    uint32_t generation;   /* of the profile that has their code */
    uint64_t awaited_size; /* about how much of it is still being read */
};

void hot_code_free(struct hot_code *hot);

void hot_code_begin_stack(struct hot_code *hot);
/*
 * Give it the frames of machine code, leaf first. If the function is to be kept now, the result is
 * the size that it may have for that. Otherwise it is 0.
 */
uint64_t hot_code_count(struct hot_code *hot, const struct profile *profile,
                        const struct native_frame *native, frame_id frame, bool only_as_leaf);

/*
 * What is chosen depends on how much is kept already. A file is read far ahead of the thread that
 * fetches code, so its reader notes each request, and waits for the answers when they could matter.
 */
void hot_code_await(struct hot_code *hot, const struct native_frame *native, uint64_t size_max);
bool hot_code_take_need_for_answers(struct hot_code *hot, const struct profile *profile);
