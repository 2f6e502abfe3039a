/*
 * Turns frames back into the addresses that they had in a process, by following the mappings,
 * forks, execs and exits in a stream of events. A zeroed book is empty.
 *
 * A writer that uses it wants VIEW_ALL_TASKS, or --pid takes away what a child has inherited.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "profile/event.h"

enum {
    ENDED_PROCESSES_KEPT = 256, /* a task still runs for a moment after its exit is reported */
    LIVE_MAPPINGS_MAX = 8 << 20,
};

/* A fork takes a few bytes of a file, and copies all mappings. `count` is for all processes. */
bool check_live_mappings(size_t count, struct error *error);

struct address_book {
    struct map processes; /* by pid */
    int32_t ended[ENDED_PROCESSES_KEPT];
    size_t ended_count;
    size_t inherited; /* the mappings that the processes here have from forks */
};

typedef VECTOR(uint64_t) address_list;

void address_book_free(struct address_book *book);

/* Give it every event, in order. */
bool address_book_follow(struct address_book *book, const struct profile *profile,
                         const struct event *event, struct error *error);

/*
 * Replaces the list by the addresses of the stack's frames, leaf first, as perf shows them: a
 * return address is the one after the call. Without a mapping it is the frame's own address. A
 * Python frame or a gap has none.
 */
void addresses_of_stack(const struct address_book *book, const struct profile *profile, int32_t pid,
                        stack_id stack, address_list *addresses);
