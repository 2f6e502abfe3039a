/* What the BPF program and its loader share, beyond the records of abi/capture.h. */
#pragma once

#include "abi/types.h"

/* A program cannot tell which inherited perf event ran it, so each event has its own. */
#define FOR_EACH_COUNTER_SLOT(ACTION)                                                              \
    ACTION(0) ACTION(1) ACTION(2) ACTION(3) ACTION(4) ACTION(5) ACTION(6) ACTION(7)

enum {
    COUNTER_SLOTS = 8,
    PROBE_SCRATCHES = 3, /* for each CPU */
    BPF_PROCESSES_MAX = 65536,
    PID_LIMIT = 1 << 22, /* the kernel's */
};

/* What a kernel's BPF may lack, and the version of Linux that added it. The loader tries each. */
struct bpf_features {
    bool task_storage;   /* 5.13, with typed pointers to the current task */
    bool task_registers; /* 5.15 */
    bool cookies;        /* 5.15 */
    bool callbacks;      /* 5.17: bpf_find_vma and bpf_loop */
    bool ring_slices;    /* 5.19: records whose size is not a constant */
    bool growing_hashes; /* 6.1, for programs on perf events */
    bool uprobe_links;   /* 6.10: many at once, for a whole process. It is tried only for probes. */
};

/* A tracepoint or a CPU's timer runs its program for every task, so the program must choose. */
enum bpf_scope {
    SCOPE_EVERYTHING,
    SCOPE_FOLLOWED,
    SCOPE_CGROUP,
};

struct bpf_settings {
    struct bpf_features features;
    uint64_t wake_up_size;    /* the ring wakes its reader when it holds this much */
    uint64_t wait_period;     /* 0 without --wall */
    uint32_t sees_resumption; /* the kernel has a tracepoint for the end of a switch */
    uint32_t cpu_count, page_size;
    uint32_t first_probe_scratch;
    uint32_t pid_namespace; /* its inode; 0 for the initial one */
    uint32_t scope;
    uint32_t counter_events[COUNTER_SLOTS];
    uint32_t scoped_slots; /* a bit for each that may cover whole CPUs, and needs that choice */
    uint32_t paced_slots;  /* a bit for each that interrupts the target, and may be thinned out */
    /* A bit for each whose kernel chain has one word more at its start: the sampled address. */
    uint32_t precise_slots;
};
