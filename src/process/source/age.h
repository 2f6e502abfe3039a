/*
 * Tells from dates whether a source file can still be the text of the code that ran. Dates are
 * nanoseconds on the real-time clock, and 0 is unknown.
 */
#pragma once

#include "profile/profile.h"

#include <sys/stat.h>

/* The date by which an input that keeps no source had been made. 1 if nothing tells. */
#define PROPERTY_MADE_BY "made_by"

struct code_dates {
    uint64_t built;    /* of the oldest binary that has code from the file */
    uint64_t started;  /* of the oldest process that ran such code */
    uint64_t recorded; /* of the oldest profile */
};

enum source_age {
    SOURCE_IS_CURRENT,
    SOURCE_IS_NEWER_THAN_BINARY,
    SOURCE_IS_NEWER_THAN_PROCESS,
    SOURCE_IS_NEWER_THAN_PROFILE,
    SOURCE_IS_UNDATED, /* the profile has no date */
};

enum source_age source_age_of(const struct stat *status, const struct code_dates *dates);
/* Continues "The file ...". */
const char *source_age_description(enum source_age age);

static inline uint64_t earlier_date(uint64_t a, uint64_t b)
{
    return a && (!b || a < b) ? a : b;
}

/* When a live process began to load its code, which after a fork is when its parent did. Or 0. */
uint64_t process_start_date(int32_t pid);

/* For a profile that has just been read from this file: adds PROPERTY_MADE_BY if it needs it. */
void note_date_of_input(struct profile *profile, int descriptor);
