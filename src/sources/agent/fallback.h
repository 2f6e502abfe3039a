/*
 * Samples from outside what the signal sampler's agent cannot: a program that is static, has a
 * sanitizer or was started without the agent, one from which the agent has withdrawn, and a
 * thread that keeps it blocked. The perf or the ptrace sampler then joins the set of sources,
 * as a "stand-in".
 */
#pragma once

#include "sources/agent/agent_link.h"
#include "sources/sampler.h"

struct fallback;

/* Borrows all that it is given. `links` has the struct agent_link of each process, by pid. */
struct fallback *fallback_new(const struct source_request *request, const struct map *links);
void fallback_free(struct fallback *self);

/* Now and then, looks for more to hand over. */
void fallback_update(struct fallback *self, uint64_t time);
/* An agent has said hello from the process. Call it before the resolver hears of that. */
void fallback_release(struct fallback *self, const struct agent_arrival *arrival);
/* A link is about to be dropped. If its agent has withdrawn, another sampler goes on at once. */
void fallback_take_over(struct fallback *self, const struct agent_link *link);
void fallback_stop(struct fallback *self);
