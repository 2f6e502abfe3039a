/* Turns the kernel's call chain into frames, and mends what its unwinder is known to get wrong. */
#pragma once

#include "resolve/capture.h"
#include "resolve/symbolizer.h"

typedef VECTOR(frame_id) frame_list;

/* Its owner fills in the first two, which it borrows, and zeroes the rest. */
struct kernel_frames {
    struct profile *profile;
    struct symbolizer *symbolizer;

    module_id module; /* 0 until needed, and after a renewal of the profile */
    /* Goes up when code outside the kernel proper may have taken the addresses of other code. */
    uint64_t generation;
    bool has_met_modules;
    uint64_t modules_digest, modules_read_at;
};

/* Appends the frames of a capture's kernel chain, leaf first. */
void kernel_frames_add(struct kernel_frames *kernel, const struct capture *capture,
                       frame_list *frames);
/* "[kernel]": the frame for system time whose functions are not known. */
frame_id kernel_frames_whole(struct kernel_frames *kernel);
/* Call it between drains, on the running kernel: no record tells of its modules. */
void kernel_frames_watch_modules(struct kernel_frames *kernel, uint64_t time);
