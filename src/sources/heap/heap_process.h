/* One process with the heap's library in it: its live blocks, its resident size, and its end. */
#pragma once

#include "abi/heap.h"
#include "profile/heap.h"
#include "sources/agent/agent_link.h"
#include "sources/heap/oom.h"

/* What all the processes of one recording share. */
struct heap_context {
    type_id types[POOL_COUNT]; /* of births */
    uint32_t highest_id;
    VECTOR(uint32_t) free_ids; /* small ids take little room in a recording */
    struct oom_watch oom;
};

struct heap_process {
    struct heap_context *context;
    struct agent_link *link;
    struct map blocks; /* by slot */
    bool is_closed;

    int sizes; /* its /proc/PID/statm, or -1 */
    struct resident resident, told;
    char *cgroup;
    uint64_t size_at_cgroup; /* when that was read */

    uint64_t marked_at; /* when the mappings were read whose code is marked */
    uint32_t facts, unwrappings, unsent_deaths;
    uint64_t compare_until; /* the position in the ring up to which a birth may lack its death */
};

struct heap_process *heap_process_new(struct heap_context *context, struct agent_link *link);
void heap_process_free(struct heap_process *process);

/* Before a drain: reads its resident size, and has the link end in its turn if it has ended. */
void heap_process_look(struct heap_process *process);
/* A record of abi/heap.h, or an empty one for the end. */
void heap_process_take(struct heap_process *process, struct cursor record);
/* After a drain. */
void heap_process_maintain(struct heap_process *process);
/* Nothing more will be heard of it, and all that is still live has outlived the recording. */
void heap_process_close(struct heap_process *process, uint64_t time);

/* Passes on the births of its live blocks once more. */
void heap_process_restate(struct heap_process *process);
void heap_process_keep_ids(struct heap_process *process, struct renewal *renewal);
