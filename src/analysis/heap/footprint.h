/* The size of the heap and the resident size over time, in bounded memory, and what they tell. */
#pragma once

#include "base/vector.h"
#include "profile/heap.h"

/* Bytes at one moment, of all the processes that are shown. */
struct footprint {
    uint64_t time; /* from the start */
    uint64_t live[POOL_COUNT];
    uint64_t anonymous, shared; /* resident; the second also has the pages of files */
};

static inline uint64_t resident_size(const struct footprint *footprint)
{
    return footprint->anonymous + footprint->shared;
}

struct footprint_span {
    struct footprint highest, last;
    double height; /* of the first */
};

/* A zeroed one is empty. Its spans grow with the run. */
struct footprint_curve {
    VECTOR(struct footprint_span) spans;
    unsigned shift; /* log2 of a span's nanoseconds */
};

/* Moments come in order. `height` says which one stands for its span. */
void footprint_curve_add(struct footprint_curve *curve, struct footprint moment, double height);

struct sampling_error {
    double variance;
    double
        estimated; /* the part of the total that is from samples which stand for several blocks */
};

/* What a replay has found, besides the sums. With several inputs, it is of that with the peak. */
struct heap_summary {
    bool has_blocks, has_deaths; /* an input has had births, and an id for one */
    bool has_many_processes;
    uint64_t managed;   /* bytes that were allocated where no deaths are seen, and are kept */
    size_t input_count; /* of those with a peak */
    uint64_t peak_times[POOL_COUNT];
    struct footprint_curve curve;
    struct footprint most_resident;
    uint64_t highest_heap_before;         /* up to `most_resident` */
    VECTOR(struct sampling_error) errors; /* of each event type's total */
};

void heap_summary_free(struct heap_summary *summary);
