/*
 * The one error type: what went wrong, and what the user can do about it.
 *
 * A function that can fail takes a `struct error *` last and returns false or NULL after filling
 * it. Only src/cli prints errors.
 */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

struct error {
    char cause[1024]; /* names the file or process; no capital, no full stop */
    char remedy[512]; /* may be empty */
    int number;       /* the errno behind it, or 0 */
    bool usage;       /* the command line is wrong: exit status 2 */
};

/* These return false, so that a caller can write `return fail(...)`. `remedy` may be NULL. */
bool fail(struct error *error, const char *remedy, const char *format, ...) PRINTF_LIKE(3, 4);
bool fail_usage(struct error *error, const char *remedy, const char *format, ...) PRINTF_LIKE(3, 4);
/* Adds the text of errno to the cause. */
bool fail_errno(struct error *error, const char *remedy, const char *format, ...) PRINTF_LIKE(3, 4);
/* Puts "CONTEXT: " before the cause of an error that is already set. */
bool fail_within(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Replaces the remedy of an error that is already set. */
bool fail_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
