/* The command line of `stackwell record`. */
#pragma once

#include "cli/options/filters.h"
#include "cli/options/push.h"
#include "recorder/config.h"

struct record_options {
    struct recorder_config config;
    bool help;
};

/* Start from a zeroed one, and free it even on failure. It borrows the arguments. */
bool record_options_parse(int count, char **arguments, struct record_options *options,
                          struct error *error);
void record_options_free(struct record_options *options);

void record_options_describe(struct buffer *help);
