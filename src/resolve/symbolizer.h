/*
 * Names frames on a thread of its own, so that reading debug information never holds up samples.
 * Only the thread that owns the profile calls these functions, and only it touches the profile.
 */
#pragma once

#include "process/binary.h"
#include "profile/profile.h"
#include "resolve/recorded_machine.h"
#include "runtimes/runtime.h"

struct symbolizer;

/* How much is found out about a native frame. */
enum frame_detail {
    DETAIL_LINES,
    DETAIL_NAMES,     /* see symbols_omit_lines() */
    DETAIL_ADDRESSES, /* it is called after its address, and no symbols are read */
};

/* It borrows the recorded machine, whose kernel frames get their names at once. */
struct symbolizer *symbolizer_new(struct profile *profile, struct recorded_machine *recorded,
                                  bool walks_interpreters, enum frame_detail detail);
/* Drops the questions that are still open. */
void symbolizer_free(struct symbolizer *symbolizer);

/*
 * The frame of native code. A new one is called after its address if its image has no file. With
 * `is_whole_function` it stands for the real function there, without those inlined into it.
 */
frame_id symbolizer_add_frame(struct symbolizer *symbolizer, const struct native_frame *native,
                              bool is_whole_function);
/*
 * The frame of the whole function `caller`, with the line that it has at an address. If it is not
 * there, it keeps its first line. `is_in_callee` means that the call has been inlined there.
 */
frame_id symbolizer_add_call_site(struct symbolizer *symbolizer, const struct native_frame *native,
                                  frame_id caller, bool is_in_callee);
/* Has the profile keep the machine code of the function that a frame of this binary is in. */
void symbolizer_keep_code(struct symbolizer *symbolizer, struct binary *binary, frame_id frame,
                          uint64_t size_max);
/* Names it at once where that costs no reading of a file. */
void symbolizer_ask_kernel(struct symbolizer *symbolizer, frame_id frame);
/* After a module was loaded or unloaded. */
void symbolizer_forget_kernel_listing(struct symbolizer *symbolizer);
/* Code that the kernel has just loaded, such as a BPF program. */
void symbolizer_add_kernel_symbol(struct symbolizer *symbolizer, uint64_t start, uint64_t size,
                                  const char *name, const char *module);
/* Releases the binary's debug information, after the questions so far. */
void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary);
/* Drops the open questions about frames, ahead of a renewal of the profile. */
void symbolizer_drop_frames(struct symbolizer *symbolizer);

/* The questions whose answers have not been applied. */
size_t symbolizer_open_count(const struct symbolizer *symbolizer);
/* Passes on the questions asked since the last call, and takes no answers. */
void symbolizer_send(struct symbolizer *symbolizer);
/* Applies the answers to exactly so many of the oldest open questions, however long they take. */
void symbolizer_await(struct symbolizer *symbolizer, size_t count);
/*
 * Passes on the questions asked since the last call, and names the frames that have an answer.
 * Waits up to `patience` nanoseconds for the rest, and returns whether none is left.
 */
bool symbolizer_exchange(struct symbolizer *symbolizer, uint64_t patience);
