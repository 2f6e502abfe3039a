/* The ptrace sampler: an observer that has no other sampler beside it. */
#include "base/system.h"
#include "sources/merge.h"
#include "sources/ptrace/access.h"
#include "sources/ptrace/observer.h"
#include "sources/ptrace/tracked_threads.h"

struct ptrace_sampler {
    struct sampler sampler;
    const struct sampling *sampling;
    struct observer *observer;
};

static struct ptrace_sampler *from_sampler(struct sampler *sampler)
{
    return CONTAINER_OF(sampler, struct ptrace_sampler, sampler);
}

static bool check_request(const struct sampling *sampling, struct error *error)
{
    const struct target *target = sampling->target;
    const struct chosen_event *event = sampling->events->items;
    if (target->kind != TARGET_COMMAND && target->kind != TARGET_PROCESSES)
        return fail(error, "Use the bpf or the perf sampler, or name processes with -p.",
                    "the ptrace sampler cannot record a cgroup or the whole machine");
    if (sampling->events->count != 1 || !event_is_clock(event) || event->exclude_user)
        return fail(error, "Use the bpf or the perf sampler for other events.",
                    "the ptrace sampler records only " DEFAULT_EVENT);
    vector_for_each (pid, &target->pids.ids)
        if (!process_check_stopping(*pid, error))
            return false;
    return true;
}

static struct sampler *open_sampler(const struct sampling *sampling, struct error *error)
{
    if (!check_request(sampling, error))
        return NULL;
    struct ptrace_sampler *self = allocate(1, sizeof *self);
    self->sampling = sampling;
    self->sampler = (struct sampler){
        .kind = &ptrace_sampler,
        .descriptor = -1,
        .resolver_options = watch_resolver_options(),
    };
    return &self->sampler;
}

static void close_sampler(struct sampler *sampler)
{
    observer_free(from_sampler(sampler)->observer);
    free(from_sampler(sampler));
}

static void drain(struct sampler *sampler, uint64_t time)
{
    sampler->drain_interval = observer_drain(from_sampler(sampler)->observer, time);
}

static bool start(struct sampler *sampler, struct resolver *resolver, struct error *error)
{
    (void)error;
    struct ptrace_sampler *self = from_sampler(sampler);
    const struct sampling *sampling = self->sampling;
    self->observer = observer_new(sampling, sampling->events->items, resolver,
                                  sampler->was_named ? STOPS_ANY_THREAD : STOPS_HARMLESSLY);
    if (sampling->is_backup)
        return true;
    accounting_explain_all(sampling->accounting, GAP_UNSAMPLED_NOT_CAUGHT);
    if (sampler->kind->harm) {
        AUTO_FREE char *note = format_string("Beware that %s.", sampler->kind->harm);
        profile_add_property(sampling->profile, PROPERTY_NOTE, note);
    }
    if (sampling->target->kind != TARGET_COMMAND) {
        drain(sampler, kernel_clock());
        accounting_restart(sampling->accounting);
    }
    return true;
}

static void stop(struct sampler *sampler)
{
    struct ptrace_sampler *self = from_sampler(sampler);
    if (!self->sampling->is_backup)
        accounting_end(self->sampling->accounting);
    observer_stop(self->observer);
}

static bool add_task(struct sampler *sampler, struct task_id task, struct error *error)
{
    if (!process_check_stopping(task.pid, error))
        return false;
    observer_add_task(from_sampler(sampler)->observer, task);
    return true;
}

static void remove_process(struct sampler *sampler, int32_t pid)
{
    observer_remove_process(from_sampler(sampler)->observer, pid);
}

const struct sampler_kind ptrace_sampler = {
    .name = "ptrace",
    .missing_layer = "kernel",
#ifdef __aarch64__
    .harm = "on aarch64 the ptrace sampler can make a system call end short or with EINTR",
#endif
    .open = open_sampler,
    .close = close_sampler,
    .start = start,
    .drain = drain,
    .stop = stop,
    .add_task = add_task,
    .remove_process = remove_process,
};
