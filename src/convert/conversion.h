/*
 * One pass from any inputs, through the filters, to any outputs and to the totals that a report
 * needs. Several inputs merge.
 */
#pragma once

#include "analysis/filter/view.h"
#include "convert/outputs.h"
#include "profile/namesakes.h"

/* Zeroed and with its first group set, it is ready. It borrows those, and must not move. */
struct conversion {
    const struct filters *filters;
    output_list outputs;    /* there may be none */
    bool takes_every_event; /* so it needs no warning that one was chosen */
    bool allows_no_match;   /* filters that match nothing give empty totals, and no failure */
    bool wants_code;        /* for the totals; an output that has code sets it too */
    bool omits_lines;       /* the totals need no lines of frames, but for --lines */
    bool only_writes;       /* the caller shows no stacks of the totals itself */
    bool wants_threads;     /* or the totals may tell only processes apart */
    bool looks_up_names;    /* so the totals must have no function or file that no sample has */
    bool skips_shares;      /* of the totals: see totals_without_shares() */
    unsigned label_flags;   /* of a view, for the labels that the totals keep */
    struct namesakes *namesakes; /* names functions apart from those that it has met elsewhere */

    remark_list warnings; /* on the inputs and the filters */
    remark_list writer_warnings;

    struct sink sink;
    VECTOR(struct branch) branches;
    struct view view;            /* leads to the tally */
    VECTOR(struct view *) views; /* that one, and those of the branches */
    struct profile *profile;
    struct tally_queue queue;
    struct tally tally;
    type_id chosen; /* the type of the totals */
    struct totals totals;
    bool keeps_labels; /* some view does, besides those of --by */
    bool skips_stacks; /* of samples, on their way to the totals */
    struct namesakes own_namesakes;
    size_t input_count;
    struct profile *source; /* of the input being read */
    function_id unnamed;    /* its first function that the registry has not met */
};

void conversion_free(struct conversion *conversion);

/* Call one of these two, once. This one reads an open file, whose `name` is for messages. */
bool conversion_read_descriptor(struct conversion *conversion, int descriptor, const char *name,
                                struct error *error);
/*
 * Reads files by name, "-" being standard input, and shows the progress on a terminal. Missing
 * ones fail before any is read.
 */
bool conversion_read_files(struct conversion *conversion, const text_list *paths,
                           const struct reader_options *options, struct error *error);

/* Ends the reading. NULL if the event is unknown, or if the filters have left nothing or too much.
 */
const struct totals *conversion_sum_up(struct conversion *conversion, struct error *error);
/* After summing up: completes and publishes each output that it can, and reports the first failure.
 */
bool conversion_write(struct conversion *conversion, enum run_outcome outcome, struct error *error);
