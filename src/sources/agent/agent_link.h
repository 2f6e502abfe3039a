/* One process with an agent in it: its ring and its mappings. */
#pragma once

#include "process/procfs.h"
#include "resolve/resolver.h"
#include "sources/agent/agent_socket.h"
#include "sources/agent/agent_threads.h"
#include "sources/merge.h"
#include "sources/target/new_mappings.h"

struct agent_link;

/* What all the links of one source share. */
struct agent_context {
    /* Gets each record that is not of code or mappings, and an empty one after the link's last. */
    void (*take)(struct agent_link *link, struct cursor record);
    bool follows_tasks; /* no other source reports forks and execs */
    struct resolver *resolver;
    struct profile *profile;
    type_id type;        /* of lost samples */
    uint64_t now;        /* of the present drain */
    uint64_t changed_at; /* when an agent last arrived, or had other code than before */
    size_t link_count;
    struct buffer record;
};

struct agent_link {
    struct record_queue queue;
    struct agent_context *context;
    struct agent_arrival agent;
    bool has_ended; /* by exit, exec or withdrawal: what its ring holds is the last */
    bool has_told_end;
    uint64_t ran_until; /* at the least; its end is not merged before that */
    unsigned drains_since_end;
    ino_t program; /* the inode of its executable */

    uint64_t tail, drain_limit, lost;
    struct agent_record next; /* the header that was peeked at */
    uint64_t next_time;

    uint32_t libraries;
    uint64_t mappings_read_at;
    bool has_read_in_vain; /* the mappings, for a stack that broke */
    struct new_mappings mappings;

    struct heap_process *heap; /* of the heap's source; the rest is the signal sampler's */
    struct new_threads new_threads;
    uint64_t threads_read_at;
    uint64_t sampled_time;
    uint32_t locked_ticks;
    struct id_list handed_over; /* threads whose samples are dropped */
};

/* Takes the arrival's memory. */
struct agent_link *agent_link_new(struct agent_context *context,
                                  const struct agent_arrival *arrival);
/* Tells the agent to stop. */
void agent_link_free(struct agent_link *link);

/* Tells the resolver of the process and its mappings, which are NULL if it is gone. */
void agent_link_introduce(struct agent_link *link, const struct mapping_list *list);
/* Whether the process now runs another program. */
bool agent_link_was_replaced(const struct agent_link *link);
/* For `take`: parses a capture record, and has the mappings that it needs read. False to drop it.
 */
bool agent_link_read_capture(struct agent_link *link, struct cursor record,
                             struct capture *capture);
stack_id agent_link_stack(struct agent_link *link, const struct capture *capture);
/* After each drain: passes on losses. */
void agent_link_maintain(struct agent_link *link);
