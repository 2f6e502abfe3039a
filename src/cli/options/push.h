/* The options of `record` and `convert` that push to Pyroscope. */
#pragma once

#include "cli/command.h"
#include "push/options.h"

/* Above those of the readers. */
enum push_option {
    OPTION_PUSH = 0x300,
    OPTION_LABEL,
    OPTION_PUSH_CREDENTIALS,
    OPTION_PUSH_CA,
    OPTION_EVERY,
    OPTION_SPOOL,
    OPTION_SPOOL_SIZE,
};

/* clang-format off */
#define PUSH_OPTIONS                                                                               \
    {"push", required_argument, NULL, OPTION_PUSH},                                                \
    {"label", required_argument, NULL, OPTION_LABEL},                                              \
    {"push-credentials", required_argument, NULL, OPTION_PUSH_CREDENTIALS},                        \
    {"push-ca", required_argument, NULL, OPTION_PUSH_CA}

#define CONTINUOUS_PUSH_OPTIONS                                                                    \
    {"every", required_argument, NULL, OPTION_EVERY},                                              \
    {"spool", required_argument, NULL, OPTION_SPOOL},                                              \
    {"spool-size", required_argument, NULL, OPTION_SPOOL_SIZE}
/* clang-format on */

static inline bool is_push_option(int option)
{
    return option >= OPTION_PUSH && option <= OPTION_SPOOL_SIZE;
}

/* Start from a zeroed set. It borrows the value. */
bool apply_push_option(struct push_options *options, int option, const char *value,
                       struct error *error);
/* After the last option: fills in the defaults, and refuses the others without --push. */
bool complete_push_options(struct push_options *options, struct error *error);
void push_options_free(struct push_options *options);

void describe_push_options(struct buffer *help, bool continuous);
