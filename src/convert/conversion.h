/*
 * One pass from any inputs, through the filters, to any outputs and to the totals that a report
 * needs. Several inputs merge.
 */
#pragma once

#include "convert/outputs.h"
#include "profile/namesakes.h"

struct conversion;

/* Borrows the filters and the outputs, of which there may be none. */
struct conversion *conversion_new(const struct filters *filters, const output_list *outputs);
void conversion_free(struct conversion *conversion);
void conversion_free_indirect(struct conversion **conversion);

/* What a caller can ask for the totals. A zeroed set is the default. */
struct totals_request {
    bool takes_every_event;      /* so it needs no warning that one was chosen */
    bool allows_no_match;        /* filters that match nothing give empty totals, and no failure */
    unsigned label_flags;        /* of a view, for the labels to keep */
    struct namesakes *namesakes; /* names functions apart from those that it has met elsewhere */
};

/* Before the first input. */
void conversion_request(struct conversion *conversion, struct totals_request request);

bool conversion_read(struct conversion *conversion, struct input *input, struct error *error);
/*
 * Reads files by name, "-" being standard input, and shows the progress on a terminal. Missing
 * ones fail before any is read.
 */
bool conversion_read_files(struct conversion *conversion, const char *const *paths, size_t count,
                           const struct reader_options *options, struct error *error);

/* Ends the reading. NULL if the event is unknown, or if the filters have left nothing or too much.
 */
const struct totals *conversion_sum_up(struct conversion *conversion, struct error *error);
/* Whether the filters have left any sample out. */
bool conversion_dropped_samples(const struct conversion *conversion);
/* After summing up: completes and publishes each output that it can, and reports the first failure.
 */
bool conversion_write(struct conversion *conversion, enum run_outcome outcome, struct error *error);

/* On the inputs and the filters, after conversion_sum_up(). */
const remark_list *conversion_warnings(const struct conversion *conversion);
/* On the outputs, after conversion_write(). */
const remark_list *conversion_writer_warnings(const struct conversion *conversion);
