/*
 * Makes samples of what the BPF program tells of waits: a user stack, and then times that go with
 * it.
 */
#pragma once

#include "base/map.h"
#include "resolve/resolver.h"

/* A zeroed one is empty. */
struct kernel_waits {
    struct map threads; /* of the latest wait that was captured, by tid */
};

void kernel_waits_free(struct kernel_waits *waits);

void kernel_waits_keep_stacks(struct kernel_waits *waits, struct renewal *renewal);
void kernel_waits_hold(struct kernel_waits *waits, int32_t tid, uint64_t serial, stack_id stack);
void kernel_waits_forget(struct kernel_waits *waits, int32_t tid);
void kernel_waits_sample(struct kernel_waits *waits, const struct wait_record *record,
                         struct resolver *resolver, struct profile *profile, type_id type);
