#include "calls/python/frames.h"

#include "calls/tree/thread.h"

#include <dlfcn.h>
#include <string.h>

enum {
    /* The frames that --only leaves out between a call and its traced caller. */
    SKIPPED_FRAMES_MAX = 256,
    CODE_TAG_BITS = 3,
    INSTRUCTIONS_IN_3_11 = 184,
};

/* So that a position is never 0, nor the number of a line. */
#define POSITION_MARK (UINT64_C(1) << 62)

/* Offsets in bytes. */
struct frame_layout {
    uint16_t innermost;       /* in a thread's state; 0 if nothing is known */
    uint16_t debug_innermost; /* where _Py_DebugOffsets has that */
    bool has_cframe;          /* it leads to a _PyCFrame, which has the frame at `in_cframe` */
    uint16_t in_cframe;
    uint16_t caller, code, instruction;
    uint16_t instruction_size; /* if not 0, a frame has an index in this unit, and not a pointer */
};

static const struct frame_layout layouts[] = {
    [8] = {24, .caller = 24, .code = 32, .instruction = 104, .instruction_size = 1},
    [9] = {24, .caller = 24, .code = 32, .instruction = 104, .instruction_size = 1},
    [10] = {24, .caller = 24, .code = 32, .instruction = 96, .instruction_size = 2},
    [11] = {56, .has_cframe = true, .in_cframe = 8, .caller = 48, .code = 32, .instruction = 56},
    [12] = {56, .has_cframe = true, .caller = 8, .instruction = 56},
    [13] = {.debug_innermost = 184, .caller = 8, .instruction = 56},
    [14] = {.debug_innermost = 208, .caller = 8, .instruction = 56},
    [15] = {.debug_innermost = 208, .caller = 8, .instruction = 56},
};

static struct frame_layout layout;
static size_t object_header_size;
static int (*line_of_frame)(uintptr_t frame);
static __thread void *own_state;

ALWAYS_INLINE uintptr_t word_in(uintptr_t structure, size_t offset)
{
    return *(const uintptr_t *)(structure + offset);
}

/* The table still changes between one alpha or beta and the next. */
static uint16_t debug_offset_at(size_t place)
{
    const uint64_t release_candidate = 0xc;
    const uint64_t *table = dlsym(RTLD_DEFAULT, "_PyRuntime");
    bool is_known = table && memcmp(table, "xdebugpy", sizeof *table) == 0 &&
                    (table[1] >> 4 & 0xf) >= release_candidate;
    return is_known ? (uint16_t)table[place / sizeof *table] : 0;
}

void frames_prepare(void)
{
    if ((size_t)python.minor_version >= sizeof layouts / sizeof *layouts)
        return;
    struct frame_layout found = layouts[python.minor_version];
    if (found.debug_innermost)
        found.innermost = debug_offset_at(found.debug_innermost);
    line_of_frame = dlsym(RTLD_DEFAULT, "PyUnstable_InterpreterFrame_GetLine");
    object *type = python.attribute(python.none, "__class__");
    object_header_size = type ? python_number_of(type, "__basicsize__") : 0;
    python.release(type);
    if (object_header_size && (line_of_frame || python.minor_version <= 11))
        layout = found;
}

ALWAYS_INLINE uintptr_t innermost_frame(void)
{
    uintptr_t found = word_in((uintptr_t)own_state, layout.innermost);
    return layout.has_cframe ? word_in(found, layout.in_cframe) : found;
}

uintptr_t frames_of_thread(void *state)
{
    own_state = state;
    return layout.innermost && state ? innermost_frame() : 0;
}

bool frames_are_known(void)
{
    return layout.innermost;
}

bool frames_include(uintptr_t frame)
{
    uintptr_t running = innermost_frame();
    while (running && running != frame)
        running = word_in(running, layout.caller);
    return running;
}

/* From 3.11 on, the object only has its caller's object and then a pointer to the frame. */
uintptr_t frame_of_object(object *frame_object)
{
    uintptr_t address = (uintptr_t)frame_object;
    return layout.instruction_size ? address
                                   : word_in(address, object_header_size + sizeof address);
}

object *frame_code(uintptr_t frame)
{
    return (object *)(word_in(frame, layout.code) & ~(uintptr_t)CODE_TAG_BITS);
}

/* It is the same for code that is compiled again, which then needs no new edges. */
ALWAYS_INLINE int offset_in(uintptr_t frame)
{
    if (layout.instruction_size)
        return *(const int *)(frame + layout.instruction) * layout.instruction_size;
    return (int)(word_in(frame, layout.instruction) - (uintptr_t)frame_code(frame));
}

/*
 * A frame that the hooks hold may be gone, as after a switch of greenlets, so it is only compared.
 * Native code can run without the interpreter's lock while another thread frees its frames, or in a
 * signal handler while a frame is half built.
 */
uintptr_t interpreted_position(uintptr_t frame, bool is_innermost)
{
    if (is_innermost && python.running_thread() != own_state)
        return 0;
    uintptr_t running = innermost_frame();
    for (int skipped = 0; running != frame; skipped++) {
        if (!running || is_innermost || skipped == SKIPPED_FRAMES_MAX)
            return 0;
        running = word_in(running, layout.caller);
    }
    return (uint32_t)offset_in(frame) | POSITION_MARK;
}

uint32_t interpreted_line(uintptr_t frame)
{
    int start = layout.instruction_size ? 0 : INSTRUCTIONS_IN_3_11;
    int line = line_of_frame ? line_of_frame(frame)
                             : python.line_at(frame_code(frame), offset_in(frame) - start);
    return line > 0 ? (uint32_t)line : 0;
}
