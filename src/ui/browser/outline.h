/* The rows of the browser's table, with those that have been expanded. It draws nothing. */
#pragma once

#include "base/map.h"
#include "ui/browser/selection.h"

enum tab {
    TAB_FUNCTIONS,
    TAB_TREE,
    TAB_MODULES,
    TAB_PROCESSES,
    TAB_THREADS,
    TAB_COUNT
};

enum sort_key {
    SORT_SELF,
    SORT_TOTAL,
    SORT_WAITING,
    SORT_CALLS,
    SORT_NAME,
    SORT_KEY_COUNT
};

enum relation {
    RELATION_NONE,
    RELATION_CALLER,
    RELATION_CALLEE,
};

enum row_expansion {
    EXPANSION_DEFAULT,
    EXPANSION_CLOSED,
    EXPANSION_OPEN,
    EXPANSION_DEEP, /* with all that is under it, down to a small share */
};

struct row {
    uint64_t key;                  /* of the path to it; it outlasts the profile */
    const struct subject *subject; /* for a module, one of its functions; NULL for a task */
    thread_id thread;              /* for a task, one of its threads */
    const char *name;
    /* For a caller: the part of the cost of the function on top that comes this way. */
    struct cost cost;
    enum relation relation;
    uint32_t level;  /* steps from the top */
    uint32_t indent; /* it grows only where the path forks */
    bool can_open, is_open, is_inlined;
};

struct outline {
    enum tab tab;
    enum sort_key sort;
    struct buffer filter;   /* for the names of the rows on top, and of their modules */
    struct map expansions;  /* by the key of a row */
    enum row_expansion all; /* of the rows on top that are not in `expansions` */
    VECTOR(struct row) rows;
};

void outline_free(struct outline *outline);
/* The rows borrow from the selection, so call it whenever that has changed. */
void outline_fill(struct outline *outline, const struct selection *selection);
/* How many of the rows after this one are there because it is open. */
size_t outline_rows_under(const struct outline *outline, size_t position);
