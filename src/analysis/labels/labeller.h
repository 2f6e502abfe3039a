/*
 * Gives a sample just the labels that one output asks for. Sums are keyed by their labels, so one
 * with many values, such as the id of a request, splits only the sums of an output that wants it.
 */
#pragma once

#include "analysis/labels/keys.h"
#include "base/map.h"

/* A key of which the profile has more values is incomplete under VIEW_FEW_LABELS, and is of no use.
 */
enum {
    FEW_VALUES = 200
};

/* Zeroed and with its first three fields set, it is ready. It borrows them. */
struct labeller {
    struct profile *profile; /* gets the label sets */
    const key_list *keys;    /* whose values become labels of their names */
    unsigned view_flags;     /* which other labels to keep */

    struct value_sink sink;
    VECTOR(struct sample_label) labels;
    struct map value_counts, values_seen; /* for VIEW_FEW_LABELS */
};

void labeller_free(struct labeller *labeller);

/*
 * The labels for an event whose other ids are already those of the labeller's profile. `own` are
 * those that it came with.
 */
label_set_id labeller_choose(struct labeller *labeller, const struct event *event,
                             const struct label_set *own);
