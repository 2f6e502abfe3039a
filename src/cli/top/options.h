/* The command line of `stackwell top`. */
#pragma once

#include "cli/options/record.h"

struct top_options {
    struct record_options recording;
    uint64_t interval, half_life; /* nanoseconds; the interval is 0 if it was not given */
    bool plain;
    VECTOR(char *) passed_on; /* the command line that `recording` was parsed from */
};

/* Start from a zeroed one, and free it even on failure. It borrows the arguments. */
bool top_options_parse(int count, char **arguments, struct top_options *options,
                       struct error *error);
void top_options_free(struct top_options *options);

void top_options_describe(struct buffer *help);
