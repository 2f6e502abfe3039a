/* What one instant of one thread yields, from whichever sampler or file. It borrows its parts. */
#pragma once

#include "abi/capture.h"
#include "profile/profile.h"
#include "runtimes/interpreter.h"
#include "unwind/chain.h"

/* Where and when something happened. */
struct moment {
    uint64_t time;
    int32_t pid, tid, cpu;
};

struct capture {
    struct moment moment;
    uint32_t flags;               /* enum capture_flags */
    const uint64_t *kernel_chain; /* leaf first */
    size_t kernel_count;
    uint64_t kernel_interrupted;          /* as in struct ready_chain */
    const struct ready_chain *user_chain; /* or NULL; excludes CAPTURE_HAS_USER */
    stray_list *strays; /* gets those of that chain, which the stack then lacks; or NULL */
    const struct architecture *architecture; /* NULL for that of the capture before */
    struct registers registers;
    uint64_t precise_address; /* what was sampled, if the registers are of a moment later; or 0 */
    struct stack_memory memory;
    struct ready_chain linked_frames; /* of the same stack, if the kernel has walked those too */
    struct runtime_section section;
    bool is_from_timer;    /* so the instruction at its address has not begun */
    bool starts_in_hook;   /* the innermost frames are of our own library, and are left out */
    bool doubts_libraries; /* the mappings are of a time when one may have replaced another */
};

/* Completes a capture whose flags and registers are as a kernel of this architecture gave them. */
void capture_set_architecture(struct capture *capture, const struct architecture *architecture);
