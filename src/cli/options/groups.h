/* The groups of options that commands share, by the structure that they fill. */
#pragma once

#include "cli/command.h"

/* struct filters */
extern const struct option_row filter_options[];
extern const struct option_row selection_options[]; /* --event, --pid, --time: only for files */
extern const struct option_row grouping_options[];  /* --by */
extern const struct option_row arguments_option[];

/* struct reader_options */
extern const struct option_row binary_options[];

/* No structure: for the commands that watch live processes. */
extern const struct option_row symfs_option[];

/* struct output_request */
extern const struct option_row output_options[];

/* struct push_options */
extern const struct option_row push_options[];
extern const struct option_row continuous_push_options[];

/* struct recorder_config */
extern const struct option_row target_options[];
extern const struct option_row process_option[]; /* only the -p of those */
extern const struct option_row run_options[];    /* -d, --as-root */
extern const struct option_row sampling_options[];
extern const struct option_row event_options[];
extern const struct option_row memory_options[];

// clang-format off
/* The filters of a command that reads profiles. `offset` is that of its struct filters. */
#define INPUT_FILTER_GROUPS(offset) \
    {"Filters", selection_options, offset}, \
    {NULL, filter_options, offset}, \
    {NULL, arguments_option, offset}

/* The filters of a command that records into files. */
#define OUTPUT_FILTER_GROUPS(offset) \
    {"Filters, for the summary and every output but the recording", filter_options, offset}, \
    {NULL, grouping_options, offset}, \
    {NULL, arguments_option, offset}
// clang-format on
