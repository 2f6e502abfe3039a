/* The BPF program: loads it, tells it about processes, and reads its ring. */
#pragma once

#include "abi/bpf_settings.h"
#include "abi/probes.h"
#include "base/error.h"
#include "resolve/resolver.h"

struct bpf_request {
    struct bpf_settings
        settings; /* the loader fills in the wake-up size, and what it learns of the machine */
    unsigned counter_count;
    bool has_tracepoints;
    bool has_defined_probes; /* among those: the kprobes and uprobes of tracefs */
    bool only_filters;       /* it is for loaded_bpf_filter_program() alone */
    bool wants_urgency;      /* see loaded_bpf_tells_urgency() */
    int cgroup;              /* for SCOPE_CGROUP */

    /* For sources/probes, which asks for nothing of the above but the scope. */
    bool probes_calls, probes_events;
    unsigned kernel_function_count;
};

/* What sources/probes needs of a loaded program. It borrows the descriptors. */
struct probe_handles {
    struct bpf_features features;
    int programs[CALL_BANKS]; /* one for each bank */
    unsigned bank_count;
    int kernel_programs[KERNEL_FUNCTION_SLOTS];
    int banks, fetch_plans, lost_calls; /* maps */
    volatile struct probe_control *control;
};

struct loaded_bpf;

/* Whether this process may use BPF at all. */
bool loaded_bpf_check_rights(struct error *error);
struct loaded_bpf *loaded_bpf_new(const struct bpf_request *request, struct error *error);
void loaded_bpf_free(struct loaded_bpf *bpf);

struct process_listener *loaded_bpf_listener(struct loaded_bpf *bpf);
/* The descriptor of the program to attach to a perf event. */
int loaded_bpf_counter_program(const struct loaded_bpf *bpf, unsigned slot);
/* That of a program which lets perf write only the samples of the processes that are followed. */
int loaded_bpf_filter_program(const struct loaded_bpf *bpf);
/* Follows a process, and the children that it has from now on. The listener does this too. */
void loaded_bpf_follow(struct loaded_bpf *bpf, int32_t pid);
/* Captures will bear `event`. False sets errno. */
bool loaded_bpf_attach_tracepoint(struct loaded_bpf *bpf, uint64_t tracepoint, uint32_t event,
                                  bool is_probe);
struct probe_handles loaded_bpf_probe_handles(const struct loaded_bpf *bpf);
/* Whether it wakes the reader for the forks and mappings that cannot wait (bpf/urgency.h). */
bool loaded_bpf_tells_urgency(const struct loaded_bpf *bpf);
/* Until then, it does not for a mapping of this file. */
void loaded_bpf_set_familiar(struct loaded_bpf *bpf, const struct file_version *file,
                             uint64_t until);
/* False on a kernel that lacks what that takes. The wait period is then ignored. */
bool loaded_bpf_times_waits(const struct loaded_bpf *bpf);
/* For a program that does, and has a wait period. False sets errno. */
bool loaded_bpf_watch_waits(struct loaded_bpf *bpf);
/* Samples the waits that are going on. False if the ring has to be read before it can finish. */
bool loaded_bpf_sweep_waits(struct loaded_bpf *bpf);
/* About how often the threads whose waits it times have left a CPU. */
uint64_t loaded_bpf_switches(const struct loaded_bpf *bpf);
uint64_t loaded_bpf_lost(const struct loaded_bpf *bpf);

/* It turns readable on each wake-up, and stays so while the ring holds anything. */
int loaded_bpf_descriptor(const struct loaded_bpf *bpf);
/* The oldest record, in place. False if there is none. */
bool loaded_bpf_peek(struct loaded_bpf *bpf, struct cursor *record);
/* Gives the record that was peeked at back to the kernel. */
void loaded_bpf_release(struct loaded_bpf *bpf);
