/*
 * Makes samples of what the BPF program tells of waits: a user stack, and then times that go with
 * it.
 */
#pragma once

#include "base/map.h"
#include "resolve/resolver.h"

/* A zeroed one is empty. */
struct kernel_waits {
    struct map threads;  /* of the latest wait that was captured, by tid */
    uint32_t generation; /* of the profile that has their stacks */
};

void kernel_waits_free(struct kernel_waits *waits);

/* Drops the stacks if the profile has been renewed. The program then has to capture them again. */
bool kernel_waits_follow_renewal(struct kernel_waits *waits, const struct profile *profile);
void kernel_waits_hold(struct kernel_waits *waits, int32_t tid, uint64_t serial, stack_id stack);
void kernel_waits_forget(struct kernel_waits *waits, int32_t tid);
void kernel_waits_sample(struct kernel_waits *waits, const struct wait_record *record,
                         struct resolver *resolver, struct profile *profile, type_id type);
