/*
 * Sums a stream of events, and lays the code of all its processes out in one address space, as
 * the pprof and gperftools formats need. Code keeps the address that it had in the first process
 * to map it, unless code with more weight is there already.
 */
#pragma once

#include "base/map.h"
#include "formats/format.h"

struct code_range {
    struct mapping mapping;
    uint64_t weight; /* the number of samples with a frame in it */
    uint32_t next;   /* the position, plus one, of another range of the module */
    const struct tally_entry *last_entry; /* that has counted for it; NULL if it is unused */
};

struct code_layout {
    struct event_writer writer;
    const struct writing *writing;
    const struct profile *profile;
    struct tally tally;
    VECTOR(struct code_range) ranges;
    struct map first_ranges; /* positions plus one, by module */
    VECTOR(uint32_t) placed; /* the positions of those that are used; the main program is first */
    uint64_t free_address;
};

/* A writer that sums the events into a layout. `finish` gets back to that with layout_of(). */
struct event_writer *code_layout_writer_new(const struct writing *writing,
                                            bool (*finish)(struct event_writer *, struct error *));

static inline struct code_layout *layout_of(struct event_writer *writer)
{
    return CONTAINER_OF(writer, struct code_layout, writer);
}

/* Call it once, after the last event. Only the code of `type` counts, or all for TYPE_UNKNOWN. */
void code_layout_arrange(struct code_layout *layout, type_id type);

/* The module of a frame's real function, which it keeps when a filter takes the frame's own. */
module_id module_of_frame(const struct profile *profile, const struct frame *frame);
/* The range that holds a frame of native code, or NULL. */
struct code_range *code_layout_find(const struct code_layout *layout, const struct frame *frame);

static inline uint64_t address_in_range(const struct code_range *range, const struct frame *frame)
{
    return frame->address - range->mapping.module_address + range->mapping.start;
}
