/*
 * The follower: a process of ours that holds the EventPipe sessions with one running .NET process,
 * and writes the methods that they report to its standard output, as a jitdump. One that is given
 * topics holds a session for those instead, and relays its bytes as they are.
 *
 * The runtime waits for whoever reads a session, and keeps one open until it is told to stop. So
 * this is a process of its own: it reads on while the recorder is stopped, and it ends the sessions
 * when the recorder is killed. The recorder in turn never has to wait for the runtime.
 *
 * Its standard input is a socket to the recorder. First comes its task. A byte from there asks for
 * another rundown, and the end of the input has it leave. It sends reports the other way.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `stackwell follow-dotnet PID`, which is not for users. */
#define FOLLOWER_COMMAND "follow-dotnet"

enum follower_news {
    FOLLOWER_LISTED, /* a rundown is written, and new methods follow within about 0.1 s */
    FOLLOWER_LISTED_PARTLY,
    FOLLOWER_FINISHED, /* the runtime has ended the live session, and all of it is written */
    FOLLOWER_UNREACHABLE,
    FOLLOWER_REFUSED,
    FOLLOWER_RELAYS,
    FOLLOWER_RELAYS_LATE, /* the process was starting, but had come to its own code already */
    FOLLOWER_OVERRUN,     /* too much of what it has relayed is still there, so it leaves */
};

/* A zeroed one is to list methods. */
struct follower_task {
    unsigned topics;  /* enum topic */
    bool is_starting; /* the runtime may not have made its socket yet */
};

struct follower_report {
    int32_t news;
    int32_t error; /* an errno, for FOLLOWER_UNREACHABLE */
};

/* Starts one, and gives the socket to it, or -1 with errno set. Borrows the file. */
int follower_start(int32_t pid, int output, struct follower_task task);
/* Its main function. */
int follower_run(int32_t pid);
