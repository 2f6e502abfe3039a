/* The ways of taking samples, behind one interface. */
#pragma once

#include "abi/agent.h"
#include "resolve/resolver.h"
#include "sources/accounting/accounting.h"
#include "sources/events/events.h"
#include "sources/target/target.h"

/* What to record. A sampler borrows it. */
struct sampling {
    const struct target *target;
    char *const *command; /* for TARGET_COMMAND */
    const event_list *events;
    bool frequency_given;
    bool include_idle;
    const struct tracing *tracing; /* for the call tracer alone */
    struct profile *profile;       /* takes notes on what is missing */
    struct accounting *accounting; /* hears why time is unsampled; may be NULL */
    /* It stands in for the signal sampler, and samples only what add_task() gives it. */
    bool is_backup;
};

/* Each kind embeds this. */
struct sampler {
    const struct sampler_kind *kind;
    int descriptor;          /* readable when it is time to drain */
    uint64_t drain_interval; /* and it wants that at least this often */
    struct buffer variables; /* for the command's environment: "NAME=VALUE", each with a NUL */
    const struct agent_invitation *invitation; /* for TARGET_CALLER */
    struct resolver_options resolver_options;
    bool was_named; /* the user has asked for this kind */
};

struct sampler_kind {
    const char *name;
    const char *missing_layer;
    const char *harm; /* what it can do to a program here, if anything */
    /* Fails if this kind is not permitted or not possible here. It leaves the target alone. */
    struct sampler *(*open)(const struct sampling *sampling, struct error *error);
    void (*close)(struct sampler *sampler);
    /* Attaches. A command is sampled from its exec on. Borrows the resolver. */
    bool (*start)(struct sampler *sampler, struct resolver *resolver, struct error *error);
    /* Passes on what has been captured up to `time`, which is from kernel_clock(). */
    void (*drain)(struct sampler *sampler, uint64_t time);
    /* Stops, and passes on the rest. */
    void (*stop)(struct sampler *sampler);
    /*
     * Only for a backup, once it has started. It samples that thread, or with a tid of 0 the whole
     * process, until the process is removed or runs another program.
     */
    bool (*add_task)(struct sampler *sampler, struct task_id task, struct error *error);
    void (*remove_process)(struct sampler *sampler, int32_t pid);
};

enum {
    SAMPLER_KIND_COUNT = 4
};

extern const struct sampler_kind bpf_sampler, signal_sampler, perf_sampler, ptrace_sampler;
extern const struct sampler_kind *const sampler_kinds[SAMPLER_KIND_COUNT];

/* For a kind that the user has not asked for. It refuses one that can do harm. */
struct sampler *sampler_open_unasked(const struct sampler_kind *kind,
                                     const struct sampling *sampling, struct error *error);
/* Whether `name` is a sampler's, or "auto". */
bool sampler_check_name(const char *name, struct error *error);
/* "auto" takes the permitted kind with the fullest stacks, and notes what they lack. */
struct sampler *sampler_open(const char *name, const struct sampling *sampling,
                             struct error *error);
