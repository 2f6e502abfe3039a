/* The options that tell readers where binaries are, for every command that reads a profile. */
#pragma once

#include "cli/command.h"
#include "formats/format.h"

enum reader_option {
    OPTION_EXE = 0x200, /* above the filters and every command's own options */
    OPTION_SYMFS,
    OPTION_KALLSYMS,
};

/* Rows for a command's table of long options. */
// clang-format off
#define READER_OPTIONS \
    {"exe", required_argument, NULL, OPTION_EXE}, \
    {"symfs", required_argument, NULL, OPTION_SYMFS}, \
    {"kallsyms", required_argument, NULL, OPTION_KALLSYMS}
// clang-format on

/* False if it is none of these options. */
bool apply_reader_option(struct reader_options *options, int option, const char *value);
void describe_reader_options(struct buffer *help);
