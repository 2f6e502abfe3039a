/*
 * Where this process stands, and so which command would get it the rights that it lacks. A
 * sampler's own error knows only that it was refused.
 */
#pragma once

#include "cli/doctor/findings.h"
#include "sources/events/own_rights.h"

struct rights {
    struct own_rights own;
    bool in_pid_namespace;
    bool perf_is_for_administrators;
    bool lacks_locked_memory; /* for BPF's maps */
    long paranoia, ptrace_scope;
};

struct rights rights_of_self(void);

/* For a finding that has failed. These do nothing if it is not for want of rights. */
void rights_unlock_bpf(const struct rights *rights, struct finding *finding);
void rights_unlock_perf(const struct rights *rights, struct finding *finding);
void rights_unlock_ptrace(const struct rights *rights, struct finding *finding);

/* For a finding that was tried with ptrace on a child: fails it if Yama keeps us from others. */
void rights_judge_strangers(const struct rights *rights, const char *command,
                            struct finding *finding);
/* Whether `record -a` would work, given that a sampler can attach. It is not tried. */
void rights_judge_machine(const struct rights *rights, struct finding *finding);
