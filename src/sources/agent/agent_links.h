/* The links of one source, and the socket by which they come. The source embeds this. */
#pragma once

#include "sources/agent/agent_link.h"
#include "sources/source_set.h"

struct agent_links {
    /* The source sets these three, and `take` and `type` of the context. */
    void (*arrive)(struct agent_link *link);   /* it is introduced, and its agent may be waiting */
    void (*maintain)(struct agent_link *link); /* after each drain */
    void (*leave)(struct agent_link *link, bool is_replaced); /* by a new link of the process */
    struct agent_context context;

    struct source_set *set;
    struct agent_socket server;
    struct map by_pid;
    struct process_listener listener;
    uint64_t key_salt;
};

static inline struct agent_links *links_of(const struct agent_link *link)
{
    return CONTAINER_OF(link->context, struct agent_links, context);
}

/* Close it even on failure. */
bool agent_links_open(struct agent_links *links, const struct source_request *request,
                      uint64_t period, size_t memory_size, struct error *error);
/* It does not call `leave`. */
void agent_links_close(struct agent_links *links);
void agent_links_start(struct agent_links *links, struct resolver *resolver);
/* After a drain: lets go of the links that have ended, and admits new ones. */
void agent_links_update(struct agent_links *links);
/* The same after a drain of its own. */
void agent_links_catch_up(struct agent_links *links);
/* Takes the queues out of the merge. */
void agent_links_stop(struct agent_links *links);
