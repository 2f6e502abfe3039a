/*
 * The descendants of a command that run without the library that it was given. A program also lacks
 * it while it is being loaded, which can take any time, so one that says hello after all is
 * excused.
 */
#pragma once

#include "process/procfs.h"

struct absentee {
    int32_t pid;
    char name[TASK_NAME_SIZE];
    uint64_t first_seen, last_seen;
};

struct census {
    VECTOR(struct absentee) absentees;
};

void census_free(struct census *census);

/* Notes a process that lacks the library in the round of this time. True if it did before, too. */
bool census_add(struct census *census, int32_t pid, uint64_t time);
/* Forgets those that were seen in one earlier round alone. */
void census_end_round(struct census *census, uint64_t time);
void census_excuse(struct census *census, int32_t pid);
/* Takes out one that was seen more than once, and first before the time. False if there is none. */
bool census_take(struct census *census, uint64_t time, struct absentee *absentee);
