/* The samplers: sources that give the same in different ways, and the choice between them. */
#pragma once

#include "sources/source_set.h"

enum {
    SAMPLER_KIND_COUNT = 4
};

extern const struct source_kind bpf_sampler, signal_sampler, perf_sampler, ptrace_sampler;
extern const struct source_kind *const sampler_kinds[SAMPLER_KIND_COUNT];

/* For a kind that can sample nothing but CPU time. */
bool sampler_check_clock(const struct source_kind *kind, const struct source_request *request,
                         struct error *error);
/* For a kind that the user has not asked for. It refuses one that can do harm. */
struct source *sampler_open_unasked(const struct source_kind *kind,
                                    const struct source_request *request, struct error *error);
/* "kernel" or "Python", for the frames that its stacks lack; or NULL. */
const char *sampler_missing_layer(const struct source_kind *kind);
/* Whether `name` is a sampler's, or "auto". */
bool sampler_check_name(const char *name, struct error *error);
