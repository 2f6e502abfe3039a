/*
 * Labels are what a sample says about itself besides its thread and stack, such as the route of the
 * request that it served. A sample refers to one interned set of them.
 */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* It is "held" on the samples of a thread that holds its interpreter's global lock. */
#define LABEL_GIL "gil"
/* The type whose samples are of asyncio tasks and greenlets, and its labels. Each holds a name. */
#define TYPE_NAME_TASKS "tasks"
#define LABEL_TASK "task"
#define LABEL_AWAITED_BY "awaited_by" /* once for each task above it, the nearest first */
/* Of what .NET reports. */
#define LABEL_TYPE "type"   /* of an exception or an object */
#define LABEL_OWNER "owner" /* the thread that held a lock */
#define LABEL_GENERATION "generation"
#define LABEL_REASON "reason" /* for a collection */

/* What a reader takes for one sample. A file can use one set very often. */
enum {
    SAMPLE_LABELS_MAX = 8192
};

/* Keeps the order of the labels. A key may come several times. The empty set is 0. */
label_set_id profile_add_label_set(struct profile *profile, const struct sample_label *labels,
                                   size_t count);

#define label_for_each(label, set)                                                                 \
    for (const struct sample_label *label = (set)->labels;                                         \
         label && label < (set)->labels + (set)->count; label++)

/* "/a" or "512 bytes" */
void describe_label_value(struct buffer *text, const struct sample_label *label);

struct label_key {
    const char *name; /* the profile's */
    size_t value_count;
};

typedef VECTOR(struct label_key) label_key_list;

/* The keys of all the profile's labels, those with the fewest values first. */
label_key_list profile_label_keys(const struct profile *profile);
