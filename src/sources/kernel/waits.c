#include "sources/kernel/waits.h"

#include "sources/system_call.h"

struct held_wait {
    uint64_t serial;
    stack_id user_stack;
    stack_id stack; /* with the kernel's part, once that has come */
};

void kernel_waits_free(struct kernel_waits *waits)
{
    map_free_with_values(&waits->threads);
}

void kernel_waits_keep_stacks(struct kernel_waits *waits, struct renewal *renewal)
{
    map_for_each (entry, &waits->threads) {
        struct held_wait *held = entry->value.pointer;
        renewal_keep_stack(renewal, &held->user_stack);
        renewal_keep_stack(renewal, &held->stack);
    }
}

void kernel_waits_hold(struct kernel_waits *waits, int32_t tid, uint64_t serial, stack_id stack)
{
    union map_value *slot = map_insert(&waits->threads, (uint32_t)tid);
    if (!slot->pointer)
        slot->pointer = allocate(1, sizeof(struct held_wait));
    *(struct held_wait *)slot->pointer = (struct held_wait){serial, stack, stack};
}

void kernel_waits_forget(struct kernel_waits *waits, int32_t tid)
{
    free(map_pointer(&waits->threads, (uint32_t)tid));
    map_remove(&waits->threads, (uint32_t)tid);
}

/* The frames of `inner` on top of `outer`. It recurses only as deep as a kernel stack. */
static stack_id join_stacks(struct profile *profile, stack_id outer, stack_id inner)
{
    if (!inner)
        return outer;
    struct stack leaf = profile->stacks.items[inner];
    return profile_add_stack(profile, join_stacks(profile, outer, leaf.caller), leaf.frame);
}

static enum wait wait_of(const struct wait_record *record, const struct resolver *resolver)
{
    if (record->is_stopped)
        return WAIT_STOPPED;
    struct system_call call = {record->call, {record->arguments[0], record->arguments[1]}};
    struct known_python python = known_python_of(resolver_interpreter(resolver, record->pid));
    return system_call_wait(&call, &python);
}

void kernel_waits_sample(struct kernel_waits *waits, const struct wait_record *record,
                         struct resolver *resolver, struct profile *profile, type_id type)
{
    struct held_wait *held = map_pointer(&waits->threads, (uint32_t)record->tid);
    struct held_wait missing = {0};
    if (!held || held->serial != record->serial) {
        missing.stack = missing.user_stack = resolver_gap(resolver, GAP_NO_USER_STACK);
        held = &missing;
    }
    struct capture kernel = {.moment = {record->time, record->pid, record->tid, CPU_UNKNOWN},
                             .kernel_chain = record->kernel_chain,
                             .kernel_count = record->kernel_count};
    if (kernel.kernel_count)
        held->stack = join_stacks(profile, held->user_stack, resolver_stack(resolver, &kernel));

    const struct {
        enum wait wait;
        uint64_t time;
    } parts[] = {{wait_of(record, resolver), record->blocked}, {WAIT_RUN_QUEUE, record->runnable}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (!parts[i].time)
            continue;
        struct sample sample = {.type = type,
                                .stack = profile_add_wait(profile, held->stack, parts[i].wait),
                                .weight = parts[i].time,
                                .state = wait_state(parts[i].wait)};
        resolver_sample(resolver, &kernel.moment, &sample);
    }
}
