/*
 * How the agent in a target talks to the stackwell process.
 *
 * Each process makes shared memory of its own, so that one that dies in mid-record holds up no
 * other. It passes that over a socket, in a hello, and then keeps no descriptor. It may pass its
 * /proc/self/maps as well, which stays readable if the process makes itself undumpable.
 */
#pragma once

#include "abi/capture.h"
#include "abi/python_layout.h"

#include <stdatomic.h>

/* Its value is an invitation: "SOCKET TOKEN PERIOD FILTERS PERMITTED", all hexadecimal. */
#define AGENT_VARIABLE "STACKWELL_AGENT"
/* In the abstract namespace, and followed by SOCKET. */
#define AGENT_SOCKET_PREFIX "stackwell-"
#define AGENT_MEMORY_NAME "stackwell-ring"

/*
 * The agent samples with the first that the program does not use. Both are ignored by default, and
 * so do no harm when they are still pending after an exec.
 */
#define AGENT_SIGNAL SIGURG
#define AGENT_SECOND_SIGNAL SIGWINCH

/* After so many nanoseconds without new code, the stackwell process looks less often. */
#define AGENT_STEADY_AFTER UINT64_C(1000000000)

enum {
    AGENT_PROTOCOL = 4,
    AGENT_RING_SIZE = 16 << 20,
    AGENT_THREADS_MAX = 16384,
    AGENT_WANTED_MAX = 64,
    AGENT_NAME_SIZE = 16,
};

enum {
    AGENT_MAY_USE_PERF = 1,
    AGENT_MAY_READ_MEMORY = 2, /* with process_vm_readv() */
    /* The kernel holds a tick's signal back until the thread's system call has ended. */
    AGENT_MAY_TICK_IN_KERNEL = 4,
    AGENT_MAY_GATHER_MEMORY = 8, /* with process_vm_writev() */
};

struct agent_invitation {
    uint64_t socket;
    uint64_t token;  /* anyone can see the socket's name, but not this */
    uint64_t period; /* nanoseconds of CPU time */
    /* How many seccomp filters the stackwell process has. A further one might kill us. */
    uint64_t filters;
    uint64_t permitted; /* what was found to work under those */
};

/* For a region. One whose period is 0 is not wanted. */
struct region_invitations {
    struct agent_invitation sampler, heap, calls;
};

enum agent_origin {
    AGENT_FROM_EXEC,
    AGENT_FROM_FORK,
    AGENT_FROM_START,
};

/* Why an agent has stopped for good, and left its process to a sampler outside. */
enum agent_withdrawal {
    AGENT_STAYS,
    AGENT_WITHDRAWN_FROM_SANDBOX,
    AGENT_WITHDRAWN_FROM_SIGNAL,
    AGENT_WITHDRAWN_FROM_MEMORY,
};

struct agent_hello {
    uint64_t token;
    uint32_t protocol;
    uint32_t origin;
    int32_t pid, parent_pid;         /* in its own PID namespace */
    uint64_t user_time, system_time; /* that the process has used so far */
    bool sees_new_threads;
    bool chooses_samples; /* by a function of the program's, which no other sampler can ask */
    char name[AGENT_NAME_SIZE];
};

/* Records follow one another at multiples of this header's size, and never wrap around. */
struct agent_record {
    _Atomic uint64_t seal; /* its position plus one, once it is complete */
    uint32_t size;         /* with this header */
    uint32_t libraries;    /* the loader's stamp (abi/loader.h); 0 in a filler */
    char thread_name[AGENT_NAME_SIZE];
    /* A record of abi/capture.h follows, unless this one only fills the ring to its end. */
};

/* The executable lines of /proc/PID/maps, for the captures that follow with the same stamp. */
struct mappings_record {
    uint32_t kind, size;
    uint64_t listed_at; /* on the real-time clock */
    char text[];
};

/* The stackwell process trusts nothing in here. */
struct agent_memory {
    /* Written by the agent. */
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t lost;
    _Atomic uint32_t thread_count;
    _Atomic uint32_t ticks;        /* goes up with each signal from a thread's tick timer */
    _Atomic uint32_t locked_ticks; /* and with each that is no fair sample: see lockstep.h */
    _Atomic uint32_t signal;       /* the one that it samples with */
    _Atomic uint32_t withdrawal;   /* an enum agent_withdrawal */
    _Atomic bool has_left;         /* the program has ended its own sampling */
    _Atomic bool lost_signal;      /* the program replaced the handler */

    /* Written by the stackwell process. But an empty ring that starts over takes `tail` along. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint32_t known_libraries; /* the stamp for which it has read the mappings */
    _Atomic bool stopped;
    _Atomic bool has_python; /* set after `python` is filled in */
    _Atomic uint64_t key_salt;
    struct python_process python;
    _Atomic int32_t wanted[AGENT_WANTED_MAX]; /* threads without a timer; the agent takes them */

    _Atomic int32_t threads[AGENT_THREADS_MAX]; /* those with a timer */
    uint64_t sent_keys[PYTHON_SENT_KEYS];
    _Alignas(4096) uint8_t ring[AGENT_RING_SIZE];
};

/*
 * stackwell_start() runs `stackwell record --serve` with a socket as this descriptor. The helper
 * answers its start and each request with a reply, and takes the socket's closing as HELPER_STOP.
 */
enum {
    HELPER_DESCRIPTOR = 3,
    HELPER_STOP = 's',
    HELPER_FLUSH = 'f', /* write the first output as it stands, and go on */
    HELPER_MESSAGE_SIZE = 8192,
    HELPER_FAILURE_SIZE = 2048,
};

struct helper_reply {
    int32_t error; /* an errno, or 0 */
    int32_t pid;
    struct region_invitations invitations;
    char message[HELPER_MESSAGE_SIZE]; /* what it has printed since its last reply */
    /* The same for programs. A list is a series of strings, and an empty one ends it. */
    char failure[HELPER_FAILURE_SIZE];    /* with an error: its cause, a newline and its remedy */
    char warnings[HELPER_MESSAGE_SIZE];   /* after a stop, a list */
    char diversions[HELPER_MESSAGE_SIZE]; /* likewise, of pairs: path asked for, path used */
};
