/* The socket on which agents say hello. */
#pragma once

#include "abi/agent.h"
#include "base/error.h"
#include "process/procfs.h"

#include <sys/types.h>

struct agent_socket {
    int descriptor; /* readable when there may be an arrival */
    int listener;
    size_t memory_size; /* what each agent has to bring */
    bool takes_maps;
    struct agent_invitation invitation;
    VECTOR(int) callers; /* connected, but silent so far */
};

struct agent_arrival {
    struct agent_hello hello;
    pid_t pid; /* in our PID namespace, as the kernel vouches */
    union {    /* the caller unmaps it */
        struct agent_memory *memory;
        struct call_memory *call_memory;
    };
    size_t memory_size;
    ino_t memory_inode;
    int maps; /* its /proc/self/maps, or -1; the caller closes it */
};

/* Whether it is in our PID namespace, so that the ids which it states mean the same to us. */
static inline bool agent_shares_pids(const struct agent_arrival *agent)
{
    return agent->hello.pid == agent->pid;
}

/* Close it even on failure. */
bool agent_socket_open(struct agent_socket *server, uint64_t period, size_t memory_size,
                       struct error *error);
void agent_socket_close(struct agent_socket *server);

/* The next agent that was invited and has brought sound memory. Never waits. */
bool agent_socket_admit(struct agent_socket *server, struct agent_arrival *arrival);
/* The same on one connection, wherever that is from. False with EAGAIN if it is silent so far. */
bool agent_socket_hear(const struct agent_socket *server, int caller,
                       struct agent_arrival *arrival);
/* False if the process no longer has its memory, which is called `name`: it has ended or exec'd. */
bool agent_read_mappings(const struct agent_arrival *agent, const char *name,
                         struct mapping_list *list);
