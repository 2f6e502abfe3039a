/*
 * Makes a capture of a thread of another process by reading its memory. The thread has to stand
 * still meanwhile. Taking one touches nothing else of ours, so any of our threads may do it.
 */
#pragma once

#include "abi/python_thread_cache.h"
#include "process/task_memory.h"
#include "process/thread_files.h"
#include "resolve/resolver.h"
#include "runtimes/python/interpreter.h"
#include "sources/target/loader.h"

struct subject;

/* It gets to read more of the thread while that still stands. */
struct inspector {
    void (*inspect)(struct inspector *inspector, const struct subject *subject);
};

/* What has to be known of a thread beforehand. Taking a snapshot updates the cache. */
struct subject {
    struct task_id id;
    uint64_t main_stack_top;
    uint64_t descriptor; /* an address in the C library's, which lies above the stack; or 0 */
    struct loader loader;
    uint32_t listed_stamp; /* the loader's, at the latest list of mappings; or 0 */
    bool may_list;         /* reading another would not hold the thread up too often */
    struct known_python python;
    uint64_t python_id; /* as for python_walk_begin(); 0 if unknown */
    struct python_thread_cache python_cache;
    struct inspector *inspector; /* or NULL */
};

struct snapshot;

struct snapshot *snapshot_new(void);
void snapshot_free(struct snapshot *snapshot);

/* `flags` are those of the capture. False, with errno set, if the stack cannot be read. */
bool snapshot_take(struct snapshot *snapshot, struct subject *subject,
                   const struct registers *registers, uint32_t flags);
/* Gives the loader's stamp then, or 0; and the mappings, if an unload had changed them, or NULL. */
const struct mapping_list *snapshot_mappings(const struct snapshot *snapshot, uint32_t *stamp);
/* Says that the thread was stopped between two instructions of its own, as by a timer. */
void snapshot_mark_as_interrupted(struct snapshot *snapshot, bool was_interrupted);
/* Hands the code objects that were met to the resolver, and makes the stack. */
stack_id snapshot_resolve(struct snapshot *snapshot, struct resolver *resolver,
                          const struct moment *moment, bool doubts_libraries);
