/*
 * Where this process stands, and so which command would get it the rights that it lacks. A
 * sampler's own error knows only that it was refused.
 */
#pragma once

#include "cli/doctor/findings.h"

struct rights {
    uint64_t effective, bounding; /* capabilities; none count inside a user namespace */
    bool in_user_namespace, in_pid_namespace;
    bool has_seccomp_filter;
    long paranoia, ptrace_scope;
};

struct rights rights_of_self(void);

/* For a finding that has failed. These do nothing if it is not for want of rights. */
void rights_unlock_bpf(const struct rights *rights, struct finding *finding);
void rights_unlock_perf(const struct rights *rights, struct finding *finding);
void rights_unlock_ptrace(const struct rights *rights, struct finding *finding);

/* For a finding that was tried with ptrace on a child: fails it if Yama keeps us from others. */
void rights_judge_strangers(const struct rights *rights, struct finding *finding);
/* Whether `record -a` would work, given that a sampler can attach. It is not tried. */
void rights_judge_machine(const struct rights *rights, struct finding *finding);
