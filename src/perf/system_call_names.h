/* The names of Linux's system calls by their numbers, for any machine's recording. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum call_convention {
    CALLS_UNKNOWN,
    CALLS_X86_64,
    CALLS_X86,
    CALLS_AARCH64,
    CALLS_ARM,
};

/* Of a program with so wide a word, on a machine as `uname -m` calls it. That may be NULL. */
enum call_convention call_convention_of(const char *machine, bool is_64_bit);

/* The caller frees it. NULL if the number is not known. It takes a search, so keep the result. */
char *system_call_name(enum call_convention convention, uint64_t number);
