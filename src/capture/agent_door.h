/* The socket on which agents say hello. */
#pragma once

#include "abi/agent.h"
#include "base/error.h"
#include "base/vector.h"

#include <sys/types.h>

struct agent_door {
    int descriptor; /* readable when there may be an arrival */
    int listener;
    struct agent_invitation invitation;
    VECTOR(int) callers; /* connected, but silent so far */
};

struct agent_arrival {
    struct agent_hello hello;
    pid_t pid;                   /* in our PID namespace, as the kernel vouches */
    struct agent_memory *memory; /* the caller unmaps it */
    ino_t memory_inode;
};

/* Close it even on failure. */
bool agent_door_open(struct agent_door *door, uint64_t period, struct error *error);
void agent_door_close(struct agent_door *door);

/* The next agent that was invited and has brought sound memory. Never waits. */
bool agent_door_admit(struct agent_door *door, struct agent_arrival *arrival);
