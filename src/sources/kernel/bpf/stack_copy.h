/* Finds the used part of a thread's stack, and cuts it into the pieces that are copied. */
#pragma once

#include "abi/goroutine.h"
#include "machine.h"

enum {
    /* Each copy can begin and end in the middle of a block. */
    PARTIAL_PIECES_MAX = 2 * CAPTURE_STACK_COPIES,
    PIECES_MAX = CAPTURE_STACK_COPIES * CAPTURE_STACK_MAX / COPY_BLOCK + PARTIAL_PIECES_MAX,
};

/* Page by page, so that a page that was never touched costs only itself: it is left as zeros. */
struct stack_piece {
    uint64_t position; /* in the copies, one after the other */
    uint64_t address, size;
};

static __always_inline uint64_t used_stack_size(struct task_struct *task, uint64_t pointer,
                                                uint64_t distance, bool with_callbacks)
{
    /* Looking up the mapping is slow, so it is kept for very deep stacks and coroutines. */
    uint64_t end = distance > CAPTURE_STACK_MAX ? mapping_end(task, pointer, with_callbacks) : 0;
    return !end || end - pointer > distance ? distance : at_most(end - pointer, UNKNOWN_STACK_COPY);
}

static __always_inline void plan_stack_copies(struct task_struct *task,
                                              struct capture_record *capture, void *host,
                                              bool with_callbacks)
{
    struct mm_struct *memory = KERNEL_FIELD(task, mm);
    uint64_t main_top = KERNEL_FIELD(memory, start_stack);
    uint64_t pointer = capture->registers[CAPTURE_STACK_POINTER];
    uint64_t thread = thread_pointer(task);
    uint64_t alternate = KERNEL_FIELD(task, sas_ss_sp);
    uint64_t top = alternate + KERNEL_FIELD(task, sas_ss_size);
    if (pointer >= alternate && pointer < top) {
        capture->stacks[1] = stack_copy_from(pointer, top - pointer);
        pointer = interrupted_stack_pointer(host, top);
    } else if (plan_goroutine_copies(host, pointer, main_top, thread, capture->stacks)) {
        return;
    }
    if (!pointer)
        return;
    uint64_t distance = distance_to_stack_top(pointer, main_top, thread);
    capture->stacks[0] =
        stack_copy_from(pointer, used_stack_size(task, pointer, distance, with_callbacks));
}

/* Starts from a piece of size 0. False after the last. */
static __always_inline bool advance_piece(struct stack_piece *piece,
                                          const struct capture_stack_copy *copies)
{
    uint64_t done = piece->position += piece->size;
    const struct capture_stack_copy *copy = copies;
    if (done >= copy->size)
        done -= copy++->size;
    piece->address = copy->address + done;
    piece->size = at_most(copy->size - done, COPY_BLOCK - piece->address % COPY_BLOCK);
    return piece->size;
}
