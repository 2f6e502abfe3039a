/* Sets the heap beside the resident size, and says how far the figures of memory can be trusted. */
#pragma once

#include "analysis/heap/footprint.h"
#include "analysis/totals.h"

/* The largest resident size, in parts that add up to it. */
struct balance {
    uint64_t time, resident;
    uint64_t heap, mapped, shared, unexplained;
    uint64_t untouched; /* what the heap has beyond all anonymous memory */
    uint64_t freed;     /* how much larger the heap has been before */
};

/* All zero if no resident size is known. */
struct balance balance_of(const struct totals *totals);

/* The true total is within this of the type's, 19 times in 20 or more. 0 if it is exact or unknown.
 */
uint64_t margin_of(const struct totals *totals, type_id type);
/* As sample_weight_of() in comparison/noise.h. Blocks that are all recorded add no noise. */
double memory_sample_weight(const struct totals *totals);

/* These add nothing where there is nothing to say. */

/* "412 MiB (+-2%) at the peak, after 1.32 s; 80.1 MiB in use at the end; 5.12 GiB allocated" */
void describe_heap(struct buffer *text, const struct totals *totals);
void describe_mappings(struct buffer *text, const struct totals *totals);
/* "470 MiB at most, after 1.35 s: heap 405 MiB, files and shared 30.0 MiB, unexplained 35.0 MiB" */
void describe_resident(struct buffer *text, const struct totals *totals);
/* "--event inuse_space, alloc_space": the others that have samples. */
void describe_memory_events(struct buffer *text, const struct totals *totals);
void add_memory_remarks(remark_list *remarks, const struct totals *totals, bool with_usual);
