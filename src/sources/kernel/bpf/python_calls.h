/*
 * Puts the larger functions of the Python walker out of line, so that the verifier has less to go
 * through. It comes before the walker's headers, and captures.h has the definitions.
 */
#pragma once

#include "abi/python_walk_state.h"
#include "kernel_types.h"

#define is_other_task(host) (!__builtin_constant_p(!(host)) || (host))

/*
 * Each with what does its work for another task. A task cannot be passed to a function that is not
 * static, so those are verified at each of their calls, and had better be short.
 */
#define FOR_EACH_PYTHON_CALL(ACTION)                                                               \
    ACTION(python_copy, python_copy_alone)                                                         \
    ACTION(python_digest, python_digest) ACTION(python_add_part, python_add_part)

#define DECLARE_PYTHON_CALL(function, for_other_task)                                              \
    uint64_t own_##function(uint32_t slot, uint64_t address, uint32_t number);                     \
    static uint64_t other_##function(struct python_walk *walk, void *host, uint64_t address,       \
                                     uint32_t number);
FOR_EACH_PYTHON_CALL(DECLARE_PYTHON_CALL)

static __always_inline uint32_t slot_of_walk(const struct python_walk *walk);

#define PYTHON_CALL(function, walk, host, ...)                                                     \
    (is_other_task(host) ? other_##function(walk, host, __VA_ARGS__)                               \
                         : own_##function(slot_of_walk(walk), __VA_ARGS__))
