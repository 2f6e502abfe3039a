/* Failures, warnings and notes on standard error, with control characters and secrets removed. */
#pragma once

#include "analysis/totals.h"
#include "base/error.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_REGRESSION = 3,
};

/* Gives the exit status to end with. */
int print_failure(const struct error *error);
void print_note(const char *format, ...) PRINTF_LIKE(1, 2);
void print_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void print_warnings(const remark_list *warnings);
