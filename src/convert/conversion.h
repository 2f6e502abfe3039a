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

/* The caller will use the sums of all events, so it needs no warning that one was chosen. */
void conversion_take_every_event(struct conversion *conversion);

/* Filters that match nothing then give empty totals, and no failure. */
void conversion_allow_no_match(struct conversion *conversion);

/* Before the first input: the totals get the labels that these flags of a view ask for. */
void conversion_keep_labels(struct conversion *conversion, unsigned view_flags);

/* Before the first input: names functions apart from those that the registry has met elsewhere. */
void conversion_use_namesakes(struct conversion *conversion, struct namesakes *namesakes);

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
