/* Finds the used part of a thread's stack, and copies it into the ring. */
#pragma once

#include "abi/goroutine.h"
#include "machine.h"

enum {
    COPY_BLOCK = 4096,
};

static long note_mapping_end(struct task_struct *task __attribute__((unused)),
                             struct vm_area_struct *mapping, uint64_t *end)
{
    *end = mapping->vm_end;
    return 0;
}

static __always_inline uint64_t used_stack_size(struct task_struct *task, uint64_t pointer)
{
    uint64_t distance = distance_to_stack_top(pointer, task->mm->start_stack, thread_pointer(task));
    /* Looking up the mapping is slow, so it is kept for very deep stacks and coroutines. */
    uint64_t end = 0;
    if (distance <= CAPTURE_STACK_MAX || bpf_find_vma(task, pointer, note_mapping_end, &end, 0) ||
        end - pointer > distance)
        return distance;
    return at_most(end - pointer, UNKNOWN_STACK_COPY);
}

static __always_inline void plan_stack_copies(struct task_struct *task,
                                              struct capture_record *capture, void *host)
{
    uint64_t pointer = capture->registers[CAPTURE_STACK_POINTER];
    if (pointer - task->sas_ss_sp < task->sas_ss_size) {
        uint64_t top = task->sas_ss_sp + task->sas_ss_size;
        capture->stacks[1] = stack_copy_from(pointer, top - pointer);
        pointer = interrupted_stack_pointer(host, top);
    } else if (plan_goroutine_copies(host, pointer, task->mm->start_stack, thread_pointer(task),
                                     capture->stacks)) {
        return;
    }
    if (pointer)
        capture->stacks[0] = stack_copy_from(pointer, used_stack_size(task, pointer));
}

/*
 * Page by page, so that a page that was never touched costs only itself: it is left as zeros.
 * The record must have COPY_BLOCK spare bytes at its end, as a slice has a fixed size.
 */
static __always_inline void copy_stack(struct bpf_dynptr *record, uint32_t offset,
                                       const struct capture_stack_copy *copy, uint64_t *done,
                                       void *host)
{
    /* Progress is kept in a map, where the verifier does not track it for each turn. */
    *(volatile uint64_t *)done = 0;
    for (int i = 0; i < CAPTURE_STACK_MAX / COPY_BLOCK + 2; i++) {
        uint64_t position = *(volatile uint64_t *)done;
        if (position >= copy->size)
            break;
        uint64_t address = copy->address + position;
        uint64_t end_of_page = (address | (COPY_BLOCK - 1)) + 1;
        uint64_t size = at_most(at_most(copy->size - position, end_of_page - address), COPY_BLOCK);
        *(volatile uint64_t *)done = position + size;
        void *slice = bpf_dynptr_data(record, offset + (uint32_t)position, COPY_BLOCK);
        if (!slice)
            break;
        host_read(host, slice, (uint32_t)size, address);
    }
}
