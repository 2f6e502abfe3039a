/*
 * Finds and reads the greenlets of another process.
 *
 * They have no registry, so they are looked for in the lists of the garbage collector. The objects
 * that are new in each list are searched every time, and the others bit by bit.
 */
#pragma once

#include "sources/tasks/task.h"

enum {
    GC_MARKS = 48
};

struct gc_list {
    uint64_t head;
    uint64_t marks[GC_MARKS]; /* its last nodes at the latest search, from the end */
};

/* A zeroed one has not been found. */
struct greenlets {
    VECTOR(struct gc_list) lists;
    size_t swept_list;
    uint64_t swept_node; /* the sweep goes on before it; 0 at the start of a list */
    bool has_swept_all;
};

void greenlets_free(struct greenlets *greenlets);
/* False until a version that can be read has been imported. */
bool greenlets_find(struct greenlets *greenlets, struct python_objects *objects);
/* Calls `found` for some of them, also again. It searches about `effort` of the older objects. */
void greenlets_search(struct greenlets *greenlets, struct python_objects *objects, size_t effort,
                      void (*found)(void *context, uint64_t greenlet), void *context);
/* Fills in an empty reading. It has no witnesses if the greenlet is gone. */
void greenlets_read(struct task_reader *reader, struct task *task);
