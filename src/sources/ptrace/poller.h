/*
 * Samples threads from outside, in rounds, with no help from the kernel's samplers.
 *
 * A blocked thread is read where it lies, once, and costs almost nothing until it runs again. A
 * running one is stopped with ptrace if the source's kind gives samples, and is otherwise left to
 * another sampler.
 */
#pragma once

#include "sources/sampler.h"

struct source *poller_open(const struct source_kind *kind, const struct source_request *request);

/* The hooks of struct source_kind. */
void poller_close(struct source *source);
bool poller_start(struct source *source, struct resolver *resolver, struct error *error);
void poller_update(struct source *source, uint64_t time);
void poller_stop(struct source *source);
void poller_keep_stacks(struct source *source, struct renewal *renewal);
bool poller_add_task(struct source *source, struct task_id task, struct error *error);
void poller_remove_process(struct source *source, int32_t pid);
