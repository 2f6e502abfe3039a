/*
 * The sums of one event, with the facts that say how far they can be trusted. Reports and every
 * output without a time axis are made from this. It borrows the profile and the tally.
 */
#pragma once

#include "analysis/filter/filters.h"
#include "analysis/tally.h"
#include "base/buffer.h"
#include "profile/layer.h"

struct totals {
    const struct profile *profile; /* every frame in it has a name */
    const struct tally *tally;
    const struct filters *filters;
    struct event_type type;
    const struct event_tally *event;

    uint64_t by_layer[LAYER_COUNT]; /* weight by the innermost frame; inlined counts as native */
    uint64_t by_wait[WAIT_COUNT];
    uint64_t unsampled; /* the weight that no sample placed */
    /* From 0 to 1. What is unsampled counts by its weight, and the samples share the rest. */
    double complete;
    double gap_shares[GAP_COUNT];
    enum gap commonest_gap;    /* in the stacks of samples */
    enum gap commonest_reason; /* of the unsampled weight */
    uint64_t duration;         /* of the recordings, in nanoseconds; 0 if unknown */
    const char *input_name;    /* of the first file, without its folder; may be NULL */
};

struct totals totals_of_type(const struct tally *tally, const struct filters *filters,
                             type_id type);
/* Leaves out those of layers, waits and gaps, which take a pass over the stacks. */
struct totals totals_without_shares(const struct tally *tally, const struct filters *filters,
                                    type_id type);

/* Whether the weights are times that hooks measured, and not samples. */
bool totals_are_traced(const struct totals *totals);

static inline bool totals_are_sizes(const struct totals *totals)
{
    return strcmp(totals->type.unit, UNIT_BYTES) == 0;
}

static inline bool totals_are_time(const struct totals *totals)
{
    return strcmp(totals->type.unit, UNIT_NANOSECONDS) == 0;
}

/* The layer that the stack's own time belongs to. LAYER_PROCESS for an empty stack. */
enum layer layer_of_stack(const struct profile *profile, stack_id stack);

/* These add plain text that is not yet escaped for any output. */

/* The command that was recorded, or else the input's name or the event's. */
const char *totals_title(const struct totals *totals);
/* "1.25 s", or "1,250" for a count */
void describe_weight(struct buffer *text, const struct totals *totals, uint64_t weight);
/* The characters that the largest weight takes. */
int weight_width(const struct totals *totals);
/* "2,997 samples, 3.00 s of cpu-clock", or "1,250 calls, 3.00 s of elapsed time" */
void describe_amount(struct buffer *text, const struct totals *totals);
/* "Python 41.0%, native 52.5%, kernel 6.5%" */
void describe_layers(struct buffer *text, const struct totals *totals);
/* "running 31.0%, sleep 40.2%, lock 28.8%", or nothing if no thread has waited */
void describe_states(struct buffer *text, const struct totals *totals);
/* "99.6% of stacks complete, 0.30% (9.00 ms) unsampled, 0 samples lost" */
void describe_trust(struct buffer *text, const struct totals *totals);

typedef VECTOR(char *) remark_list;

/*
 * What a reader should know: the commonest gap and its remedy, what is unsampled, losses, the cost
 * of hooks, notes and filters.
 */
remark_list totals_remarks(const struct totals *totals);
/* Unless `with_usual`, without what varies from run to run: a few gaps, and unsampled time. */
remark_list totals_list_remarks(const struct totals *totals, bool with_usual);
void remark_list_free(remark_list *remarks);
