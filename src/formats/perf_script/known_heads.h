/*
 * The head of a sample's line is its columns up to the event. A long text repeats few heads with
 * other times and periods, so what each has meant is kept, and found again by the rest of its text.
 */
#pragma once

#include "formats/perf_script/sample_line.h"
#include "profile/event.h"

/* It points into the line. */
struct head_parts {
    struct word before_time, time_column, event_column; /* the last with its blanks and colon */
    bool has_period;
    uint64_t time, period;
};

struct head_meaning {
    thread_id thread;
    int32_t cpu;
    type_id type;
    enum thread_state state;
    bool is_tracepoint;
};

/* A zeroed one is empty. */
struct known_heads {
    VECTOR(struct known_head) list;
    struct hash_index index;
    struct arena texts;
};

void known_heads_free(struct known_heads *heads);

/* False unless the line has a time and an event. A line end or a NUL must follow it. */
bool head_parts_find(struct word line, struct head_parts *parts);
/* NULL if it is not known. It holds until the next is added. */
const struct head_meaning *known_heads_find(const struct known_heads *heads,
                                            const struct head_parts *parts);
/* `sample` is what the line was taken for. Nothing is kept unless that agrees with its parts. */
void known_heads_add(struct known_heads *heads, struct word line, const struct sample_line *sample,
                     struct head_meaning meaning);
